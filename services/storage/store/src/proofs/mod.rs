//! Proofs in the store: storing them, checking the runs against them, and reading which periods
//! they cover.

mod rows;
mod runs;
mod verdicts;

pub(crate) use rows::ProofRows;
use sledger_billing::{Coverage, ProvedPeriod, Verdict};

use crate::sql::{params, statement};
use crate::{Changes, Result, Store};

const SQL: &str = include_str!("../../../../../queries/store/proofs.sql");

/// A statement, with the conditions that it shares with others filled in.
fn sql(name: &str) -> String {
    let fill = |sql: String, shared| sql.replace(&format!("{{{shared}}}"), statement(SQL, shared));
    ["with_wanted_id", "is_recent", "ran_in_period", "not_retracted"]
        .into_iter()
        .fold(statement(SQL, name).into(), fill)
}

impl Store {
    /// Updates the verdicts and findings that `changes` may affect.
    pub(crate) fn check_proofs(&self, changes: &Changes) -> Result<()> {
        let (has_proofs, has_notices): (bool, bool) = self.one(&sql("has_any"), &[])?;
        let has_changed = has_proofs && self.match_runs(changes)?;
        if has_changed || ((has_proofs || has_notices) && self.has_outdated_verdicts(changes)?) {
            self.update_verdicts()?;
        }
        Ok(())
    }

    fn has_outdated_verdicts(&self, changes: &Changes) -> Result<bool> {
        let params = params!["position" => changes.from, "has_learned" => changes.has_learned];
        let summed: Vec<(String, i64, i64)> = self.rows(&sql("needing_own_total"), &[])?;
        Ok(summed.iter().any(|(cluster, from, to)| changes.touch(cluster, &(*from..*to)))
            || self.one::<(bool,)>(&sql("is_outdated"), &params)?.0)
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
            !proofs.is_empty() || self.shared_one::<(bool,)>(&sql("is_collected"), &params)?.0;
        Ok(Coverage { is_collected, proofs })
    }
}
