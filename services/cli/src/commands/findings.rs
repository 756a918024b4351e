//! `sledger findings`.

use sledger_api::Result;
use sledger_api::requests::{
    AcknowledgeFindings, GroupFindings, ListCauses, ListFindings, WhichFindings,
};
use sledger_normalizer::Kind;
use sledger_slurm::names::ClusterName;
use sledger_tables::Format;

use super::decision;
use crate::options::Period;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Only these kinds
    #[arg(long, value_delimiter = ',')]
    kind: Vec<Kind>,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Only this cause, as its group's heading gives it
    #[arg(long)]
    cause: Option<String>,

    #[command(flatten)]
    period: Period,

    /// Include those that were acknowledged
    #[arg(long)]
    all: bool,

    /// One row for each finding, in place of groups
    #[arg(long)]
    each: bool,

    /// One row for each cause, with an example
    #[arg(long, conflicts_with = "each")]
    causes: bool,

    /// table, csv, json, parquet or arrow; all but table imply --each, unless --causes is given
    #[arg(long, default_value = "table")]
    format: Format,

    /// Mark each selected cause as seen, over the period of its selected findings
    #[arg(long, requires = "reason", conflicts_with_all = ["all", "each", "causes", "format"])]
    acknowledge: bool,

    /// Why they need no more attention
    #[arg(long, requires = "acknowledge")]
    reason: Option<String>,
}

impl Args {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let which = WhichFindings {
            kinds: self.kind.clone(),
            cluster: self.cluster.clone(),
            cause: self.cause.clone(),
            period: self.period.read(&shell.clock)?,
            with_acknowledged: self.all,
        };
        if let Some(reason) = self.reason.clone() {
            decision::print(&shell.ask(&AcknowledgeFindings { which, reason })?, shell)
        } else if self.causes {
            shell.list(&ListCauses(which), self.format)
        } else if self.each || self.format != Format::Table {
            shell.list(&ListFindings(which), self.format)
        } else {
            let groups = shell.ask(&GroupFindings(which))?;
            Ok(sledger_reports::findings::write_groups(
                &groups,
                shell.clock.zone(),
                &mut std::io::stdout(),
            )?)
        }
    }
}
