//! Site facts, and the checks that they pass whichever file they come from.

pub mod conf;
pub mod tables;

use sledger_events::{Body, Event, NodeFact, PartitionFact, SettingFact, SiteFact, Source};
use sledger_events::{Subject, Text, setting};
use sledger_slurm::billing::Weights;
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{gres, hostlist};

use crate::{Batch, Options};

/// The settings that bear on accounting. No other is kept, since some hold secrets.
const SETTINGS: [&str; 14] = [
    "AccountingStorageEnforce",
    setting::ACCOUNTING_STORAGE_TRES,
    "FairShareDampeningFactor",
    setting::GRES_TYPES,
    setting::OVER_TIME_LIMIT,
    "PreemptMode",
    "PriorityCalcPeriod",
    "PriorityDecayHalfLife",
    setting::PRIORITY_FLAGS,
    "PriorityType",
    "PriorityUsageResetPeriod",
    "PriorityWeightFairshare",
    "PrivateData",
    "SelectType",
];

/// Gathers the facts of one file.
pub struct Facts {
    pub batch: Batch,
    source: Source,
    valid_from: UnixSeconds,
    cluster: Text,
    /// A later line replaces an earlier one, so settings wait here until the file ends.
    settings: Vec<(&'static str, String)>,
}

impl Facts {
    pub fn new(source: Source, options: &Options) -> Self {
        let (batch, cluster, settings) = Default::default();
        Self { batch, source, valid_from: options.valid_from, cluster, settings }
    }

    pub fn push(&mut self, subject: Subject) {
        self.batch.events.push(fact(subject, self.source, self.valid_from));
    }

    pub fn setting(&mut self, key: &str, value: &str) {
        let value = unless_null(value);
        let known = match key {
            "SLURM_VERSION" => Some(setting::SLURM_VERSION),
            _ => SETTINGS.into_iter().find(|known| known.eq_ignore_ascii_case(key)),
        };
        if let Some(key) = known {
            self.settings.retain(|(other, _)| *other != key);
            self.settings.push((key, value.to_owned()));
        } else if key.eq_ignore_ascii_case("ClusterName") {
            self.cluster = Text::from_str_to_lowercase(value);
        }
    }

    /// Records that each setting which the file leaves out has its default.
    fn complete_settings(&mut self) {
        for key in SETTINGS {
            if self.settings.iter().all(|(given, _)| *given != key) {
                self.settings.push((key, String::new()));
            }
        }
    }

    pub fn finish(mut self) -> Batch {
        for (key, value) in std::mem::take(&mut self.settings) {
            self.push(Subject::Setting(SettingFact { key: key.to_owned(), value }));
        }
        self.batch.events.iter_mut().for_each(|event| event.cluster.clone_from(&self.cluster));
        self.batch
    }
}

fn fact(subject: Subject, source: Source, valid_from: UnixSeconds) -> Event {
    let body = Body::Fact(Box::new(SiteFact { subject }));
    Event { cluster: Text::default(), source, as_of: Some(valid_from), body }
}

/// The operator's word on which release a cluster runs.
pub fn release_fact(release: Release, valid_from: UnixSeconds) -> Event {
    let version = SettingFact { key: setting::SLURM_VERSION.into(), value: release.to_string() };
    fact(Subject::Setting(version), Source::Operator, valid_from)
}

pub fn unless_null(value: &str) -> &str {
    if value == "(null)" { "" } else { value }
}

pub fn node(nodes: &str, gres: &str) -> Result<Subject, String> {
    hostlist::expand(nodes).and(gres::parse(gres)).map_err(|error| error.to_string())?;
    Ok(Subject::Node(NodeFact { nodes: nodes.to_owned(), gres: unless_null(gres).to_owned() }))
}

pub fn partition(fact: PartitionFact) -> Result<Subject, String> {
    fact.tres_billing_weights.parse::<Weights>().map_err(|error| error.to_string())?;
    Ok(Subject::Partition(fact))
}
