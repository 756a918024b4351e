//! The state of the ledger as a whole.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;

use crate::{Query, Result};
use sledger_store::sql::{list, params, statement};

const SQL: &str = include_str!("../../../../queries/status.sql");

/// The figures that monitoring needs.
pub struct Vitals {
    pub newest_event_at: Vec<(String, UnixSeconds)>,
    /// The findings that are not acknowledged, as cluster, kind and count.
    pub findings: Vec<(String, String, i64)>,
    /// Up to when each collected cluster is proved. `None` if nothing is proved.
    pub proved_to: Vec<(ClusterName, Option<UnixSeconds>)>,
    /// By topic.
    pub quarantined: Vec<(String, i64)>,
}

/// Messages not yet in the store, by topic and partition.
pub type Lag = BTreeMap<(String, u32), i64>;

fn lag_parameter(lag: &Lag) -> String {
    list(lag.iter().map(|((topic, partition), lag)| format!("{topic}:{partition}:{lag}")))
}

/// A statement with the parts that it shares with others.
fn whole(name: &str) -> String {
    let sql = statement(SQL, name).replace("{behind}", statement(SQL, "behind"));
    sql.replace("{proved}", statement(SQL, "proved"))
}

impl Query<'_> {
    pub fn vitals(&self) -> Result<Vitals> {
        Ok(Vitals {
            newest_event_at: self.rows(statement(SQL, "newest_events"), &[])?,
            findings: self.rows(statement(SQL, "open_findings"), &[])?,
            proved_to: self.each_proved_to()?,
            quarantined: self.rows(statement(SQL, "quarantined"), &[])?,
        })
    }

    /// Up to when each collected cluster is proved without a break, since its last closed month.
    fn each_proved_to(&self) -> Result<Vec<(ClusterName, Option<UnixSeconds>)>> {
        let mut proved = Vec::new();
        for cluster in self.clusters()? {
            let coverage = self.coverage(&cluster.name)?;
            if coverage.is_collected {
                let last_closed = self.closings(&cluster.name)?.pop();
                let closed_to =
                    last_closed.map(|(month, _)| cluster.calendar().period_of(month).end);
                proved.push((cluster.name, coverage.proved_to(closed_to)));
            }
        }
        Ok(proved)
    }

    /// `lag` is known only to a server.
    pub fn partition_table(&self, lag: &Lag) -> Result<RecordBatch> {
        self.table(&whole("partitions"), &params!["lag" => lag_parameter(lag)])
    }

    /// How far behind each cluster the ledger is.
    pub fn currency_table(&self, lag: &Lag, now: UnixSeconds) -> Result<RecordBatch> {
        let proved = self.proved_parameter()?;
        self.table(
            &whole("currency"),
            &params!["lag" => lag_parameter(lag), "now" => now, "proved" => proved],
        )
    }

    /// Counts the Kafka messages that may belong to a cluster: those not yet read, and those in
    /// quarantine.
    pub fn messages_outside(&self, cluster: &ClusterName, lag: &Lag) -> Result<(u64, u64)> {
        self.shared_one(
            &whole("messages_outside"),
            &params!["lag" => lag_parameter(lag), "cluster" => cluster.as_str()],
        )
    }

    pub fn quarantine_table(&self, topic: Option<&str>) -> Result<RecordBatch> {
        self.table(statement(SQL, "quarantine"), &params!["topic" => topic])
    }

    fn proved_parameter(&self) -> Result<String> {
        let proved = self.each_proved_to()?.into_iter();
        Ok(list(proved.filter_map(|(cluster, at)| Some(format!("{}:{cluster}", at?)))))
    }

    pub fn cluster_table(&self) -> Result<RecordBatch> {
        self.table(&whole("clusters"), &params!["proved" => self.proved_parameter()?])
    }

    pub fn import_table(&self) -> Result<RecordBatch> {
        self.table(statement(SQL, "imports"), &[])
    }

    /// How many runs and steps would get another GPU model if an inventory were given an earlier
    /// date.
    pub fn awaiting_dated_inventory(&self) -> Result<u64> {
        Ok(self.one::<(u64,)>(statement(SQL, "awaiting_dated_inventory"), &[])?.0)
    }
}
