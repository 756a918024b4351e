//! Site facts, and the checks that they pass whichever file they come from.

pub(crate) mod conf;
pub mod deleted;
pub(crate) mod tables;

use sledger_events::{AssociationFact, QosFact, ReservationFact, Subject, Text, setting};
use sledger_events::{Body, Event, NodeFact, PartitionFact, SettingFact, SiteFact, Source};
use sledger_slurm::billing::Weights;
use sledger_slurm::sacctmgr::PARENT_SHARES;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{digits, gres, hostlist, tres};

use crate::Batch;

/// The settings that bear on accounting. No other is kept, since some hold secrets.
const SETTINGS: [&str; 14] = [
    setting::ENFORCE,
    setting::ACCOUNTING_STORAGE_TRES,
    setting::DAMPENING,
    setting::GRES_TYPES,
    setting::OVER_TIME_LIMIT,
    "PreemptMode",
    setting::CALC_PERIOD,
    setting::HALF_LIFE,
    setting::PRIORITY_FLAGS,
    setting::PRIORITY_TYPE,
    setting::RESET_PERIOD,
    setting::FAIRSHARE_WEIGHT,
    "PrivateData",
    "SelectType",
];

/// Gathers the facts of one file.
pub struct Facts {
    pub batch: Batch,
    source: Source,
    valid_from: UnixSeconds,
    now: UnixSeconds,
    cluster: Text,
    /// A later line replaces an earlier one, so settings wait here until the file ends.
    settings: Vec<(&'static str, String)>,
}

impl Facts {
    pub fn new(source: Source, valid_from: UnixSeconds, now: UnixSeconds) -> Self {
        let (batch, cluster, settings) = Default::default();
        Self { batch, source, valid_from, now, cluster, settings }
    }

    pub fn push(&mut self, subject: Subject) {
        self.push_in("", subject);
    }

    /// For a row that names its cluster.
    pub fn push_in(&mut self, cluster: &str, subject: Subject) {
        self.push_dated(cluster, subject, self.valid_from);
    }

    pub fn push_dated(&mut self, cluster: &str, subject: Subject, valid_from: UnixSeconds) {
        let as_of = match &subject {
            Subject::NodeEvent(event) => event.ended_at.unwrap_or(event.started_at),
            // A future reservation is skipped: if it is cancelled or moved before it begins, no
            // later listing would show that.
            Subject::Reservation(plan) if plan.started_at > self.now => return,
            // A reservation's end can still change, so the fact is dated by when it was listed.
            Subject::Reservation(seen) if valid_from < seen.started_at => {
                self.now.min(seen.ended_at)
            }
            Subject::Reservation(seen) => valid_from.min(seen.ended_at),
            _ => valid_from,
        };
        let cluster = Text::from_str_to_lowercase(cluster);
        self.batch.events.push(Event { cluster, ..fact(subject, self.source, as_of) });
    }

    pub fn setting(&mut self, key: &str, value: &str) {
        let value = unless_null(value);
        let known = match key {
            "SLURM_VERSION" | setting::SLURM_VERSION => Some(setting::SLURM_VERSION),
            setting::BOOT_TIME => Some(setting::BOOT_TIME),
            setting::NODE_GPU_TRES => Some(setting::NODE_GPU_TRES),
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
        let unnamed = self.batch.events.iter_mut().filter(|event| event.cluster.is_empty());
        unnamed.for_each(|event| event.cluster.clone_from(&self.cluster));
        self.batch
    }
}

fn fact(subject: Subject, source: Source, valid_from: UnixSeconds) -> Event {
    let body = Body::Fact(Box::new(SiteFact { subject }));
    Event { cluster: Text::default(), source, as_of: Some(valid_from), body }
}

/// A setting that the operator supplies, because no file gives it.
pub fn stated_setting(key: &str, value: String, valid_from: UnixSeconds) -> Event {
    fact(Subject::Setting(SettingFact { key: key.into(), value }), Source::Operator, valid_from)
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

pub fn association(mut fact: AssociationFact) -> Result<Subject, String> {
    if let Some(shares) = &mut fact.shares {
        match digits::<u32>(shares) {
            // A dump prints the number that slurmdbd keeps for this.
            Some(0x7fff_ffff) => *shares = PARENT_SHARES.into(),
            Some(_) => {}
            None if shares.eq_ignore_ascii_case(PARENT_SHARES) => shares.make_ascii_lowercase(),
            None => return Err(format!("{shares:?} is not a number of shares, or parent")),
        }
    }
    fact.grp_tres_mins.as_deref().map(tres_list).transpose()?;
    // slurmdbd keeps accounts in lower case, however they were typed.
    fact.account = fact.account.to_lowercase();
    fact.parent = fact.parent.map(|parent| parent.to_lowercase()).filter(|_| fact.user.is_none());
    Ok(Subject::Association(fact))
}

pub fn qos(fact: QosFact) -> Result<Subject, String> {
    match fact.usage_factor.as_deref() {
        Some(text) if !text.parse().is_ok_and(|factor| (0.0..f64::INFINITY).contains(&factor)) => {
            Err(format!("{text:?} is not a UsageFactor such as 1.5"))
        }
        _ => Ok(Subject::Qos(fact)),
    }
}

pub fn reservation(fact: ReservationFact) -> Result<Subject, String> {
    tres_list(&fact.tres)?;
    hostlist::expand(fact.nodes.as_deref().unwrap_or_default())
        .map_err(|error| error.to_string())?;
    Ok(Subject::Reservation(fact))
}

pub fn tres_list(text: &str) -> Result<String, String> {
    tres::parse(text).try_for_each(|entry| entry.map(drop)).map_err(|error| error.to_string())?;
    Ok(text.to_owned())
}
