//! Reading findings, one by one or grouped by cause.

use sledger_normalizer::Kind;
use sledger_normalizer::finding_groups::{FindingExample, FindingGroup};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;

use sledger_store::Sink;
use sledger_store::sql::{Params, list_or_null, params, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/findings.sql");

#[derive(Clone, Debug, Default)]
pub struct FindingFilter {
    pub kinds: Vec<Kind>,
    pub cluster: Option<ClusterName>,
    pub cause: Option<String>,
    pub from: Option<UnixSeconds>,
    pub to: Option<UnixSeconds>,
    pub with_acknowledged: bool,
}

/// How many runs lack the columns that some checks need.
pub struct Unchecked {
    pub without_times: u64,
    pub without_billing_or_partition: u64,
    pub without_gpus_or_nodes: u64,
    pub unended_without_limit: u64,
    pub without_tres: u64,
    pub without_elapsed: u64,
}

impl FindingFilter {
    fn run<T>(&self, name: &str, examples: u32, run: impl FnOnce(&str, &Params<'_>) -> T) -> T {
        let kinds: Vec<&str> = self.kinds.iter().map(|kind| kind.name()).collect();
        let sql = statement(SQL, name).replace("{selected}", statement(SQL, "selected"));
        run(
            &sql,
            &params![
                "kinds" => list_or_null(&kinds), "cluster" => self.cluster.as_deref(), "cause" => self.cause, "from" => self.from,
                "to" => self.to, "with_acknowledged" => self.with_acknowledged, "examples" => examples,
            ],
        )
    }
}

impl Query<'_> {
    pub fn findings(&self, filter: &FindingFilter, sink: Sink<'_>) -> Result<()> {
        filter.run("each", 0, |sql, params| self.stream(sql, params, sink))
    }

    pub fn unchecked(&self, filter: &FindingFilter) -> Result<Unchecked> {
        let counts = filter.run("unchecked", 0, |sql, params| self.one(sql, params))?;
        let (times, billing, gpus, limit, tres, elapsed) = counts;
        Ok(Unchecked {
            without_times: times,
            without_billing_or_partition: billing,
            without_gpus_or_nodes: gpus,
            unended_without_limit: limit,
            without_tres: tres,
            without_elapsed: elapsed,
        })
    }

    /// One row for each kind, cluster and cause.
    pub fn finding_causes(&self, filter: &FindingFilter, sink: Sink<'_>) -> Result<()> {
        filter.run("causes", 0, |sql, params| self.stream(sql, params, sink))
    }

    pub fn finding_groups(
        &self,
        filter: &FindingFilter,
        examples: u32,
    ) -> Result<Vec<FindingGroup>> {
        filter.run("groups", examples, |sql, params| {
            self.map_rows(sql, params, |row| {
                let (
                    kind,
                    cluster,
                    cause,
                    cause_key,
                    count,
                    acknowledged,
                    first_at,
                    last_at,
                    latest_began_at,
                    examples,
                ): (_, _, _, _, _, _, _, _, _, String) = row.try_into()?;
                let examples: Vec<(String, String, String)> =
                    serde_json::from_str(&examples).unwrap_or_default();
                let examples = examples
                    .into_iter()
                    .map(|(subject, message, effect)| FindingExample { subject, message, effect })
                    .collect();
                Ok(FindingGroup {
                    kind,
                    cluster,
                    cause,
                    cause_key,
                    count,
                    acknowledged,
                    first_at,
                    last_at,
                    latest_began_at,
                    examples,
                })
            })
        })
    }
}
