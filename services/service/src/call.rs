//! What every use case is given: its caller, the ledger, and somewhere to send warnings and rows.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use sledger_api::{Clock, Error, Identity, Listener, Role, Rows, ServerFeature, Warning};
use sledger_ledger::{Ledger, Progress, WriteAccess, Writer};
use sledger_query::{Lag, Query};
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::{RecordBatch, Sink};

use crate::failure::classify;
use crate::host::{Host, Server};

#[derive(Clone, Debug)]
pub struct Caller {
    pub identity: Identity,
    /// Whom the caller says that they act for, as under sudo. It is recorded, and grants nothing.
    pub acting_for: Option<String>,
    pub clock: Clock,
}

pub struct Call<'a> {
    pub(crate) host: Host<'a>,
    pub(crate) identity: Identity,
    pub(crate) clock: Clock,
    acting_for: Option<String>,
    listener: Arc<dyn Listener>,
    /// Whether any rows or bytes have gone out, after which the call cannot begin again.
    has_sent: AtomicBool,
}

impl<'a> Call<'a> {
    pub fn new(host: Host<'a>, caller: Caller, listener: Arc<dyn Listener>) -> Self {
        let Caller { identity, acting_for, clock } = caller;
        Self { host, identity, clock, acting_for, listener, has_sent: AtomicBool::new(false) }
    }

    /// Does `work` if the caller has `role`. A store that turns out to be damaged is built anew,
    /// and work that only reads is then done again.
    pub(crate) fn run_as<T>(
        &self,
        role: Role,
        work: impl Fn() -> Result<T>,
    ) -> sledger_api::Result<T> {
        self.identity.require(role)?;
        match work().map_err(classify) {
            Err(Error::StoreDamaged { cause }) if !sledger_ledger::is_served(self.dir()) => {
                self.warn(Warning::StoreRebuilt { cause });
                sledger_ledger::discard_store(self.dir())
                    .map_err(|error| classify(error.into()))?;
                match role == Role::Operator || self.has_sent.load(Relaxed) {
                    true => Err(Error::Interrupted),
                    false => work().map_err(classify),
                }
            }
            outcome => outcome,
        }
    }

    pub(crate) fn now_s(&self) -> UnixSeconds {
        self.clock.now_s()
    }

    /// Always the caller, and beside them whoever they say that they act for.
    pub(crate) fn author(&self, on_behalf_of: Option<&str>) -> String {
        let login = self.identity.login.as_str();
        match on_behalf_of.or(self.acting_for.as_deref()).filter(|other| *other != login) {
            Some(other) => format!("{login} for {other}"),
            None => login.to_owned(),
        }
    }

    /// The caller's login, if they may see only their own jobs and the accounts that they coordinate or
    /// are the PI of.
    pub(crate) fn scope(&self) -> Option<&UserName> {
        (self.identity.role == Role::User).then_some(&self.identity.login)
    }

    /// So that a part is not taken for the whole.
    pub(crate) fn warn_if_scoped(&self) {
        if let Some(login) = self.scope() {
            self.warn(Warning::OnlyOwnJobs { login: login.clone() });
        }
    }

    pub(crate) fn dir(&self) -> &Path {
        match self.host {
            Host::Folder { dir, .. } => dir,
            Host::Server { server, .. } => server.live().dir(),
        }
    }

    pub(crate) fn server(&self) -> Option<&'a dyn Server> {
        match self.host {
            Host::Server { server, .. } => Some(server),
            Host::Folder { .. } => None,
        }
    }

    pub(crate) fn server_for(&self, feature: ServerFeature) -> sledger_api::Result<&'a dyn Server> {
        self.server().ok_or(Error::NeedsServer { feature })
    }

    /// Only a server knows of any.
    pub(crate) fn lag(&self, query: Query<'_>) -> Result<Lag> {
        self.server().map_or_else(|| Ok(Lag::default()), |server| server.lag(query))
    }

    /// As much of the ledger as the caller may see.
    pub(crate) fn read(&self) -> Result<Ledger> {
        match (self.server(), self.scope()) {
            (_, None) => self.read_all(),
            (Some(server), Some(login)) => Ok(server.live().read_as(login)?),
            (None, Some(_)) => {
                anyhow::bail!("only a server can show a user their own part of a ledger")
            }
        }
    }

    /// For a use case that sees to `scope` itself.
    pub(crate) fn read_all(&self) -> Result<Ledger> {
        match self.server() {
            Some(server) => Ok(server.live().read()?),
            None => self.open(self.dir()),
        }
    }

    /// Any ledger on this host. Once it is open, it does not matter that its server removes the copy.
    pub(crate) fn open(&self, dir: &Path) -> Result<Ledger> {
        self.with_snapshot(dir, true, |name| match name {
            Some(name) => Ledger::open_snapshot(dir, name),
            None => Ledger::open(dir, &self.progress()),
        })
    }

    /// Calls `work` with the name of a copy of the ledger's store, or with none if it has no server.
    pub(crate) fn with_snapshot<T>(
        &self,
        dir: &Path,
        may_lag: bool,
        work: impl Fn(Option<&str>) -> sledger_ledger::Result<T>,
    ) -> Result<T> {
        let Host::Folder { servers, .. } = self.host else {
            anyhow::bail!("a server does not open other ledgers");
        };
        loop {
            let snapshot = servers.snapshot(dir, may_lag)?;
            match work(snapshot.as_ref().map(|snapshot| &*snapshot.name)) {
                // A server has started meanwhile.
                Err(sledger_ledger::LedgerError::Served(served))
                    if served == dir && snapshot.is_none() => {}
                result => return Ok(result?),
            }
        }
    }

    /// Lets go of a ledger that has been read.
    pub(crate) fn release(&self, ledger: Ledger) {
        if let Host::Folder { is_last_call: true, .. } = self.host {
            ledger.leave_open();
        }
    }

    pub(crate) fn write(&self) -> Result<WriteAccess> {
        Ok(match self.server() {
            Some(server) => server.live().write(self.now_s()),
            None => WriteAccess::Own(Box::new(Writer::open(
                self.dir(),
                self.now_s(),
                &self.progress(),
            )?)),
        })
    }

    pub(crate) fn warn(&self, warning: Warning) {
        self.listener.warning(warning);
    }

    pub(crate) fn progress(&self) -> Progress {
        let listener = self.listener.clone();
        Progress::to(move |task, done, total| listener.progress(task, done, total))
    }

    pub(crate) fn send_table(&self, batch: RecordBatch) -> Result<Rows> {
        self.send_rows(|sink| sink(batch))
    }

    /// Sends as one table all that `produce` gives its sink.
    pub(crate) fn send_rows<E>(
        &self,
        produce: impl FnOnce(Sink<'_>) -> Result<(), E>,
    ) -> Result<Rows>
    where
        anyhow::Error: From<E> + From<io::Error>,
    {
        produce(&mut |batch| {
            self.has_sent.store(true, Relaxed);
            self.listener.rows(batch)
        })?;
        self.listener.end_of_table()?;
        Ok(Rows)
    }

    pub(crate) fn send_bytes(&self, piece: &[u8]) -> io::Result<()> {
        self.has_sent.store(true, Relaxed);
        self.listener.bytes(piece)
    }

    /// Must be flushed.
    pub(crate) fn output(&self) -> io::BufWriter<Output<'_>> {
        io::BufWriter::with_capacity(
            1 << 16,
            Output { listener: &*self.listener, has_sent: &self.has_sent },
        )
    }
}

pub struct Output<'a> {
    listener: &'a dyn Listener,
    has_sent: &'a AtomicBool,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const MOST_PIECE_BYTES: usize = 1 << 20;
        let piece = &bytes[..bytes.len().min(MOST_PIECE_BYTES)];
        self.has_sent.store(true, Relaxed);
        self.listener.bytes(piece).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The real time, whatever the caller's clock says.
pub(crate) fn real_time_s() -> UnixSeconds {
    jiff::Timestamp::now().as_second()
}
