//! The state of the ledger as a whole.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use sledger_slurm::time::UnixSeconds;

use crate::sql::{list, params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../queries/status.sql");

/// What a monitor watches.
pub struct Vitals {
    pub newest_event_at: Vec<(String, UnixSeconds)>,
    /// Cluster, kind and count, of those not acknowledged.
    pub findings: Vec<(String, String, i64)>,
    /// By topic.
    pub quarantined: Vec<(String, i64)>,
}

impl Store {
    pub fn vitals(&self) -> Result<Vitals> {
        Ok(Vitals {
            newest_event_at: self.rows(statement(SQL, "newest_events"), &[])?,
            findings: self.rows(statement(SQL, "open_findings"), &[])?,
            quarantined: self.rows(statement(SQL, "quarantined"), &[])?,
        })
    }

    /// `lag` is known only to a server.
    pub fn partition_table(&self, lag: &BTreeMap<(String, u32), i64>) -> Result<RecordBatch> {
        let lag = lag.iter().map(|((topic, partition), lag)| format!("{topic}:{partition}:{lag}"));
        self.table(statement(SQL, "partitions"), &params!["lag" => list(lag)])
    }

    pub fn quarantine_table(&self, topic: Option<&str>) -> Result<RecordBatch> {
        self.table(statement(SQL, "quarantine"), &params!["topic" => topic])
    }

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
