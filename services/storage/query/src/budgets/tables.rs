//! Balances and their statements, as tables.

use itertools::Itertools;
use sledger_billing::budget::{Amount, Balance, Grant, Renewal, StatementLine};
use sledger_store::{Columns, RecordBatch};

use crate::Result;

/// Up to `valid_until`.
const SHORT_COLUMNS: usize = 11;

type AmountColumn<R> = (&'static str, fn(&R) -> Amount);

fn with_amounts<'a, R>(columns: Columns<'a, R>, amounts: &[AmountColumn<R>]) -> Columns<'a, R> {
    amounts
        .iter()
        .fold(columns, |columns, (name, get)| columns.decimal(name, 6, |row| Some(get(row).0)))
}

/// If it `is_long`, it has the columns of the view `budgets`, in their order.
pub fn balance_table(balances: &[Balance], is_long: bool) -> Result<RecordBatch> {
    fn terms(balance: &Balance) -> Option<&sledger_events::GrantTerms> {
        balance.grant.as_ref().map(|grant| &grant.terms)
    }
    let columns = Columns::of(balances)
        .text("account", |it| it.account.as_str())
        .text("name", Balance::name)
        .text("unit", |it| it.unit.name());
    let amounts: [AmountColumn<Balance>; _] = [
        ("granted", |it| it.granted),
        ("used", |it| it.used),
        ("held", |it| it.held),
        ("remaining", Balance::remaining),
    ];
    let table = with_amounts(columns, &amounts)
        .date("runs_out_on", |it| Some(it.grant.as_ref()?.calendar().date(it.runs_out_at?)))
        .decimal("lapsed", 6, |it| Some(it.lapsed.0))
        .text("state", |it| <&str>::from(it.standing))
        .time("valid_until", |it| Some(it.period.as_ref()?.end))
        .time("valid_from", |it| Some(it.period.as_ref()?.start))
        .decimal("carried", 6, |it| Some(it.carried.0))
        .decimal("transferred", 6, |it| Some(it.transferred.0))
        .owned_text("renews", |it| Some(Renewal::of(terms(it)?)?.to_string()))
        .text("cluster", |it| it.cluster.as_deref())
        .text("user_name", |it| terms(it)?.user.as_deref())
        .text("partition", |it| terms(it)?.partition.as_deref())
        .text("qos", |it| terms(it)?.qos.as_deref())
        .text("id", |it| id_of(&it.grant))
        .finish();
    Ok(if is_long { table } else { table.project(&(0..SHORT_COLUMNS).collect_vec())? })
}

pub fn budget_statement_table(lines: &[StatementLine]) -> RecordBatch {
    let columns = Columns::of(lines)
        .text("account", |it| it.account.as_str())
        .text("name", |it| it.name.as_str())
        .text("unit", |it| it.unit.name());
    let amounts: [AmountColumn<StatementLine>; _] = [
        ("opening", |it| it.opening),
        ("granted", |it| it.granted),
        ("transferred", |it| it.transferred),
        ("usage", |it| it.usage),
        ("refunds", |it| it.refunds),
        ("lapsed", |it| it.lapsed),
        ("closing", StatementLine::closing),
    ];
    with_amounts(columns, &amounts)
        .text("cluster", |it| it.cluster.as_deref())
        .text("id", |it| id_of(&it.grant))
        .finish()
}

fn id_of(grant: &Option<Grant>) -> Option<&str> {
    grant.as_ref().map(|grant| grant.id.as_str())
}
