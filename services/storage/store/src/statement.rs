//! Working out a month's statement, in a connection's own temporary tables.

use itertools::Itertools;
use jiff::civil::Date;
use sledger_billing::Doubt;
use sledger_events::{BilledLine, Evidence, EvidenceKind, WaivedDoubt};
use sledger_rollup::{Month, Period};
use sledger_slurm::time::UnixSeconds;

use crate::report::with_periods;
use crate::sql::{list, params, statement};
use crate::{Cluster, RecordBatch, Result, Sink, Store, closings};

const SQL: &str = include_str!("../../../../queries/statement.sql");

pub struct Statement<'a> {
    store: &'a Store,
    month: Month,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementTable {
    /// By account, kind, TRES and price.
    Summary,
    Jobs,
    Totals,
    Changes,
}

/// Who closed a month, and when.
#[derive(Clone, Debug)]
pub struct Closed {
    pub at: UnixSeconds,
    pub author: String,
    pub reason: Option<String>,
    /// `None` if the closing does not say.
    pub evidence: Option<Evidence>,
}

/// What a cluster's lines rest on.
pub struct Basis {
    pub closed: Option<Closed>,
    /// The closed months that it settles, and then its own.
    pub months: Vec<Pricing>,
}

pub struct Pricing {
    pub month: Month,
    /// The TRES that have or had any price in the month, without their types.
    pub priced: Vec<String>,
    /// Of those, each that some runs or reservations have no price for; how many; and one of them.
    pub unpriced: Vec<(String, u64, String)>,
    /// The reservations whose idle time costs money, and that no known account holds.
    pub without_holders: Vec<String>,
}

impl Store {
    /// An empty statement. It replaces any other on this connection.
    pub fn statement(&self, month: Month) -> Result<Statement<'_>> {
        self.run_script(statement(SQL, "begin"))?;
        Ok(Statement { store: self, month })
    }

    /// What each account owes for a month's own usage as it is now known, in millionths.
    pub fn amounts(&self, cluster: &Cluster, month: Month) -> Result<Vec<(Option<String>, i64)>> {
        self.statement(month)?.work_out(cluster, month)?;
        let is_closed = self.closings(&cluster.name)?.iter().any(|(closed, _)| *closed == month);
        let params = params!["cluster" => cluster.name, "month" => month.to_string(), "is_closed" => is_closed];
        if is_closed {
            self.execute(statement(SQL, "compare"), &params)?;
        }
        self.rows(statement(SQL, "amounts"), &params)
    }

    /// From a cluster's first month of usage to its last, in order.
    pub fn months_of_usage(&self, cluster: &Cluster) -> Result<Vec<Month>> {
        let (first,): (Option<i64>,) =
            self.one(statement(SQL, "first_usage"), &params!["cluster" => cluster.name])?;
        let [first, last] =
            [first, cluster.last_seen].map(|at| Some(cluster.calendar().month_of(at?)));
        Ok(std::iter::successors(first, |month| Some(month.next()))
            .take_while(|&month| Some(month) <= last)
            .collect())
    }

    pub fn rate_table(&self, cluster: Option<&str>) -> Result<RecordBatch> {
        self.table(statement(SQL, "rates"), &params!["cluster" => cluster])
    }

    /// In order.
    pub fn closings(&self, cluster: &str) -> Result<Vec<(Month, Closed)>> {
        self.map_rows(statement(SQL, "closings"), &params!["cluster" => cluster], |row| {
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
            let month = month
                .parse()
                .map_err(|error| duckdb::Error::ToSqlConversionFailure(Box::new(error)))?;
            Ok((month, Closed { at, author, reason, evidence }))
        })
    }

    /// A doubt for each kind of finding that may make a period's usage wrong.
    pub fn findings_against(&self, cluster: &str, period: &Period) -> Result<Vec<Doubt>> {
        const EXAMPLES: u32 = 5;
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end, "examples" => EXAMPLES];
        let rows: Vec<(String, u64, String)> =
            self.rows(statement(SQL, "open_findings"), &params)?;
        let doubt = |(kind, count, jobs): (String, u64, String)| {
            let code = kind.parse().expect("each kind of finding that casts doubt has a code");
            Doubt::Findings {
                code,
                count,
                jobs: jobs.split_whitespace().map(String::from).collect(),
            }
        };
        Ok(rows.into_iter().map(doubt).collect())
    }

    /// How many runs were last seen running before `at`, and one of them.
    pub fn lost_from_sight(&self, cluster: &str, at: UnixSeconds) -> Result<(u64, Option<String>)> {
        self.one(statement(SQL, "lost_from_sight"), &params!["cluster" => cluster, "to" => at])
    }

    /// The doubts in spite of which the cluster's months have been closed.
    pub fn waivers(&self, cluster: &str) -> Result<Vec<WaivedDoubt>> {
        self.map_rows(statement(SQL, "waivers"), &params!["cluster" => cluster], |row| {
            let (code, month, subject, count, job, at) = row.try_into()?;
            Ok(WaivedDoubt { code, month, subject, count, job, at })
        })
    }
}

impl Statement<'_> {
    /// Adds a cluster's lines. What has changed in closed months is settled in the one after the last.
    pub fn add(&self, cluster: &Cluster) -> Result<Basis> {
        let (closings, mut months) = (self.store.closings(&cluster.name)?, Vec::new());
        let run = |name, month: Month| {
            let _turn = self.store.turns.wait();
            self.store.execute(
                statement(SQL, name),
                &params!["cluster" => cluster.name, "month" => month.to_string()],
            )
        };
        if closings.last().is_some_and(|(last, _)| last.next() == self.month) {
            for &(month, _) in &closings {
                months.push(self.work_out(cluster, month)?);
                run("compare", month)?;
            }
            run("settle", self.month)?;
            run("forget_changes", self.month)?;
        }
        months.push(self.work_out(cluster, self.month)?);
        let closed =
            closings.into_iter().find(|(month, _)| *month == self.month).map(|(_, closed)| closed);
        for name in if closed.is_some() { &["take_billed", "compare"][..] } else { &["take_due"] } {
            run(name, self.month)?;
        }
        Ok(Basis { closed, months })
    }

    /// Fills `due`.
    fn work_out(&self, cluster: &Cluster, month: Month) -> Result<Pricing> {
        let (store, calendar, name) = (self.store, cluster.calendar(), month.to_string());
        let _turn = store.turns.wait();
        let period = calendar.period_of(month);
        let params = params!["cluster" => cluster.name, "month" => name, "from" => period.start, "to" => period.end];
        let priced: Vec<String> =
            store.map_rows(statement(SQL, "priced"), &params, |row| row.get(0))?;
        let changes: Vec<Option<String>> =
            store.map_rows(statement(SQL, "price_changes"), &params, |row| row.get(0))?;
        let changes = changes.iter().flatten().filter_map(|date| date.parse::<Date>().ok());
        let changes =
            changes.map(|date| calendar.day_of(date).start).filter(|at| period.contains(at));
        let moves = store.account_moves(Some(&cluster.name), &period, &calendar)?;
        let edges =
            changes.chain(moves).chain([period.start, period.end]).sorted().dedup().collect_vec();
        let sql = with_periods(statement(SQL, "work_out"), &edges, &calendar);
        store.execute(&sql, &[&params[..], &params!["priced" => list(&priced)]].concat())?;
        let unpriced = store.rows(statement(SQL, "unpriced"), &[])?;
        let without_holders =
            store.map_rows(statement(SQL, "without_holders"), &[], |row| row.get(0))?;
        Ok(Pricing { month, priced, unpriced, without_holders })
    }

    pub fn keep_accounts(&self, accounts: &[String]) -> Result<()> {
        for table in ["lines", "changes"] {
            let sql = statement(SQL, "select").replace("{table}", table);
            self.store.execute(&sql, &params!["accounts" => list(accounts)])?;
        }
        Ok(())
    }

    pub fn has_changes(&self) -> Result<bool> {
        Ok(self.store.one::<(bool,)>(statement(SQL, "has_changes"), &[])?.0)
    }

    pub fn stream(&self, table: StatementTable, sink: Sink<'_>) -> Result<()> {
        let name = ["summary", "jobs", "totals", "changes"][table as usize];
        self.store.stream(statement(SQL, name), &[], sink)
    }

    /// A cluster's lines, in parts of a size that suits an event. There is at least one part.
    pub fn lines(&self, cluster: &str) -> Result<Vec<Vec<BilledLine>>> {
        let mut parts = Vec::new();
        self.store.stream(
            statement(SQL, "to_bill"),
            &params!["cluster" => cluster],
            &mut |batch| {
                parts.push(closings::lines_of(&batch));
                Ok(())
            },
        )?;
        Ok(parts)
    }
}
