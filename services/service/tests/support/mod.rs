//! A scratch ledger, and the service asked about it in this process, under a fixed clock.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fmt, fs};

use jiff::tz::TimeZone;
use sledger_api::intake::Intake;
use sledger_api::requests::{RunSlurmCommand, RunSql, Signature, SqlEncoding, VerifyJournal};
use sledger_api::{Clock, Error, Identity, Listener, TimeRange, Warning};
use sledger_collector::saved::ReadOptions;
use sledger_service::host::{Host, Servers, Snapshot};
use sledger_service::local::import::{Import, Imported, import};
use sledger_service::{Call, Caller, UseCase};
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;
use sledger_tables::{Format, RecordBatch};
use tempfile::TempDir;

#[path = "../../../../tests/common/mod.rs"]
mod common;

pub use common::*;

/// As in the program. With the system's allocator, DuckDB takes far longer to plan its queries.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Whoever runs the tests, this is who asks.
pub const OPERATOR: &str = "root";

/// A copy is the same ledger, and can have another clock.
#[derive(Clone)]
pub struct Ledger {
    scratch: Arc<TempDir>,
    pub clock: Clock,
}

/// All that a request gave.
pub struct Reply<T> {
    pub outcome: Result<T, Error>,
    pub warnings: Vec<Warning>,
    /// Each as CSV, with its header.
    pub tables: Vec<String>,
    /// What came as bytes.
    pub output: String,
}

impl<T> Reply<T> {
    #[track_caller]
    pub fn answer(self) -> T {
        self.outcome.unwrap_or_else(|error| panic!("{}", error.sentence()))
    }

    #[track_caller]
    pub fn error(self) -> Error {
        self.outcome.err().expect("it was not refused")
    }

    /// The warnings, as a person would read them.
    pub fn said(&self) -> String {
        self.warnings.iter().map(|warning| warning.sentence() + "\n").collect()
    }

    /// The output of a request that must succeed.
    #[track_caller]
    pub fn printed(mut self) -> String {
        let output = std::mem::take(&mut self.output);
        self.answer();
        output
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{}", self.outcome.as_ref().err(), self.said())
    }
}

#[derive(Default)]
struct Heard {
    warnings: Vec<Warning>,
    tables: Vec<Vec<RecordBatch>>,
    batches: Vec<RecordBatch>,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Recorder(Mutex<Heard>);

impl Listener for Recorder {
    fn warning(&self, warning: Warning) {
        self.0.lock().unwrap().warnings.push(warning);
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}

    fn rows(&self, batch: RecordBatch) -> io::Result<()> {
        self.0.lock().unwrap().batches.push(batch);
        Ok(())
    }

    fn end_of_table(&self) -> io::Result<()> {
        let Heard { tables, batches, .. } = &mut *self.0.lock().unwrap();
        tables.push(std::mem::take(batches));
        Ok(())
    }

    fn bytes(&self, piece: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap().bytes.extend(piece);
        Ok(())
    }
}

struct NoServers;

impl Servers for NoServers {
    fn snapshot(&self, _: &Path, _: bool) -> Result<Option<Snapshot>, Error> {
        Ok(None)
    }

    fn intake(&self, _: &Path, _: UnixSeconds) -> Result<Option<Intake<'static>>, Error> {
        Ok(None)
    }
}

pub fn signed(reason: &str) -> Signature {
    Signature { reason: reason.into(), ..Signature::default() }
}

/// For records that name no cluster.
pub fn on_cluster(name: &str) -> ReadOptions {
    ReadOptions { cluster: Some(name.into()), ..ReadOptions::default() }
}

/// For the cluster `lab`, with site facts that have held since `date`.
pub fn on_lab_since(date: &str) -> ReadOptions {
    ReadOptions { valid_from: Some(date.into()), ..on_cluster("lab") }
}

impl Ledger {
    pub fn new() -> Self {
        Self { scratch: Arc::new(TempDir::new().unwrap()), clock: Clock::real(TimeZone::UTC) }
            .at(NOW)
    }

    /// A ledger with one dump in it, on the cluster `lab`.
    #[track_caller]
    pub fn with(dump: &str) -> Self {
        let ledger = Self::new();
        ledger.import(dump);
        ledger
    }

    #[track_caller]
    pub fn of_capture(release: &str, files: &[&str]) -> Self {
        let ledger = Self::new();
        ledger
            .import_fixtures(&format!("captures/{release}"), files, on_lab_since("2026-01-01"))
            .answer();
        ledger
    }

    /// The same ledger, asked at another time.
    pub fn at(&self, now: &str) -> Self {
        Self { clock: self.clock.fixed_at(self.time(now)).unwrap(), ..self.clone() }
    }

    /// The same ledger, asked at the same instant from another time zone.
    pub fn in_zone(&self, name: &str) -> Self {
        let now = self.clock.now.with_time_zone(TimeZone::get(name).unwrap());
        Self { clock: Clock { now, ..self.clock }, ..self.clone() }
    }

    pub fn time(&self, text: &str) -> UnixSeconds {
        self.clock.parse("time", text).unwrap()
    }

    pub fn period(&self, from: &str, to: &str) -> TimeRange {
        TimeRange { from: Some(self.time(from)), to: Some(self.time(to)) }
    }

    pub fn since(&self, from: &str) -> TimeRange {
        TimeRange { from: Some(self.time(from)), to: None }
    }

    /// A path in the scratch folder. The ledger itself is `ledger`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// For the use cases in `sledger_service::local`.
    pub fn call<T>(&self, work: impl FnOnce(&Call<'_>) -> Result<T, Error>) -> Reply<T> {
        let (dir, recorder) = (self.path("ledger"), Arc::new(Recorder::default()));
        let identity = Identity::without_server(UserName::new(OPERATOR));
        let caller = Caller { identity, acting_for: None, clock: self.clock.clone() };
        let host = Host::Folder { dir: &dir, servers: &NoServers, is_last_call: false };
        let outcome = work(&Call::new(host, caller, recorder.clone()));
        let Heard { warnings, tables, bytes, .. } =
            std::mem::take(&mut *recorder.0.lock().unwrap());
        let tables = tables.iter().map(|batches| self.csv(batches)).collect();
        Reply { outcome, warnings, tables, output: String::from_utf8_lossy(&bytes).into() }
    }

    pub fn ask<R: UseCase>(&self, request: &R) -> Reply<R::Answer> {
        self.call(|call| sledger_service::ask(request, call))
    }

    #[track_caller]
    pub fn ok<R: UseCase>(&self, request: &R) -> R::Answer {
        self.ask(request).answer()
    }

    #[track_caller]
    pub fn refused<R: UseCase>(&self, request: &R) -> Error {
        self.ask(request).error()
    }

    /// The rows of the answer's first table, as CSV.
    #[track_caller]
    pub fn rows<R: UseCase>(&self, request: &R) -> Vec<String> {
        let mut reply = self.ask(request);
        let tables = std::mem::take(&mut reply.tables);
        reply.answer();
        without_header(&tables[0])
    }

    /// With its header.
    pub fn csv(&self, batches: &[RecordBatch]) -> String {
        let mut text = Vec::new();
        let rows = |sink: &mut dyn FnMut(RecordBatch) -> io::Result<()>| {
            batches.iter().cloned().try_for_each(sink)
        };
        sledger_tables::write(Format::Csv, self.clock.zone(), false, &mut text, rows).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<String> {
        let encoding = SqlEncoding::Formatted { format: Format::Csv, is_at_terminal: false };
        without_header(&self.ask(&RunSql { sql: query.into(), encoding }).printed())
    }

    /// A line such as `sacct -X -j 7`.
    pub fn slurm(&self, line: &str) -> Reply<sledger_api::Bytes> {
        self.ask(&slurm_command(line))
    }

    pub fn import_paths(
        &self,
        sources: impl IntoIterator<Item = PathBuf>,
        options: ReadOptions,
    ) -> Reply<Vec<Imported>> {
        let request =
            Import { sources: sources.into_iter().collect(), options, drop_fields: Vec::new() };
        self.call(|call| import(&request, call))
    }

    /// As the file `input`.
    pub fn import_with(
        &self,
        content: impl AsRef<[u8]>,
        options: ReadOptions,
    ) -> Reply<Vec<Imported>> {
        self.import_paths([self.write("input", content)], options)
    }

    /// Imports any supported text for the cluster `lab`, with facts dated far back. No row may be rejected.
    #[track_caller]
    pub fn import(&self, text: &str) -> Imported {
        let imported = self.import_with(text, on_lab_since("2010-01-01")).answer().remove(0);
        assert_eq!(imported.counts.rejected, 0, "{:?}", self.sql("FROM rejected_rows"));
        imported
    }

    /// Imports files of a folder of fixtures. No row may be rejected.
    #[track_caller]
    pub fn import_fixtures(
        &self,
        folder: &str,
        files: &[&str],
        options: ReadOptions,
    ) -> Reply<Vec<Imported>> {
        let reply = self.import_paths(
            files.iter().map(|file| fixture(&format!("{folder}/{file}")).into()),
            options,
        );
        assert!(
            reply.outcome.as_ref().is_ok_and(|all| all.iter().all(|it| it.counts.rejected == 0)),
            "{reply:?}"
        );
        reply
    }

    /// Checks that what was done step by step is what a replay gives.
    #[track_caller]
    pub fn assert_equals_replay(&self) {
        assert_eq!(self.ok(&VerifyJournal).unwrap().differing, [""; 0]);
    }
}

pub fn slurm_command(line: &str) -> RunSlurmCommand {
    RunSlurmCommand { arguments: words(line), ..RunSlurmCommand::default() }
}

pub fn without_header(csv: &str) -> Vec<String> {
    csv.lines().skip(1).map(String::from).collect()
}
