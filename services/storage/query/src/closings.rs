//! Reading closings, and the lines that are about to be recorded as one.

use std::ops::Range;

use sledger_billing::Money;
use sledger_events::{BilledLine, ClosingRef, Evidence, EvidenceKind, Text, WaivedDoubt};
use sledger_rollup::Month;
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::sql::{list, params, statement};
use sledger_store::{Cells, RecordBatch};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/closings.sql");

/// Who closed a month, and when.
#[derive(Clone, Debug)]
pub struct Closed {
    pub at: UnixSeconds,
    pub author: String,
    pub reason: Option<String>,
    /// `None` if the closing does not say.
    pub evidence: Option<Evidence>,
}

/// A closing, whether it stands or is void.
#[derive(Clone, Debug)]
pub struct Revision {
    pub cluster: ClusterName,
    pub month: Month,
    pub closing: ClosingRef,
    pub is_void: bool,
    /// When it was made, as said and by the real clock. Closings that one command made share these.
    pub made_at: (UnixSeconds, Option<UnixSeconds>),
    /// The sequence number of the first correction after it.
    pub next_correction: u32,
}

/// What one closing billed to one account for some jobs.
pub struct BilledAmount {
    pub month: String,
    pub usage_month: String,
    pub account: Option<String>,
    pub amount: Money,
}

fn month_in(text: &str) -> duckdb::Result<Month> {
    text.parse().map_err(|error| duckdb::Error::ToSqlConversionFailure(Box::new(error)))
}

impl Query<'_> {
    /// Some of the lines that `Statement::prepare_bills` has put in order, counted from 0.
    pub fn billed_lines(&self, lines: Range<u64>) -> Result<Vec<BilledLine>> {
        let batches = self.batches(
            statement(SQL, "to_bill"),
            &params!["first" => lines.start, "end" => lines.end],
        )?;
        Ok(batches.iter().flat_map(lines_of).collect())
    }

    /// A cluster's closed months, earliest first.
    pub fn closings(&self, cluster: &ClusterName) -> Result<Vec<(Month, Closed)>> {
        self.map_rows(statement(SQL, "closings"), &params!["cluster" => cluster.as_str()], |row| {
            let (month, at, author, reason, kind, runs, proved_at): (
                String,
                _,
                _,
                _,
                Option<String>,
                Option<u64>,
                _,
            ) = row.try_into()?;
            let kind = kind.as_deref().and_then(EvidenceKind::find);
            let evidence = kind.map(|kind| Evidence { kind, runs: runs.unwrap_or(0), proved_at });
            let month = month_in(&month)?;
            Ok((month, Closed { at, author, reason, evidence }))
        })
    }

    /// The doubts that were waived when the cluster's months were closed.
    pub fn waivers(&self, cluster: &ClusterName) -> Result<Vec<WaivedDoubt>> {
        self.map_rows(statement(SQL, "waivers"), &params!["cluster" => cluster.as_str()], |row| {
            let (code, month, subject, count, job, at) = row.try_into()?;
            Ok(WaivedDoubt { code, month, subject, count, job, at })
        })
    }

    /// All that the ledger has ever had, earliest month first.
    pub fn revisions(&self) -> Result<Vec<Revision>> {
        self.map_rows(statement(SQL, "revisions"), &[], |row| {
            Ok(Revision {
                cluster: ClusterName::as_stored(row.get::<_, String>("cluster")?),
                month: month_in(&row.get::<_, String>("month")?)?,
                closing: ClosingRef {
                    cluster: row.get("recorded_cluster")?,
                    revision: row.get("revision")?,
                },
                is_void: row.get("is_void")?,
                made_at: (row.get("closed_at")?, row.get("recorded_at")?),
                next_correction: row.get("corrections")?,
            })
        })
    }

    pub fn billed_for_jobs(
        &self,
        cluster: &ClusterName,
        jobs: &[&str],
    ) -> Result<Vec<BilledAmount>> {
        let params = params!["cluster" => cluster.as_str(), "jobs" => list(jobs)];
        self.map_rows(statement(SQL, "billed_for_jobs"), &params, |row| {
            let (month, usage_month, account, millionths) = row.try_into()?;
            Ok(BilledAmount {
                month,
                usage_month,
                account,
                amount: Money::from_millionths(millionths),
            })
        })
    }

    /// The currency in which a month that is closed was invoiced, if any was named.
    pub fn invoiced_currency(&self) -> Result<Option<String>> {
        Ok(self.one::<(_,)>(statement(SQL, "currency"), &[])?.0)
    }
}

/// Rows with the columns of `internal.billed_lines`.
fn lines_of(batch: &RecordBatch) -> Vec<BilledLine> {
    let [
        kind,
        usage_month,
        account,
        user_name,
        partition,
        qos,
        job,
        reservation,
        tres,
        rate,
        reason,
    ] = [
        "kind",
        "usage_month",
        "account",
        "user_name",
        "partition",
        "qos",
        "job",
        "reservation",
        "tres",
        "rate",
        "reason",
    ]
    .map(|name| Cells::of(batch, name).text())
    .map(|cell| move |row| cell(row).map(Text::from));
    let [started_at, tres_seconds, price_billionths, amount_millionths] =
        ["started_at", "tres_seconds", "price_billionths", "amount_millionths"]
            .map(|name| Cells::of(batch, name).int());
    let line = |row| BilledLine {
        kind: kind(row).unwrap_or_default(),
        usage_month: usage_month(row).unwrap_or_default(),
        account: account(row),
        user_name: user_name(row),
        partition: partition(row),
        qos: qos(row),
        job: job(row),
        started_at: started_at(row),
        reservation: reservation(row),
        tres: tres(row).unwrap_or_default(),
        tres_seconds: tres_seconds(row).unwrap_or(0),
        rate: rate(row),
        price_billionths: price_billionths(row),
        amount_millionths: amount_millionths(row).unwrap_or(0),
        reason: reason(row),
    };
    (0..batch.num_rows()).map(line).collect()
}
