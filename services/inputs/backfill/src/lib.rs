//! Reading slurmdbd's own MariaDB or MySQL tables, from 18.08 to 26.05.
//!
//! It only reads, and takes no lock. Each query is a short range of a primary key whose answer is
//! fetched at once, so a live slurmdbd is not held up however slowly the ledger takes it.

mod address;
mod facts;
mod host;
mod job;
mod step;
mod table;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::Path;

pub use address::is_address;
use facts::Lookups;
pub use host::Host;
use itertools::Itertools;
use mysql::Conn;
use mysql::prelude::Queryable;
use sledger_events::{Progress, RejectedRow};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::Batch;
use table::{Query, sql};

const JOBS_AT_ONCE: u64 = 4000;
const STEPS_AT_ONCE: u64 = 20_000;

#[derive(Debug, thiserror::Error)]
pub enum BackfillError {
    #[error("{0}")]
    Address(String),
    #[error(
        "the database refused the login ({0}). The password comes from MYSQL_PWD, --option-file or ~/.my.cnf"
    )]
    Login(String),
    #[error("the database has no cluster {wanted}. Its clusters are: {known}")]
    NoSuchCluster { wanted: String, known: String },
    #[error(
        "cluster {0} was deleted, and slurmdbd dropped its tables, so this database has none of its jobs. Import a copy of the database from before that"
    )]
    DroppedCluster(String),
    #[error("{table} has no column {column}, so this is not a slurmdbd database of 18.08 or later")]
    MissingColumn { table: String, column: &'static str },
    #[error("{0}")]
    Database(Box<mysql::Error>),
}

impl From<mysql::Error> for BackfillError {
    fn from(error: mysql::Error) -> Self {
        const ACCESS_DENIED: [u16; 3] = [1044, 1045, 1698];
        match error {
            mysql::Error::MySqlError(error) if ACCESS_DENIED.contains(&error.code) => {
                Self::Login(error.message)
            }
            other => Self::Database(Box::new(other)),
        }
    }
}

pub type Result<T> = std::result::Result<T, BackfillError>;

pub struct Request<'a> {
    pub url: &'a str,
    /// A MySQL option file, in place of `~/.my.cnf`.
    pub option_file: Option<&'a Path>,
    /// Only this cluster, and not all that the database has.
    pub cluster: Option<&'a str>,
    pub now: UnixSeconds,
    /// By cluster, the last job that an interrupted backfill finished.
    pub resume: BTreeMap<String, i64>,
}

pub struct Backfill {
    connection: Conn,
    facts: Option<Batch>,
    clusters: VecDeque<Cluster>,
}

struct Cluster {
    lookups: Lookups,
    jobs: Query,
    steps: Query,
    /// The `job_db_inx` up to which all is read.
    done: u64,
    page: Option<Page>,
}

/// Jobs whose steps are being read.
struct Page {
    jobs: HashMap<u64, job::Parent>,
    last: u64,
    /// The last step read: its job, id and component.
    after: (u64, i64, u32),
}

impl Backfill {
    /// Connects, and reads everything but jobs and steps.
    pub fn open(request: &Request<'_>) -> Result<Self> {
        let mut connection = Conn::new(address::options(request.url, request.option_file)?)?;
        connection.query_drop(sql("read_only"))?;
        let mut known: Vec<(String, u32, UnixSeconds, bool)> = connection.query(sql("clusters"))?;
        if let Some(wanted) = request.cluster {
            let names = known.iter().map(|(name, ..)| name).join(", ");
            known.retain(|(name, ..)| name.eq_ignore_ascii_case(wanted));
            if known.is_empty() {
                return Err(BackfillError::NoSuchCluster { wanted: wanted.into(), known: names });
            }
        }
        let (mut facts, mut clusters) = (Batch::default(), VecDeque::new());
        for (name, protocol, modified_at, is_deleted) in known {
            // slurmdbd keeps a deleted cluster's row and drops its tables, which may be restored.
            if is_deleted && !table::exists(&mut connection, &name, "job")? {
                match request.cluster {
                    Some(_) => return Err(BackfillError::DroppedCluster(name)),
                    None => continue,
                }
            }
            let lookups = facts::read(
                &mut connection,
                &name,
                (protocol, modified_at),
                request.now,
                &mut facts,
            )?;
            clusters.push_back(Cluster {
                jobs: Query::new(&mut connection, "jobs", &name, "job", &job::Column::NAMES)?,
                steps: Query::new(&mut connection, "steps", &name, "step", &step::Column::NAMES)?,
                done: request
                    .resume
                    .get(lookups.cluster.as_str())
                    .map_or(0, |done| done.cast_unsigned()),
                page: None,
                lookups,
            });
        }
        Ok(Self { connection, facts: Some(facts), clusters })
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.facts.is_some() {
            return Ok(self.facts.take());
        }
        while let Some(cluster) = self.clusters.front_mut() {
            let mut batch = Batch::default();
            if cluster.page.is_none() {
                cluster.read_jobs(&mut self.connection, &mut batch)?;
            }
            if cluster.page.is_some() {
                cluster.read_steps(&mut self.connection, &mut batch)?;
                // A job and its steps lie together in the journal, as they do in a dump.
                batch.events.sort_by_key(|event| event.job().and_then(|job| job.db_index));
                return Ok(Some(batch));
            }
            self.clusters.pop_front();
        }
        Ok(None)
    }
}

impl Cluster {
    fn read_jobs(&mut self, connection: &mut Conn, batch: &mut Batch) -> Result<()> {
        let (mut jobs, mut last) = (HashMap::new(), None);
        for row in self.jobs.rows(connection, (self.done, JOBS_AT_ONCE))? {
            let db_index = row.number(job::Column::DbIndex).unwrap_or(0);
            last = Some(db_index);
            match job::read(&row, &mut self.lookups) {
                Ok((event, parent)) => {
                    batch.events.push(event);
                    jobs.insert(db_index, parent);
                }
                Err(reason) => batch.rejected.push(self.rejected("job", db_index, reason)),
            }
        }
        let Some(last) = last else { return Ok(()) };
        let suspensions = table::of_cluster("suspensions", &self.lookups.table_prefix, "suspend");
        for (db_index, from, until) in
            connection.exec::<(u64, u32, u32), _, _>(suspensions, (self.done, last))?
        {
            batch.events.extend(
                jobs.get(&db_index).into_iter().flat_map(|job| job.suspension(from, until)),
            );
        }
        self.page = Some(Page { jobs, last, after: (self.done, i64::MAX, u32::MAX) });
        Ok(())
    }

    fn read_steps(&mut self, connection: &mut Conn, batch: &mut Batch) -> Result<()> {
        let Some(mut page) = self.page.take() else { return Ok(()) };
        let (job, step, component) = page.after;
        let rows =
            self.steps.rows(connection, (job, page.last, job, step, component, STEPS_AT_ONCE))?;
        let has_components = self.steps.has(step::Column::Component);
        for row in &rows {
            page.after = step::key(row);
            // A step whose job was rejected or purged has no id to go by.
            let job = page
                .jobs
                .get(&page.after.0)
                .ok_or_else(|| "its job is not in the job table".to_owned());
            match job.and_then(|job| step::read(row, job, has_components, &mut self.lookups)) {
                Ok(event) => batch.events.push(event),
                Err(reason) => batch.rejected.push(self.rejected("step", page.after.0, reason)),
            }
        }
        if rows.len() as u64 == STEPS_AT_ONCE {
            self.page = Some(page);
        } else {
            self.done = page.last;
            batch.progress = Some(Progress {
                of: self.lookups.cluster.to_string(),
                position: page.last.cast_signed(),
            });
        }
        Ok(())
    }

    fn rejected(&self, table: &str, db_index: u64, reason: String) -> RejectedRow {
        let text = format!("{}_{table}_table, job_db_inx {db_index}", self.lookups.table_prefix);
        RejectedRow { line: 0, reason: format!("{text}: {reason}"), text }
    }
}
