//! Reading a report's totals from the coarsest rollups that give the same figures.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::UnixSeconds;
use sledger_store::Cluster;
use sledger_store::sql::{literal, statement};

use crate::periods::moments;

const SQL: &str = include_str!("../../../../../queries/totals.sql");
/// Each part of the query takes time to plan. With more, reading all the runs is simpler.
const MOST_PARTS: usize = 24;

/// How one cluster's usage in a report's periods is put together.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Pieces {
    /// The start of each.
    months: Vec<UnixSeconds>,
    days: Vec<UnixSeconds>,
    /// The edges of each stretch that is read from the runs.
    rest: Vec<Vec<UnixSeconds>>,
}

impl Pieces {
    /// The rollups have the days of `calendar` up to `counted_until`.
    fn of(edges: &[UnixSeconds], calendar: &Calendar, counted_until: UnixSeconds) -> Self {
        let mut pieces = Self::default();
        for (&from, &to) in edges.iter().tuple_windows() {
            let days = calendar.whole(&(from..counted_until.clamp(from, to)), Calendar::day);
            let months = calendar.whole(&days, Calendar::month);
            let starts = |period: Period, unit| calendar.cut(&period, unit).map(|part| part.start);
            pieces.months.extend(starts(months.clone(), Calendar::month));
            pieces.days.extend(starts(days.start..months.start, Calendar::day));
            pieces.days.extend(starts(months.end..days.end, Calendar::day));
            for rest in [from..days.start, days.end..to].into_iter().filter(|it| !it.is_empty()) {
                match pieces.rest.last_mut().filter(|edges| edges.last() == Some(&rest.start)) {
                    Some(edges) => edges.push(rest.end),
                    None => pieces.rest.push(vec![rest.start, rest.end]),
                }
            }
        }
        pieces
    }
}

/// What can stand in for a call of `totals_during`, if the rollups can help. `clusters` are those
/// that the report is on. Unless `with_all_tres`, it has only CPUs, nodes, GPUs and billing.
pub(super) fn through_rollups(
    clusters: &[Cluster],
    edges: &[UnixSeconds],
    with_undated: bool,
    with_all_tres: bool,
) -> Option<String> {
    let pieces_of = |cluster: &Cluster| {
        let mut pieces =
            Pieces::of(edges, &cluster.calendar(), cluster.counted_until().unwrap_or(0));
        // A cluster has nothing after its last record, so no runs need be read there.
        let end = cluster.last_seen.map_or(0, |at| at + 1);
        pieces.rest.retain(|edges| edges[0] < end);
        pieces
    };
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for cluster in clusters {
        alike.entry(pieces_of(cluster)).or_default().push(literal(&cluster.name));
    }
    let (mut parts, mut uses_rollups) = (Vec::new(), false);
    for (pieces, names) in alike {
        let of_clusters = |sql: String| sql.replace("{clusters}", &names.join(", "));
        let from_runs = |edges: &[UnixSeconds], with_undated: bool| {
            let sql = statement(SQL, "from_runs").replace("{edges}", &moments(edges));
            of_clusters(sql.replace("{with_undated}", &with_undated.to_string()))
        };
        parts.extend(pieces.rest.iter().map(|edges| from_runs(edges, false)));
        parts.extend(with_undated.then(|| from_runs(&[0, 0], true)));
        for (unit, periods) in [("months", pieces.months), ("days", pieces.days)] {
            let Some((first, last)) = periods.first().zip(periods.last()) else { continue };
            let sql = statement(SQL, "from_rollups")
                .replace("{unit}", unit)
                .replace("{with_all_tres}", &with_all_tres.to_string())
                .replace("{first}", &first.to_string())
                .replace("{last}", &last.to_string())
                .replace("{periods}", &periods.iter().join(", "));
            parts.push(of_clusters(sql));
            uses_rollups = true;
        }
    }
    (uses_rollups && parts.len() <= MOST_PARTS)
        .then(|| statement(SQL, "pieces").replace("{pieces}", &parts.join("\nUNION ALL\n")))
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    #[test]
    fn a_period_is_cut_into_the_coarsest_pieces_that_the_rollups_have() {
        let day = |number: i64| number * 86_400;
        let (february, march, noon) = (day(31), day(59), 43_200);
        let edges = [day(29) + noon, march + noon, day(70)];

        let pieces = Pieces::of(&edges, &Calendar(TimeZone::UTC), day(62));

        let rest =
            vec![vec![edges[0], day(30)], vec![march, edges[1], day(60)], vec![day(62), day(70)]];
        assert_eq!(
            pieces,
            Pieces { months: vec![february], days: vec![day(30), day(60), day(61)], rest }
        );
    }
}
