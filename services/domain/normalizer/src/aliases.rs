//! Matches array tasks and heterogeneous components to their raw ids, when one dump has only JobID
//! (the label, such as `900_1`) and another only JobIDRaw.
//!
//! Runs are matched by every value that both dumps have. Tasks that look alike cannot be told
//! apart, and need not be: any pairing of them, one to one, gives the same usage.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_events::JobKey;
use sledger_slurm::time::UnixSeconds;

use crate::pieces::is_like_a_window_edge;

/// A run of which only the label is known, or only a raw id that may be a task's or a component's.
#[derive(Clone, Debug)]
pub struct HalfNamed {
    pub family: JobKey,
    pub is_label: bool,
    pub has_run: bool,
    pub submitted_at: Option<UnixSeconds>,
    pub started_at: Option<UnixSeconds>,
    pub ended_at: Option<UnixSeconds>,
    pub held_until: Option<UnixSeconds>,
    /// Set only if the run has ended.
    pub elapsed_s: Option<i64>,
    pub cpus: Option<i64>,
    pub user_hash: Option<i64>,
    pub node_list_hash: Option<i64>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Aliases {
    /// Maps the family of each label to the family of its raw id.
    pub links: BTreeMap<JobKey, JobKey>,
    /// The indexes of the labelled runs that may be duplicated under a raw id, but could not be
    /// matched.
    pub undecided: Vec<usize>,
}

/// A wrap lowers the id by MaxJobId less FirstJobId, which is 67 million by default.
const LEAST_WRAP: u32 = 10_000;

const SUBMIT: usize = 0;
const START: usize = 1;
const END: usize = 2;
const ELAPSED: usize = 3;
type Traits = [Option<i64>; 7];
/// Which traits are known.
type Known = [bool; 7];

#[derive(Clone, Copy, PartialEq)]
enum Edges {
    Exact,
    /// A time that may be the edge of a window of `sacct -T` counts as unknown.
    Ignored,
}

impl HalfNamed {
    fn traits(&self, edges: Edges) -> Traits {
        let uncut =
            |at: Option<_>| at.filter(|&at| edges == Edges::Exact || !is_like_a_window_edge(at));
        let times = [uncut(self.started_at), uncut(self.ended_at)];
        let elapsed_s = self.elapsed_s.filter(|_| times == [self.started_at, self.ended_at]);
        let [start, end] = times;
        [self.submitted_at, start, end, elapsed_s, self.cpus, self.user_hash, self.node_list_hash]
    }

    /// All of time, if it is undated.
    fn span(&self) -> (UnixSeconds, UnixSeconds) {
        (self.started_at.unwrap_or(i64::MIN), self.held_until.unwrap_or(i64::MAX - 1))
    }
}

/// Labelled runs and raw-id runs that agree in every trait known for both.
struct Lookalikes {
    shared: Known,
    labels: Vec<usize>,
    raws: Vec<usize>,
}

impl Lookalikes {
    fn is_decisive(&self, edges: Edges) -> bool {
        let has_more = self.shared[ELAPSED..].contains(&true);
        match (self.shared[SUBMIT], self.shared[START], self.shared[END]) {
            (false, false, false) => false,
            // A run that was truncated at both ends must still overlap its partner, which `pair`
            // checks.
            (true, false, false) => self.shared[ELAPSED] || (edges == Edges::Ignored && has_more),
            (false, true, false) | (false, false, true) => has_more,
            _ => true,
        }
    }
}

fn lookalikes(runs: &[HalfNamed], open: &[usize], edges: Edges) -> Vec<Lookalikes> {
    let by_known = |is_label: bool| {
        let own = open.iter().copied().filter(|&at| runs[at].is_label == is_label);
        let groups = own.into_group_map_by(|&at| runs[at].traits(edges).map(|it| it.is_some()));
        groups.into_iter().sorted().collect_vec()
    };
    let (labels, raws, mut found) = (by_known(true), by_known(false), Vec::new());
    for ((label_has, labels), (raw_has, raws)) in labels.iter().cartesian_product(&raws) {
        let mut shared: Known = std::array::from_fn(|at| label_has[at] && raw_has[at]);
        // A dump without Elapsed shows no suspension.
        shared[ELAPSED] &= !shared[START] && !shared[END];
        let key = |at: usize| -> Traits {
            let traits = runs[at].traits(edges);
            std::array::from_fn(|index| traits[index].filter(|_| shared[index]))
        };
        let mut groups: HashMap<Traits, Lookalikes> = HashMap::default();
        for &at in labels {
            let empty = || Lookalikes { shared, labels: Vec::new(), raws: Vec::new() };
            groups.entry(key(at)).or_insert_with(empty).labels.push(at);
        }
        for &at in raws {
            groups.get_mut(&key(at)).into_iter().for_each(|group| group.raws.push(at));
        }
        found.extend(groups.into_values().filter(|group| !group.raws.is_empty()));
    }
    // The groups with the most shared traits come first: a match made there also identifies the
    // other runs of a requeued task.
    found.sort_by_cached_key(|group| {
        let traits = group.shared.iter().filter(|&&it| it).count();
        (Reverse(traits), group.labels.len() + group.raws.len(), group.labels[0], group.raws[0])
    });
    found
}

/// The order of `runs` must depend only on their content, and not on when they arrived.
pub fn find(runs: &[HalfNamed]) -> Aliases {
    let mut matching = Matching { runs, ..Matching::default() };
    let mut open = (0..runs.len()).collect_vec();
    let mut inexact = Vec::new();
    // Pieces that overlap are more likely to be one run than pieces that only touch, so they are
    // paired first.
    for (edges, widest_gap_s) in [(Edges::Exact, 1), (Edges::Ignored, -1), (Edges::Ignored, 1)] {
        let groups = lookalikes(runs, &open, edges).into_iter();
        groups
            .filter(|group| group.is_decisive(edges))
            .for_each(|group| matching.pair(group, edges, widest_gap_s));
        open.retain(|at| !matching.matched.contains(at));
        if edges == Edges::Exact {
            inexact.clone_from(&open);
        }
    }
    open.retain(|&at| runs[at].has_run);
    let groups = lookalikes(runs, &open, Edges::Ignored);
    let undecided =
        groups.iter().flat_map(|group| overlapping_labels(runs, group, &matching.links));
    let undecided =
        undecided.chain(badly_paired(runs, &inexact, &matching.links)).sorted().dedup().collect();
    matching.links.retain(|label, raw| label != raw);
    Aliases { links: matching.links, undecided }
}

#[derive(Default)]
struct Matching<'a> {
    runs: &'a [HalfNamed],
    links: BTreeMap<JobKey, JobKey>,
    linked_raws: HashSet<JobKey>,
    matched: HashSet<usize>,
}

impl Matching<'_> {
    fn pair(
        &mut self,
        Lookalikes { mut labels, mut raws, .. }: Lookalikes,
        edges: Edges,
        widest_gap_s: i64,
    ) {
        let runs = self.runs;
        let by_family: HashMap<JobKey, usize> =
            raws.iter().map(|&at| (runs[at].family, at)).collect();
        for &label in &labels {
            let partner = self.links.get(&runs[label].family).and_then(|raw| by_family.get(raw));
            self.matched.extend(partner.into_iter().flat_map(|&raw| [label, raw]));
        }
        // No task's id is below its array's, unless ids have wrapped, which takes it far below.
        let lowest = labels.iter().map(|&at| runs[at].family.id()).min().unwrap_or(0);
        let earlier_jobs = lowest.saturating_sub(LEAST_WRAP)..lowest;
        raws.retain(|&at| !earlier_jobs.contains(&runs[at].family.id()));
        // Tasks get their ids in order, and the last keeps the array's own.
        let array = runs[labels[0]].family.id();
        labels.sort_by_key(|&at| (runs[at].started_at, runs[at].family));
        raws.sort_by_key(|&at| {
            (runs[at].started_at, runs[at].family.id() == array, runs[at].family)
        });
        let (mut labels, mut raws) = (labels.into_iter().peekable(), raws.into_iter().peekable());
        while let (Some(&label), Some(&raw)) = (labels.peek(), raws.peek()) {
            let (own, theirs) = (&runs[label], &runs[raw]);
            let is_dated = own.started_at.is_some() && theirs.started_at.is_some();
            if self.links.contains_key(&own.family) || own.span().1 + widest_gap_s < theirs.span().0
            {
                labels.next();
            } else if self.linked_raws.contains(&theirs.family)
                || theirs.span().1 + widest_gap_s < own.span().0
            {
                raws.next();
            } else if edges == Edges::Ignored && !is_dated {
                return;
            } else {
                self.links.insert(own.family, theirs.family);
                self.linked_raws.insert(theirs.family);
                self.matched.extend([label, raw]);
            }
        }
    }
}

/// The labelled runs whose pairing overcounts usage. Among the truncated runs of one submission, no
/// more jobs can have been running at once than the fuller of the two dumps shows.
fn badly_paired(
    runs: &[HalfNamed],
    among: &[usize],
    links: &BTreeMap<JobKey, JobKey>,
) -> Vec<usize> {
    let is_dated = |&at: &usize| {
        runs[at].submitted_at.and(runs[at].started_at).and(runs[at].held_until).is_some()
    };
    let submissions = among
        .iter()
        .copied()
        .filter(is_dated)
        .into_group_map_by(|&at| (runs[at].submitted_at, runs[at].cpus));
    let is_bad = |alike: &Vec<usize>| {
        let is_cut = |&at: &usize| {
            is_like_a_window_edge(runs[at].span().0) || is_like_a_window_edge(runs[at].span().1)
        };
        let changes = alike
            .iter()
            .flat_map(|&at| [(runs[at].span().0, true, at), (runs[at].span().1, false, at)]);
        let (mut labels, mut raws, mut jobs) = (0, 0, HashMap::<JobKey, i32>::default());
        let changes = changes
            .filter(|&(_, _, at)| runs[at].span().0 < runs[at].span().1)
            .sorted()
            .collect_vec();
        let is_overcounted = |moment: &[(UnixSeconds, bool, usize)]| {
            for &(_, begins, at) in moment {
                let (run, change) = (&runs[at], if begins { 1 } else { -1 });
                *if run.is_label { &mut labels } else { &mut raws } += change;
                let job = *links.get(&run.family).unwrap_or(&run.family);
                *jobs.entry(job).or_default() += change;
                if jobs[&job] == 0 {
                    jobs.remove(&job);
                }
            }
            jobs.len() as i32 > labels.max(raws)
        };
        alike.iter().any(is_cut) && changes.chunk_by(|a, b| a.0 == b.0).any(is_overcounted)
    };
    submissions.into_values().filter(is_bad).flatten().filter(|&at| runs[at].is_label).collect()
}

/// The unmatched labels that could be one of the group's raw ids: their times overlap, and the raw
/// id is not below the array's id.
fn overlapping_labels(
    runs: &[HalfNamed],
    group: &Lookalikes,
    links: &BTreeMap<JobKey, JobKey>,
) -> Vec<usize> {
    let spans = group.raws.iter().map(|&at| runs[at].span()).sorted();
    let reaches = spans.scan(i64::MIN, |reach, (start, end)| {
        *reach = end.max(*reach);
        Some((start, *reach))
    });
    let reaches = reaches.collect_vec();
    let highest_id = group.raws.iter().map(|&at| runs[at].family.id()).max();
    let overlaps = |&&at: &&usize| {
        let (start, end) = runs[at].span();
        let begun = reaches.partition_point(|&(raw_start, _)| raw_start < end);
        // Once its raw id is known, the two are compared as records of one job.
        !links.contains_key(&runs[at].family)
            && Some(runs[at].family.id()) <= highest_id
            && reaches[..begun].last().is_some_and(|&(_, reach)| reach > start)
    };
    group.labels.iter().filter(overlaps).copied().collect()
}

#[cfg(test)]
mod tests {
    use sledger_events::JobRef;

    use super::*;

    fn raw(id: u32, start: i64, end: i64) -> HalfNamed {
        HalfNamed {
            family: JobKey::raw(id),
            is_label: false,
            has_run: true,
            submitted_at: Some(1),
            started_at: Some(start),
            ended_at: Some(end),
            held_until: Some(end),
            elapsed_s: Some(end - start),
            cpus: Some(4),
            user_hash: Some(7),
            node_list_hash: None,
        }
    }

    fn task(task: u32, start: i64, end: i64) -> HalfNamed {
        let job =
            JobRef { array_job_id: Some(900), array_task_id: Some(task), ..JobRef::default() };
        HalfNamed { family: job.alias().unwrap(), is_label: true, ..raw(0, start, end) }
    }

    /// The raw id of each task, in order.
    fn raw_ids(runs: &[HalfNamed]) -> Vec<u32> {
        let aliases = find(runs);
        assert_eq!(aliases.undecided, [0; 0]);
        aliases.links.values().map(|key| key.id()).collect()
    }

    #[test]
    fn tasks_that_look_alike_are_paired_one_to_one() {
        let tasks = [task(1, 10, 20), task(2, 10, 20), task(3, 10, 20)];

        assert_eq!(
            raw_ids(&[&tasks[..], &[900, 901, 902].map(|id| raw(id, 10, 20))].concat()),
            [901, 902, 900]
        );
        assert_eq!(raw_ids(&[&tasks[..], &[raw(901, 10, 20)]].concat()), [901]);
        assert_eq!(raw_ids(&[&tasks[..], &[raw(901, 10, 21)]].concat()), [0; 0]);
    }

    #[test]
    fn an_earlier_job_is_no_task_however_alike_unless_ids_have_wrapped() {
        assert_eq!(raw_ids(&[task(1, 10, 20), raw(899, 10, 20)]), [0; 0]);

        let job =
            JobRef { array_job_id: Some(67_043_327), array_task_id: Some(1), ..JobRef::default() };
        let last = HalfNamed { family: job.alias().unwrap(), ..task(1, 10, 20) };
        assert_eq!(raw_ids(&[last, raw(1, 10, 20)]), [1]);
    }

    #[test]
    fn a_later_run_tells_tasks_apart_whose_first_runs_look_alike() {
        let tasks = [task(1, 10, 20), task(1, 30, 41), task(2, 10, 20), task(2, 30, 42)];
        let raws = [raw(901, 10, 20), raw(901, 30, 42), raw(902, 10, 20), raw(902, 30, 41)];

        assert_eq!(raw_ids(&[tasks, raws].concat()), [902, 901]);
    }

    #[test]
    fn a_piece_finds_its_whole() {
        assert_eq!(raw_ids(&[task(1, 10, 4000), task(2, 10, 5000), raw(901, 3600, 5000)]), [901]);
    }

    #[test]
    fn a_piece_that_lies_within_a_run_is_that_run_and_not_one_that_it_only_meets() {
        let runs =
            [task(1, 3600, 5000), task(2, 3600, 7200), raw(901, 10, 3600), raw(902, 20, 8000)];

        assert_eq!(raw_ids(&runs), [901, 902]);
    }

    #[test]
    fn cut_runs_that_overlap_and_find_no_partner_are_left_undecided() {
        assert_eq!(find(&[task(1, 3600, 5000), raw(901, 10, 6000)]).undecided, [0]);
    }

    #[test]
    fn runs_with_no_time_in_common_are_left_undecided() {
        let undated = |run| HalfNamed {
            started_at: None,
            ended_at: None,
            held_until: None,
            submitted_at: None,
            ..run
        };

        let aliases = find(&[task(1, 10, 20), undated(raw(901, 10, 20))]);

        assert_eq!(aliases, Aliases { links: BTreeMap::new(), undecided: vec![0] });
        assert_eq!(raw_ids(&[task(1, 10, 20), undated(raw(899, 10, 20))]), [0; 0]);
    }
}
