//! Listing runs, and searching.

use sledger_api::Warning;
use sledger_api::requests::{ListDoubts, ListMembers, ListRuns, Search};
use sledger_rollup::Earlier;
use sledger_rollup::reports::ReportFilter;

use super::*;
use crate::support::assert_has;

fn only(conditions: &str) -> ReportFilter {
    ReportFilter { conditions: conditions.split(' ').map(parsed).collect(), ..Default::default() }
}

#[test]
fn a_run_is_listed_with_the_part_of_it_that_a_row_has() {
    let ledger = lab();
    ledger.ok(&account("optics pi=bo", "2025-03-15T06:00:00Z"));
    let listed = |conditions, from, to| {
        let (filter, period) = (only(conditions), ledger.period(from, to));
        let request =
            ListRuns { report: Some(ReportName::Usage), filter, period, ..Default::default() };
        ledger.columns(&request, "job cpu_hours cost")
    };

    assert_eq!(listed("pi=bo", "2025-03-01", "2025-04-01"), ["1 180 180"]);
    assert_eq!(listed("pi=", "2025-03-15", "2025-03-20T02:00"), ["2 10 10", "1 60 60"]);
    assert_eq!(listed("size=8 size=16 account=OPTICS", "2025-03-01", "2025-04-01"), ["1 480 480"]);
    // Only `account` itself, where the filter of that name takes those below it too.
    assert_eq!(listed("account=science", "2025-03-01", "2025-04-01"), [""; 0]);
    let period = ledger.period("2025-03-15", "2025-03-16");
    let day_before = ListRuns { period, earlier: Some(Earlier::Previous), ..Default::default() };
    assert_eq!(ledger.columns(&day_before, "job cpu_hours"), ["1 240"]);
    for (conditions, words) in
        [("day=1", "period's start"), ("account=optic", "nearest are: optics"), ("x=1", "x")]
    {
        let request = ListRuns { filter: only(conditions), ..Default::default() };
        assert_has(&ledger.refused(&request).sentence(), words);
    }
}

#[test]
fn runs_that_are_not_charged_are_listed_with_no_hours() {
    let ledger = lab();
    ledger.import(&format!(
        "{HEADER}3|cy|genomes|main|low|2025-03-30T00:00:00|Unknown|Unknown|PENDING|\n"
    ));
    ledger.ok(&refund(&["2"]));
    let march =
        ListRuns { period: ledger.period("2025-03-01", "2025-04-01"), ..Default::default() };

    assert_eq!(
        ledger.columns(&march, "job is_refunded cpu_hours cost"),
        ["3 false 0 0", "2 true 0 0", "1 false 480 480"]
    );
    assert_eq!(
        ledger.columns(&ListRuns { states: vec!["pd".into()], ..march.clone() }, "job"),
        ["3"]
    );
    assert_eq!(
        ledger.columns(&ListRuns { report: Some(ReportName::Usage), ..march }, "job"),
        ["1"]
    );
}

#[test]
fn pages_have_each_run_once_in_any_order_while_more_come() {
    let ledger = lab();
    let runs = |ids: std::ops::Range<u32>| {
        let each = ids.map(|id| {
            run(id, "ada optics normal", "03-02T00", "03-02T01", &format!("cpu={}", id % 3))
        });
        ledger.import(&(HEADER.to_owned() + &each.collect::<String>()))
    };
    runs(10..15);
    for (sort, newcomer) in
        [("-submitted_at", 20), ("cpu_hours", 21), ("-user_name", 22), ("cpu_efficiency", 23)]
    {
        let mut request =
            ListRuns { sort: Some(sort.into()), limit: parsed("all"), ..Default::default() };
        let (all, mut paged) = (ledger.columns(&request, "job"), Vec::new());
        request.limit = parsed("4");
        loop {
            paged.extend(ledger.columns(&request, "job"));
            let next = ledger.ask(&request).warnings.into_iter().find_map(|it| match it {
                Warning::MoreRuns { after } => Some(after),
                _ => None,
            });
            runs(newcomer..newcomer + 1);
            let Some(after) = next else { break };
            request.after = Some(after);
        }
        paged.retain(|job| *job != newcomer.to_string());
        assert_eq!(paged, all, "{sort}");
        assert_has(
            &ledger.wrong(&ListRuns { sort: Some("job".into()), ..request }).sentence(),
            "sorted another way",
        );
    }
}

#[test]
fn a_job_is_found_by_each_of_its_ids_and_a_name_by_a_part() {
    let ledger = lab();
    ledger.import(
        "JobID|JobIDRaw|DBIndex|User|Account|Submit|Start|End|State|AllocTRES
30_1|31|14625029346927837184|ada|optics|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|COMPLETED|cpu=1
30_[5-9%2]|30|7|ada|optics|2025-03-01T00:00:00|Unknown|Unknown|PENDING|
40+0|40|8|ada|optics|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|COMPLETED|cpu=1
40+1|41|9|ada|optics|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|COMPLETED|cpu=1
",
    );
    ledger.ok(&attributes(Owner::User, "cy name=Cyril", "2025-01-01"));
    let found =
        |text: &str| ledger.columns(&Search { text: text.into() }, "kind name runs").join(", ");

    for (texts, expected) in [
        (&["1", " 1.batch", "1.0"][..], "job 1 1"),
        (&["30", "30_[5-9%2]"], "job 30 2"),
        (&["30_1", "31", "30_1.extern", "sCNXMAPH6MR000"], "job 30_1 1"),
        (&["30_7"], "job 30_[5-9%2] 1"),
        (&["40"], "job 40 2"),
        (&["40+1", "41"], "job 40+1 1"),
        (&["OPT"], "account optics -"),
        (&["yril"], "user cy -"),
        (&["30_4", "%", "'"], ""),
    ] {
        texts.iter().for_each(|text| assert_eq!(found(text), expected, "{text}"));
    }
    let parts = |job: &str| {
        ledger.columns(
            &ListRuns { job: Some(job.into()), sort: Some("job".into()), ..Default::default() },
            "job",
        )
    };
    assert_eq!([parts("40"), parts("30_[5-9%2]")], [&["40+0", "40+1"][..], &["30_[5-9%2]"]]);
}

#[test]
fn members_and_what_keeps_a_month_open_are_listed() {
    let ledger = lab();
    ledger.import("Account|User|ParentName\noptics|ada|\n");
    ledger.ok(&account("science pi=bo", "2025-01-01"));
    let members = ListMembers { accounts: vec![parsed("optics")], ..Default::default() };
    assert_eq!(ledger.columns(&members, "user_name role"), ["ada member", "bo pi"]);

    let doubts =
        |month| ledger.columns(&ListDoubts { month: parsed(month), cluster: None }, "code");
    assert_eq!([doubts("2025-03"), doubts("2025-08")], [&[][..], &["stale"]]);
}

#[test]
fn a_second_cluster_has_its_own_jobs_and_capacity_and_an_unknown_cost_is_not_zero() {
    let ledger = Ledger::new();
    ledger.import(
        "Cluster|JobID|Start|End|State|AllocTRES\n\
         east|1|2025-03-01T00:00:00|2025-03-01T10:00:00|COMPLETED|cpu=5\n\
         west|1|2025-03-01T00:00:00|2025-03-01T10:00:00|COMPLETED|cpu=2\n\
         west|2|2025-03-01T00:00:00|2025-03-01T10:00:00|COMPLETED|\n",
    );
    ledger.import(
        "Cluster|NodeName|TimeStart|TimeEnd|State|Reason|TRES\n\
         east||2025-03-01T00:00:00|Unknown||Cluster Registered TRES|cpu=10\n\
         west||2025-03-01T00:00:00|Unknown||Cluster Registered TRES|cpu=90\n",
    );
    ledger.ok(&prices("cpu=2"));
    let period = ledger.period("2025-03-01", "2025-03-01T10:00");
    let of = |conditions| RunReport {
        period,
        filter: only(conditions),
        ..report(ReportName::Utilization, "")
    };

    assert_eq!(ledger.columns(&of("cluster=east"), "capacity_hours utilization"), ["100 0.5"]);
    assert_eq!(ledger.refused(&of("cluster=north")).kind(), "unknown-cluster");
    let by_job = report(ReportName::Usage, "job");
    assert_eq!(
        ledger.columns(&by_job, "cluster job cost"),
        ["east 1 100", "west 1 40", "west 2 -"]
    );
    assert_has(
        &ledger.wrong(&RunReport { filter: only("pi=bo"), ..by_job }).sentence(),
        "nothing has had",
    );
}
