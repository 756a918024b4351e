//! Telling whether a topic is compacted. Compaction keeps only the last message of each key, and
//! all of a job's events share one, so both the agent and the server refuse such a topic.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::client::Client;

use crate::client::Context;
use crate::raw::{self, Setting};

/// How long to wait before asking again about a topic whose policy we may not see. The brokers log
/// each refusal.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// When each such topic was last warned of. It outlives a client, which is made anew after errors.
static HIDDEN_AT: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

/// The suggested command also sets `retention.ms`. Without that, the new policy would at once
/// delete messages over a week old.
#[derive(Debug, thiserror::Error)]
#[error(
    "the topic {topic} is refused: with cleanup.policy={policy}, Kafka deletes all but the last of a job's events. \
     Fix it with `kafka-configs.sh --bootstrap-server {brokers} --alter --entity-type topics \
     --entity-name {topic} --add-config cleanup.policy=delete,retention.ms=-1`"
)]
pub struct Compacted {
    pub(crate) topic: String,
    policy: String,
    brokers: String,
}

/// `None` if the brokers did not answer. A topic whose policy we may not see passes with a warning,
/// since the right to read or write a topic does not include the right to see its settings.
pub fn check(
    client: &Client<Context>,
    topic: &str,
    timeout: Duration,
) -> Option<Result<(), Compacted>> {
    if HIDDEN_AT.lock().get(topic).is_some_and(|at| at.elapsed() < ASK_AGAIN_AFTER) {
        return Some(Ok(()));
    }
    let brokers = client.context().brokers.clone();
    match raw::topic_setting(client, topic, "cleanup.policy", timeout)? {
        Setting::Value(policy) if compacts(&policy) => {
            return Some(Err(Compacted { topic: topic.to_owned(), policy, brokers }));
        }
        Setting::Value(_) => {}
        Setting::Hidden => {
            HIDDEN_AT.lock().insert(topic.to_owned(), Instant::now());
            tracing::warn!(
                "this Kafka user is not allowed to see the cleanup.policy of {topic}. If the topic is compacted, events will be lost without warning. \
                 Allow it with `kafka-acls.sh --bootstrap-server {brokers} --add --allow-principal User:NAME \
                 --operation DescribeConfigs --topic {topic}`"
            );
        }
    }
    Some(Ok(()))
}

fn compacts(policy: &str) -> bool {
    policy.split(',').any(|part| part.trim().eq_ignore_ascii_case("compact"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_policy_that_includes_compaction_compacts() {
        let policies = ["compact", "compact,delete", "delete, compact", "delete", ""];

        assert_eq!(policies.map(compacts), [true, true, true, false, false]);
    }
}
