use super::*;

const PERIOD: Period = 10_000..20_000;

/// A job table in which a job of one second is submitted each second, from id `from` on.
fn jobs(ids: IdSpace, from: u32, times: Period) -> Vec<Row> {
    let each_id = std::iter::successors(Some(from), |&id| Some(ids.after(id)));
    let row = |(id, at)| Row { id, submitted_at: at, ended_at: Some(at), is_array_task: false };
    each_id.zip(times).map(row).collect()
}

fn space(next: u32) -> IdSpace {
    IdSpace { first: 1, max: 1_000_000, next: Some(next) }
}

/// Searches with the period's rows known, but for the `hidden` ones. Gives how many ids were asked about.
#[track_caller]
fn assert_finds(ids: IdSpace, table: &[Row], hidden: impl Fn(&Row) -> bool) -> usize {
    let (wanted, known): (Vec<Row>, Vec<Row>) =
        table.iter().filter(|row| row.touches(&PERIOD)).partition(|row| hidden(row));
    let mut asked = 0;
    let mut ask = |ids: &BTreeSet<u32>| {
        asked += ids.len();
        Ok(table.iter().filter(|row| ids.contains(&row.id)).copied().collect())
    };

    let found = search(ids, &PERIOD, &known, None, &mut ask).unwrap();

    let ids_of = |rows: &[Row]| rows.iter().map(|row| row.id).sorted().collect_vec();
    assert!(!wanted.is_empty());
    assert_eq!(ids_of(&found.rows), ids_of(&wanted));
    asked
}

#[test]
fn jobs_are_found_in_gaps_and_at_both_ends_with_few_questions() {
    let table = jobs(space(0), 1, 0..30_000);
    let hidden = [10_000, 10_001, 15_000, 19_999];

    let asked = assert_finds(space(30_001), &table, |row| hidden.contains(&row.submitted_at));

    assert!(asked < 2000, "{asked}");
}

#[test]
fn a_period_of_which_no_job_is_known_is_found_among_the_ids() {
    let table = jobs(space(0), 1, 0..90_000);
    assert_finds(space(90_001), &table, |_| true);
}

#[test]
fn the_first_jobs_of_a_cluster_are_found_though_none_is_known() {
    let table = jobs(space(0), 1, 15_000..15_003);
    assert_finds(space(4), &table, |_| true);
}

#[test]
fn the_search_follows_a_wrap_of_the_ids_in_any_cluster_of_a_federation() {
    for cluster in [0, 3 << 26] {
        let ids = IdSpace { first: 500, max: 100_000, next: Some(cluster + 15_500) };
        let table = jobs(ids, cluster + 85_000, 0..30_000);

        assert_finds(ids, &table, |row| row.submitted_at >= 14_990);
        assert_finds(ids, &table, |row| row.submitted_at <= 15_010);
    }
}

#[test]
fn ids_that_refused_submissions_used_up_hide_nothing() {
    let ids = space(80_002);
    let table = [jobs(ids, 1, 9000..12_000), jobs(ids, 40_000, 12_000..12_001)].concat();

    assert_finds(ids, &table, |row| row.id == 40_000);
}

#[test]
fn the_tasks_of_an_old_array_do_not_end_the_search() {
    let ids = space(12_001);
    let mut table = jobs(ids, 1, 9000..21_000);
    for row in &mut table[2000..6000] {
        (row.submitted_at, row.is_array_task) = (100, true);
    }

    assert_finds(ids, &table, |row| row.id > 1500);
}

#[test]
fn nothing_is_asked_beyond_the_controllers_next_id() {
    let table = jobs(space(0), 1, 9000..10_100);
    let asked = assert_finds(space(1101), &table, |row| row.id == 1100);
    assert_eq!(asked, 1 + FIRST_STRIDE);
}
