//! What differs between a store and the one that it is to replace.

use std::path::Path;

use arrow::array::RecordBatch;

use crate::sql::{literal, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../queries/store/compare.sql");

pub struct Comparison {
    pub jobs_added: u64,
    pub jobs_removed: u64,
    /// Jobs of which any run or step differs.
    pub jobs_changed: u64,
    /// Findings raised and cleared, by kind.
    pub findings: RecordBatch,
    /// Hours before and after, for each account and TRES that differs.
    pub usage: RecordBatch,
}

impl Store {
    pub fn compare_with(&self, old: &Path) -> Result<Comparison> {
        self.run_script(&format!("ATTACH {} AS old (READ_ONLY)", literal(&old.to_string_lossy())))?;
        let compare = || {
            let (jobs_added, jobs_removed, jobs_changed) =
                self.one(statement(SQL, "records"), &[])?;
            let [findings, usage] =
                ["findings", "usage"].map(|name| self.table(statement(SQL, name), &[]));
            Ok(Comparison {
                jobs_added,
                jobs_removed,
                jobs_changed,
                findings: findings?,
                usage: usage?,
            })
        };
        let comparison = compare();
        self.connection.execute_batch("DETACH old")?;
        comparison
    }
}
