//! What `sshare --compare` says below its table.

use std::io::{self, Write};

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_fairshare::drift::{Cause, Charge, Difference};
use sledger_fairshare::{Book, truncated};
use sledger_normalizer::Kind;
use sledger_slurm::{duration, time};
use sledger_words::{counted, printable};

pub struct Explanation<'a> {
    pub book: &'a Book,
    pub zone: &'a TimeZone,
    pub most_jobs: usize,
}

impl Explanation<'_> {
    pub fn write(&self, differences: &[Difference<'_>], out: &mut dyn Write) -> io::Result<()> {
        if differences.is_empty() {
            return writeln!(
                out,
                "The controller agrees with the ledger, apart from the small differences that PriorityCalcPeriod causes."
            );
        }
        let by_cause = differences.iter().into_group_map_by(|difference| difference.cause as u8);
        for (at, (_, group)) in by_cause.into_iter().sorted_by_key(|(cause, _)| *cause).enumerate()
        {
            write!(out, "{}", if at == 0 { "" } else { "\n" })?;
            group.iter().try_for_each(|difference| self.write_one(difference, out))?;
            let cause = group[0].cause;
            writeln!(out, "Likely cause: {}. {}", cause.summary(), cause.remedy())?;
        }
        Ok(())
    }

    fn write_one(&self, difference: &Difference<'_>, out: &mut dyn Write) -> io::Result<()> {
        let Difference { pair, cause, jobs } = difference;
        let name = self.book.tree.nodes[pair.nodes[0]].to_string();
        let (name, missing) = (printable(&name), pair.missing());
        if difference.is_uncharged() {
            write!(out, "{}: ", Kind::UsageNotCharged.name())?;
        }
        match missing > 0 {
            true => writeln!(
                out,
                "{name}: the controller lacks {missing} of {}.",
                truncated(pair.ledger)
            ),
            false => writeln!(out, "{name}: the controller has {} more than the ledger.", -missing),
        }?;
        for (run, usage) in jobs.iter().take(self.most_jobs) {
            let amount = if *cause == Cause::NoLimits { "up to " } else { "" };
            writeln!(
                out,
                "  Job {} ran for {} from {}{}: {amount}{}",
                printable(&run.job),
                duration::format_seconds(run.held.end - run.held.start),
                time::format(run.held.start, self.zone),
                correction(run),
                truncated(*usage)
            )?;
        }
        match jobs.len().saturating_sub(self.most_jobs) {
            0 => Ok(()),
            more => writeln!(out, "  And {}, which -v lists.", counted(more as u64, "more job")),
        }
    }
}

fn correction(run: &Charge) -> String {
    match &run.recorded_account {
        _ if run.is_refunded => ", and was refunded".into(),
        Some(account) => format!(", and was moved from {}", printable(account)),
        None if run.is_corrected => ", and was corrected".into(),
        None => String::new(),
    }
}
