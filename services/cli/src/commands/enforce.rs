//! `sledger budget enforce`.

use sledger_api::requests::{EnforceOptions, LimitPlan};
use sledger_api::{Error, Listener, Result};
use sledger_collector::Slurm;
use sledger_daemon::{ConfigFile, Stop};
use sledger_events::LimitChange;
use sledger_service::UseCase;
use sledger_service::local::enforce::{Ask, Enforcer, warnings};
use sledger_tables::Format;
use sledger_words::counted;

use crate::follow::follow;
use crate::options;
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Make the changes; otherwise they are only shown
    #[arg(long)]
    apply: bool,
    /// Keep the limits current until stopped. It makes the changes, as --apply does
    #[arg(long, conflicts_with = "undo")]
    follow: bool,
    /// The pause between passes of --follow
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    interval: u32,
    /// Put every limit that the ledger has set back as it was before
    #[arg(long)]
    undo: bool,
    /// Refuse a ledger that has had no record from the cluster for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    max_age: u32,
    /// Also take over a limit that something else has set
    #[arg(long, conflicts_with = "undo")]
    overwrite: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Ask for Shell {
    fn ask<R: UseCase>(&self, request: &R) -> Result<R::Answer> {
        Shell::ask(self, request)
    }
}

impl Args {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let Self { undo, overwrite, max_age: max_age_s, .. } = *self;
        let options =
            EnforceOptions { apply: self.apply || self.follow, undo, overwrite, max_age_s };
        if shell.clock.is_fixed && options.apply {
            return Err(Error::wrong_usage(
                "only the present can be enforced, so --apply and --follow cannot take --now",
            ));
        }
        let stop =
            if self.follow { Stop::on_signals().map_err(Error::failed)? } else { Stop::default() };
        let (slurm, printer) = (
            Slurm::new(&options::load(&self.config)?.collect, &stop),
            shell.printer(Format::Table),
        );
        let enforcer = Enforcer::connect(slurm, options, &printer)?;
        let mut told = Vec::new();
        let mut pass = |shell: &Shell| {
            let plan = enforcer.pass(shell).map_err(saying_that_limits_stay)?;
            let told_before = std::mem::replace(&mut told, warnings(&plan));
            told.iter()
                .filter(|it| !told_before.contains(it))
                .for_each(|it| printer.warning(it.clone()));
            self.print(plan)
        };
        if self.follow {
            follow("enforcing budgets", (&stop, self.interval), shell, pass)
        } else {
            pass(shell)
        }
    }

    fn print(&self, LimitPlan { changes, already_right, unenforced, .. }: LimitPlan) -> Result<()> {
        for LimitChange { association, tres, before_minutes, after_minutes, .. } in &changes {
            let [before, after] = [before_minutes, after_minutes]
                .map(|it| it.map_or("none".into(), |it| it.to_string()));
            print_line(format!("{association}: GrpTRESMins {tres} from {before} to {after}"))?;
        }
        let count = counted(changes.len() as u64, "limit");
        match self.apply || self.follow {
            _ if self.follow && changes.is_empty() => {}
            true => print_line(format!("Changed {count}; {already_right} already right."))?,
            false => {
                print_line(format!("--apply would change {count}; {already_right} already right."))?
            }
        }
        if unenforced.is_empty() { Ok(()) } else { Err(Error::NotEnforced { grants: unenforced }) }
    }
}

fn saying_that_limits_stay(error: Error) -> Error {
    match error {
        Error::Failed { message } => {
            Error::failed(format!("{message}. The limits stay as they now are"))
        }
        other => other,
    }
}
