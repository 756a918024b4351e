//! Putting events into a ledger, whether or not it has a server.
//!
//! Files and Slurm are read by the caller, with the caller's rights. Only events go to the server.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sledger_events::avro::Avro;
use sledger_events::{Body, Content, Event, ImportFinished, ImportStarted, Proof};
use sledger_ledger::{Additions, LedgerError, Writer};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::Batch;
use sledger_store::ProofComparison;

use crate::frames::CutOff;
use crate::{Connection, Frame, Frames, Purpose, Remote, Replies, Server};

pub enum Intake {
    Own(Box<Writer>),
    InServer(Arc<Server>),
    OnThisHost(Connection),
    /// Each order is a call of its own, at this time.
    Remote(Remote, UnixSeconds),
}

#[derive(Serialize, Deserialize)]
enum Order {
    Clusters,
    Cursors,
    Progress(String),
    StartImport(ImportStarted),
    /// The contents that come with the order, for this import.
    Add(Option<u32>),
    /// The same, for no import. They were collected by this time, which may be long after the command began.
    AddCollected(UnixSeconds),
    Conclude,
    /// A cluster's time zone.
    Zone(String),
    /// Holds the ledger to the proofs that come with the order, and records nothing.
    Compare,
    HasClosings,
    /// Fails if a closing that comes with the order conflicts with one in the ledger, and records nothing.
    CheckClosings,
}

/// What the user may need to hear once events are in.
#[derive(Serialize, Deserialize)]
pub struct Conclusion {
    /// Records whose GPU model an inventory would overrule if it were dated back.
    pub repairable: u64,
    /// By cluster.
    pub runs_charged_twice: Vec<(String, u64)>,
}

fn obey(writer: &mut Writer, order: Order, additions: Additions) -> Result<Value> {
    Ok(match order {
        Order::Clusters => json!(writer.store().cluster_names()?),
        Order::Cursors => json!(writer.store().cursors()?),
        Order::Progress(file) => json!(writer.store().progress(&file)?),
        Order::StartImport(file) => json!(writer.start_import(file)?),
        Order::Add(import) => json!(writer.add(import, additions)?),
        Order::AddCollected(at) => {
            writer.advance_clock(at);
            json!(writer.add(None, additions)?)
        }
        Order::Zone(name) => {
            let cluster = writer.store().clusters()?.into_iter().find(|it| it.name == name);
            json!(cluster.map(|it| it.timezone))
        }
        Order::Compare => {
            writer.project()?;
            let compare = |event: &Event| match &event.body {
                Body::Proof(proof) => {
                    Some(writer.store().compare_with_proof(&event.cluster, proof))
                }
                _ => None,
            };
            json!(additions.events.iter().filter_map(compare).collect::<Result<Vec<_>, _>>()?)
        }
        Order::HasClosings => json!(writer.store().has_closings()?),
        Order::CheckClosings => json!(writer.check_closings(&additions.events)?),
        Order::Conclude => {
            writer.project()?;
            let clusters = writer.store().clusters()?.into_iter();
            json!(Conclusion {
                repairable: writer.store().awaiting_dated_inventory()?,
                runs_charged_twice: clusters.map(|it| (it.name, it.runs_charged_twice)).collect(),
            })
        }
    })
}

fn additions_of(batch: Batch) -> Additions {
    let rejected = batch.rejected.into_iter().map(Content::Rejected);
    let notes = rejected.chain(batch.progress.map(Content::Progress)).collect();
    Additions { events: batch.events, notes }
}

fn encode(order: &Order, additions: &Additions) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    additions.events.encode(&mut bytes);
    additions.notes.encode(&mut bytes);
    Ok([Frame::Value.encode(&serde_json::to_vec(order)?)?, Frame::Contents.encode(&bytes)?]
        .concat())
}

/// The server's side. Others get their turns between orders, so a slow source holds up no one.
pub(crate) fn take_orders(
    requests: &mut Frames,
    replies: &Replies,
    server: &Server,
    now: UnixSeconds,
) -> Result<()> {
    let mut take = || {
        loop {
            let order = match requests.value() {
                Err(error) if error.is::<CutOff>() => return anyhow::Ok(()),
                order => order?,
            };
            let (_, bytes) = requests.receive()?;
            let rest = &mut &bytes[..];
            let additions = Additions { events: Avro::decode(rest)?, notes: Avro::decode(rest)? };
            let answer =
                obey(&mut server.live.write(now), order, server.without_dropped_fields(additions))?;
            replies.send_value(Frame::Value, &answer)?;
        }
    };
    // What came before an interruption is kept, and must show.
    take().and(server.live.write(now).close().map_err(Into::into))
}

impl Intake {
    /// Starts a ledger if there is none.
    pub fn open(dir: &Path, now: UnixSeconds, progress: sledger_ledger::Progress) -> Result<Self> {
        loop {
            if let Some(connection) = Connection::open(dir, true, &Purpose::Intake(now))? {
                return Ok(Self::OnThisHost(connection));
            }
            match Writer::create(dir, now, progress) {
                Err(LedgerError::Served(_)) => {}
                writer => return Ok(Self::Own(Box::new(writer?))),
            }
        }
    }

    fn ask<T: DeserializeOwned>(&mut self, order: Order, additions: Additions) -> Result<T> {
        let answer = match self {
            Self::Own(writer) => obey(writer, order, additions)?,
            Self::InServer(server) => {
                obey(&mut server.live.stream(server.now()), order, additions)?
            }
            Self::OnThisHost(connection) => {
                // If the server has gone, the answer says so. A broken pipe would pass for our own.
                let _ = connection.stream.write_all(&encode(&order, &additions)?);
                connection.answers.value()?
            }
            Self::Remote(remote, now) => {
                remote.call(&Purpose::Intake(*now), &encode(&order, &additions)?)?.value()?
            }
        };
        Ok(serde_json::from_value(answer)?)
    }

    pub fn clusters(&mut self) -> Result<Vec<String>> {
        self.ask(Order::Clusters, Additions::default())
    }

    /// Up to when each cluster has been collected.
    pub fn cursors(&mut self) -> Result<BTreeMap<String, UnixSeconds>> {
        self.ask(Order::Cursors, Additions::default())
    }

    /// Where each part of a source can be taken up again, if its last import was interrupted.
    pub fn progress(&mut self, file: &str) -> Result<BTreeMap<String, i64>> {
        self.ask(Order::Progress(file.to_owned()), Additions::default())
    }

    /// The name of a cluster's time zone, if the ledger has the cluster.
    pub fn zone_of(&mut self, cluster: &str) -> Result<Option<String>> {
        self.ask(Order::Zone(cluster.to_owned()), Additions::default())
    }

    /// The ledger beside each proof.
    pub fn compare(&mut self, cluster: &str, proofs: &[Proof]) -> Result<Vec<ProofComparison>> {
        let events = proofs.iter().map(|it| sledger_collector::proof::event(cluster, it.clone()));
        self.ask(Order::Compare, Additions { events: events.collect(), notes: Vec::new() })
    }

    pub fn has_closings(&mut self) -> Result<bool> {
        self.ask(Order::HasClosings, Additions::default())
    }

    pub fn check_closings(&mut self, events: Vec<Event>) -> Result<()> {
        self.ask(Order::CheckClosings, Additions { events, notes: Vec::new() })
    }

    pub fn start_import(&mut self, file: ImportStarted) -> Result<u32> {
        self.ask(Order::StartImport(file), Additions::default())
    }

    /// Durable on return.
    pub fn add(&mut self, import: Option<u32>, batch: Batch) -> Result<ImportFinished> {
        self.ask(Order::Add(import), additions_of(batch))
    }

    /// Durable on return.
    pub fn add_collected(&mut self, batch: Batch) -> Result<ImportFinished> {
        self.ask(Order::AddCollected(jiff::Timestamp::now().as_second()), additions_of(batch))
    }

    pub fn finish_import(&mut self, import: u32, counts: ImportFinished) -> Result<()> {
        let additions =
            Additions { events: Vec::new(), notes: vec![Content::ImportFinished(counts)] };
        self.ask::<ImportFinished>(Order::Add(Some(import)), additions).map(drop)
    }

    /// Makes all that was added visible.
    pub fn conclude(&mut self) -> Result<Conclusion> {
        self.ask(Order::Conclude, Additions::default())
    }

    pub fn close(self) -> Result<()> {
        match self {
            Self::Own(writer) => Ok(writer.close()?),
            _ => Ok(()),
        }
    }
}
