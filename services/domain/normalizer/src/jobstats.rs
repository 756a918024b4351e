//! The summary that Princeton's jobstats leaves in a job's AdminComment: `JS1:`, and then gzipped
//! JSON in base64.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;
use sledger_events::Execution;
use sledger_slurm::field::Field;
use sledger_slurm::tres::NODE;

use crate::Run;
use crate::merge::JobObservation;

const PREFIX: &str = "JS1:";
/// All that slurmdbd's column can hold.
const MOST_TEXT_BYTES: usize = 65_535;
/// Enough for thousands of nodes. A few kilobytes of gzip can hold gigabytes.
const MOST_JSON_BYTES: u64 = 2 << 20;

/// The share of each resource that a run used. `None` unless all of that resource was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measured {
    pub cpu: Option<f64>,
    /// At each node's peak.
    pub memory: Option<f64>,
    /// On average over the run.
    pub gpu: Option<f64>,
}

#[derive(Deserialize)]
struct Summary {
    /// The run's length in seconds.
    total_time: f64,
    nodes: BTreeMap<String, Node>,
}

#[derive(Deserialize)]
struct Node {
    cpus: Option<f64>,
    /// The CPU-seconds that were used.
    total_time: Option<f64>,
    total_memory: Option<f64>,
    used_memory: Option<f64>,
    /// In percent, by device. MIG instances have none.
    #[serde(default)]
    gpu_utilization: BTreeMap<String, Option<f64>>,
}

/// Whether a record has a summary. jobstats writes a word instead for a job that it has no data on.
pub fn has_summary(execution: &Execution) -> bool {
    encoded(execution).is_some()
}

fn encoded(execution: &Execution) -> Option<&str> {
    let text =
        execution.other_fields.get(Field::AdminComment.name())?.trim().strip_prefix(PREFIX)?;
    (text.len() <= MOST_TEXT_BYTES && !["Short", "None"].contains(&text)).then_some(text)
}

impl Summary {
    fn decode(text: &str) -> Option<Self> {
        let (packed, mut json) = (BASE64_STANDARD.decode(text).ok()?, Vec::new());
        GzDecoder::new(&packed[..]).take(MOST_JSON_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// A requeued job's later run may still carry the summary of an earlier one.
    fn is_of_a_run_of(&self, held_s: i64) -> bool {
        (self.total_time - held_s as f64).abs() <= 60.0 + held_s as f64 / 20.0
    }

    fn measured(&self, nodes: Option<u64>, gpus: Option<u64>) -> Measured {
        let has_all_nodes = nodes.is_none_or(|count| count == self.nodes.len() as u64);
        let sum = |of: fn(&Node) -> Option<f64>| {
            self.nodes.values().map(of).sum::<Option<f64>>().filter(|_| has_all_nodes)
        };
        let share = |used: Option<f64>, held: Option<f64>| {
            Some(used? / held?).filter(|share| share.is_finite() && *share >= 0.0)
        };
        let percents = self.nodes.values().flat_map(|node| node.gpu_utilization.values().flatten());
        let percents = percents.filter(|percent| (0.0..=100.0).contains(*percent));
        let has_all_gpus = gpus == Some(percents.clone().count() as u64);
        Measured {
            cpu: share(
                sum(|it| it.total_time),
                sum(|it| it.cpus).map(|cpus| cpus * self.total_time),
            ),
            memory: share(sum(|it| it.used_memory), sum(|it| it.total_memory)),
            gpu: share(
                has_all_gpus.then(|| percents.sum()),
                gpus.map(|count| count as f64 * 100.0),
            ),
        }
    }
}

impl Measured {
    /// The summary comes from an epilog, so any of a run's records may be the one that has it.
    pub(crate) fn of(run: &Run<'_>, observations: &[JobObservation<'_>]) -> Self {
        let texts = observations.iter().filter_map(|seen| encoded(&seen.record.execution));
        let mut summaries = texts.filter(|_| run.timing.has_ended).filter_map(Summary::decode);
        let own = summaries.find(|summary| summary.is_of_a_run_of(run.timing.held_s()));
        own.map(|summary| summary.measured(run.allocation.get(NODE), run.gpus)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    const TWO_NODES: &str = r#"{"total_time": 1000, "gpus": 2, "nodes": {
        "a": {"cpus": 4, "total_time": 3000, "total_memory": 100, "used_memory": 10, "gpu_utilization": {"0": 90}},
        "b": {"cpus": 4, "total_time": 1000, "total_memory": 100, "used_memory": 40, "gpu_utilization": {"3": 0}}}}"#;

    fn decoded(json: &str) -> Option<Summary> {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(json.as_bytes()).unwrap();
        Summary::decode(&BASE64_STANDARD.encode(packed.finish().unwrap()))
    }

    #[test]
    fn a_resource_is_known_only_if_all_of_it_was_measured() {
        let summary = decoded(TWO_NODES).unwrap();
        let whole = Measured { cpu: Some(0.5), memory: Some(0.25), gpu: Some(0.45) };

        assert_eq!(summary.measured(Some(2), Some(2)), whole);
        assert_eq!(summary.measured(Some(2), Some(4)), Measured { gpu: None, ..whole });
        assert_eq!(summary.measured(Some(3), Some(3)), Measured::default());
        let impossible = decoded(&TWO_NODES.replace("90", "600")).unwrap();
        assert_eq!(impossible.measured(Some(2), Some(2)), Measured { gpu: None, ..whole });
    }

    #[test]
    fn a_summary_that_is_damaged_or_unpacks_to_too_much_is_not_read() {
        let padded = TWO_NODES.replacen(' ', &" ".repeat(MOST_JSON_BYTES as usize), 1);

        assert!(decoded(&padded).is_none() && decoded(r#"{"nodes": 3}"#).is_none());
        assert!(Summary::decode("H4sI").is_none());
    }
}
