//! `sledger feed`.

use std::path::PathBuf;

use itertools::Itertools;
use sledger_api::requests::{Factors, GetFactors};
use sledger_api::{Error, Result};
use sledger_collector::Slurm;
use sledger_daemon::{ConfigFile, Stop};
use sledger_service::local::feed::{Feed, FeedOptions, LARGEST_WEIGHT, SiteFactorChange};
use sledger_slurm::names::ClusterName;
use sledger_tables::Format;
use sledger_words::{counted, with_hint};

use crate::follow::follow;
use crate::options;
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Make the changes; otherwise they are only shown
    #[arg(long)]
    apply: bool,
    /// Go on until stopped
    #[arg(long, conflicts_with = "undo")]
    follow: bool,
    /// The pause between passes of --follow
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    interval: u32,
    /// Give pending jobs the SiteFactor that they had before
    #[arg(long)]
    undo: bool,
    /// The SiteFactor for a factor of 1 [default: PriorityWeightFairshare, or 10000 if that is 0]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i64::from(LARGEST_WEIGHT)))]
    weight: Option<u32>,
    /// Refuse a ledger that has had no record from the cluster for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    max_age: u32,
    /// Also replace a SiteFactor that something else has set
    #[arg(long)]
    overwrite: bool,
    /// Where to remember what was set [default: ~/.local/state/sledger/feed-CLUSTER.json]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Only print a cluster's factors, as JSON
    #[arg(long, value_name = "CLUSTER", conflicts_with_all = ["apply", "follow", "undo"])]
    print_factors: Option<ClusterName>,
    #[command(flatten)]
    config: ConfigFile,
}

impl Args {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        if let Some(cluster) = self.print_factors.clone() {
            return print_factors(shell.ask(&GetFactors { cluster })?);
        }
        if shell.clock.is_fixed && (self.apply || self.follow) {
            return Err(Error::wrong_usage(
                "only the present can be fed, so --apply and --follow cannot take --now",
            ));
        }
        let stop =
            if self.follow { Stop::on_signals().map_err(Error::failed)? } else { Stop::default() };
        let Self { apply, undo, weight, max_age: max_age_s, overwrite, .. } = *self;
        let settings =
            FeedOptions { apply, undo, weight, max_age_s, overwrite, state: self.state.clone() };
        let slurm = Slurm::new(&options::load(&self.config)?.collect, &stop);
        let feed = Feed::connect(slurm, settings, &shell.printer(Format::Table))?;
        if !self.follow {
            return self.pass(&feed, shell);
        }
        follow("feeding", (&stop, self.interval), shell, |shell| self.pass(&feed, shell))
    }

    fn pass(&self, feed: &Feed, shell: &Shell) -> Result<()> {
        let printer = shell.printer(Format::Table);
        let pass = match self.undo {
            true => feed.undo(&printer),
            false => feed.feed(
                shell.ask(&GetFactors { cluster: feed.cluster.clone() })?,
                shell.clock.now_s(),
                &printer,
            ),
        }?;
        for SiteFactorChange { job_id, account, user, fair_share, before, after } in &pass.changes {
            let factor =
                fair_share.map(|factor| format!(", FairShare {factor:.6}")).unwrap_or_default();
            let before = before.map(|before| format!(" from {before}")).unwrap_or_default();
            print_line(format!(
                "Job {job_id} of {account}/{user}{factor}: SiteFactor{before} to {after}"
            ))?;
        }
        pass.failure.map_or(Ok(()), Err)?;
        let (count, right) =
            (counted(pass.changes.len() as u64, "pending job"), pass.already_right);
        match self.apply {
            _ if self.follow && pass.changes.is_empty() => {}
            true => print_line(format!("Changed {count}; {right} already right."))?,
            false => print_line(format!("--apply would change {count}; {right} already right."))?,
        }
        Ok(())
    }
}

fn print_factors(
    Factors { cluster, current_to, lag_messages, assumptions, factors }: Factors,
) -> Result<()> {
    let warnings = assumptions.iter().map(|it| with_hint(it, it.hint())).collect_vec();
    let json = serde_json::json!({
        "cluster": cluster,
        "current_to": current_to,
        "lag_messages": lag_messages,
        "warnings": warnings,
        "factors": factors,
    });
    Ok(print_line(json.to_string())?)
}
