//! One reservation, as it is listed on different days. Times are days, and sizes CPUs.

use std::ops::Range;

use sledger_events::{AssociationFact, ReservationFact, Source, Subject};

use super::super::Site;

type Listing = (i64, Source, Subject);

fn course(days: Range<i64>, cpus: u32) -> ReservationFact {
    ReservationFact {
        name: "course".into(),
        started_at: days.start,
        ended_at: days.end,
        tres: format!("cpu={cpus}"),
        nodes: Some("n1".into()),
        flags: Some(String::new()),
        ..ReservationFact::default()
    }
}

/// A row of sacctmgr's, which is dated no later than its end.
fn record(day: i64, days: Range<i64>, cpus: u32) -> Listing {
    let fact = ReservationFact { association_ids: Some("6".into()), ..course(days, cpus) };
    (day.min(fact.ended_at), Source::Sacctmgr, Subject::Reservation(fact))
}

fn sighting(day: i64, days: Range<i64>, cpus: u32) -> Listing {
    sighting_of(day, course(days, cpus))
}

fn sighting_of(day: i64, mut fact: ReservationFact) -> Listing {
    fact.accounts.get_or_insert("teaching".into());
    (day.min(fact.ended_at), Source::Scontrol, Subject::Reservation(fact))
}

fn site(listings: &[Listing]) -> Site {
    let accounts = [("physics", 4), ("teaching", 6)].map(|(account, id)| {
        let fact = AssociationFact { account: account.into(), id: Some(id), ..Default::default() };
        (0, Source::Sacctmgr, Subject::Association(fact))
    });
    let facts = accounts.iter().chain(listings).map(|(day, source, fact)| (*day, *source, fact));
    Site::new(facts.collect(), std::iter::empty())
}

/// Such as `1-11 cpu=16 teaching`.
#[track_caller]
fn periods(listings: &[Listing]) -> Vec<String> {
    let site = site(listings);
    assert_eq!(site.findings, []);
    let periods = site.reservations.iter().map(|it| {
        let holder = it.holders[0].as_ref().map_or("?", |holder| &holder.account);
        format!("{}-{} {} {holder}", it.fact.started_at, it.fact.ended_at, it.fact.tres)
    });
    periods.collect()
}

#[test]
fn any_listings_that_date_a_resize_give_the_same_periods() {
    let both = || vec![record(15, 1..11, 16), record(15, 11..20, 64)];
    for listings in [
        both(),
        [both(), vec![sighting(5, 1..20, 16), sighting(15, 1..20, 64), sighting(17, 1..20, 64)]]
            .concat(),
        // Old listings of scontrol's that were imported without their dates.
        [both(), vec![sighting(15, 1..20, 16), sighting(99, 1..20, 64)]].concat(),
        // sacctmgr's listing stops short of the second record, or is from before the resize.
        vec![record(15, 1..11, 16), sighting(15, 1..20, 64)],
        vec![record(5, 1..20, 16), sighting(11, 1..20, 64)],
        vec![sighting(5, 1..20, 16), record(15, 11..20, 64), sighting(15, 1..20, 64)],
        [(2, 16), (10, 16), (11, 64), (15, 64)]
            .map(|(day, cpus)| sighting(day, 1..20, cpus))
            .into(),
    ] {
        assert_eq!(periods(&listings), ["1-11 cpu=16 teaching", "11-20 cpu=64 teaching"]);
    }
}

#[test]
fn a_later_sighting_changes_the_holders_the_nodes_the_flags_or_the_end_of_a_record() {
    let after = |fact| periods(&[record(2, 1..20, 16), sighting_of(5, fact)]);
    let same = || course(1..20, 16);

    assert_eq!(after(same()), ["1-20 cpu=16 teaching"]);
    assert_eq!(after(course(1..9, 16)), ["1-9 cpu=16 teaching"]);
    assert_eq!(after(course(1..30, 16)), ["1-30 cpu=16 teaching"]);
    assert_eq!(
        after(ReservationFact { accounts: Some("physics".into()), ..same() }),
        ["1-5 cpu=16 teaching", "5-20 cpu=16 physics"]
    );
    for changed in [
        ReservationFact { nodes: Some("n2".into()), ..same() },
        ReservationFact { flags: Some("MAINT".into()), ..same() },
    ] {
        assert_eq!(after(changed), ["1-5 cpu=16 teaching", "5-20 cpu=16 teaching"]);
    }
    // Names that cannot be resolved are no reason to drop the ids.
    assert_eq!(
        after(ReservationFact { accounts: Some("-physics".into()), ..same() }),
        ["1-20 cpu=16 teaching"]
    );
}

#[test]
fn a_deleted_reservation_is_not_revived_by_an_old_listing() {
    let listings = [record(9, 1..3, 16), record(9, 3..5, 64), sighting(9, 1..20, 16)];

    assert_eq!(periods(&listings), ["1-3 cpu=16 teaching", "3-5 cpu=64 teaching"]);
}

#[test]
fn each_use_of_a_name_has_periods_of_its_own() {
    let daily = [sighting(99, 1..2, 16), sighting(2, 2..3, 64), record(9, 3..4, 8)];
    let made_again = [sighting(2, 1..20, 16), sighting(6, 5..9, 64)];

    assert_eq!(
        periods(&daily),
        ["1-2 cpu=16 teaching", "2-3 cpu=64 teaching", "3-4 cpu=8 teaching"]
    );
    assert_eq!(periods(&made_again), ["1-5 cpu=16 teaching", "5-9 cpu=64 teaching"]);
}

#[test]
fn the_latest_plan_counts_of_those_that_a_tap_heard_before_the_start() {
    let heard = |day, days, cpus| (day, Source::Controller, record(day, days, cpus).2);

    assert_eq!(periods(&[heard(1, 5..7, 16), heard(2, 5..9, 64)]), ["5-9 cpu=64 teaching"]);
}
