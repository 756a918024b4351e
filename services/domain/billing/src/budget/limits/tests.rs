use itertools::Itertools;
use sledger_events::{LimitChange, Price, SetRate};

use super::*;
use crate::budget::tests::{balances_at, changed, grant};
use crate::budget::{Grant, Tariffs};
use crate::prices::Offer;

const NOW: i64 = 1000;

fn controller() -> Vec<Association> {
    let rows = [
        ("root", None),
        ("science", Some(0)),
        ("optics", Some(1)),
        ("optics/ada", Some(2)),
        ("optics/bo", Some(2)),
        ("genomes", Some(1)),
        ("genomes/cy/gpu", Some(5)),
    ];
    let association = |(name, parent): (&str, _)| {
        let mut parts = name.split('/').map(String::from);
        let name = AssociationRef {
            account: parts.next().unwrap(),
            user: parts.next(),
            partition: parts.next(),
        };
        Association {
            name,
            parent,
            limits: Minutes::new(),
            counters: Minutes::new(),
            running: Minutes::new(),
            recent_runs: Vec::new(),
        }
    };
    rows.map(association).into()
}

/// Each price is a TRES, its billionths, and perhaps a QOS.
fn allowed(grants: &[Grant], prices: &[(&str, i64, Option<&str>)]) -> Vec<String> {
    allowed_on(controller(), grants, prices)
}

fn allowed_on(
    associations: Vec<Association>,
    grants: &[Grant],
    prices: &[(&str, i64, Option<&str>)],
) -> Vec<String> {
    let rates = prices.iter().map(|&(tres, billionths, qos)| SetRate {
        prices: vec![Price { tres: tres.into(), billionths }],
        qos: qos.map(String::from),
        valid_from: "1970-01-01".into(),
        partition: None,
        account: None,
        valid_until: None,
        reservation: None,
    });
    let rates = rates.collect_vec();
    let tariffs = Tariffs::new(rates.iter().flat_map(|rate| Offer::each(rate, "", 0, None)));
    let names = associations.iter().map(|it| it.name.clone()).collect_vec();
    let controller = (
        &associations[..],
        &names[..],
        &[
            "cpu".to_owned(),
            "billing".into(),
            "mem".into(),
            "gres/fpga".into(),
            "gres/fpga:x".into(),
        ][..],
    );
    let found = allowances(
        ("lab", jiff::civil::date(1970, 1, 1), NOW - 120),
        controller,
        &balances_at(NOW, grants, &[]),
        &tariffs,
    );
    let limits = found
        .minutes
        .iter()
        .filter_map(|((at, tres), minutes)| Some(format!("{} {tres}={}", names[*at], (*minutes)?)));
    limits
        .chain(
            found
                .unenforced
                .iter()
                .chain(&found.loopholes)
                .map(|it| format!("{} {:?}", it.account, it.obstacle)),
        )
        .collect()
}

fn active(account: &str, name: &str, hours: i64) -> Grant {
    grant(account, name, hours, 0..NOW + 1)
}

#[test]
fn an_association_is_allowed_all_that_its_jobs_could_draw_on() {
    let for_ada = changed(active("optics", "c", 1), |it| it.user = Some("ada".into()));
    let grants = [active("science", "a", 100), active("optics", "b", 10), for_ada];

    assert_eq!(allowed(&grants[..1], &[]), ["science cpu=6000"]);
    assert_eq!(
        allowed(&grants, &[]),
        ["science cpu=6660", "optics/bo cpu=6600", "genomes cpu=6000"]
    );
    assert_eq!(allowed(&grants[2..], &[]), ["optics/ada cpu=60", "optics OthersUnlimited"]);
    assert_eq!(
        allowed(&[grants[2].clone(), active("optics", "none", 0)], &[]),
        ["optics cpu=60", "optics/bo cpu=0"]
    );
}

#[test]
fn what_one_account_holds_of_a_shared_grant_is_not_offered_to_another() {
    let for_ada = changed(active("optics", "b", 1000), |it| it.user = Some("ada".into()));
    let mut associations = controller();
    [0, 1, 5, 6].into_iter().for_each(|at| associations[at].running.extend([("cpu".into(), 45)]));

    let limits = allowed_on(associations, &[active("science", "a", 1), for_ada], &[]);

    // The controller itself leaves optics 60,015 of science's limit.
    assert_eq!(limits, ["science cpu=60060", "optics/bo cpu=15", "genomes cpu=60"]);
}

#[test]
fn usage_that_the_ledger_has_yet_to_hear_of_is_not_offered_again() {
    let mut associations = controller();
    // The ledger has all but the last two minutes.
    associations[3].recent_runs =
        vec![(NOW - 600..NOW - 60, "billing=20,cpu=12".into()), (0..NOW - 500, "cpu=9".into())];
    let of_cost = changed(active("optics", "b", 10), |it| it.unit = "cost".into());

    let limits = allowed_on(
        associations,
        &[active("optics", "a", 1), of_cost],
        &[("billing", 3_000_000_000, None)],
    );

    // 10 buys 200 minutes.
    assert_eq!(limits, ["optics billing=180", "optics cpu=48"]);
}

#[test]
fn an_account_is_limited_from_its_first_grant_on_and_for_good() {
    assert_eq!(allowed(&[grant("optics", "a", 9, NOW + 1..NOW + 2)], &[]), [""; 0]);
    assert_eq!(allowed(&[grant("optics", "a", 9, 0..NOW)], &[]), ["optics cpu=0"]);
}

#[test]
fn what_slurm_cannot_limit_is_named() {
    let of = |account, unit: &str| changed(active(account, "a", 2), |it| it.unit = unit.into());
    let in_gpu = |account| changed(of(account, "cpu"), |it| it.partition = Some("gpu".into()));

    assert_eq!(allowed(&[of("optics", "mem")], &[]), ["optics mem=122880"]);
    assert_eq!(allowed(&[of("optics", "gres/gpu")], &[]), ["optics NotCounted"]);
    let (typed, total) = (of("optics", "gres/fpga:x"), of("science", "gres/fpga"));
    assert_eq!(
        allowed(std::slice::from_ref(&typed), &[]),
        ["optics gres/fpga:x=120", "optics TypeNotAskedFor"]
    );
    assert_eq!(allowed(&[typed, total], &[]), ["science gres/fpga=120", "optics gres/fpga:x=120"]);
    assert_eq!(allowed(&[of("optics", "energy")], &[]), ["optics Energy"]);
    assert_eq!(
        allowed(&[in_gpu("optics"), in_gpu("genomes")], &[]),
        ["genomes/cy/gpu cpu=120", "optics NoAssociation"]
    );
}

#[test]
fn cost_is_billing_only_at_one_price() {
    let grants = [changed(active("optics", "a", 10), |it| it.unit = "cost".into())];
    let two_cents = ("billing", 20_000_000, None);

    // 10 buys 500 hours.
    assert_eq!(allowed(&grants, &[two_cents, ("cpu", 0, None)]), ["optics billing=30000"]);
    for prices in [
        &[][..],
        &[("cpu", 1, None)],
        &[two_cents, ("gres/gpu", 1, None)],
        &[two_cents, ("factor", 500_000_000, Some("low"))],
    ] {
        assert_eq!(allowed(&grants, prices), ["optics CostNotMapped"], "{prices:?}");
    }
}

/// One limit, whose counter is 500.
struct Limit {
    present: Option<u64>,
    recorded: Vec<Recorded>,
}

impl Limit {
    /// Gives what is planned, and records it.
    fn plan(&mut self, allowance: Option<u64>, may_overwrite: bool) -> Plan {
        let mut association = controller().remove(0);
        association.counters.insert("cpu".into(), 500);
        association.limits.extend(self.present.map(|minutes| ("cpu".into(), minutes)));
        let mut allowances = Allowances::default();
        allowances.minutes.extend(allowance.map(|minutes| ((0, "cpu".into()), Some(minutes))));
        let plan = plan(&[association], &allowances, &self.recorded, may_overwrite);
        self.recorded.extend(
            plan.changes.iter().cloned().map(|change| Recorded { change, is_complete: false }),
        );
        plan
    }

    fn enforce(&mut self, allowance: Option<u64>, may_overwrite: bool) -> Option<u64> {
        if let Some(&LimitChange { after_minutes, .. }) =
            self.plan(allowance, may_overwrite).changes.first()
        {
            self.present = after_minutes;
            self.recorded.last_mut().unwrap().is_complete = true;
        }
        self.present
    }
}

#[test]
fn a_limit_is_raised_at_once_and_lowered_past_one_percent() {
    let mut limit = Limit { present: None, recorded: Vec::new() };

    let limits =
        [1000, 1001, 992, 990, 0].map(|allowance| limit.enforce(Some(allowance), false).unwrap());

    assert_eq!(limits, [1500, 1501, 1501, 1490, 0]);
    assert_eq!(limit.enforce(None, false), None);
}

#[test]
fn another_s_limit_is_taken_only_if_asked_and_is_put_back() {
    let mut limit = Limit { present: Some(77), recorded: Vec::new() };
    assert_eq!(limit.plan(Some(10), false).foreign.len(), 1);

    assert_eq!(
        [limit.enforce(Some(10), true), limit.enforce(Some(20), false)],
        [Some(510), Some(520)]
    );
    assert_eq!([limit.enforce(None, false), limit.enforce(Some(10), false)], [Some(77), Some(77)]);
}

#[test]
fn a_limit_stays_ours_if_a_change_failed_but_not_if_someone_set_it_back() {
    let mut limit = Limit { present: None, recorded: Vec::new() };
    limit.enforce(Some(0), false);
    limit.plan(Some(10), false);
    assert_eq!(limit.enforce(Some(20), false), Some(520));

    limit.present = Some(0);

    assert_eq!([limit.enforce(Some(20), false), limit.enforce(None, false)], [Some(0), Some(0)]);
}
