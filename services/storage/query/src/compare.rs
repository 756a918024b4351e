//! What differs between a store and the one that it is to replace.

use std::path::Path;

use arrow::array::RecordBatch;

use crate::{Query, Result};
use sledger_store::sql::{literal, statement};

const SQL: &str = include_str!("../../../../queries/compare.sql");

pub struct Comparison {
    pub jobs_added: u64,
    pub jobs_removed: u64,
    /// Jobs of which any run or step differs.
    pub jobs_changed: u64,
    /// Findings raised and cleared, by kind.
    pub findings: RecordBatch,
    /// Hours before and after, for each account and TRES that differs.
    pub usage: RecordBatch,
    /// The tables and views of which any row differs, if all were compared.
    pub differing: Vec<String>,
}

pub struct UsageChange {
    pub cluster: String,
    pub account: Option<String>,
    pub tres: String,
    pub before_hours: f64,
    pub after_hours: f64,
}

impl Query<'_> {
    fn with_old_attached<T>(&self, old: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_script(&format!("ATTACH {} AS old (READ_ONLY)", literal(&old.to_string_lossy())))?;
        let outcome = work();
        self.run_script("DETACH old").and(outcome)
    }

    pub fn compare_with(&self, old: &Path, audit: bool) -> Result<Comparison> {
        self.with_old_attached(old, || {
            let (jobs_added, jobs_removed, jobs_changed) =
                self.one(statement(SQL, "records"), &[])?;
            Ok(Comparison {
                jobs_added,
                jobs_removed,
                jobs_changed,
                findings: self.table(statement(SQL, "findings"), &[])?,
                usage: self.table(statement(SQL, "usage"), &[])?,
                differing: if audit { self.differing()? } else { Vec::new() },
            })
        })
    }

    /// Describes each closing and each price that the store `old` has and this one lacks.
    pub fn billing_lost_from(&self, old: &Path) -> Result<Vec<String>> {
        self.with_old_attached(old, || {
            self.map_rows(statement(SQL, "billing_lost"), &[], |row| row.get(0))
        })
    }

    /// The same changes as `Comparison::usage`. Unlike `compare_with`, this works whichever version
    /// built `old`.
    pub fn usage_changes_from(&self, old: &Path) -> Result<Vec<UsageChange>> {
        self.with_old_attached(old, || {
            self.map_rows(statement(SQL, "usage"), &[], |row| {
                let (cluster, account, tres, before_hours, after_hours) = row.try_into()?;
                Ok(UsageChange { cluster, account, tres, before_hours, after_hours })
            })
        })
    }

    fn differing(&self) -> Result<Vec<String>> {
        let mut differing = Vec::new();
        for (table,) in self.rows::<(String,)>(statement(SQL, "tables"), &[])? {
            let (rows, test) = match &*table {
                "hours" | "days" | "months" => ("sums", "differ"),
                "claims" | "utilization" => ("by_tres", "differ"),
                "run_days" | "run_months" => ("by_payer", "differ"),
                "share_days" => ("by_payer", "differ_beyond_rounding"),
                _ => ("rows", "differ"),
            };
            let of =
                |store| statement(SQL, rows).replace("{table}", &table).replace("{store}", store);
            let test = statement(SQL, test).replace("{new}", &of("internal"));
            if self.one::<(bool,)>(&test.replace("{old}", &of("old.internal")), &[])?.0 {
                differing.push(table);
            }
        }
        Ok(differing)
    }
}
