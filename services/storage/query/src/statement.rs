//! Working out a month's statement, in a connection's own temporary tables.

use itertools::Itertools;
use sledger_billing::{Doubt, Money, Pricing, StatementTable, months_settled_in};
use sledger_rollup::{Month, Period};
use sledger_slurm::names::AccountName;
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;

use crate::closings::Closed;
use crate::periods::with_periods;
use sledger_store::sql::{list, list_or_null, params, statement};
use sledger_store::{Cluster, RecordBatch, SettledMonth, Sink};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/statement.sql");

pub struct Statement<'a> {
    pub(crate) query: Query<'a>,
    /// The first of its months.
    pub(crate) month: Month,
}

/// One line of a job, as it is now known.
pub struct JobCharge {
    pub month: Month,
    pub job: String,
    pub started_at: Option<UnixSeconds>,
    pub kind: String,
    pub account: Option<String>,
    pub tres: String,
    pub quantity: f64,
    pub unit: String,
    /// After its factors.
    pub price_billionths: Option<i64>,
    pub amount: Option<Money>,
    /// The ids of its price and then of its factors. Empty if it has no price.
    pub rates: Vec<String>,
}

/// The closing and the prices behind a cluster's lines in a statement.
pub struct Basis {
    pub closed: Option<Closed>,
    /// The pricing of each closed month that the statement settles, and then of its own month.
    pub months: Vec<Pricing>,
    /// Those of them that were worked out, as they will stand once the statement is closed. Filled
    /// only by `add_for_closing`.
    pub settled_by_closing: Vec<SettledMonth>,
}

/// The size of a cluster's bill.
pub struct Bill {
    pub amount: Money,
    pub accounts: u64,
    pub lines: u64,
}

impl Query<'_> {
    /// An empty statement. It replaces any other on this connection.
    pub fn statement(&self, month: Month) -> Result<Statement<'_>> {
        self.run_script(statement(SQL, "begin"))?;
        Ok(Statement { query: *self, month })
    }

    /// What each account owes for a month's own usage as it is now known.
    pub fn amounts(
        &self,
        cluster: &Cluster,
        month: Month,
    ) -> Result<Vec<(Option<AccountName>, Money)>> {
        let worked_out = self.statement(month)?;
        worked_out.work_out(cluster, month)?;
        let is_closed = self.closings(&cluster.name)?.iter().any(|(closed, _)| *closed == month);
        let params = params!["cluster" => cluster.name.as_str(), "month" => month.to_string(), "is_closed" => is_closed];
        if is_closed {
            worked_out.run("compare", cluster, month)?;
        }
        self.map_rows(statement(SQL, "amounts"), &params, |row| {
            let account: Option<String> = row.get(0)?;
            Ok((account.map(AccountName::as_stored), Money::from_millionths(row.get(1)?)))
        })
    }

    /// The lines of some jobs in a month, by what the ledger knows now.
    pub fn charges_of_jobs(
        &self,
        cluster: &Cluster,
        month: Month,
        jobs: &[&str],
    ) -> Result<Vec<JobCharge>> {
        self.statement(month)?.work_out_jobs(cluster, month, jobs)?;
        self.map_rows(statement(SQL, "charges_of_jobs"), &[], |row| {
            let (
                job,
                started_at,
                kind,
                account,
                tres,
                quantity,
                unit,
                price_billionths,
                millionths,
                rates,
            ) = row.try_into()?;
            let (amount, rates): (_, String) =
                (Option::map(millionths, Money::from_millionths), rates);
            let rates = rates.split_whitespace().map(String::from).collect();
            Ok(JobCharge {
                month,
                job,
                started_at,
                kind,
                account,
                tres,
                quantity,
                unit,
                price_billionths,
                amount,
                rates,
            })
        })
    }

    /// Works a closed month out again. `None` if it now differs from what was billed and settled.
    pub fn if_settled(&self, cluster: &Cluster, month: Month) -> Result<Option<SettledMonth>> {
        let worked_out = self.statement(month)?;
        let pricing = worked_out.work_out(cluster, month)?;
        worked_out.run("compare", cluster, month)?;
        let (is_settled,): (bool,) = self.one(statement(SQL, "is_settled"), &[])?;
        let settled = is_settled.then(|| self.as_settled(cluster, pricing)).transpose()?;
        self.forget_statement().map(|()| settled)
    }

    /// `pricing` is of the month that was worked out last.
    fn as_settled(&self, cluster: &Cluster, pricing: Pricing) -> Result<SettledMonth> {
        let accounts: Vec<String> =
            self.map_rows(statement(SQL, "accounts"), &[], |row| row.get(0))?;
        Ok(SettledMonth {
            cluster: cluster.name.to_string(),
            period: cluster.calendar().period_of(pricing.month),
            price_digest: self.price_digest(cluster, pricing.month, &accounts)?,
            pricing,
            accounts,
        })
    }

    /// Frees the memory of the statement that was worked out last.
    pub fn forget_statement(&self) -> Result<()> {
        self.run_script(statement(SQL, "end"))
    }

    /// A digest of all that decides the prices of some accounts in a month.
    pub fn price_digest(
        &self,
        cluster: &Cluster,
        month: Month,
        accounts: &[String],
    ) -> Result<String> {
        let (calendar, period) = (cluster.calendar(), cluster.calendar().period_of(month));
        let moves = self.account_moves(cluster, &period)?;
        let edges = [&[period.start], &moves[..]].concat();
        let params = params!["cluster" => cluster.name.as_str(), "month" => month.to_string(), "accounts" => list(accounts)];
        Ok(self
            .one::<(String,)>(
                &with_periods(statement(SQL, "price_digest"), &edges, &calendar),
                &params,
            )?
            .0)
    }

    /// From a cluster's first month of usage to its last, and each month in which a fee or an
    /// adjustment begins, in order.
    pub fn months_with_charges(&self, cluster: &Cluster) -> Result<Vec<Month>> {
        let params = params!["cluster" => cluster.name.as_str()];
        let (first,): (Option<i64>,) = self.one(statement(SQL, "first_usage"), &params)?;
        let [first, last] =
            [first, cluster.known_until()].map(|at| Some(cluster.calendar().month_of(at?)));
        let used = std::iter::successors(first, |month| Some(month.next()))
            .take_while(|&month| Some(month) <= last);
        let flat: Vec<(String,)> = self.rows(statement(SQL, "flat_months"), &params)?;
        Ok(used
            .chain(flat.iter().filter_map(|(month,)| month.parse().ok()))
            .sorted()
            .dedup()
            .collect())
    }

    pub fn rate_table(&self, cluster: Option<&ClusterName>) -> Result<RecordBatch> {
        self.table(statement(SQL, "rates"), &params!["cluster" => cluster.map(ClusterName::as_str)])
    }

    /// A doubt for each kind of finding that may make a period's usage wrong.
    pub fn findings_against(&self, cluster: &ClusterName, period: &Period) -> Result<Vec<Doubt>> {
        const EXAMPLES: u32 = 5;
        let params = params!["cluster" => cluster.as_str(), "from" => period.start, "to" => period.end, "examples" => EXAMPLES];
        let rows: Vec<(String, u64, String)> =
            self.shared_rows(statement(SQL, "open_findings"), &params)?;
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
    pub fn last_seen_running(
        &self,
        cluster: &ClusterName,
        at: UnixSeconds,
    ) -> Result<Option<(u64, String)>> {
        let (runs, job): (u64, Option<String>) = self.shared_one(
            statement(SQL, "last_seen_running"),
            &params!["cluster" => cluster.as_str(), "to" => at],
        )?;
        Ok(job.map(|job| (runs, job)))
    }
}

impl Statement<'_> {
    /// Adds a cluster's lines for a month. If that is the month after the last closed one, it also
    /// settles the changes to closed months.
    pub fn add(&self, cluster: &Cluster, month: Month) -> Result<Basis> {
        self.add_lines(cluster, month, false)
    }

    pub fn add_for_closing(&self, cluster: &Cluster) -> Result<Basis> {
        self.add_lines(cluster, self.month, true)
    }

    /// Adds a closed month's lines, and does not look for changes to them.
    pub fn add_as_billed(&self, cluster: &Cluster) -> Result<()> {
        self.run("take_billed", cluster, self.month)
    }

    fn add_lines(
        &self,
        cluster: &Cluster,
        own_month: Month,
        is_for_closing: bool,
    ) -> Result<Basis> {
        let mut settled_by_closing = Vec::new();
        let mut work_out = |month| -> Result<Pricing> {
            let pricing = self.work_out(cluster, month)?;
            if is_for_closing {
                settled_by_closing.push(self.query.as_settled(cluster, pricing.clone())?);
            }
            Ok(pricing)
        };
        let (closings, mut months) = (self.query.closings(&cluster.name)?, Vec::new());
        let run = |name, month| self.run(name, cluster, month);
        let closed_months = closings.iter().map(|(month, _)| *month).collect_vec();
        let settled = months_settled_in(own_month, &closed_months);
        let (mut unchanged, mut has_compared) = (self.query.settled_months()?, false);
        for &month in settled {
            let is_it =
                |it: &mut SettledMonth| *it.cluster == *cluster.name && it.pricing.month == month;
            if let Some(unchanged) = unchanged.extract_if(.., is_it).next() {
                months.push(unchanged.pricing);
                continue;
            }
            months.push(work_out(month)?);
            run("compare", month)?;
            has_compared = true;
        }
        if has_compared {
            run("settle", own_month)?;
            run("forget_changes", own_month)?;
        }
        months.push(work_out(own_month)?);
        let closed =
            closings.into_iter().find(|(month, _)| *month == own_month).map(|(_, closed)| closed);
        for name in if closed.is_some() {
            &["take_billed", "compare", "show_changes"][..]
        } else {
            &["take_due"]
        } {
            run(name, own_month)?;
        }
        Ok(Basis { closed, months, settled_by_closing })
    }

    fn run(&self, name: &str, cluster: &Cluster, month: Month) -> Result<()> {
        let (_turn, period) = (self.query.wait_for_turn(), cluster.calendar().period_of(month));
        let params = params![
            "cluster" => cluster.name.as_str(), "month" => month.to_string(), "from" => period.start, "to" => period.end,
        ];
        self.query.execute(statement(SQL, name), &params).map(drop)
    }

    /// Computes a month's lines into the temporary table `due`.
    fn work_out(&self, cluster: &Cluster, month: Month) -> Result<Pricing> {
        self.work_out_jobs(cluster, month, &[])
    }

    /// If `jobs` is not empty, it leaves out all other jobs.
    fn work_out_jobs(&self, cluster: &Cluster, month: Month, jobs: &[&str]) -> Result<Pricing> {
        let (query, calendar, name) = (self.query, cluster.calendar(), month.to_string());
        let _turn = query.wait_for_turn();
        let period = calendar.period_of(month);
        let params = params![
            "cluster" => cluster.name.as_str(), "month" => name, "from" => period.start, "to" => period.end, "jobs" => list_or_null(jobs),
        ];
        let priced: Vec<String> =
            query.map_rows(statement(SQL, "priced"), &params, |row| row.get(0))?;
        let sql = with_periods(
            statement(SQL, "work_out"),
            &query.price_edges(cluster, &period)?,
            &calendar,
        );
        query.execute(&sql, &[&params[..], &params!["priced" => list(&priced)]].concat())?;
        let unpriced = query.rows(statement(SQL, "unpriced"), &[])?;
        let without_holders =
            query.map_rows(statement(SQL, "without_holders"), &[], |row| row.get(0))?;
        Ok(Pricing { month, priced, unpriced, without_holders })
    }

    pub fn keep_accounts(&self, accounts: &[AccountName]) -> Result<()> {
        for name in ["select_lines", "select_changes"] {
            self.query.execute(statement(SQL, name), &params!["accounts" => list(accounts)])?;
        }
        Ok(())
    }

    pub fn has_changes(&self) -> Result<bool> {
        Ok(self.query.one::<(bool,)>(statement(SQL, "has_changes"), &[])?.0)
    }

    pub fn stream(&self, table: StatementTable, sink: Sink<'_>) -> Result<()> {
        self.query.stream(
            statement(SQL, table.into()),
            &params!["first_month" => self.month.to_string()],
            sink,
        )
    }

    pub fn bill(&self, cluster: &ClusterName) -> Result<Bill> {
        let (millionths, accounts, lines) =
            self.query.one(statement(SQL, "bill"), &params!["cluster" => cluster.as_str()])?;
        Ok(Bill { amount: Money::from_millionths(millionths), accounts, lines })
    }

    /// Puts the lines of `clusters` in the order in which they are recorded, one cluster after
    /// another.
    pub fn prepare_bills(&self, clusters: &[&ClusterName]) -> Result<()> {
        self.query
            .execute(statement(SQL, "order_bills"), &params!["clusters" => list(clusters)])
            .map(drop)
    }
}
