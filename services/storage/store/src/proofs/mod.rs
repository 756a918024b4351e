//! Proofs in the store: storing them, checking the runs against them, and reading which periods
//! they cover.

mod rows;
mod runs;
mod verdicts;

pub(crate) use rows::ProofRows;
use sledger_billing::{Coverage, ProvedPeriod, Verdict};

use crate::sql::{params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../../queries/store/proofs.sql");

/// A statement, with the conditions that it shares with others filled in.
fn sql(name: &str) -> String {
    let fill = |sql: String, shared| sql.replace(&format!("{{{shared}}}"), statement(SQL, shared));
    ["with_wanted_id", "ran_in_period", "not_retracted"]
        .into_iter()
        .fold(statement(SQL, name).into(), fill)
}

impl Store {
    /// Updates the verdicts and findings that the journal entries from `position` on may affect.
    pub(crate) fn check_proofs(&self, position: u64, has_learned: bool) -> Result<()> {
        let (has_proofs, has_notices): (bool, bool) = self.one(&sql("has_any"), &[])?;
        let params = params!["position" => position, "has_learned" => has_learned];
        let has_changed = has_proofs && self.match_runs(&params)?;
        if has_changed
            || ((has_proofs || has_notices) && self.one::<(bool,)>(&sql("is_outdated"), &params)?.0)
        {
            self.update_verdicts()?;
        }
        Ok(())
    }

    pub fn coverage(&self, cluster: &str) -> Result<Coverage> {
        let params = params!["cluster" => cluster];
        let proofs = self.map_rows(&sql("coverage"), &params, |row| {
            let (start, end, verdict, gathered_at, started_runs): (_, _, String, _, _) =
                row.try_into()?;
            let verdict = Verdict::find(&verdict).unwrap_or(Verdict::Incomplete);
            Ok(ProvedPeriod { period: start..end, verdict, gathered_at, started_runs })
        })?;
        let is_collected =
            !proofs.is_empty() || self.one::<(bool,)>(&sql("is_collected"), &params)?.0;
        Ok(Coverage { is_collected, proofs })
    }
}
