//! What a caller sends, and in which order.

use std::cmp::Ordering;
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sledger_api::intake::Order;
use sledger_api::{Error, Request, Result, Zone};
use sledger_events::Additions;
use sledger_events::avro::Avro;
use sledger_slurm::time::UnixSeconds;

use crate::frames::{Frame, Frames};

/// It changes whenever what passes between a server and its callers does.
pub const VERSION: u32 = 3;
/// Over HTTP it also comes in this header, so that an old client can be told to upgrade before it
/// is asked for a token, which it may have no way to get.
pub const VERSION_HEADER: &str = "sledger-protocol";

/// What a connection is for. It is the first frame, after the protocol's version.
#[derive(Debug, Serialize, Deserialize)]
pub enum Purpose {
    /// Warnings, progress, and rows or bytes follow, and then the answer or an error.
    Ask(Question),
    /// The name of a copy of the store, which stays until the connection is closed.
    Snapshot { may_lag: bool },
    /// Orders follow, each of which is answered. They are carried out at this time.
    Intake(UnixSeconds),
}

/// A request, and all else that the service needs to know of its caller but who they are.
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub name: String,
    pub request: Value,
    /// Set if the caller has given one. Otherwise the server's clock counts.
    pub fixed_now: Option<UnixSeconds>,
    pub zone: Zone,
    pub acting_for: Option<String>,
}

impl Question {
    pub fn new<R: Request>(request: &R, zone: Zone) -> Result<Self> {
        let request = serde_json::to_value(request).map_err(Error::failed)?;
        Ok(Self { name: R::NAME.into(), request, fixed_now: None, zone, acting_for: None })
    }
}

impl Purpose {
    pub(crate) fn encode(&self) -> io::Result<Vec<u8>> {
        Frame::Value.encode(&serde_json::to_vec(&(VERSION, self))?)
    }

    pub fn read(frames: &mut Frames) -> Result<Self> {
        let (version, purpose) = frames.value()?;
        check_version(version)?;
        serde_json::from_value(purpose).map_err(Error::failed)
    }
}

/// Fails, and says which side to upgrade, unless a caller's version is the server's.
pub fn check_version(of_caller: u32) -> Result<()> {
    match of_caller.cmp(&VERSION) {
        Ordering::Less => Err(Error::ClientTooOld),
        Ordering::Equal => Ok(()),
        Ordering::Greater => Err(Error::ServerTooOld),
    }
}

pub(crate) fn encode_order(order: &Order, additions: &Additions) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    additions.events.encode(&mut bytes);
    additions.notes.encode(&mut bytes);
    Ok([Frame::Value.encode(&serde_json::to_vec(order)?)?, Frame::Additions.encode(&bytes)?]
        .concat())
}

/// `None` once the caller has no more.
pub fn read_order(frames: &mut Frames) -> Result<Option<(Order, Additions)>> {
    let order = match frames.value() {
        Err(Error::CutOff) => return Ok(None),
        order => order?,
    };
    let (_, bytes) = frames.receive()?;
    let rest = &mut &bytes[..];
    let (events, notes) =
        (Avro::decode(rest).map_err(Error::failed)?, Avro::decode(rest).map_err(Error::failed)?);
    Ok(Some((order, Additions { events, notes })))
}
