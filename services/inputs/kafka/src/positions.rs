//! Where to go on reading a partition, given what the journal says and what Kafka holds.
//!
//! An offset alone does not name a message: a log can be cut and grow again, as after an unclean
//! election or a power failure. With the leader epoch it does (KIP-320). librdkafka checks the epoch
//! when a leader changes, but not when a partition is assigned, and its error names no partition.
//! So each assignment begins a little early, and we compare what is there with what we had read.

use std::cmp::Ordering;

use sledger_events::{Gap, Offset};

use crate::survey::Partition;

/// One would be enough, except that the last offsets may be transaction markers or aborted
/// messages.
const OFFSETS_READ_AGAIN: i64 = 100;

/// Where to fetch from, so that the last messages that were read come again.
pub fn fetch_from(known: &Offset, first_available: i64) -> i64 {
    known.next.saturating_sub(OFFSETS_READ_AGAIN).max(first_available).min(known.next)
}

/// Whether a message with this offset and epoch shows that the log is not the one that was read.
/// Within one log, epochs never fall.
pub fn shows_truncation(known: &Offset, offset: i64, leader_epoch: Option<i64>) -> bool {
    let Some((ours, theirs)) = known.leader_epoch.zip(leader_epoch) else { return false };
    match offset.cmp(&known.next.saturating_sub(1)) {
        Ordering::Less => theirs > ours,
        Ordering::Equal => theirs != ours,
        Ordering::Greater => theirs < ours,
    }
}

/// The gap to report for a compacted topic. `read` counts the topic's offsets that had been read,
/// so the message stays the same while the topic is refused, and is journaled only once.
pub fn compaction_gap(found: &Partition, read: i64) -> Gap {
    let Partition { topic, topic_id, clusters, .. } = found;
    let message = format!(
        "{topic} (id {topic_id}) was found compacted after {read} of its offsets had been read. Kafka may have deleted messages that had not."
    );
    Gap { topic: topic.clone(), clusters: clusters.clone(), message }
}

/// The offset to resume from, and a gap if messages were lost. `is_fresh` means that `found` was
/// surveyed after `known` last advanced, and `is_truncated` that a message has shown that the log was
/// truncated.
pub fn resume(
    known: Option<&Offset>,
    found: &Partition,
    is_fresh: bool,
    is_truncated: bool,
) -> (Offset, Option<Gap>) {
    let Partition { topic, number, held, .. } = found;
    let place = format!("{topic}, partition {number}");
    let (next, loss) = match known {
        Some(known) if known.topic_id != found.topic_id => {
            let loss = format!(
                "{place}, belongs to a topic that was created anew. What the old one held from offset {} on is lost.",
                known.next
            );
            (held.start, Some(loss))
        }
        Some(known) if known.next < held.start => {
            let loss = format!(
                "Kafka deleted offsets {} to {} of {place}, before they were read.",
                known.next,
                held.start - 1
            );
            (held.start, Some(loss))
        }
        Some(known) if known.next > held.end && is_fresh => {
            let loss = format!(
                "{place}, had been read up to offset {} and now ends at {}: its log was cut or replaced.",
                known.next, held.end
            );
            (held.start, Some(loss))
        }
        Some(known) if is_truncated && is_fresh => {
            let loss = format!(
                "{place}, had been read up to offset {} and now holds other messages there: its log was cut and has grown again.",
                known.next
            );
            (held.start, Some(loss))
        }
        Some(known) if covers(&known.clusters, &found.clusters) => {
            return (Offset { clusters: found.clusters.clone(), ..known.clone() }, None);
        }
        // It has not been read before, or not for each cluster that is now taken from it.
        _ => {
            let loss = format!(
                "Kafka had deleted the first {} offsets of {place}, when reading began.",
                held.start
            );
            (held.start, (held.start > 0).then_some(loss))
        }
    };
    let (topic_id, clusters) = (found.topic_id.clone(), found.clusters.clone());
    let gap = loss.map(|message| Gap { topic: topic.clone(), clusters: clusters.clone(), message });
    (
        Offset {
            topic: topic.clone(),
            partition: *number,
            topic_id,
            clusters,
            next,
            leader_epoch: None,
        },
        gap,
    )
}

/// An empty list is all clusters.
fn covers(before: &str, now: &str) -> bool {
    before.is_empty() || now.split(',').all(|name| before.split(',').any(|other| other == name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_skipped_in_silence() {
        let offset = |topic_id: &str, clusters: &str, next| {
            let (topic_id, clusters) = (topic_id.into(), clusters.into());
            Some(Offset {
                topic: "t".into(),
                partition: 0,
                topic_id,
                clusters,
                next,
                leader_epoch: None,
            })
        };
        for (known, held, is_fresh, next, loss) in [
            (None, 0..9, true, 0, None),
            (None, 4..9, true, 4, Some("the first 4 offsets")),
            (offset("id", "a,b", 4), 4..9, true, 4, None),
            (offset("id", "", 9), 4..9, true, 9, None),
            (offset("id", "a,b", 3), 4..9, true, 4, Some("offsets 3 to 3")),
            (offset("old", "a,b", 5), 0..9, true, 0, Some("created anew")),
            (offset("id", "a,b", 10), 0..9, true, 0, Some("cut or replaced")),
            (offset("id", "a,b", 10), 0..9, false, 10, None),
            (offset("id", "a", 5), 0..9, true, 0, None),
        ] {
            let found = Partition {
                topic: "t".into(),
                topic_id: "id".into(),
                number: 0,
                held,
                clusters: "a,b".into(),
            };

            let (resumed, gap) = resume(known.as_ref(), &found, is_fresh, false);

            assert_eq!((resumed.next, gap.is_some()), (next, loss.is_some()), "{known:?}");
            assert!(
                gap.zip(loss).is_none_or(|(gap, loss)| gap.message.contains(loss)),
                "{known:?}"
            );
        }
    }

    fn read_to_30(leader_epoch: Option<i64>) -> Offset {
        let (topic, topic_id, clusters) = ("t".into(), "id".into(), "a".into());
        Offset { topic, partition: 0, topic_id, clusters, next: 30, leader_epoch }
    }

    #[test]
    fn an_epoch_out_of_order_shows_a_cut() {
        let known = read_to_30(Some(5));
        for (offset, cuts) in
            [(28, [false, false, true]), (29, [true, false, true]), (30, [true, false, false])]
        {
            let found = [4, 5, 6].map(|epoch| shows_truncation(&known, offset, Some(epoch)));
            assert_eq!(found, cuts, "{offset}");
        }
        assert!(!shows_truncation(&known, 29, None));
        assert!(!shows_truncation(&read_to_30(None), 29, Some(6)));
    }

    #[test]
    fn the_epoch_is_kept_until_the_log_is_cut() {
        let known = read_to_30(Some(5));
        let Offset { topic, topic_id, clusters, .. } = known.clone();
        let found = Partition { topic, topic_id, number: 0, held: 2..50, clusters };

        assert_eq!(resume(Some(&known), &found, true, false), (known.clone(), None));
        // An older survey may be of the log before the cut, or of a topic that is gone.
        assert_eq!(resume(Some(&known), &found, false, true), (known.clone(), None));
        let (offset, gap) = resume(Some(&known), &found, true, true);
        assert_eq!((offset.next, offset.leader_epoch), (2, None));
        assert!(gap.is_some_and(|gap| gap.message.contains("grown again")));
    }

    #[test]
    fn fetching_begins_early_but_within_the_log() {
        let far = Offset { next: 1000, ..read_to_30(None) };

        assert_eq!(
            [0, 950, 1000, 1200].map(|first| fetch_from(&far, first)),
            [900, 950, 1000, 1000]
        );
    }
}
