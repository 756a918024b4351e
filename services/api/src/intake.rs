//! Putting events into a ledger, whether or not it has a server.
//!
//! Files and Slurm are read by the caller, with the caller's rights. Only events go to a server,
//! in a series of orders. All of them need the role of an operator.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sledger_billing::ProofComparison;
use sledger_events::{Additions, Content, Event, ImportFinished, ImportStarted};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;

use crate::error::{Error, Result};

/// Each is described at the method of `Intake` that gives it.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Clusters,
    Cursors,
    Progress { file: String },
    StartImport(ImportStarted),
    Add { import: u32 },
    AddCollected { at: UnixSeconds },
    Compare,
    HasClosings,
    CheckClosings,
    RetractOutdatedCopies { import: u32, author: String, at: UnixSeconds },
    Conclude,
    Erase,
    ErasedAmong { logins: Vec<String> },
}

/// What the user may need to hear once events are in.
#[derive(Debug, Serialize, Deserialize)]
pub struct Conclusion {
    /// Records whose GPU model an inventory would overrule if it were dated back.
    pub repairable: u64,
    pub runs_charged_twice: Vec<(ClusterName, u64)>,
}

/// Carries orders to a ledger's writer, in this process or in a server.
pub trait Channel {
    fn send(&mut self, order: Order, additions: Additions) -> Result<serde_json::Value>;

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

pub struct Intake<'a>(Box<dyn Channel + 'a>);

impl<'a> Intake<'a> {
    pub fn through(channel: impl Channel + 'a) -> Self {
        Self(Box::new(channel))
    }

    fn send<T: DeserializeOwned>(&mut self, order: Order, additions: Additions) -> Result<T> {
        serde_json::from_value(self.0.send(order, additions)?).map_err(Error::failed)
    }

    /// Each with the name of its time zone.
    pub fn clusters(&mut self) -> Result<BTreeMap<ClusterName, String>> {
        self.send(Order::Clusters, Additions::default())
    }

    /// Up to when each cluster has been collected.
    pub fn cursors(&mut self) -> Result<BTreeMap<String, UnixSeconds>> {
        self.send(Order::Cursors, Additions::default())
    }

    /// Where each part of a source can be taken up again, if its last import was interrupted.
    pub fn progress(&mut self, file: &str) -> Result<BTreeMap<String, i64>> {
        self.send(Order::Progress { file: file.to_owned() }, Additions::default())
    }

    /// Gives the import's number.
    pub fn start_import(&mut self, file: ImportStarted) -> Result<u32> {
        self.send(Order::StartImport(file), Additions::default())
    }

    /// Durable on return.
    pub fn add(&mut self, import: u32, additions: Additions) -> Result<ImportFinished> {
        self.send(Order::Add { import }, additions)
    }

    /// For no import. They were collected by `at`, which may be long after the command began.
    /// Durable on return.
    pub fn add_collected(
        &mut self,
        at: UnixSeconds,
        additions: Additions,
    ) -> Result<ImportFinished> {
        self.send(Order::AddCollected { at }, additions)
    }

    pub fn finish_import(&mut self, import: u32, counts: ImportFinished) -> Result<()> {
        let notes = vec![Content::ImportFinished(counts)];
        self.add(import, Additions { events: Vec::new(), notes }).map(drop)
    }

    /// Compares the ledger with each proof among `events`, and records nothing.
    pub fn compare(&mut self, events: Vec<Event>) -> Result<Vec<ProofComparison>> {
        self.send(Order::Compare, Additions { events, notes: Vec::new() })
    }

    pub fn has_closings(&mut self) -> Result<bool> {
        self.send(Order::HasClosings, Additions::default())
    }

    /// Fails if a closing among `events` conflicts with one in the ledger, and records nothing.
    pub fn check_closings(&mut self, events: Vec<Event>) -> Result<()> {
        self.send(Order::CheckClosings, Additions { events, notes: Vec::new() })
    }

    /// `import` is of another ledger. If that has retracted something since it was last imported,
    /// this retracts the earlier imports of it, and gives their numbers.
    pub fn retract_outdated_copies(
        &mut self,
        import: u32,
        author: String,
        at: UnixSeconds,
    ) -> Result<Vec<u32>> {
        self.send(Order::RetractOutdatedCopies { import, author, at }, Additions::default())
    }

    /// Makes those of another ledger's erasures that this one lacks.
    pub fn erase(&mut self, events: Vec<Event>) -> Result<()> {
        if events.is_empty() {
            Ok(())
        } else {
            self.send(Order::Erase, Additions { events, notes: Vec::new() })
        }
    }

    /// Those of `logins` that an erased person has had.
    pub fn erased_among(&mut self, logins: Vec<String>) -> Result<Vec<String>> {
        self.send(Order::ErasedAmong { logins }, Additions::default())
    }

    /// Makes all that was added visible.
    pub fn conclude(&mut self) -> Result<Conclusion> {
        self.send(Order::Conclude, Additions::default())
    }

    pub fn close(self) -> Result<()> {
        self.0.close()
    }
}
