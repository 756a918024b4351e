//! Random histories, against a model that takes one hour at a time. `SLEDGER_SEEDS` says how many.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_api::requests::SetPrices;
use sledger_billing::parse_price;

use super::*;

const HOURS: i64 = 6 * 24;
const ACCOUNTS: [&str; 4] = ["science", "optics", "genomes", "arts"];

/// From the start of 2025-02-26, so that a month ends within the history.
fn time(hour: i64) -> String {
    (jiff::civil::date(2025, 2, 26).at(0, 0, 0, 0) + jiff::SignedDuration::from_hours(hour))
        .to_string()
}

struct Run {
    account: &'static str,
    user: &'static str,
    qos: &'static str,
    cpus: i64,
    hours: std::ops::Range<i64>,
}

impl Run {
    /// A CPU-hour costs 2, and from March on 4. The QOS low halves that.
    fn in_hour(&self, hour: i64, unit: &str) -> i64 {
        let price = if hour < 3 * 24 { 2 } else { 4 } / if self.qos == "low" { 2 } else { 1 };
        self.cpus * if unit == "cost" { price } else { 1 }
    }
}

struct Grant {
    account: &'static str,
    unit: &'static str,
    amount: i64,
    user: Option<&'static str>,
    hours: std::ops::Range<i64>,
}

impl Grant {
    fn is_for(&self, account: &str) -> bool {
        self.account == account || (self.account == "science" && account != "arts")
    }

    fn draft(&self, number: usize) -> Draft {
        let Self { account, unit, amount, user, hours } = self;
        let words =
            format!("{account} {unit}={amount} {}Z {}Z", time(hours.start), time(hours.end));
        Draft { name: Some(format!("g{number}")), user: user.map(parsed), ..draft(&words) }
    }
}

/// No two runs overlap, and no two grants end together.
fn history(dice: &mut fastrand::Rng) -> (Vec<Run>, Vec<Grant>) {
    let (mut runs, mut hour) = (Vec::new(), 0);
    while hour < HOURS - 12 {
        let hours = hour..hour + dice.i64(1..9);
        hour = hours.end + dice.i64(0..2);
        let (account, user, qos) = (
            ACCOUNTS[dice.usize(..4)],
            ["ada", "bo"][dice.usize(..2)],
            ["normal", "low"][dice.usize(..2)],
        );
        runs.push(Run { account, user, qos, cpus: dice.i64(1..20), hours });
    }
    let ends = dice.choose_multiple(HOURS / 2..HOURS + 40, 12);
    let grants = ends.into_iter().map(|end| Grant {
        account: ACCOUNTS[dice.usize(..6).saturating_sub(2)],
        unit: ["cpu", "cost"][dice.usize(..2)],
        amount: dice.i64(0..300),
        user: (dice.u8(..4) == 0).then_some("ada"),
        hours: dice.i64(0..HOURS / 2)..end,
    });
    (runs, grants.collect())
}

/// What is drawn before `now` from each grant, by its name, and what is overdrawn, by its unit.
fn model(runs: &[Run], grants: &[Grant], now: i64) -> BTreeMap<String, i64> {
    let mut drawn = BTreeMap::<String, i64>::new();
    for (run, unit) in runs.iter().cartesian_product(["cpu", "cost"]) {
        let own =
            grants.iter().enumerate().filter(|(_, it)| it.unit == unit && it.is_for(run.account));
        let own = own.sorted_by_key(|(_, it)| it.hours.end).collect_vec();
        for hour in run.hours.clone().filter(|&hour| hour < now && !own.is_empty()) {
            let mut rest = run.in_hour(hour, unit);
            for (number, grant) in &own {
                if grant.hours.contains(&hour) && grant.user.is_none_or(|only| only == run.user) {
                    let so_far = drawn.entry(format!("g{number}")).or_default();
                    let taken = rest.min(grant.amount - *so_far);
                    (*so_far, rest) = (*so_far + taken, rest - taken);
                }
            }
            *drawn.entry(unit.into()).or_default() += rest;
        }
    }
    drawn.retain(|_, amount| *amount != 0);
    drawn
}

fn dump<'a>(runs: impl Iterator<Item = (usize, &'a Run)>) -> String {
    let rows = runs.map(|(id, Run { account, user, qos, cpus, hours })| {
        let [start, end] = [hours.start, hours.end].map(time);
        format!(
            "{}|{user}|{account}|main|{qos}|{start}|{start}|{end}|COMPLETED|cpu={cpus}\n",
            id + 1
        )
    });
    HEADER.to_owned() + &rows.collect::<String>()
}

fn set_prices(ledger: &Ledger) {
    let half = vec![parse_price("factor=0.5").unwrap()];
    for price in [
        prices("cpu=2"),
        SetPrices { from: parsed("2025-03-01"), ..prices("cpu=4") },
        SetPrices { prices: half, qos: some("low"), ..prices("") },
    ] {
        ledger.set_price(SetPrices { allows_new_names: true, ..price });
    }
}

#[test]
fn balances_are_those_of_the_model_in_whichever_order_things_were_recorded() {
    for seed in 1..=std::env::var("SLEDGER_SEEDS").map_or(1, |count| count.parse().unwrap()) {
        let (runs, grants) = history(&mut fastrand::Rng::with_seed(seed));
        let drafts = grants.iter().enumerate().map(|(number, it)| (0, it.draft(number)));
        let make = |grants| MakeGrants {
            grants,
            allows_new_names: true,
            ..grant("arts cpu=1 2025-01-01 2026-01-01")
        };
        let in_order = Ledger::with(&dump(runs.iter().enumerate()));
        in_order.import(TREE);
        set_prices(&in_order);
        in_order.ok(&make(drafts.clone().collect()));
        let jumbled = Ledger::with(&dump(runs.iter().enumerate().skip(1).step_by(2).rev()));
        jumbled.ok(&make(drafts.rev().collect()));
        set_prices(&jumbled);
        jumbled.import(&dump(runs.iter().enumerate().step_by(2)));
        jumbled.import(TREE);

        for now in [HOURS / 2 + 7, HOURS + 9] {
            let rows = in_order.at(&time(now)).cells(&list(&[]));
            let mut drawn = BTreeMap::<String, i64>::new();
            for row in &rows {
                let [granted, used, lapsed, remaining] =
                    ["granted", "used", "lapsed", "remaining"].map(|it| parsed::<f64>(&row[it]));
                assert_eq!(
                    (granted - used - lapsed, used.fract()),
                    (remaining, 0.0),
                    "seed {seed}"
                );
                *drawn
                    .entry(row[if row["id"].is_empty() { "unit" } else { "name" }].clone())
                    .or_default() += used as i64;
            }
            drawn.retain(|_, amount| *amount != 0);
            assert_eq!(drawn, model(&runs, &grants, now), "seed {seed}");
        }
        let columns = "account name unit granted used lapsed remaining runs_out_on";
        let [in_order, jumbled] = [in_order, jumbled].map(|ledger| ledger.at(&time(HOURS)));
        let all = in_order.columns(&list(&[]), columns);
        assert_eq!(jumbled.columns(&list(&[]), columns), all, "seed {seed}");
        let related =
            all.iter().filter(|row| row.starts_with("optics") || row.starts_with("science"));
        assert_eq!(
            in_order.columns(&list(&["optics"]), columns),
            related.cloned().collect_vec(),
            "seed {seed}"
        );
        let sums = |rows: Vec<String>| rows.iter().map(|it| parsed::<f64>(it)).sum::<f64>();
        let [closing, opening] = [("2025-02", "closing"), ("2025-03", "opening")]
            .map(|(month, column)| sums(in_order.columns(&budget_statement(month), column)));
        assert_eq!(closing, opening, "seed {seed}");
        assert_eq!(
            sums(in_order.columns(&budget_statement("2025-03"), "closing")),
            sums(in_order.columns(&list(&[]), "remaining")),
            "seed {seed}"
        );
    }
}
