use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{GrantTerms, SetGrants};
use sledger_organisation::Tree;
use sledger_rollup::{Calendar, Period};

use super::notices::{Occasions, due};
use super::*;

const HOUR_S: i64 = 3600;
const DAY_S: i64 = 24 * HOUR_S;
const TREE: [(&str, &str); 3] =
    [("science", "root"), ("optics", "science"), ("genomes", "science")];

/// Of whole CPU-hours. Its id is its name.
pub(super) fn grant(account: &str, name: &str, hours: i64, period: Period) -> Grant {
    let (cluster, user, partition, qos, renewal_months, replaces, taken_from) = Default::default();
    let terms = GrantTerms {
        account: account.into(),
        name: name.into(),
        unit: "cpu".into(),
        amount_millionths: hours * 1_000_000,
        starts_at: period.start,
        ends_at: period.end,
        timezone: "UTC".into(),
        carry_over_millionths: 0,
        cluster,
        user,
        partition,
        qos,
        renewal_months,
        replaces,
        taken_from,
    };
    Grant { id: name.into(), terms }
}

pub(super) fn changed(mut grant: Grant, change: impl FnOnce(&mut GrantTerms)) -> Grant {
    change(&mut grant.terms);
    grant
}

/// An account, a user, a number of CPUs, and when they were used.
type Run = (&'static str, &'static str, i64, Period);

fn with_meter<T>(
    grants: &[Grant],
    runs: [&[Run]; 2],
    work: impl FnOnce(&Meter<'_>, [Reading; 2]) -> T,
) -> T {
    let calendar = Calendar(TimeZone::UTC);
    let tree = Tree::new(TREE.map(|(account, parent)| (account, 0, Some(parent))), &calendar);
    let (sites, tariffs) =
        ([Site { cluster: "lab", calendar, tree }], Tariffs::new([].into_iter()));
    let payer = |&(account, user, ..): &Run| Payer {
        account: Some(account.into()),
        user: Some(user.into()),
        ..Payer::default()
    };
    let payers = runs.map(|runs| runs.iter().map(payer).collect_vec());
    let (mut meter, mut readings) =
        (Meter::new(grants, &sites, &tariffs), <[Reading; 2]>::default());
    for ((runs, payers), reading) in runs.iter().zip(&payers).zip(&mut readings) {
        for ((.., cpus, period), payer) in runs.iter().zip(payers) {
            let (payer, seconds) = (meter.payer(payer), cpus * (period.end - period.start));
            meter.measure(payer, "cpu", period.clone(), seconds.into(), reading);
        }
    }
    work(&meter, readings)
}

pub(super) fn balances_at(now: i64, grants: &[Grant], used: &[Run]) -> Vec<Balance> {
    with_meter(grants, [used, &[]], |meter, [used, held]| balances(meter, used, held, now))
}

/// Each as its name, and then granted, used, lapsed and remaining.
fn shown(balances: &[Balance]) -> Vec<String> {
    let line = |it: &Balance| {
        format!("{} {} {} {} {}", it.name(), it.granted, it.used, it.lapsed, it.remaining())
    };
    balances.iter().map(line).collect()
}

fn hours(range: Period) -> Period {
    range.start * HOUR_S..range.end * HOUR_S
}

#[test]
fn usage_is_drawn_from_the_grant_that_expires_first_and_split_where_one_begins_or_ends() {
    let grants =
        [grant("optics", "year", 100, hours(2..100)), grant("science", "week", 50, hours(4..7))];

    let all = balances_at(20 * HOUR_S, &grants, &[("optics", "ada", 10, hours(0..20))]);

    // Hours 0 to 2 come before any grant. The week has 4 to 7, and the year 2 to 4 and 7 to 15.
    let expected = [
        "year 100 100 0 0",
        "overdraft 0 50 0 -50",
        "overdraft before first grant 0 20 0 -20",
        "week 50 30 20 0",
    ];
    assert_eq!(shown(&all), expected);
    assert_eq!(all[0].runs_out_at, Some(15 * HOUR_S - 1));
}

#[test]
fn a_shared_grant_goes_to_whoever_uses_it_first() {
    let grants =
        [grant("science", "shared", 100, hours(0..50)), grant("optics", "own", 100, hours(0..99))];
    let [morning, evening] = [hours(0..8), hours(12..20)];
    let after = |optics: &Period, genomes: &Period| {
        let runs = [("optics", "ada", 10, optics.clone()), ("genomes", "cy", 10, genomes.clone())];
        shown(&balances_at(DAY_S, &grants, &runs))
    };

    assert_eq!(
        after(&morning, &evening),
        ["own 100 0 0 100", "shared 100 100 0 0", "overdraft 0 60 0 -60"]
    );
    assert_eq!(after(&evening, &morning), ["own 100 60 0 40", "shared 100 100 0 0"]);
    assert_eq!(
        after(&morning, &morning),
        ["own 100 30 0 70", "shared 100 100 0 0", "overdraft 0 30 0 -30"]
    );
}

#[test]
fn a_grant_that_renews_hands_on_no_more_than_its_cap() {
    let monthly = changed(grant("optics", "m", 100, 0..120 * DAY_S), |it| {
        (it.renewal_months, it.carry_over_millionths) = (Some(1), 30_000_000);
    });
    let (february, march) = (31 * 24, 59 * 24);
    let runs =
        [("optics", "ada", 1, hours(0..40)), ("optics", "ada", 1, hours(february..february + 120))];

    let all = balances_at(march * HOUR_S, &[monthly], &runs);

    // January leaves 60, of which 30 go on. February has 130, and leaves 10.
    assert_eq!(shown(&all), ["m 70 40 30 0", "m 120 120 0 0", "m 110 0 0 110"]);
    assert_eq!(all.iter().map(|it| it.is_latest).collect_vec(), [false, false, true]);
}

#[test]
fn renewals_are_counted_from_the_first_day_on_its_own_clocks() {
    let at = |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_second();
    let monthly =
        changed(grant("optics", "m", 1, at("2025-01-30T23:00Z")..at("2025-04-10T00:00Z")), |it| {
            (it.renewal_months, it.timezone) = (Some(1), "Europe/Berlin".into());
        });

    let ends = monthly.periods().map(|period| period.end).collect_vec();

    assert_eq!(ends, ["2025-02-27T23:00Z", "2025-03-30T22:00Z", "2025-04-10T00:00Z"].map(at));
}

#[test]
fn running_jobs_hold_what_they_would_draw() {
    let grants =
        [grant("optics", "soon", 100, hours(0..12)), grant("optics", "later", 50, hours(0..99))];
    let runs =
        [&[("optics", "ada", 10, hours(8..10))][..], &[("optics", "ada", 10, hours(10..20))]];

    let all =
        with_meter(&grants, runs, |meter, [used, held]| balances(meter, used, held, 10 * HOUR_S));

    let held = all.iter().map(|it| format!("{} {}", it.name(), it.held)).collect_vec();
    assert_eq!(held, ["soon 20", "later 50", "overdraft 30"]);
}

#[test]
fn a_grant_runs_out_at_the_rate_of_the_last_thirty_days() {
    let grants = [
        grant("optics", "first", 2000, 0..200 * DAY_S),
        grant("optics", "next", 240, 0..300 * DAY_S),
        grant("optics", "last", 9000, 0..400 * DAY_S),
    ];
    // 1040 hours in all, and of late 24 a day.
    let runs = [("optics", "ada", 32, hours(0..10)), ("optics", "ada", 1, 70 * DAY_S..100 * DAY_S)];

    let all = balances_at(100 * DAY_S, &grants, &runs);

    let days = all.iter().map(|it| it.runs_out_at.map(|at| (at + 1) / DAY_S)).collect_vec();
    assert_eq!(days, [Some(140), Some(150), None]);
}

#[test]
fn a_replacement_keeps_the_id_and_goes_with_its_grant() {
    let [a, b] = ["a", "b"].map(|name| grant("optics", name, 1, 0..1).terms);
    let raised = GrantTerms { amount_millionths: 7, replaces: Some("one.2".into()), ..b.clone() };
    let sets = [vec![a, b], vec![raised]].map(|grants| SetGrants { grants });
    let in_force = |skipped: usize| {
        let grants = grants_in_force(["one", "two"].into_iter().zip(&sets).skip(skipped));
        grants.into_iter().map(|it| (it.id, it.terms.amount_millionths)).collect_vec()
    };

    assert_eq!(in_force(0), [("one.1".into(), 1_000_000), ("one.2".into(), 7)]);
    assert_eq!(in_force(1), []);
}

#[test]
fn only_the_most_urgent_news_is_due() {
    let grants = [grant("optics", "g", 100, 0..60 * DAY_S)];
    let occasions = Occasions { used_percent: &[50, 80, 100], days_before_end: &[14, 3] };
    let due_on = |day: i64, runs: &[Run]| {
        let [now, earlier] =
            [day * DAY_S, day * DAY_S - notices::NEWS_S].map(|at| balances_at(at, &grants, runs));
        due(&occasions, &now, &earlier, day * DAY_S)
            .iter()
            .map(|it| (it.used_percent, it.days_left))
            .collect_vec()
    };
    let runs = [("optics", "ada", 85, hours(240..241))];

    assert_eq!(due_on(10, &runs), []);
    assert_eq!(due_on(11, &runs), [(Some(80), None)]);
    assert_eq!(due_on(20, &runs), []);
    assert_eq!(due_on(46, &runs), [(None, Some(14))]);
    assert_eq!(due_on(58, &runs), [(None, Some(2))]);
    assert_eq!(due_on(58, &[("optics", "ada", 100, hours(0..1))]), []);
}

/// Over 200 seconds, and in whole CPU-seconds, so that a model can take one second at a time.
struct Story {
    grants: Vec<Grant>,
    runs: Vec<Run>,
}

const END: i64 = 200;
/// A whole number of millionths of an hour, which is 9 seconds.
const LOT_MILLIONTHS: i64 = 2500;

impl Story {
    fn random(dice: &mut fastrand::Rng, may_overlap: bool) -> Self {
        let accounts = ["science", "optics", "genomes"];
        let mut ends = (100..260).collect_vec();
        dice.shuffle(&mut ends);
        let grants = (0..dice.usize(1..7)).map(|number| {
            let period = dice.i64(0..100)..ends[number];
            changed(grant(accounts[dice.usize(..3)], &format!("g{number}"), 0, period), |it| {
                it.amount_millionths = LOT_MILLIONTHS * dice.i64(0..25);
                it.user = (dice.u8(..4) == 0).then(|| "ada".into());
            })
        });
        let (grants, mut runs, mut free_from) = (grants.collect(), Vec::new(), 0);
        while free_from < END - 40 {
            let start =
                if may_overlap { dice.i64(0..END - 30) } else { free_from + dice.i64(0..10) };
            let length = dice.i64(1..30);
            runs.push((
                accounts[dice.usize(..3)],
                ["ada", "bo"][dice.usize(..2)],
                dice.i64(1..9),
                start..start + length,
            ));
            free_from = if may_overlap { free_from + length } else { start + length };
        }
        Self { grants, runs }
    }

    /// The CPU-seconds that are drawn from each grant. No two runs overlap, and no two grants end together.
    fn drawn_second_by_second(&self) -> Vec<i64> {
        let mut drawn = vec![0; self.grants.len()];
        for (account, user, cpus, period) in &self.runs {
            for (second, _) in period.clone().cartesian_product(0..*cpus) {
                let usable = self.grants.iter().enumerate().filter(|(at, Grant { terms, .. })| {
                    [*account, "science"].contains(&&*terms.account)
                        && terms.user.as_ref().is_none_or(|only| only == user)
                        && (terms.starts_at..terms.ends_at).contains(&second)
                        && drawn[*at] < terms.amount_millionths / LOT_MILLIONTHS * 9
                });
                if let Some((at, _)) = usable.min_by_key(|(_, it)| it.terms.ends_at) {
                    drawn[at] += 1;
                }
            }
        }
        drawn
    }

    /// Those of the accounts that have a grant, or are below one that has.
    fn budgeted_cpu_seconds(&self) -> i64 {
        let is_budgeted = |account: &str| {
            self.grants.iter().any(|it| [account, "science"].contains(&&*it.terms.account))
        };
        let budgeted = self.runs.iter().filter(|(account, ..)| is_budgeted(account));
        budgeted.map(|(.., cpus, period)| cpus * (period.end - period.start)).sum()
    }
}

fn seconds(amount: Amount) -> i64 {
    (amount.to_f64() * 3600.0).round() as i64
}

#[test]
fn each_grant_pays_what_it_would_second_by_second() {
    for seed in 0..300 {
        let story = Story::random(&mut fastrand::Rng::with_seed(seed), false);

        let all = balances_at(END, &story.grants, &story.runs);

        let drawn = story
            .grants
            .iter()
            .map(|grant| seconds(all.iter().find(|it| it.name() == grant.id).unwrap().used));
        assert_eq!(drawn.collect_vec(), story.drawn_second_by_second(), "seed {seed}");
    }
}

#[test]
fn nothing_is_dropped_and_the_order_of_events_does_not_matter() {
    for seed in 0..300 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let mut story = Story::random(dice, true);

        let all = balances_at(END, &story.grants, &story.runs);

        assert_eq!(
            seconds(all.iter().map(|it| it.used).sum()),
            story.budgeted_cpu_seconds(),
            "seed {seed}"
        );
        for (balance, grant) in all.iter().filter_map(|it| Some((it, it.grant.as_ref()?))) {
            let (unused, has_ended) = (
                Amount::from(grant.terms.amount_millionths) - balance.used,
                grant.terms.ends_at <= END,
            );
            let expected = if has_ended { (unused, Amount::ZERO) } else { (Amount::ZERO, unused) };
            assert!(
                unused >= Amount::ZERO && (balance.lapsed, balance.remaining()) == expected,
                "seed {seed}"
            );
        }
        dice.shuffle(&mut story.grants);
        dice.shuffle(&mut story.runs);
        assert_eq!(
            shown(&balances_at(END, &story.grants, &story.runs)),
            shown(&all),
            "seed {seed}"
        );
    }
}

#[test]
fn a_transfer_conserves_the_sum_and_statements_join_up() {
    for seed in 0..300 {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let Story { mut grants, runs } = Story::random(dice, true);
        let granted: Amount =
            grants.iter().map(|it| Amount::from(it.terms.amount_millionths)).sum();
        for number in 0..dice.usize(1..4) {
            let giver = grants[dice.usize(..grants.len())].clone();
            let period =
                dice.i64(giver.terms.starts_at..giver.terms.ends_at.min(END))..giver.terms.ends_at;
            grants.push(changed(grant("genomes", &format!("t{number}"), 0, period), |it| {
                (it.amount_millionths, it.taken_from) = (dice.i64(1..9000), Some(giver.id));
            }));
        }
        let middle = dice.i64(1..END);

        let all = balances_at(END, &grants, &runs);
        let [first, second] = [0..middle, middle..END].map(|period| {
            with_meter(&grants, [&runs, &[]], |meter, readings| {
                statement(meter, readings, &period, period.end == END)
            })
        });

        assert_eq!(
            all.iter().map(|it| it.used + it.lapsed + it.remaining()).sum::<Amount>(),
            granted,
            "seed {seed}"
        );
        assert_eq!(
            all.iter().map(|it| it.transferred).sum::<Amount>(),
            Amount::ZERO,
            "seed {seed}"
        );
        for grant in &grants {
            let [first, second] =
                [&first, &second].map(|lines| lines.iter().find(|it| it.name == grant.id));
            assert_eq!(
                first.map_or(Amount::ZERO, StatementLine::closing),
                second.map_or(Amount::ZERO, |it| it.opening)
            );
            let remaining = all.iter().find(|it| it.name() == grant.id).unwrap().remaining();
            assert_eq!(
                second.map_or(Amount::ZERO, StatementLine::closing),
                remaining,
                "seed {seed}"
            );
        }
    }
}
