//! The store: a DuckDB file that caches what the normalizer makes of the journal.
//!
//! It holds nothing that a replay cannot make again. Changes happen in one transaction that also
//! records the journal position which they reflect. All SQL is in `queries/`. Answers to users'
//! questions are read by `sledger-query`.

mod aliases;
mod answers;
mod arrays;
mod budgets;
mod cells;
mod changes;
pub mod charges;
mod closings;
mod clusters;
mod columns;
mod drift;
mod fairshare;
mod families;
mod heartbeats;
mod index;
mod memo;
mod nodes;
mod organisation;
mod overallocations;
mod project;
mod proofs;
mod rates;
mod reach;
mod rejected;
mod restart;
mod rollup;
mod rows;
mod settled;
mod site_events;
mod sites;
pub mod sql;
mod streams;
mod turns;
mod twins;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

pub use aliases::Link;
pub use arrow::array::RecordBatch;
pub use cells::Cells;
pub use changes::Changes;
pub use clusters::Cluster;
pub use columns::Columns;
use duckdb::{AccessMode, Config, Connection};
pub use fairshare::payer_of;
pub use families::{OpenFamily, Replacement};
pub use heartbeats::LastListed;
pub use index::{IndexRows, Span};
pub use nodes::NodeFilter;
pub use rows::{FamilyRows, Normalized};
pub use settled::SettledMonth;
pub use sites::{Association, ReservationRecord};
use sledger_events::Rosters;
use sledger_normalizer::{CauseCode, NameMap};
pub use sql::Sink;
use sql::statement;
use strum::VariantArray;
pub use turns::{Turn, Turns, half_the_cores};

/// Differs between any two builds whose stores could differ.
pub const VERSION: &str = env!("STORE_VERSION");
pub const VIEWS: &str = concat!(
    include_str!("../../../../queries/views.sql"),
    include_str!("../../../../queries/macros.sql"),
    include_str!("../../../../queries/prices.sql")
);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store is damaged ({0})")]
    Damaged(String),
    #[error("another program has the store open. Close it, and try again ({0})")]
    InUse(String),
    #[error("{0}")]
    Query(String),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    FairShare(#[from] sledger_fairshare::Obstacle),
    /// The `Sink` failed to write an answer.
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

impl StoreError {
    /// For a value that we wrote, and cannot read back.
    fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }
}

impl From<duckdb::Error> for StoreError {
    fn from(error: duckdb::Error) -> Self {
        const SIGNS_OF_DAMAGE: [&str; 4] = [
            "Corrupt database",
            "Could not read enough bytes",
            "Serialization Error",
            "Data Corruption",
        ];
        // When a commit or a checkpoint finds damage, DuckDB reports another kind of error, with
        // the damage as its cause.
        const KINDS: [&str; 5] =
            ["IO Error", "Serialization", "Data Corruption", "FATAL", "TransactionContext"];
        let message = error.to_string();
        // Check only the first line, and only these kinds. Other text quotes the query or its
        // values, which could contain the same words.
        let first_line = message.lines().next().unwrap_or_default();
        if KINDS.iter().any(|kind| first_line.starts_with(kind))
            && SIGNS_OF_DAMAGE.iter().any(|sign| first_line.contains(sign))
        {
            Self::Damaged(first_line.to_owned())
        } else if first_line.starts_with("IO Error: Could not set lock") {
            Self::InUse(first_line.to_owned())
        } else {
            Self::Query(message)
        }
    }
}

const KEPT_STATEMENTS: usize = 128;
const SERVE_SQL: &str = include_str!("../../../../queries/store/serve.sql");

pub type Result<T> = std::result::Result<T, StoreError>;

pub struct Store {
    connection: Connection,
    /// Whether other connections change the store while this one reads it.
    is_shared: bool,
    /// True for a server's writer, which runs the same statements for every batch. Parsing and
    /// preparing them would be a third of its work.
    keeps_statements: bool,
    /// The catalog that each cluster's rollups were last written with. It is cached, since reading
    /// it back for every batch would slow ingestion.
    catalogs: RefCell<HashMap<String, rollup::StoredCatalog>>,
    /// The latest heartbeats in the index, once they have been read.
    rosters: RefCell<Option<Rosters>>,
    /// The renames of clusters that the store was built with, once they have been read.
    cluster_renames: RefCell<Option<Arc<NameMap>>>,
    /// What the index has gained since the last projection.
    arrivals: Cell<index::Arrivals>,
    /// If this connection is restricted to what one user may see, the statements that restrict it.
    confinement: Option<String>,
    /// Limits how many reports and statements run at once. All connections share it.
    turns: Arc<Turns>,
    memo: Arc<memo::Memo>,
    /// Set if what this connection sees cannot change.
    answers: Option<Arc<answers::Answers>>,
    latest_answers: Arc<answers::LatestAnswers>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// To write while other threads read.
    Serve,
}

/// Which journal a store was built from, and up to which position. Every version of sledger can
/// read this from a store of any other version.
#[derive(PartialEq, Eq)]
pub struct State {
    version: String,
    pub journal_id: String,
    pub position: u64,
}

impl State {
    pub fn has_our_rules(&self) -> bool {
        self.version == VERSION
    }
}

/// DuckDB compiles its grammar and keywords on first use, which takes a fifth of a short command's
/// time. Parsing this invalid setting triggers that without a database, so it can run on another
/// core while the database opens.
fn prepare_parser() {
    let _ = Config::default().with("force_variant_shredding", "UNION(a INT)");
}

/// What every connection needs.
///
/// DuckDB 2.0 takes a LEFT JOIN to have no rows if it can tell that the right side has none. It then
/// assumes that any sum over the join is 0, so that it keeps one byte of it, or drops the rows that
/// a HAVING would keep. Such a join is in several views, and could be in any analyst's query.
fn common_config() -> duckdb::Result<Config> {
    Config::default()
        .enable_autoload_extension(false)?
        .with("disabled_optimizers", "statistics_propagation")
}

impl Store {
    /// Makes an empty store for a journal. Nothing may be at `path`.
    pub fn create(path: &Path, journal_id: &str, access: Access) -> Result<Self> {
        let store = Self::open(path, access)?;
        let tables = include_str!("../../../../queries/tables.sql");
        store.connection.execute_batch(&["BEGIN;", tables, VIEWS].concat())?;
        store.execute(
            statement(index::SQL, "start"),
            &params!["version" => VERSION, "journal_id" => journal_id],
        )?;
        let causes = Columns::of(CauseCode::VARIANTS)
            .text("code", |code| code.name())
            .text("words", |code| code.words());
        store.append("causes", &causes.finish())?;
        store.connection.execute_batch("COMMIT")?;
        Ok(store)
    }

    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let config = common_config()?;
        let config = match access {
            // DuckDB would otherwise keep most of the machine's memory as a cache of what it wrote.
            // Appending uses one thread however many it has, and the others spin while they wait.
            Access::Write => config.max_memory("640MiB")?.threads(1)?,
            Access::Serve => {
                // After a replay, the old store may still be in use, so each needs its own spill
                // folder.
                static OPENED: AtomicU32 = AtomicU32::new(0);
                let spill_dir =
                    path.with_extension(format!("spill{}", OPENED.fetch_add(1, Relaxed)));
                // The other cores read Kafka and normalize.
                let config = config.threads(half_the_cores() as i64)?;
                config.max_memory("2GiB")?.with("temp_directory", spill_dir.to_string_lossy())?
            }
            Access::Read => {
                let spill_dir =
                    std::env::temp_dir().join(format!("sledger-{}", std::process::id()));
                config
                    .access_mode(AccessMode::ReadOnly)?
                    .with("temp_directory", spill_dir.to_string_lossy())?
            }
        };
        if access != Access::Serve {
            let connection = thread::scope(|scope| {
                let _ = thread::Builder::new().spawn_scoped(scope, prepare_parser);
                Connection::open_with_flags(path, config)
            });
            let answers = (access == Access::Read).then(Arc::default);
            return Ok(Self { answers, ..Self::from_connection(connection?, false) });
        }
        let connection = Connection::open_in_memory_with_flags(config)?;
        connection.set_prepared_statement_cache_capacity(KEPT_STATEMENTS);
        let store = Self { keeps_statements: true, ..Self::from_connection(connection, true) };
        let path = sql::literal(&path.to_string_lossy());
        store.run_script(&statement(SERVE_SQL, "attach").replace("{path}", &path))?;
        store.run_script(statement(SERVE_SQL, "use")).map(|()| store)
    }

    /// Opens a store that is only read, and that spills to no file.
    pub fn open_within(path: &Path, memory_mib: u64) -> Result<Self> {
        let config = common_config()?
            .access_mode(AccessMode::ReadOnly)?
            .threads(half_the_cores() as i64)?
            .max_memory(&format!("{memory_mib}MiB"))?
            .with("temp_directory", "")?;
        Ok(Self::from_connection(Connection::open_with_flags(path, config)?, false))
    }

    fn from_connection(connection: Connection, is_shared: bool) -> Self {
        let turns = Arc::new(Turns::new(half_the_cores()));
        Self {
            connection,
            is_shared,
            keeps_statements: false,
            catalogs: RefCell::default(),
            rosters: RefCell::default(),
            cluster_renames: RefCell::default(),
            arrivals: Cell::default(),
            confinement: None,
            turns,
            memo: Arc::default(),
            answers: None,
            latest_answers: Arc::default(),
        }
    }

    /// Another connection to the same store, with the same restrictions as this one.
    pub fn connect(&self) -> Result<Self> {
        let store = Self {
            turns: self.turns.clone(),
            memo: self.memo.clone(),
            latest_answers: self.latest_answers.clone(),
            ..Self::from_connection(self.connection.try_clone()?, self.is_shared)
        };
        match &self.confinement {
            Some(script) => store.confined_by(script.clone()),
            None if self.is_shared => store.run_script(statement(SERVE_SQL, "use")).map(|()| store),
            None => Ok(store),
        }
    }

    /// Runs `script` on this connection, and on each that is made from it.
    pub fn confined_by(self, script: String) -> Result<Self> {
        self.run_script(&script)?;
        Ok(Self { confinement: Some(script), ..self })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// A command's writer has one thread, since appending uses no more. This gives it more for large
    /// queries, as many as its memory allows.
    pub fn use_more_cores(&self) -> Result<()> {
        const MOST_THREADS: usize = 4;
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        if self.is_shared { Ok(()) } else { self.run_script(&format!("SET threads = {threads}")) }
    }

    /// Limits how many heavy queries run at once, over all connections.
    pub fn wait_for_turn(&self) -> Turn<'_> {
        self.turns.wait()
    }

    /// From now on this connection sees one state of the store, whatever others commit.
    pub fn freeze(self) -> Result<Self> {
        self.connection.execute_batch("BEGIN")?;
        // It is the first query that fixes the state.
        let answers = Some(self.latest_answers.at(self.state()?.position));
        Ok(Self { answers, ..self })
    }

    /// Another connection that sees the same state as this one. `None` if the store has changed
    /// since.
    pub fn twin(&self) -> Result<Option<Self>> {
        if !self.is_shared {
            return self.connect().map(Some);
        }
        let twin = self.connect()?.freeze()?;
        Ok((twin.state()? == self.state()?).then_some(twin))
    }

    pub fn state(&self) -> Result<State> {
        let (version, journal_id, position) = self.one(statement(index::SQL, "state"), &[])?;
        Ok(State { version, journal_id, position })
    }

    /// Prevents the store from writing to its file when it closes, since another store is about to
    /// take that file's name.
    pub fn retire(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA disable_checkpoint_on_shutdown")?)
    }

    /// How much of the journal is reflected, or `None` if this is another journal's store or was
    /// built by other rules.
    pub fn position_in(&self, journal_id: &str) -> Result<Option<u64>> {
        let state = self.state()?;
        Ok((state.has_our_rules() && state.journal_id == journal_id).then_some(state.position))
    }
}
