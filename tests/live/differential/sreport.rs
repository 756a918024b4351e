//! Generated sreport command lines.

use std::ops::Range;

use fastrand::Rng;
use jiff::civil::{DateTime, date};
use jiff::tz::TimeZone;

use super::pick;
use crate::support::Ledger;

/// The times at which docs/sreport.md lists a difference.
pub struct Year {
    /// A dump does not say on which side of a period's edge a run was suspended.
    suspended: Vec<Range<i64>>,
    /// Slurm miscounts the jobs in a reservation, and only `--as-recorded` follows it.
    reserved: Vec<Range<i64>>,
    /// `-T ALL` gets a stray row for nodes.
    ignoring_jobs: Vec<Range<i64>>,
}

impl Year {
    pub fn of(ledger: &Ledger) -> Self {
        let periods = |rows: &str| {
            let query =
                format!("SELECT epoch(started_at)::BIGINT, epoch(ended_at)::BIGINT FROM {rows}");
            let period = |row: &String| {
                row.split_once(',').map(|(from, to)| from.parse().unwrap()..to.parse().unwrap())
            };
            ledger.sql(&query).iter().filter_map(period).collect()
        };
        Self {
            suspended: periods("jobs WHERE suspended_s > 0"),
            reserved: periods("jobs WHERE other_fields['Reservation'] IS NOT NULL"),
            ignoring_jobs: periods("reservations WHERE flags LIKE '%IGNORE_JOBS%'"),
        }
    }
}

/// A time as it is typed, and the hour that sreport rounds it to.
fn edge(random: &mut Rng, day: i64, spelling: u8) -> (String, i64) {
    let day = date(2025, 1, 1).checked_add(jiff::Span::new().days(day)).unwrap();
    let (hour, minute) = (random.i8(3..23), random.i8(0..60));
    let (text, rounded): (String, DateTime) = match spelling {
        0 => (day.first_of_month().to_string(), day.first_of_month().into()),
        1 => (day.strftime("%m/%d/%y").to_string(), day.into()),
        _ => {
            (format!("{day}T{hour:02}:{minute:02}"), day.at(hour + i8::from(minute >= 30), 0, 0, 0))
        }
    };
    (text, TimeZone::get("Europe/Berlin").unwrap().to_timestamp(rounded).unwrap().as_second())
}

fn period(random: &mut Rng, year: &Year, cuts_suspension: bool) -> (String, Range<i64>) {
    loop {
        let (first, spelling) = (random.i64(0..350), random.u8(..3));
        let days = [1, 2, 7, 20, 35, 70, 200][random.usize(..7)];
        let end_spelling = if random.bool() { spelling } else { random.u8(..3) };
        let [(start, from), (end, to)] =
            [edge(random, first, spelling), edge(random, (first + days).min(365), end_spelling)];
        let cuts = |run: &Range<i64>| run.contains(&from) || run.contains(&to);
        if from < to && year.suspended.iter().any(cuts) == cuts_suspension {
            return (format!("start={start} End={end}"), from..to);
        }
    }
}

const BY_ACCOUNT: &[&str] = &[
    "accounts=div1",
    "account=dept03,lab49,lab19",
    "acct=LAB49",
    "users=u0769,u0230,u0099,u0555",
    "u0230",
    "format=Login%-12,Account%25,Used",
    "format=cl%3,ac,proper,TresName,u,energy",
];
const OF_TOP: &[&str] = &[
    "group",
    "TopCount=3",
    "topcount=40",
    "accounts=lab49,lab70",
    "users=u0230,u0714",
    "format=l,a%30,used",
];
const OF_WCKEYS: &[&str] =
    &["wckeys=beta", "user=u0230,u0099", "alpha", "format=wckey%-8,login,used"];
const OF_SIZES: &[&str] = &[
    "PrintJobCount",
    "FlatView",
    "grouping=2,8,64",
    "grouping=4%16,128",
    "grouping=individual",
    "accounts=div0,div2,dept02",
    "accounts=div3 AcctAsParent",
    "AcctAsParent",
    "partitions=gpu,mpi",
    "users=u0230,u0769",
    "gid=30049,30070",
    "nodes=n[001-060]",
    "wckeys=alpha,beta",
];
const OF_RESERVATIONS: &[&str] = &[
    "names=course",
    "ids=2,3",
    "nodes=n[045-210]",
    "format=name,nodes,flags,assoc,reservationid,totaltime,trestime,trescount,al,idle",
];
const REPORTS: [(&str, &[&str]); 13] = [
    (
        "cluster Utilization",
        &["format=cluster,tresname,count,al,down,planneddown,idle,res,over,rep", "bench"],
    ),
    ("cl ut", &["format=over,reserved,idle,cpucount"]),
    ("cluster AccountUtilizationByUser", BY_ACCOUNT),
    ("cluster accountutilizationbyuser tree", BY_ACCOUNT),
    ("cluster UserUtilizationByAccount", BY_ACCOUNT),
    ("cluster UserUtilizationByWckey", OF_WCKEYS),
    ("cluster WCKeyUtilizationByUser", OF_WCKEYS),
    ("user TopUsage", OF_TOP),
    ("user top", OF_TOP),
    ("job SizesByAccount", OF_SIZES),
    // Over all accounts, Slurm takes half a minute for this one.
    (
        "job SizesByAccountAndWckey accounts=div1,dept04",
        &["FlatView", "AcctAsParent", "PrintJobCount", "wckeys=beta"],
    ),
    ("job SizesByWckey", &["PrintJobCount", "grouping=2,8,64", "wckeys=beta", "partitions=shared"]),
    ("reservation Utilization", OF_RESERVATIONS),
];

/// The words of a command line, and whether its answer depends on Slurm's rules for reservations.
pub fn command(random: &mut Rng, year: &Year, cuts_suspension: bool) -> (Vec<String>, bool) {
    let (report, conditions) = REPORTS[random.usize(..REPORTS.len())];
    let (period, span) = period(random, year, cuts_suspension);
    let is_of_jobs = report.starts_with("job");
    let tres: &[&str] = match is_of_jobs {
        true => &["-T cpu", "-T gres/gpu", "--tres=billing"],
        false => &[
            "-T cpu,gres/gpu",
            "--tres=billing",
            "-T ALL",
            "-T cpu,energy,gres/gpu:a100",
            "-T MEM",
        ],
    };
    let options = [
        pick(
            random,
            &[
                "-t seconds",
                "-t hours",
                "-t percent",
                "-t HourPer",
                "-t secper",
                "-t minper",
                "-t m",
            ],
        ),
        pick(random, tres),
        pick(random, &["-P", "-p", "-n", "-nP"]),
        pick(random, &["-s name", "-a", "-M bench"]),
    ];
    let mut parts: Vec<&str> = options.into_iter().filter(|_| random.u8(..5) < 2).collect();
    let meets = |periods: &[Range<i64>]| {
        periods.iter().any(|other| other.start < span.end && span.start < other.end)
    };
    parts.retain(|part| *part != "-T ALL" || !meets(&year.ignoring_jobs));
    parts.extend([report, &period]);
    let mut conditions = conditions.to_vec();
    random.shuffle(&mut conditions);
    let key = |condition: &&str| condition.get(..2).map(str::to_lowercase);
    conditions.truncate(random.usize(..3));
    conditions.dedup_by_key(|condition| key(condition));
    parts.extend(conditions);

    let is_rolled_up = !is_of_jobs && !report.starts_with("reservation");
    (parts.join(" ").split(' ').map(str::to_owned).collect(), meets(&year.reserved) && is_rolled_up)
}
