//! Where to go on reading a partition, given what the journal says and what Kafka holds.

use sledger_events::{Gap, Offset};

use crate::survey::Partition;

/// `is_fresh` says that `found` was seen after `known` last moved.
pub fn resume(known: Option<&Offset>, found: &Partition, is_fresh: bool) -> (Offset, Option<Gap>) {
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
        Some(known) if covers(&known.clusters, &found.clusters) => (known.next, None),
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

            let (resumed, gap) = resume(known.as_ref(), &found, is_fresh);

            assert_eq!((resumed.next, gap.is_some()), (next, loss.is_some()), "{known:?}");
            assert!(
                gap.zip(loss).is_none_or(|(gap, loss)| gap.message.contains(loss)),
                "{known:?}"
            );
        }
    }
}
