//! Carrying out the orders of `sledger_api::intake`.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use sledger_api::intake::{Channel, Conclusion, Intake, Order};
use sledger_erasure::People;
use sledger_events::{Action, Additions, Body, Content, Event, Retract};
use sledger_ledger::{LedgerError, Progress, Writer};
use sledger_sources::Batch;

use crate::call::Call;
use crate::corrections::decision::Signer;
use crate::failure::classify;
use crate::host::Host;

/// The caller has checked that it comes from an operator. A server makes an erasure with `Live::erase`.
pub fn carry_out(
    order: Order,
    mut additions: Additions,
    writer: &mut Writer,
) -> sledger_api::Result<Value> {
    let answer = || {
        anyhow::Ok(match order {
            Order::Clusters => {
                let clusters = writer.query().clusters()?.into_iter();
                json!(clusters.map(|it| (it.name, it.timezone)).collect::<BTreeMap<_, _>>())
            }
            Order::Cursors => json!(writer.query().cursors()?),
            Order::Progress { file } => json!(writer.query().progress(&file)?),
            Order::StartImport(file) => json!(writer.start_import(file)?),
            Order::Add { import } => json!(writer.add(Some(import), additions)?),
            Order::AddCollected { at } => {
                writer.advance_clock(at);
                json!(writer.add(None, additions)?)
            }
            Order::Compare => {
                writer.project()?;
                writer.erase_in(&mut additions)?;
                let renames = writer.corrections().cluster_names();
                let compare = |event: &Event| match &event.body {
                    Body::Proof(proof) => {
                        Some(writer.query().compare_with_proof(renames.of(&event.cluster), proof))
                    }
                    _ => None,
                };
                json!(additions.events.iter().filter_map(compare).collect::<Result<Vec<_>, _>>()?)
            }
            Order::HasClosings => json!(writer.query().has_closings()?),
            Order::CheckClosings => {
                writer.erase_in(&mut additions)?;
                json!(writer.check_closings(&additions.events)?)
            }
            Order::Erase => json!(writer.erase(additions.events, &Progress::default())?),
            Order::ErasedAmong { mut logins } => {
                let people = People::of(writer.erasures().iter().filter_map(Event::erasure));
                logins.retain(|login| people.last_with_login("", login).is_some());
                json!(logins)
            }
            Order::RetractOutdatedCopies { import, author, at } => {
                json!(retract_outdated_copies(import, &Signer { author, at }, writer)?)
            }
            Order::Conclude => {
                writer.project()?;
                let clusters = writer.query().clusters()?.into_iter();
                json!(Conclusion {
                    repairable: writer.query().awaiting_dated_inventory()?,
                    runs_charged_twice: clusters
                        .map(|it| (it.name, it.runs_charged_twice))
                        .collect(),
                })
            }
        })
    };
    answer().map_err(classify)
}

fn retract_outdated_copies(import: u32, signer: &Signer, writer: &mut Writer) -> Result<Vec<u32>> {
    writer.project()?;
    let outdated = writer.query().outdated_copies(import)?;
    let reason = format!("import {import} has the same ledger, without what that has retracted");
    let numbered = (writer.corrections().next_sequence()..).zip(&outdated);
    let retractions = numbered.map(|(sequence, &import_number)| {
        signer.sign((None, Action::Retract(Retract { import_number })), sequence, &reason)
    });
    if !outdated.is_empty() {
        writer.correct(retractions.collect())?;
    }
    Ok(outdated)
}

/// To a ledger that this process has opened.
struct Direct(Writer);

impl Channel for Direct {
    fn send(&mut self, order: Order, additions: Additions) -> sledger_api::Result<Value> {
        carry_out(order, additions, &mut self.0)
    }

    fn close(self: Box<Self>) -> sledger_api::Result<()> {
        self.0.close().map_err(|error| classify(error.into()))
    }
}

/// Starts a ledger if there is none.
pub(crate) fn open(call: &Call<'_>) -> Result<Intake<'static>> {
    let Host::Folder { dir, servers, .. } = call.host else {
        bail!("a server does not read its callers' files")
    };
    loop {
        if let Some(intake) = servers.intake(dir, call.now_s())? {
            return Ok(intake);
        }
        match Writer::create(dir, call.now_s(), &call.progress()) {
            // A server has started meanwhile.
            Err(LedgerError::Served(_)) => {}
            writer => return Ok(Intake::through(Direct(writer?))),
        }
    }
}

pub(crate) fn additions_of(batch: Batch) -> Additions {
    let rejected = batch.rejected.into_iter().map(Content::Rejected);
    let notes = rejected.chain(batch.progress.map(Content::Progress)).collect();
    Additions { events: batch.events, notes }
}
