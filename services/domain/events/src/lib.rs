//! Event types and their Avro encoding.
//!
//! Events are observations, not conclusions: they carry Slurm's values as recorded, so that a
//! better rule can repair the past. The files in `schemas/` are the contract and document each
//! field; `tests/schemas.rs` checks these types against them.

pub mod avro;
mod binary;
mod budget;
mod closing;
mod correction;
mod entry;
mod erasure;
pub mod gate;
mod job;
mod proof;
mod resolve;
mod roster;
mod site;
pub mod wire;

use std::fmt::Write;

use binary::records;
pub use budget::*;
pub use closing::*;
pub use correction::*;
pub use entry::*;
pub use erasure::*;
pub use job::*;
pub use proof::*;
pub use roster::*;
use serde_json::Value;
use sha2::{Digest, Sha256};
pub use site::*;
use sledger_slurm::time::UnixSeconds;

/// Most of a record's text is a few bytes long, and is then kept without an allocation.
pub type Text = compact_str::CompactString;

/// Values by key, such as a centre's name and address.
pub type Details = std::collections::BTreeMap<Text, Text>;

records! {
    pub struct Event {
        pub cluster: Text,
        pub source: Source,
        pub as_of: Option<UnixSeconds>,
        pub body: Body,
    }

    /// In order of trust.
    #[derive(Copy)]
    #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
    pub enum Source {
        Operator,
        Controller,
        Database,
        Sacct,
        Sacctmgr,
        Scontrol,
        Jobcomp,
        Sinfo,
        Config,
        Sshare,
    }

    pub enum Body {
        #[serde(rename = "sledger.JobEvent")]
        Job(Box<JobEvent>),
        #[serde(rename = "sledger.StepEvent")]
        Step(Box<StepEvent>),
        #[serde(rename = "sledger.SiteFact")]
        Fact(Box<SiteFact>),
        #[serde(rename = "sledger.Correction")]
        Correction(Box<Correction>),
        #[serde(rename = "sledger.Heartbeat")]
        Heartbeat(Heartbeat),
        #[serde(rename = "sledger.UsageListing")]
        Usage(UsageListing),
        #[serde(rename = "sledger.Closing")]
        Closing(Box<Closing>),
        #[serde(rename = "sledger.Proof")]
        Proof(Box<Proof>),
        #[serde(rename = "sledger.Runaway")]
        Runaway(Box<Runaway>),
        #[serde(rename = "sledger.SetAside")]
        SetAside(Box<SetAside>),
        #[serde(rename = "sledger.Notice")]
        Notice(Box<Notice>),
        #[serde(rename = "sledger.Delivery")]
        Delivery(Box<Delivery>),
        #[serde(rename = "sledger.LimitChanges")]
        Limits(Box<LimitChanges>),
        #[serde(rename = "sledger.Erasure")]
        Erasure(Box<Erasure>),
    }

    pub struct Heartbeat {
        pub job_ids: Vec<u32>,
    }

    pub struct UsageListing {
        pub rows: Vec<ListedUsage>,
    }

    #[derive(serde::Deserialize)]
    pub struct ListedUsage {
        pub account: String,
        pub user: Option<String>,
        pub partition: Option<String>,
        pub raw_usage: u64,
    }
}

/// Events, and the notes about them that must be durable with them and not before.
#[derive(Debug, Default)]
pub struct Additions {
    pub events: Vec<Event>,
    pub notes: Vec<Content>,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Controller => "controller",
            Self::Database => "database",
            Self::Sacct => "sacct",
            Self::Sacctmgr => "sacctmgr",
            Self::Scontrol => "scontrol",
            Self::Jobcomp => "jobcomp",
            Self::Sinfo => "sinfo",
            Self::Config => "configuration",
            Self::Sshare => "sshare",
        }
    }
}

impl Event {
    /// The job that it is about, if that is one job.
    pub fn job(&self) -> Option<&JobRef> {
        match &self.body {
            Body::Job(job) => Some(&job.job),
            Body::Step(step) => Some(&step.job),
            Body::Runaway(runaway) => Some(&runaway.job),
            _ => None,
        }
    }

    /// Whether this is a snapshot or notice, which the store keeps as it is without normalizing it.
    pub fn is_passing(&self) -> bool {
        use Body::{Closing, Heartbeat, Proof, SetAside, Usage};
        matches!(self.body, Heartbeat(_) | Usage(_) | Closing(_) | Proof(_) | SetAside(_))
            || self.is_budget_action()
            || self.erasure().is_some()
    }

    pub fn erasure(&self) -> Option<&Erasure> {
        if let Body::Erasure(erasure) = &self.body { Some(erasure) } else { None }
    }

    /// Whether it records something that was done about a budget.
    pub fn is_budget_action(&self) -> bool {
        matches!(self.body, Body::Notice(_) | Body::Delivery(_) | Body::Limits(_))
    }

    /// Whether only an operator or the ledger itself may issue it.
    pub fn is_decision(&self) -> bool {
        matches!(self.body, Body::Correction(_) | Body::Closing(_) | Body::Erasure(_))
            || self.is_budget_action()
    }

    /// The first ten hexadecimal digits of a hash of the content, by which people name an event.
    ///
    /// Fields that are empty or false are left out, so that adding one to a schema changes no id.
    /// So is `recorded_at`, so that the same command with the same `--now` gives the same id.
    pub fn short_id(&self) -> String {
        if let Body::Correction(correction) = &self.body
            && let Some(id) = &correction.kept_id
        {
            return id.clone();
        }
        let mut content = serde_json::to_value(self).expect("events have only string keys");
        if let Some(decision) = content["body"]
            .as_object_mut()
            .and_then(|body| body.values_mut().next()?.as_object_mut())
        {
            decision.remove("recorded_at");
        }
        content.sort_all_objects();
        drop_empty_fields(&mut content);
        Sha256::digest(content.to_string())[..5].iter().fold(String::new(), |mut id, byte| {
            let _ = write!(id, "{byte:02x}");
            id
        })
    }
}

fn drop_empty_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fields),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty_fields(field);
            match field {
                Value::Array(items) => !items.is_empty(),
                Value::Object(fields) => !fields.is_empty(),
                other => !other.is_null() && *other != Value::Bool(false),
            }
        }),
        _ => {}
    }
}
