//! Grants and their balances. The rule of drawing has its own tests, in `billing`.

mod grants;
mod histories;

use sledger_api::requests::{
    ListBudgets, MakeGrants, ShowBudgetStatement, TransferBalance, WhichBudgets, WhichPeriods,
};
use sledger_billing::budget::Draft;

use crate::requests::*;
use crate::support::{Ledger, signed};

const HEADER: &str = "JobID|User|Account|Partition|QOS|Submit|Start|End|State|AllocTRES\n";
const TREE: &str =
    "Account|User|ParentName\nscience||root\noptics||science\ngenomes||science\narts||root\n";

/// Such as `optics cpu=100 2025-03-01 2025-04-01`.
fn draft(words: &str) -> Draft {
    let [account, unit, amount, from, to] =
        words.split([' ', '=']).collect::<Vec<_>>().try_into().unwrap();
    let (name, cluster, user, partition, qos, renewal, carry_over) = Default::default();
    let (account, unit, amount, from, to) =
        (parsed(account), parsed(unit), parsed(amount), parsed(from), parsed(to));
    Draft {
        account,
        name,
        unit,
        amount,
        from,
        to,
        cluster,
        user,
        partition,
        qos,
        renewal,
        carry_over,
    }
}

fn typed(draft: Draft) -> MakeGrants {
    MakeGrants {
        grants: vec![(0, draft)],
        file: None,
        replaces: false,
        allows_new_names: false,
        signature: signed("r"),
    }
}

pub fn grant(words: &str) -> MakeGrants {
    typed(draft(words))
}

/// Such as `optics arts cpu=10`.
fn transfer(words: &str) -> TransferBalance {
    let [from, to, unit, amount] = words.split([' ', '=']).collect::<Vec<_>>().try_into().unwrap();
    let (from, to, unit, amount) = (parsed(from), parsed(to), parsed(unit), parsed(amount));
    TransferBalance {
        from,
        to,
        unit,
        amount,
        grant: None,
        name: None,
        allows_new_names: false,
        signature: signed("r"),
    }
}

pub fn list(accounts: &[&str]) -> ListBudgets {
    let which =
        WhichBudgets { accounts: accounts.iter().map(|it| parsed(it)).collect(), cluster: None };
    ListBudgets { which, periods: WhichPeriods::All, is_long: true }
}

fn budget_statement(months: &str) -> ShowBudgetStatement {
    ShowBudgetStatement { which: WhichBudgets::default(), months: parsed(months) }
}

/// On 2025-03-20. optics has used 480 CPU-hours, half of them before the 15th.
fn lab() -> Ledger {
    let run = "1|ada|optics|main|normal|2025-03-14T00:00:00|2025-03-14T00:00:00|2025-03-16T00:00:00|COMPLETED|cpu=10,mem=2G,gres/gpu=2,gres/gpu:a100=1\n";
    let ledger = Ledger::with(&(HEADER.to_owned() + run)).at("2025-03-20");
    ledger.import(TREE);
    ledger
}

impl Ledger {
    #[track_caller]
    fn balances(&self) -> Vec<String> {
        self.columns(&list(&[]), "account name granted used remaining")
    }

    /// Gives the correction's id.
    #[track_caller]
    fn grant(&self, request: MakeGrants) -> String {
        id(&self.ok(&request).decision.unwrap())
    }
}

#[test]
fn each_unit_is_drawn_by_itself_in_the_unit_of_its_price() {
    let ledger = lab();
    ledger.set_price(prices("cpu=0.5 gres/gpu=1 gres/gpu:a100=3"));
    for quantity in ["cpu=500", "mem=500", "gres/gpu=500", "gres/gpu:a100=500", "cost=500"] {
        ledger.grant(grant(&format!("science {quantity} 2025-03-15 2025-04-01")));
    }

    let used = ledger.columns(&list(&["optics"]), "unit state used");

    // Each of the two days costs 240 x 0.5, and 24 x 1 for the GPU with no type, and 24 x 3.
    let expected =
        [("cost", 216), ("cpu", 240), ("gres/gpu", 48), ("gres/gpu:a100", 24), ("mem", 48)];
    let expected = expected
        .map(|(unit, used)| ["active", "earlier"].map(|state| format!("{unit} {state} {used}")));
    assert_eq!(used, expected.concat());
    assert_eq!(
        ledger.sql("SELECT sum(remaining) FROM budgets WHERE state = 'active' AND unit = 'cpu'"),
        ["260.000000"]
    );
    assert_eq!(
        ledger.sql("SELECT DISTINCT valid_until::VARCHAR FROM budgets WHERE id IS NOT NULL"),
        ["2025-04-01 00:00:00"]
    );
}

#[test]
fn a_refund_puts_the_balance_right_and_shows_in_the_statement() {
    let ledger = lab();
    ledger.grant(grant("optics cpu=400 2025-03-01 2025-04-01"));
    assert_eq!(ledger.balances(), ["optics 2025-03-01 400 400 0", "optics overdraft 0 80 -80"]);

    ledger.ok(&refund(&["1"]));
    ledger.import(&format!("{HEADER}2|ada|optics|main|normal|2025-03-17T00:00:00|2025-03-17T00:00:00|2025-03-17T10:00:00|COMPLETED|cpu=3\n"));

    assert_eq!(ledger.balances(), ["optics 2025-03-01 400 30 370"]);
    let columns = "opening granted usage refunds lapsed closing";
    assert_eq!(ledger.columns(&budget_statement("2025-03"), columns), ["0 400 510 480 0 370"]);
    assert_eq!(
        ledger.at("2025-06-01").columns(&budget_statement("2025-Q1"), columns),
        ["0 400 510 480 370 0"]
    );
    assert_eq!(ledger.at("2025-06-01").columns(&budget_statement("2025-04"), columns), [""; 0]);
}

#[test]
fn a_running_job_holds_the_rest_of_its_time_limit() {
    let ledger = lab();
    ledger.grant(grant("arts cpu=100 2025-03-01 2025-04-01"));
    ledger.import(
        "JobID|User|Account|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES
         2|cy|arts|2025-03-19T00:00:00|2025-03-19T21:00:00|Unknown|02:00:00|10:00:00|RUNNING|cpu=4
         3|cy|arts|2025-03-19T00:00:00|2025-03-19T21:00:00|Unknown|02:00:00|UNLIMITED|RUNNING|cpu=1\n"
            .replace("         ", "")
            .as_str(),
    );

    assert_eq!(ledger.columns(&list(&["arts"]), "used held remaining"), ["10 32 90"]);
    assert_eq!(ledger.at("2025-03-19T22:00").columns(&list(&["arts"]), "used held"), ["5 36"]);
    assert!(
        ledger.ask(&list(&["arts"])).said().contains("no time limit, in 1 account, such as arts")
    );
    assert!(
        ledger.fails(&transfer("arts optics cpu=59")).to_string().contains("only 58 cpu hours")
    );
}

#[test]
fn an_account_draws_on_whichever_parent_it_had_at_the_time() {
    let ledger = lab();
    ledger.grant(grant("science cpu=999 2025-03-01 2025-04-01"));
    ledger.grant(grant("arts cpu=999 2025-03-01 2025-04-01"));

    ledger.import_as(
        &TREE.replace("optics||science", "optics||arts"),
        crate::support::on_lab_since("2025-03-15T06:00"),
    );

    assert_eq!(
        ledger.balances(),
        ["arts 2025-03-01 999 180 819", "science 2025-03-01 999 300 699"]
    );
}

#[test]
fn usage_with_no_price_is_not_taken_for_free() {
    let ledger = lab();
    ledger.grant(grant("optics cost=500 2025-03-01 2025-04-01"));
    ledger.set_price(sledger_api::requests::SetPrices {
        from: parsed("2025-03-15"),
        ..prices("cpu=1")
    });

    assert_eq!(ledger.balances(), ["optics 2025-03-01 500 240 260"]);
    assert!(ledger.ask(&list(&[])).said().contains("no price, between 2025-03-14 and 2025-03-14"));
}
