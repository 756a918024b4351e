use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::setting::*;
use sledger_events::{AssociationFact, ListedUsage};
use sledger_rollup::{Calendar, Payer};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::Timeline;

use crate::drift::{Cause, Charge, Drift};
use crate::*;

const DAY_S: i64 = 86_400;
const LAB: &str = "root/root=1 root>science=60 root>teaching=40 science>biology=1 science>physics=2 \
    biology/alice=1 biology/carol=1 physics/alice=1 physics/bob=1";

/// From `parent>account=shares` and `account/user[/partition]=shares`. Shares of `gone` remove it.
fn facts(text: &str) -> Vec<AssociationFact> {
    let fact = |item: &str| {
        let (name, shares) = item.split_once('=').expect("each has shares");
        let (parent, name) = name.split_once('>').map_or((None, name), |(a, b)| (Some(a), b));
        let mut parts = name.split('/').map(String::from);
        AssociationFact {
            account: parts.next().unwrap_or_default(),
            user: parts.next(),
            partition: parts.next(),
            parent: parent.map(String::from),
            shares: Some(shares.into()),
            is_deleted: shares == "gone",
            ..AssociationFact::default()
        }
    };
    text.split_whitespace().map(fact).collect()
}

fn payer(name: &str) -> Payer {
    let mut parts = name.split('/').map(Into::into);
    Payer { account: parts.next(), user: parts.next(), partition: parts.next(), ..Payer::default() }
}

fn moment(text: &str) -> UnixSeconds {
    text.parse::<jiff::Timestamp>().expect("a time with an offset").as_second()
}

/// Each setting with the moment from which it holds, in Berlin.
fn policy(settings: &[(&str, UnixSeconds, &str)]) -> Policy {
    let stated = settings.iter().map(|&(key, from, value)| (key.to_owned(), (from, value.into())));
    let stated = stated.into_group_map().into_iter().map(|(key, all)| (key, Timeline::new(all)));
    let factors = BTreeMap::from([("premium".into(), Timeline::new([(0, 2.0), (1000, 0.5)]))]);
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("this is Berlin's rule");
    Policy::new(&stated.collect(), factors, Calendar(zone), &WhatIf::default())
}

fn book(settings: &[(&str, &str)], tree: &str, usage: &[(&str, f64)]) -> Book {
    let policy = policy(&settings.iter().map(|&(key, value)| (key, 0, value)).collect_vec());
    let tree = Tree::new(facts(tree), &[]).expect("the tree is whole");
    let payers = usage.iter().map(|(name, _)| payer(name)).collect_vec();
    let usage =
        payers.iter().zip(usage).map(|(payer, it)| (payer, tree.place(payer), it.1)).collect_vec();
    Book::new(DAY_S, policy, tree, &usage).expect("the settings can be read")
}

/// One figure of the named associations, as sshare prints it.
fn column(book: &Book, names: &str, figure: fn(&Standing) -> f64) -> String {
    let rows = book.tree.nodes.iter().map(Node::to_string).zip(book.standings());
    let rows: BTreeMap<_, _> = rows.collect();
    names.split(' ').map(|name| format!("{:.6}", figure(&rows[name]))).join(" ")
}

/// The figures are those in `tests/fixtures/captures/26.05.5/sshare-long.txt`.
#[test]
fn fair_tree_ranks_as_a_real_controller_did() {
    let users = "biology/alice biology/carol physics/alice physics/bob teaching/dave";
    let usage = users.split(' ').zip([10230.0, 36970.0, 521914.0, 394553.0, 36333.0]);

    let book = book(&[], &format!("{LAB} teaching/dave=1"), &usage.collect_vec());

    assert_eq!(
        column(&book, users, |it| it.factor),
        "0.666667 0.500000 0.166667 0.333333 0.833333"
    );
    assert_eq!(column(&book, "root/root", |it| it.factor), "1.000000");
    assert_eq!(column(&book, "science physics", |it| it.norm_shares), "0.594059 0.666667");
    assert_eq!(column(&book, "science physics", |it| it.effective_usage), "0.963667 0.951020");
    assert_eq!(column(&book, "science root/root", |it| it.level_fs), "0.616457 inf");
}

/// The figures are those of a real 26.05 with this tree.
#[test]
fn classic_gives_a_real_controllers_figures() {
    let tree = format!(
        "{LAB} science>pool=parent pool/dave=1 teaching/bob=parent teaching/carol=1 \
        teaching/carol/cpu=1 teaching/carol/gpu=1 teaching/dave=1"
    );
    let book = book(&[(PRIORITY_FLAGS, "NO_FAIR_TREE")], &tree, &[("physics/alice", 2243.0)]);

    assert_eq!(
        column(&book, "biology/carol pool pool/dave teaching/bob teaching/carol", |it| it
            .norm_shares),
        "0.074257 0.594059 0.148515 0.396040 0.099010"
    );
    assert_eq!(
        column(&book, "biology biology/carol physics/bob pool pool/dave", |it| it.effective_usage),
        "0.250000 0.125000 0.500000 1.000000 0.250000"
    );
    assert_eq!(
        column(&book, "biology/carol physics/alice physics/bob pool/dave teaching/bob", |it| it
            .factor),
        "0.311362 0.009399 0.096947 0.311362 1.000000"
    );
}

#[test]
fn depth_oblivious_lets_a_member_make_up_for_its_account_only_in_part() {
    let tree = "root>a=1 root>b=1 a/x=1 a/y=1 b/z=1";
    let usage = [("a/x", 60.0), ("a/y", 20.0), ("b/z", 20.0)];

    let book = book(&[(PRIORITY_FLAGS, "DEPTH_OBLIVIOUS")], tree, &usage);

    // a has 1.6 times its share. x has 1.5 times its own, which counts whole: 2^-2.4. y has half,
    // which counts to the power 1 / (1 + (5 ln 1.6)²) = 0.153313: 2^-(1.6 × 0.899183).
    assert_eq!(column(&book, "a/x a/y", |it| it.factor), "0.189465 0.368901");
}

#[test]
fn dampening_divides_the_exponent_and_no_shares_give_no_factor() {
    let settings = [(PRIORITY_FLAGS, "NO_FAIR_TREE"), (DAMPENING, "2")];

    let book = book(&settings, "root/a=1 root/b=1 root/c=0", &[("root/a", 9.0)]);

    assert_eq!(column(&book, "root/a root/b root/c", |it| it.factor), "0.500000 1.000000 0.000000");
}

#[test]
fn tied_users_share_a_rank_and_leave_a_gap() {
    let tree = "root/a=1 root/b=2 root/c=1 root/d=1";

    let book = book(&[], tree, &[("root/a", 0.1 + 0.2), ("root/b", 0.6), ("root/c", 5.0)]);

    assert_eq!(
        column(&book, "root/d root/a root/b root/c", |it| it.factor),
        "1.000000 0.750000 0.750000 0.250000"
    );
}

#[test]
fn usage_goes_to_its_partitions_association_or_else_the_nearest() {
    let tree = "root>a=1 a/x=1 a/x/gpu=1 a/left=gone a>closed=gone closed/x=gone";
    let usage =
        [("a/x/gpu", 1.0), ("a/x/cpu", 2.0), ("a/left", 4.0), ("closed/x", 8.0), ("other/x", 16.0)];

    let book = book(&[(HALF_LIFE, "0")], tree, &usage);

    assert_eq!(
        column(&book, "a/x/gpu a/x a root", |it| it.raw_usage),
        "1.000000 2.000000 15.000000 31.000000"
    );
    assert!(
        matches!(&book.assumptions[..], [it] if it.to_string().starts_with("the usage of other/x has no"))
    );
}

#[test]
fn a_tree_with_a_gap_or_a_loop_is_refused() {
    let refusal = |text| Tree::new(facts(text), &[]).err();

    assert_eq!(refusal("a/x=1"), Some(Obstacle::Lacking("account a".into())));
    assert_eq!(refusal("root/x="), Some(Obstacle::Lacking("the shares of root/x".into())));
    assert_eq!(refusal("b>a=1 a>b=1"), Some(Obstacle::Tangled("a".into())));
}

#[test]
fn a_half_life_leaves_what_slurms_rounded_logarithm_does() {
    // (1 - 0.693 / 604800) ^ 604800
    assert_eq!(format!("{:.6}", policy(&[]).remaining(&(0..7 * DAY_S))), "0.500073");
    assert_eq!(policy(&[(HALF_LIFE, 0, "0")]).remaining(&(0..700 * DAY_S)), 1.0);
}

#[test]
fn usage_is_the_sum_of_its_seconds_under_the_settings_of_each() {
    let policy = policy(&[(HALF_LIFE, 0, "10"), (HALF_LIFE, 900, "0"), (HALF_LIFE, 1200, "30")]);
    let decay = |at| match at {
        ..900 => 1.0 - 0.693 / 600.0,
        900..1200 => 1.0,
        _ => 1.0 - 0.693 / 1800.0,
    };
    let by_second = (0..2000).fold(0.0, |usage: f64, at| {
        let factor = if at < 1000 { 2.0 } else { 0.5 };
        let added = if (100..1500).contains(&at) { factor } else { 0.0 };
        usage * decay(at) + added * f64::sqrt(decay(at))
    });

    let accrued = policy.accrued(Some("premium"), &(100..1500), &(0..2000));

    assert!((accrued / by_second - 1.0).abs() < 1e-6, "{accrued} and not {by_second}");
}

#[test]
fn a_reset_falls_on_the_clusters_own_midnight() {
    let wednesday = moment("2025-05-14T12:00+02:00");
    for (period, start) in [
        ("daily", "2025-05-14T00:00+02:00"),
        ("WEEKLY", "2025-05-11T00:00+02:00"),
        ("MONTHLY", "2025-05-01T00:00+02:00"),
        ("QUARTERLY", "2025-04-01T00:00+02:00"),
        ("YEARLY", "2025-01-01T00:00+01:00"),
    ] {
        assert_eq!(policy(&[(RESET_PERIOD, 0, period)]).remembered(wednesday).start, moment(start));
    }
}

#[test]
fn a_reset_period_acts_only_while_it_is_set() {
    let [march, may] = ["2025-03-10T00:00Z", "2025-05-10T00:00Z"].map(moment);
    let start = |before, after| {
        policy(&[(RESET_PERIOD, 0, before), (RESET_PERIOD, march, after)]).remembered(may).start
    };

    assert_eq!(start("MONTHLY", "NONE"), moment("2025-03-01T00:00+01:00"));
    assert_eq!(start("NONE", "NOW"), march);
    assert!(start("NONE", "YEARLY") <= 0);
}

#[test]
fn the_default_algorithm_is_that_of_the_release() {
    let algorithm = |release, flags| {
        policy(&[(SLURM_VERSION, 0, release), (PRIORITY_FLAGS, 0, flags)]).at(0).algorithm
    };

    assert_eq!(algorithm("18.08.9", ""), Algorithm::Classic);
    assert_eq!(algorithm("18.08.9", "MAX_TRES,fair_tree"), Algorithm::FairTree);
    assert_eq!(algorithm("19.05.1", ""), Algorithm::FairTree);
}

/// The cause, if any, when x has a job of 100 s and one that has run for 1000 s.
fn cause(enforced: &str, controller: u64) -> Option<Cause> {
    let book = book(&[(HALF_LIFE, "0"), (ENFORCE, enforced)], "root/x=1", &[("root/x", 1100.0)]);
    let charges = [(0..100, true), (DAY_S - 1000..DAY_S, false)].map(|(held, has_ended)| Charge {
        job: "1".into(),
        payer: payer("root/x"),
        association: None,
        held,
        has_ended,
        billing_rate: 1.0,
        is_refunded: false,
        is_corrected: false,
        recorded_account: None,
    });
    let (account, user) = ("root".into(), Some("x".into()));
    let listing = [ListedUsage { account, user, partition: None, raw_usage: controller }];
    let drift = Drift::new(&book, &listing, &charges);
    drift.explain(&charges, true).first().map(|difference| difference.cause)
}

#[test]
fn a_difference_gets_the_cause_that_can_account_for_it() {
    // The controller may lack one calculation period, of 300 s, of the running job.
    assert_eq!([1100, 800].map(|usage| cause("associations", usage)), [None, None]);
    assert_eq!(cause("associations", 700), Some(Cause::NoLimits));
    assert_eq!(cause("associations", 600), Some(Cause::Forgotten));
    assert_eq!(cause("limits", 700), Some(Cause::Forgotten));
    assert_eq!(cause("limits", 1200), Some(Cause::NotInLedger));
}
