//! The state of the ledger as a whole.

use arrow::array::RecordBatch;

use crate::sql::statement;
use crate::{Result, Store};

const SQL: &str = include_str!("../../../queries/status.sql");

impl Store {
    pub fn cluster_table(&self) -> Result<RecordBatch> {
        self.table(statement(SQL, "clusters"), &[])
    }

    pub fn import_table(&self) -> Result<RecordBatch> {
        self.table(statement(SQL, "imports"), &[])
    }

    /// How many runs and steps have a GPU model that an inventory would overrule if dated back.
    pub fn awaiting_dated_inventory(&self) -> Result<u64> {
        Ok(self.one::<(u64,)>(statement(SQL, "awaiting_dated_inventory"), &[])?.0)
    }
}
