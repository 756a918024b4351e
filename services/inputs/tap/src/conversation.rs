//! Follows the messages on one connection to slurmdbd.
//!
//! Anyone can connect, and only slurmdbd can check a credential. So a message counts only once
//! slurmdbd has accepted it, which it does for none but SlurmUser and root.

use sledger_events::Text;
use sledger_slurm::release::Release;
use sledger_sources::codes;

use crate::Miss;
use crate::decode::is_recorded;
use crate::frames::{Body, Budget, Frame, Framer};
use crate::layouts::{self, NEWEST, Name, OLDEST, kind};
use crate::wire::{self, Reader};

/// With these, slurmdbd accepts a cluster's TRES and says how they have changed.
const TRES_CHANGED: std::ops::RangeInclusive<u64> = 10_002..=10_004;

/// A message of a controller's, which slurmdbd has accepted.
pub struct Accepted {
    pub(crate) cluster: Text,
    pub(crate) release: Release,
    pub(crate) kind: u16,
    pub(crate) body: Body,
    /// How many of a batch's messages slurmdbd accepted. The controller will send the others again.
    pub(crate) accepted_count: usize,
}

impl Accepted {
    pub fn cluster(&self) -> &str {
        &self.cluster
    }
}

enum Stage {
    New,
    Greeted {
        cluster: Text,
    },
    Open {
        cluster: Text,
        version: u16,
    },
    /// Nothing more can be learned.
    Over,
}

pub struct Conversation {
    budget: Budget,
    requests: Framer,
    replies: Framer,
    stage: Stage,
    unanswered: Option<Frame>,
}

/// The cluster that a greeting names. Its credential, which lies between the header and the body,
/// is never looked at.
fn cluster_of(greeting: &[u8]) -> wire::Result<Text> {
    let mut header = Reader(greeting);
    header.take(6)?;
    let body_bytes = header.count()?;
    header.take(header.0.len().saturating_sub(body_bytes))?;
    let cluster = header.only_message(layouts::GREETING, NEWEST)?.text(Name::Cluster);
    Ok(cluster.unwrap_or_default().to_lowercase())
}

/// A return code, and the protocol version beside it.
fn code_in(body: &[u8]) -> Option<(u64, u16)> {
    let message = Reader(body).message(layouts::RETURN_CODE, NEWEST).ok()?;
    Some((message.number(Name::ReturnCode)?, message.number(Name::Version)? as u16))
}

fn return_code(reply: &Frame) -> Option<(u64, u16)> {
    code_in(&reply.body.as_ref().filter(|_| reply.kind == kind::RETURN_CODE)?.bytes)
}

/// slurmdbd answers a batch's messages in turn, up to the first that fails.
fn accepted_of_batch(reply: &Frame) -> Option<usize> {
    let mut replies =
        Reader(&reply.body.as_ref().filter(|_| reply.kind == kind::BATCH_REPLY)?.bytes);
    let count = replies.count().ok()?;
    let mut is_accepted = || {
        let mut reply = Reader(replies.counted(1).ok()?);
        Some(reply.u16().ok()? != kind::RETURN_CODE || code_in(reply.0)?.0 == 0)
    };
    Some((0..count).take_while(|_| is_accepted() == Some(true)).count())
}

impl Conversation {
    pub fn new(budget: Budget) -> Self {
        let (requests, replies) = Default::default();
        Self { budget, requests, replies, stage: Stage::New, unanswered: None }
    }

    fn give_up(&mut self) -> Miss {
        *self = Self { stage: Stage::Over, ..Self::new(self.budget.clone()) };
        Miss::Foreign
    }

    /// Takes bytes for slurmdbd, before they are forwarded.
    pub fn hear_client(&mut self, mut bytes: &[u8]) -> Result<(), Miss> {
        while !bytes.is_empty() {
            let is_wanted: fn(u16) -> bool = match self.stage {
                Stage::Over => break,
                Stage::New => |kind| kind == kind::GREETING,
                // No client of Slurm's sends more before it is answered. One that does could pass
                // off the answer to one message as the answer to another.
                Stage::Greeted { .. } => return Err(self.give_up()),
                Stage::Open { .. } if self.unanswered.is_some() => return Err(self.give_up()),
                Stage::Open { .. } => is_recorded,
            };
            let frame = self.requests.next(&mut bytes, is_wanted, &self.budget);
            match (&self.stage, frame) {
                (Stage::New, Some(frame)) => {
                    let cluster = frame.body.and_then(|body| cluster_of(&body.bytes).ok());
                    self.stage = Stage::Greeted { cluster: cluster.ok_or_else(|| self.give_up())? };
                }
                (Stage::New, None) if self.requests.kind().is_some_and(|kind| !is_wanted(kind)) => {
                    return Err(self.give_up());
                }
                (_, frame) => self.unanswered = frame,
            }
        }
        Ok(())
    }

    /// Takes bytes from slurmdbd. They must not be forwarded until the message that this returns is
    /// on disk.
    pub fn hear_slurmdbd(&mut self, mut bytes: &[u8]) -> Result<Option<Accepted>, Miss> {
        if matches!(self.stage, Stage::Over) {
            return Ok(None);
        }
        let has_codes = |kind| matches!(kind, kind::RETURN_CODE | kind::BATCH_REPLY);
        let Some(reply) = self.replies.next(&mut bytes, has_codes, &self.budget) else {
            return Ok(None);
        };
        match (&self.stage, self.unanswered.take(), return_code(&reply)) {
            _ if !bytes.is_empty() => Err(self.give_up()),
            (Stage::Greeted { cluster }, _, Some((0, version))) => {
                self.stage = Stage::Open { cluster: cluster.clone(), version };
                Ok(None)
            }
            (Stage::Greeted { .. }, _, Some(_)) => {
                self.stage = Stage::Over;
                Ok(None)
            }
            (Stage::Open { cluster, version }, Some(request), return_code) => {
                let is_accepted = match return_code {
                    Some((code, _)) => {
                        code == 0
                            || request.kind == kind::CLUSTER_TRES && TRES_CHANGED.contains(&code)
                    }
                    None => reply.kind != kind::RETURN_CODE,
                };
                if !is_accepted || !is_recorded(request.kind) {
                    return Ok(None);
                }
                let release =
                    codes::release((*version).into()).filter(|it| (OLDEST..=NEWEST).contains(it));
                Ok(Some(Accepted {
                    cluster: cluster.clone(),
                    release: release.ok_or(Miss::Version(*version))?,
                    kind: request.kind,
                    accepted_count: accepted_of_batch(&reply).unwrap_or(usize::MAX),
                    body: request.body.ok_or(Miss::Oversized(request.length))?,
                }))
            }
            _ => Err(self.give_up()),
        }
    }
}
