//! Slurm's rules for an hour, on a cluster of 10 CPUs and 2 GPUs. Times count from the epoch.

use jiff::tz::TimeZone;

use super::*;

const HOUR: Period = 0..3600;

struct Case {
    catalog: Catalog,
    site: Site,
    /// The reservation, the wait, the run and its TRES.
    jobs: Vec<(Option<&'static str>, Period, Period, &'static str)>,
}

impl Case {
    fn new() -> Self {
        let case = Self { catalog: Catalog::default(), site: Site::default(), jobs: Vec::new() };
        case.event(None, Availability::Capacity, HOUR, "cpu=10,gres/gpu=2")
    }

    fn event(mut self, node: Option<&str>, kind: Availability, period: Period, tres: &str) -> Self {
        let tres = self.catalog.counts(tres).collect();
        self.site.events.push(NodeEvent { node: node.map(Into::into), kind, period, tres });
        self
    }

    /// Four CPUs on n1 for the first half hour, for two accounts.
    fn reservation(mut self, flags: &str) -> Self {
        let holder = |account: &str| Payer {
            kind: Use::IdleReservation,
            account: Some(account.into()),
            ..Payer::default()
        };
        self.site.reservations.push(Reservation {
            name: "course".into(),
            period: 0..1800,
            tres: vec![(CPU, 4)],
            nodes: ["n1".into()].into(),
            flags: flags.into(),
            holders: vec![holder("a"), holder("b")],
        });
        self
    }

    fn job(
        mut self,
        reservation: Option<&'static str>,
        waited: Period,
        held: Period,
        tres: &'static str,
    ) -> Self {
        self.jobs.push((reservation, waited, held, tres));
        self
    }

    /// Allocated, down, planned down, planned, idle and overcommitted; and idle reserved time.
    fn hour(&mut self, rules: Rules, name: &str) -> ([TresSeconds; 6], TresSeconds) {
        let mut rollup = Rollup::new(&Calendar(TimeZone::UTC), &HOUR, &self.site, rules);
        for (reservation, waited, held, tres) in self.jobs.clone() {
            let tres: Vec<_> = self.catalog.counts(tres).collect();
            let payer = Payer { reservation: reservation.map(Into::into), ..Payer::default() };
            let held = Held { period: held, suspended_s: 0, suspensions: &[] };
            rollup.add(
                &Run {
                    payer,
                    waited,
                    waiting_cpus: tres[0].1,
                    held,
                    refunded: None,
                    tres: &tres,
                    billing_rate: 0.0,
                    association: None,
                    has_gpu_count: true,
                },
                &mut self.catalog,
            );
        }
        let totals = rollup.finish(&mut self.catalog).remove(0);
        let tres = self.catalog.tres_id(name);
        let is_idle = |payer: PayerId| self.catalog.payers[payer as usize].kind != Use::Job;
        let unused = totals.usage.iter().filter(|((payer, of), _)| is_idle(*payer) && *of == tres);
        let row = totals.utilization.iter().find(|row| row.tres == tres).unwrap();
        (
            [row.allocated, row.down, row.planned_down, row.planned, row.idle, row.overcommitted],
            unused.map(|(_, seconds)| seconds).sum(),
        )
    }
}

#[test]
fn waiting_claims_what_is_free_and_the_rest_is_overcommitted() {
    let mut case = Case::new().job(None, 0..0, HOUR, "cpu=8").job(None, 0..1800, 0..0, "cpu=6");
    assert_eq!(
        case.hour(Rules::Exact, "cpu").0,
        [8 * 3600, 0, 0, 2 * 3600, 0, 6 * 1800 - 2 * 3600]
    );
}

#[test]
fn allocation_comes_before_down_time_and_that_before_planned_down_time() {
    let mut case = Case::new()
        .job(None, 0..0, HOUR, "cpu=7")
        .event(Some("n1"), Availability::Down, HOUR, "cpu=2")
        .event(Some("n2"), Availability::PlannedDown, HOUR, "cpu=4")
        .event(Some("n3"), Availability::Maintenance, HOUR, "cpu=4");
    assert_eq!(case.hour(Rules::Exact, "cpu").0, [7 * 3600, 2 * 3600, 3600, 0, 0, 0]);
}

#[test]
fn without_its_controller_a_cluster_is_down_but_for_what_runs() {
    let mut case = Case::new()
        .event(None, Availability::Outage, 0..600, "cpu=10")
        .event(Some("n1"), Availability::Down, 0..1000, "cpu=2")
        .job(None, 0..0, HOUR, "cpu=3");
    let down = 2 * 1000 + (10 - 3 - 2) * 600;
    assert_eq!(case.hour(Rules::Exact, "cpu").0, [3 * 3600, down, 0, 0, 7 * 3600 - down, 0]);
}

#[test]
fn a_reservation_is_allocated_whole_and_its_holders_pay_for_what_is_unused() {
    let mut case =
        Case::new().reservation("").job(Some("course"), 0..1000, 1000..2000, "cpu=1,gres/gpu=1");

    // The job outlasts the reservation by 200 seconds.
    assert_eq!(case.hour(Rules::Exact, "cpu"), ([7400, 0, 0, 0, 28_600, 0], 4 * 1800 - 800));
    assert_eq!(case.hour(Rules::Exact, "gres/gpu").0[0], 1000);
    assert_eq!(
        case.hour(Rules::Slurm(Release::NEWEST), "cpu"),
        ([7200, 0, 0, 0, 28_800, 0], 4 * 1800 - 4 * 800)
    );
    assert_eq!(case.hour(Rules::Slurm(Release::NEWEST), "gres/gpu").0[0], 0);
}

#[test]
fn a_node_that_is_down_is_taken_out_of_its_reservation() {
    let down = |flags| {
        Case::new().reservation(flags).event(Some("n1"), Availability::Down, 1000..2000, "cpu=4")
    };

    assert_eq!(down("").hour(Rules::Exact, "cpu"), ([4000, 4000, 0, 0, 28_000, 0], 4000));
    assert_eq!(down("MAINT").hour(Rules::Exact, "cpu").0, [0, 800, 7200, 0, 28_000, 0]);
}

#[test]
fn a_job_in_a_reservation_that_is_not_known_is_still_allocated() {
    let mut case = Case::new().job(Some("other"), 0..100, 100..200, "cpu=2");
    assert_eq!(case.hour(Rules::Exact, "cpu").0, [200, 0, 0, 0, 35_800, 0]);
}

#[test]
fn dated_suspensions_fall_in_their_hours_and_the_rest_is_spread() {
    let pauses = [100..400, 700..800];
    let held = |suspended_s| Held { period: 0..1000, suspended_s, suspensions: &pauses };
    let halves = |held: Held<'_>| [0..500, 500..1000].map(|half| held.ran_s(&half));

    assert_eq!(halves(held(400)), [200, 400]);
    assert_eq!(halves(held(700)), [100, 200]);
    assert_eq!(halves(held(1000)), [0, 0]);
}

/// Any version of one run, within four hours. Few values are used, so that two are often alike.
fn any_charge(random: &mut fastrand::Rng) -> Option<Charge> {
    let start = [3000, 3600, 7300][random.usize(..3).saturating_sub(random.usize(..3))];
    let end = start + 1200 * random.i64(0..6);
    let pause = start + 100..end.min(start + 1200 * random.i64(1..4));
    let suspensions = &Vec::from_iter((end > start && random.u8(..4) == 0).then_some(pause));
    let dated_s = suspensions.iter().map(length_s).sum::<i64>();
    let suspended_s = (dated_s + if random.u8(..5) == 0 { 77 } else { 0 }).min(end - start);
    let held = |period| Held { period, suspended_s, suspensions };
    let is_refunded = random.u8(..8) == 0;
    let run = Run {
        payer: Payer {
            reservation: (random.u8(..6) > 0).then(|| "course".into()),
            ..Payer::default()
        },
        waited: 10..start,
        waiting_cpus: random.u64(1..3),
        held: held(if is_refunded { 0..0 } else { start..end }),
        refunded: is_refunded.then(|| held(start..end)),
        tres: &[(CPU, 3 + u64::from(random.u8(..8) == 0)), (ENERGY, random.u64(..2))],
        billing_rate: 0.0,
        association: None,
        has_gpu_count: true,
    };
    (random.u8(..10) > 0).then(|| Charge::new(&run, "7", true, None))
}

#[test]
fn adjusting_the_hours_for_a_changed_run_gives_what_summing_them_anew_does() {
    const HOURS: Period = 0..4 * 3600;
    let mut case = Case::new()
        .event(None, Availability::Capacity, 3600..HOURS.end, "cpu=5")
        .event(None, Availability::Outage, 7000..9000, "cpu=5")
        .reservation("IGNORE_JOBS");
    case.site.reservations[0].period = 1000..8000;
    let Case { site, catalog, .. } = &mut case;
    let new_rollup = || Rollup::new(&Calendar(TimeZone::UTC), &HOURS, site, Rules::Exact);

    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let versions = [any_charge(&mut random), any_charge(&mut random)];
        let versions = versions.each_ref().map(Option::as_ref);
        let [mut stored, expected] = versions.map(|charge| {
            let mut rollup = new_rollup();
            charge.iter().for_each(|charge| rollup.add(&charge.run(), catalog));
            rollup.finish(catalog)
        });

        let mut rollup = new_rollup();
        rollup.replace(versions, &Difference::between(versions), catalog);
        let index = |hour| (hour / 3600) as usize;
        for change in rollup.adjustments(|hour| stored[index(hour)].claims.clone(), catalog) {
            let totals = &mut stored[index(change.hour)];
            change
                .usage
                .into_iter()
                .for_each(|(key, seconds)| add_to(&mut totals.usage, key, seconds));
            if let Some(settled) = change.settled {
                (totals.claims, totals.utilization) = settled;
            }
        }

        assert_eq!(stored, expected, "seed {seed}: {versions:#?}");
    }
}

#[test]
fn a_heartbeat_touches_only_the_time_since_the_last_one() {
    const DAY: i64 = 86_400;
    let running_until = |until| {
        let run = Run {
            payer: Payer::default(),
            waited: DAY..2 * DAY,
            waiting_cpus: 4,
            held: Held { period: 2 * DAY..until, suspended_s: 0, suspensions: &[] },
            refunded: None,
            tres: &[(CPU, 4)],
            billing_rate: 4.0,
            association: None,
            has_gpu_count: true,
        };
        Charge::new(&run, "7", false, None)
    };

    let difference =
        Difference::between([180 * DAY, 180 * DAY + 60].map(running_until).each_ref().map(Some));

    assert!(difference.waited.is_empty());
    assert_eq!(difference.held, 180 * DAY..180 * DAY + 60);
    assert_eq!(difference.used, 180 * DAY - 1..180 * DAY + 61);
}
