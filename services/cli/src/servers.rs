//! Reaching a ledger's server: the one that `--server` names, or one that has the ledger's folder.

use std::path::Path;

use sledger_api::Result;
use sledger_api::intake::Intake;
use sledger_client::frames::Frames;
use sledger_client::protocol::Purpose;
use sledger_client::{Connection, Remote, RemoteIntake};
use sledger_ledger::is_served;
use sledger_service::host::{self, Snapshot};
use sledger_slurm::time::UnixSeconds;

#[derive(Clone)]
pub struct Servers {
    /// Set if the ledger is a server's, wherever that is, and not the one in a folder.
    pub remote: Option<Remote>,
}

impl Servers {
    /// `None` if the ledger has no server. `purpose` is made only if it has.
    pub fn call(
        &self,
        dir: &Path,
        must_write: bool,
        purpose: impl FnOnce() -> Result<Purpose>,
    ) -> Result<Option<Frames>> {
        match &self.remote {
            Some(remote) => remote.call(&purpose()?).map(Some),
            None if is_served(dir) => {
                Ok(Connection::to_folder(dir, must_write, &purpose()?, is_served)?
                    .map(|it| it.answers))
            }
            None => Ok(None),
        }
    }
}

impl host::Servers for Servers {
    fn snapshot(&self, dir: &Path, may_lag: bool) -> Result<Option<Snapshot>> {
        let connection =
            Connection::to_folder(dir, false, &Purpose::Snapshot { may_lag }, is_served)?;
        connection
            .map(|mut it| Ok(Snapshot { name: it.answers.value()?, lease: Box::new(it) }))
            .transpose()
    }

    fn intake(&self, dir: &Path, now: UnixSeconds) -> Result<Option<Intake<'static>>> {
        Ok(match self.remote.clone() {
            Some(server) => Some(Intake::through(RemoteIntake { server, now })),
            None => Connection::to_folder(dir, true, &Purpose::Intake(now), is_served)?
                .map(Intake::through),
        })
    }
}
