//! Where the ledger is, and what the service needs from the program that it runs in.

use std::io;
use std::path::Path;

use sledger_api::intake::Intake;
use sledger_api::requests::{Login, RunSql, ServerActivity};
use sledger_api::{Identity, Result, Zone};
use sledger_events::{Additions, Event, Quarantined};
use sledger_ledger::Live;
use sledger_query::{Lag, Query};
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;

pub enum Host<'a> {
    /// The ledger's files are opened for each call.
    Folder {
        dir: &'a Path,
        servers: &'a dyn Servers,
        /// Whether the process ends after this call. A store that was read is then not closed,
        /// which would take a tenth of a short command's time.
        is_last_call: bool,
    },
    /// This process serves the ledger. `zone` is the caller's, as it was sent.
    Server { server: &'a dyn Server, zone: &'a Zone },
}

/// What only a running server has.
pub trait Server {
    fn live(&self) -> &Live;

    /// The messages that are in Kafka and not yet in the store that `query` reads.
    fn lag(&self, query: Query<'_>) -> anyhow::Result<Lag>;

    fn activity(&self) -> ServerActivity;

    fn log_in(&self, identity: &Identity) -> Result<Login>;

    /// Runs a caller's query in a confined process, and gives `take` the pieces of its answer.
    fn run_sql(
        &self,
        request: (&RunSql, &UserName),
        clock: (&Zone, UnixSeconds),
        take: &dyn Fn(&[u8]) -> io::Result<()>,
    ) -> Result<()>;

    /// A message's events, or why it still cannot be taken.
    fn decode(
        &self,
        message: &Quarantined,
    ) -> anyhow::Result<std::result::Result<Vec<Event>, String>>;

    /// Removes the fields that the site does not want to keep.
    fn without_dropped_fields(&self, additions: Additions) -> Additions;
}

/// How a process reaches ledgers that some server has. Each method gives `None` for one that has none.
pub trait Servers {
    fn snapshot(&self, dir: &Path, may_lag: bool) -> Result<Option<Snapshot>>;

    fn intake(&self, dir: &Path, now: UnixSeconds) -> Result<Option<Intake<'static>>>;
}

/// A copy of a served ledger's store. The server keeps it for as long as `lease` is held.
pub struct Snapshot {
    pub name: String,
    pub lease: Box<dyn Send>,
}
