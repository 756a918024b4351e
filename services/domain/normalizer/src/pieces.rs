//! Rejoins runs that `sacct -T` has truncated at the edges of its time window. Each truncated row
//! is a *piece*.
//!
//! A dump does not say that `-T` was used. A piece has the run's own Submit and final state, but
//! the window's edge as its Start or End. A run that had not started when the window ended gets the
//! window's end as its End, and so has no length.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use sledger_events::Source;
use sledger_slurm::time::UnixSeconds;

use crate::Timing;
use crate::merge::{JobObservation, Observation, Progress, Record};
use crate::quantities::{self, TIME_DEPENDENT_COLUMNS};
use crate::runs::{Draft, differ, names_differ};

pub const NOTE: &str = "This run is joined from several rows, which `sacct -T` had truncated at the start or end of its time window.";

/// Whether a time looks like an argument to `sacct -S` or `-E`: midnight in some time zone, or the
/// second before it.
pub fn is_like_a_window_edge(at: UnixSeconds) -> bool {
    matches!(at.rem_euclid(900), 0 | 899)
}

/// Only an imported dump can be truncated. A collector sets `modified_at_us` on its records, and
/// never uses `-T`.
fn may_be_cut<T: Record>(seen: &Observation<'_, T>) -> bool {
    seen.source == Source::Sacct
        && seen.record.modified_at_us().is_none()
        && seen.record.execution().doubts.is_empty()
}

/// Only `-T` gives an End to a job that is still running.
fn is_cut_while_running<T: Record>(seen: &Observation<'_, T>) -> bool {
    may_be_cut(seen)
        && seen.record.progress() == Progress::Running
        && seen.record.execution().ended_at.is_some()
}

/// The time that a record shows. It may be empty.
fn span<T: Record>(seen: &Observation<'_, T>) -> Option<Range<UnixSeconds>> {
    let execution = seen.record.execution();
    let start = quantities::start(execution)?;
    let end = match seen.record.progress() {
        Progress::Ended => quantities::end(execution)?,
        Progress::Running => execution.ended_at.or(seen.as_of)?,
        Progress::Waiting => return None,
    };
    Some(start..end.max(start))
}

/// `-E` may be the last second of a day, and the next `-S` the midnight after it.
fn abuts(end: UnixSeconds, start: UnixSeconds) -> bool {
    (0..=1).contains(&(start - end))
}

/// Whether `seen` is a piece of the run in `whole`, in which case their different times are not a
/// disagreement.
pub fn is_piece_of<T: Record>(seen: &Observation<'_, T>, whole: &T) -> bool {
    let (own, whole) = (seen.record.execution(), whole.execution());
    let (Some(span), Some(start), Some(end)) = (span(seen), whole.started_at, whole.ended_at)
    else {
        return false;
    };
    may_be_cut(seen)
        && !differ(&own.state, &whole.state)
        && (span.is_empty() || (start <= span.start && span.end <= end))
}

/// If the most trusted observation is only a piece, widens the merged record to the run's whole
/// time. Returns whether it changed the record.
pub fn rejoin<T: Record>(merged: &mut Cow<'_, T>, observations: &[Observation<'_, T>]) -> bool {
    let [best, _, ..] = observations else { return false };
    let is_alike = |seen: &&Observation<'_, T>| {
        let execution = seen.record.execution();
        execution.doubts.is_empty()
            && (seen.record.progress() == Progress::Running
                || !differ(&execution.state, &merged.execution().state))
    };
    let spans = observations.iter().filter(is_alike).filter_map(|seen| Some((span(seen)?, seen)));
    let spans = spans.filter(|(span, _)| !span.is_empty()).collect_vec();
    let is_of_a_dump = |seen: &Observation<'_, T>| {
        may_be_cut(seen) && seen.record.progress() == best.record.progress()
    };
    let Some((first, _)) =
        spans.iter().find(|(_, seen)| is_of_a_dump(seen)).filter(|_| may_be_cut(best))
    else {
        return false;
    };
    // Other sources differ by a second or two, and a start moves while nodes boot. So their times
    // replace only a time that looks like a window's edge.
    let has_ended = best.record.progress() == Progress::Ended;
    let mut whole = first.clone();
    for (span, seen) in spans.iter().sorted_by_key(|(span, _)| std::cmp::Reverse(span.start)) {
        let is_final = has_ended && is_of_a_dump(seen);
        if is_final
            || is_cut_while_running(best)
            || is_like_a_window_edge(whole.start)
            || abuts(span.end, whole.start)
        {
            whole.start = whole.start.min(span.start);
        }
        if is_final
            || (is_like_a_window_edge(whole.end) && seen.record.progress() == Progress::Ended)
        {
            whole.end = whole.end.max(span.end);
        }
    }
    let execution = merged.execution();
    let is_whole = quantities::start(execution) == Some(whole.start)
        && (!has_ended || quantities::end(execution) == Some(whole.end))
        // The merged record may combine the whole run's start with the length of one piece.
        && (!has_ended || *first == whole);
    let pieces = spans.iter().filter_map(|(span, seen)| Piece::of(span, seen)).collect_vec();
    // A whole record may lack the columns that show a suspension.
    let only_pieces_show_one = has_ended
        && pieces.iter().all(|piece| piece.span != whole)
        && spans.iter().any(|(span, seen)| {
            is_of_a_dump(seen) && Piece::of(span, seen).is_some_and(|it| it.suspended_s > 0)
        });
    if is_whole && !only_pieces_show_one {
        return false;
    }
    let execution = merged.to_mut().execution_mut();
    let suspended_s = total_suspended_s(&pieces, &whole).unwrap_or_else(|at_least_s| {
        execution
            .doubts
            .push("its pieces overlap, which leaves uncertain how long it was suspended".into());
        at_least_s
    });
    execution.started_at = Some(whole.start);
    execution.ended_at = has_ended.then_some(whole.end);
    execution.suspended_s = (!pieces.is_empty()).then_some(suspended_s);
    execution.elapsed_s = execution.suspended_s.map(|it| whole.end - whole.start - it);
    execution
        .other_fields
        .retain(|name, _| !TIME_DEPENDENT_COLUMNS[..2].iter().any(|it| it.name() == name));
    true
}

/// A part of a run whose record shows how long it had its CPUs.
struct Piece {
    span: Range<UnixSeconds>,
    suspended_s: i64,
    /// Whether its start or end was computed from Elapsed. Any suspension then lies outside `span`.
    is_derived: bool,
}

impl Piece {
    fn of<T: Record>(span: &Range<UnixSeconds>, seen: &Observation<'_, T>) -> Option<Self> {
        let execution = seen.record.execution();
        let left_over_s =
            quantities::elapsed_s(execution).map(|ran_s| span.end - span.start - ran_s);
        Some(Self {
            span: span.clone(),
            suspended_s: execution.suspended_s.or(left_over_s)?.clamp(0, span.end - span.start),
            is_derived: may_be_cut(seen)
                && execution.suspended_s.is_none()
                && execution.started_at.and(execution.ended_at).is_none(),
        })
    }
}

/// The suspensions that pieces show, if some of them make up `whole` with no overlap. A piece does
/// not say when its suspension happened, so that is put in the middle of the piece.
fn suspensions_in(pieces: &[Piece], whole: &Range<UnixSeconds>) -> Option<Vec<Range<UnixSeconds>>> {
    /// The last piece of a chain, and the end of the chain that it extends.
    type Link<'a> = Option<(&'a Piece, UnixSeconds)>;
    // Chains of consecutive pieces that begin at the run's start, keyed by where they end: the
    // number of pieces, and the last of them.
    let mut chains: BTreeMap<UnixSeconds, (usize, Link<'_>)> =
        BTreeMap::from([(whole.start, (0, None))]);
    for piece in pieces.iter().sorted_by_key(|piece| piece.span.start) {
        let Some((&from, &(length, last))) = chains.range(..=piece.span.start).next_back() else {
            continue;
        };
        let follows_on = abuts(from, piece.span.start)
            || piece.is_derived
            || last.is_some_and(|(last, _)| last.is_derived);
        if follows_on && chains.get(&piece.span.end).is_none_or(|&(other, _)| other <= length) {
            chains.insert(piece.span.end, (length + 1, Some((piece, from))));
        }
    }
    let (mut suspensions, mut link) = (Vec::new(), chains.get(&whole.end)?.1);
    while let Some((Piece { span, suspended_s, .. }, from)) = link {
        let paused_at = span.start + (span.end - span.start - suspended_s) / 2;
        suspensions.push(paused_at..paused_at + suspended_s);
        suspensions.extend((!abuts(from, span.start)).then_some(from..span.start));
        link = chains[&from].1;
    }
    Some(suspensions.into_iter().rev().filter(|it| !it.is_empty()).collect())
}

/// Returns `Err` with a lower bound if the pieces overlap, so that the total is uncertain.
fn total_suspended_s(pieces: &[Piece], whole: &Range<UnixSeconds>) -> Result<i64, i64> {
    let most_s = pieces.iter().map(|piece| piece.suspended_s).max().unwrap_or(0);
    match suspensions_in(pieces, whole) {
        Some(suspensions) => Ok(suspensions.iter().map(|it| it.end - it.start).sum()),
        None if most_s == 0 => Ok(0),
        None => Err(most_s),
    }
}

/// Keeps each suspension of a run within the piece that shows it, and so in that window's month.
pub fn date_suspensions(timing: &mut Timing, observations: &[JobObservation<'_>]) {
    let Some((start, until)) = timing.started_at.zip(timing.held_until) else { return };
    if timing.suspended_s == 0 || !timing.suspensions.is_empty() {
        return;
    }
    let cut = observations
        .iter()
        .filter(|seen| may_be_cut(seen))
        .filter_map(|seen| Piece::of(&span(seen)?, seen));
    let pieces =
        cut.filter(|piece| !piece.span.is_empty() && piece.span != (start..until)).collect_vec();
    let suspensions = suspensions_in(&pieces, &(start..until)).unwrap_or_default();
    if suspensions.iter().map(|it| it.end - it.start).sum::<i64>() == timing.suspended_s {
        timing.suspensions = suspensions.into_iter().map(|it| (it.start, it.end)).collect();
    }
}

/// Joins drafts that are pieces of one run, but have no Submit time to show it. `drafts` are in
/// order of time. A joined draft gets the start and end of the whole run.
pub fn join_drafts(drafts: Vec<Draft<'_>>) -> Vec<Draft<'_>> {
    let mut joined: Vec<Draft<'_>> = Vec::with_capacity(drafts.len());
    let mut last_span = None;
    for mut draft in drafts {
        let span = span_of(&draft);
        match (joined.last_mut(), last_span.clone().zip(span.clone())) {
            (Some(last), Some((before, after))) if are_one_run(last, &before, &draft, &after) => {
                last.identity.learn(&draft.identity);
                last.observations.append(&mut draft.observations);
                crate::merge::sort_by_trust(&mut last.observations);
                last_span = Some(before.start.min(after.start)..before.end.max(after.end));
            }
            _ => {
                joined.push(draft);
                last_span = span;
            }
        }
        if let Some((last, span)) = joined.last_mut().zip(last_span.as_ref())
            && last.observations.len() > 1
            && may_be_cut(&last.observations[0])
            && !span.is_empty()
        {
            last.identity.started_at = Some(span.start);
            last.identity.ended_at = last.identity.ended_at.map(|at| at.max(span.end));
        }
    }
    joined
}

fn span_of(draft: &Draft<'_>) -> Option<Range<UnixSeconds>> {
    let best = draft.observations[0].record.progress();
    let spans = draft.observations.iter().filter_map(|seen| {
        let span = span(seen)?;
        // Only records at the run's furthest stage give its length, since slurmdbd may have shown
        // it running past its real end.
        Some(if seen.record.progress() == best { span } else { span.start..span.start })
    });
    let spans = spans.collect_vec();
    let lasting = || spans.iter().filter(|span| !span.is_empty());
    let hull = lasting().map(|it| it.start).min().zip(lasting().map(|it| it.end).max());
    hull.map(|(start, end)| start..end).or_else(|| spans.first().cloned())
}

fn are_one_run(
    first: &Draft<'_>,
    before: &Range<UnixSeconds>,
    second: &Draft<'_>,
    after: &Range<UnixSeconds>,
) -> bool {
    let (ours, theirs) = (&first.identity.ids, &second.identity.ids);
    let [a, b] = [first, second].map(|draft| draft.observations[0].record);
    let has_ended = a.progress() == Progress::Ended;
    let both_ended = has_ended && b.progress() == Progress::Ended;
    let is_same_row = ours.submitted_at.is_some() && ours.submitted_at == theirs.submitted_at;
    // After a resize, Slurm 22.05 gives the next run the start of the first.
    let may_be_resized =
        (first.identity.was_resized() || second.identity.was_resized()) && !is_same_row;
    let are_alike = [first, second].iter().all(|draft| !draft.ambiguous)
        && [first, second].iter().any(|draft| draft.observations.iter().all(may_be_cut))
        && !names_differ(ours, theirs)
        && ours.array_tasks == theirs.array_tasks
        && !differ(&ours.submitted_at, &theirs.submitted_at)
        && !differ(&ours.db_index, &theirs.db_index)
        && !may_be_resized
        && !(both_ended && differ(&a.execution.state, &b.execution.state))
        && !differ(&a.execution.node_list, &b.execution.node_list)
        && !differ(&a.execution.cpus, &b.execution.cpus);
    let holds =
        |outer: &Range<_>, inner: &Range<_>| outer.start <= inner.start && inner.end <= outer.end;
    let is_cut =
        is_like_a_window_edge(after.start) && (is_like_a_window_edge(before.end) || !has_ended);
    // A copy of the run that was read in another time zone has the same length. It is not joined,
    // so that a finding can report it.
    let is_shifted = before.end - before.start == after.end - after.start;
    // After an interruption, what follows may really be the next run. The charge is the same either
    // way, so they stay apart.
    let may_be_next_run = first.identity.was_interrupted();
    are_alike
        && (is_same_row
            || (second.observations.iter().any(is_cut_while_running)
                && before.contains(&after.start))
            || (both_ended && (holds(before, after) || holds(after, before)))
            || (abuts(before.end, after.start) && (is_cut || both_ended) && !may_be_next_run)
            || (after.start < before.end && is_cut && !is_shifted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspensions_add_up_only_over_pieces_that_do_not_overlap() {
        let total = |pieces: &[(Range<i64>, i64)]| {
            let piece = |(span, suspended_s)| Piece { span, suspended_s, is_derived: false };
            total_suspended_s(&pieces.iter().cloned().map(piece).collect_vec(), &(0..100))
        };

        assert_eq!(total(&[(0..39, 5), (40..100, 7), (20..60, 9)]), Ok(12));
        assert_eq!(total(&[(0..60, 0), (40..100, 0)]), Ok(0));
        assert_eq!(total(&[(0..60, 5), (40..100, 7)]), Err(7));
    }
}
