//! Listing balances, and a budget's statement.

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::requests::{ListBudgets, ShowBudgetStatement, WhichBudgets, WhichPeriods};
use sledger_api::{Error, Rows, Warning};
use sledger_billing::NameKind;
use sledger_billing::budget::{Balance, Grant, Standing};
use sledger_query::{BudgetBasis, OwnAccounts, Query, balance_table, budget_statement_table};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::LATEST;

use crate::call::Call;
use crate::corrections::names::Names;
use crate::{clusters, doubts};

pub fn list(request: &ListBudgets, call: &Call<'_>) -> Result<Rows> {
    // A balance depends on everyone's usage, so a user's rows are picked from the whole.
    let ledger = call.read_all()?;
    let (query, now) = (ledger.query(), call.now_s());
    let asked = Asked::new(&request.which, query, call)?;
    let (mut balances, basis) = asked.work_out(|accounts| query.balances(accounts, now))?;
    asked.check_names(balances.iter().map(|it| &it.account), query)?;
    let is_wanted = |balance: &Balance| match request.periods {
        WhichPeriods::Latest => balance.is_latest,
        WhichPeriods::Active => [Standing::Active, Standing::Overdraft].contains(&balance.standing),
        WhichPeriods::All => true,
    };
    balances.retain(|it| is_wanted(it) && asked.shows(&it.account, &it.cluster, &it.grant));
    let unheld = basis
        .without_time_limit
        .iter()
        .filter(|it| asked.own.as_ref().is_none_or(|own| own.has(it)))
        .collect_vec();
    if let Some(&example) = unheld.first() {
        call.warn(Warning::HoldsLeftOut {
            accounts: unheld.len() as u64,
            example: example.clone(),
        });
    }
    warn(&basis, now + 1, query, call)?;
    call.release(ledger);
    call.send_table(balance_table(&balances, request.is_long)?)
}

pub fn statement(request: &ShowBudgetStatement, call: &Call<'_>) -> Result<Rows> {
    let ledger = call.read_all()?;
    let (query, now) = (ledger.query(), call.now_s());
    let asked = Asked::new(&request.which, query, call)?;
    let calendar = Calendar::named(&clusters::timezone(
        &query.clusters()?,
        request.which.cluster.as_ref(),
        call.clock.zone(),
    ));
    let months = request.months.each().map(|month| calendar.period_of(month));
    let period = months.reduce(|first, last| first.start..last.end).unwrap_or_default();
    ensure!(period.start <= now, Error::wrong_usage(format!("{} has not begun", request.months)));
    let (mut lines, basis) =
        asked.work_out(|accounts| query.budget_statement(accounts, &period, now))?;
    asked.check_names(lines.iter().map(|it| &it.account), query)?;
    lines.retain(|it| asked.shows(&it.account, &it.cluster, &it.grant));
    warn(&basis, period.end.min(now + 1), query, call)?;
    call.release(ledger);
    call.send_table(budget_statement_table(&lines))
}

/// The budgets that a caller has asked for, and may see.
struct Asked<'a> {
    which: &'a WhichBudgets,
    /// Set for a user.
    own: Option<OwnAccounts>,
}

impl<'a> Asked<'a> {
    fn new(which: &'a WhichBudgets, query: Query<'_>, call: &Call<'_>) -> Result<Self> {
        clusters::checked(query, &which.cluster)?;
        Ok(Self { which, own: call.scope().map(|login| query.own_accounts(login)).transpose()? })
    }

    /// `work` takes no accounts to mean all.
    fn work_out<T: Default>(
        &self,
        work: impl Fn(&[&str]) -> sledger_store::Result<T>,
    ) -> Result<T> {
        let named = self.which.accounts.iter().map(|it| it.as_str());
        let accounts = match &self.own {
            None => return Ok(work(&named.collect_vec())?),
            Some(own) if self.which.accounts.is_empty() => own.names(),
            Some(own) => named.filter(|account| own.has(account)).collect(),
        };
        Ok(if accounts.is_empty() { T::default() } else { work(&accounts)? })
    }

    /// Looking a name up takes time, and an account that has a row is known. A user is not told
    /// which other accounts exist.
    fn check_names<'n>(
        &self,
        with_rows: impl Iterator<Item = &'n String> + Clone,
        query: Query<'_>,
    ) -> Result<()> {
        let without_rows =
            self.which.accounts.iter().filter(|it| !with_rows.clone().contains(&it.to_string()));
        let names = Names::in_store(query, self.which.cluster.as_ref());
        names.check(NameKind::Account, without_rows.filter(|_| self.own.is_none()))
    }

    fn shows(&self, account: &str, cluster: &Option<String>, grant: &Option<Grant>) -> bool {
        let is_on_cluster = cluster
            .as_ref()
            .zip(self.which.cluster.as_ref())
            .is_none_or(|(own, asked)| **own == **asked);
        is_on_cluster
            && self
                .own
                .as_ref()
                .is_none_or(|own| own.sees(account, cluster.as_deref(), grant.as_ref()))
    }
}

/// Says what balances up to `until` leave out, and all else that a report would say of their records.
fn warn(basis: &BudgetBasis, until: i64, query: Query<'_>, call: &Call<'_>) -> Result<()> {
    let Some(period): Option<Period> =
        basis.since.map(|since| since..until.min(LATEST)).filter(|it| !it.is_empty())
    else {
        return Ok(());
    };
    // A doubt may name a job.
    let own_part = call.scope().map(|_| call.read()).transpose()?;
    let gaps = query.gaps(None, &period, &basis.tres)?;
    let seen = own_part.as_ref().map_or(query, |ledger| ledger.query());
    for cluster in &basis.clusters {
        doubts::warn(cluster, doubts::about_records(cluster, &period, seen, call)?, call);
        for (quantity, runs) in
            gaps.get(&cluster.name).iter().flat_map(|it| it.affecting(&basis.tres))
        {
            call.warn(Warning::UsageLeftOut { cluster: cluster.name.clone(), quantity, runs });
        }
    }
    for (cluster, span) in &basis.unpriced {
        let [first_day, last_day] =
            [span.start, span.end - 1].map(|at| cluster.calendar().date(at).to_string());
        call.warn(Warning::CostLeftOut { cluster: cluster.name.clone(), first_day, last_day });
    }
    Ok(())
}
