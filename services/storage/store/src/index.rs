//! The index of the journal: where each job's events lie, and how they arrived.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_events::{Content, Extent, JobKey, JournalEntry, Progress, RejectedRow};
use sledger_normalizer::NameMap;
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sql::{KeySet, Params, list, params, statement};
use crate::streams::{self, StreamRows};
use crate::{Cells, Result, Store};

pub(crate) const SQL: &str = include_str!("../../../../queries/store/index.sql");

/// Consecutive events that name the same job in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub key: JobKey,
    /// The job's other key, if the events give both. The span is then filed under each.
    pub alias: Option<JobKey>,
    pub import_number: Option<u32>,
    pub extent: Extent,
}

/// What some journal entries add to the index.
#[derive(Default)]
pub struct IndexRows<'a> {
    spans: Vec<(&'a str, Span)>,
    site_spans: Vec<(&'a str, Option<UnixSeconds>, Extent)>,
    repeats: Vec<(Option<u32>, u64, Extent)>,
    rejected: Vec<(Option<u32>, &'a RejectedRow)>,
    imports: Vec<&'a JournalEntry>,
    progress: Vec<(Option<u32>, u64, &'a Progress)>,
    streams: StreamRows<'a>,
    has_imports: bool,
}

/// Which kinds of entry the index has gained.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrivals {
    pub has_imports: bool,
    pub has_closings: bool,
}

impl<'a> IndexRows<'a> {
    /// Entries come in the journal's order. `renames` are the store's.
    pub fn new(
        entries: impl IntoIterator<Item = (Extent, &'a JournalEntry)>,
        renames: &'a NameMap,
    ) -> Self {
        let mut rows = Self::default();
        for (extent, entry) in entries {
            let import_number = entry.import_number;
            rows.has_imports |= import_number.is_some();
            match &entry.content {
                Content::Event(event) if !event.is_passing() => {
                    let named = renames.of(&event.cluster);
                    let mut keys = event.job().into_iter().flat_map(|job| job.keys());
                    let (key, alias) = (keys.next().unwrap_or(JobKey::SITE), keys.next());
                    let is_absorbed = rows.spans.last_mut().is_some_and(|(cluster, last)| {
                        (last.key, last.alias, last.import_number) == (key, alias, import_number)
                            && *cluster == named
                            && last.extent.absorb(extent)
                    });
                    if key == JobKey::SITE {
                        rows.add_site_span((named, event.as_of), extent);
                    }
                    if !is_absorbed {
                        rows.spans.push((named, Span { key, alias, import_number, extent }));
                    }
                }
                Content::Repeated(repeated) => {
                    rows.repeats.push((import_number, extent.block, *repeated))
                }
                Content::Progress(progress) => {
                    rows.progress.push((import_number, extent.block, progress))
                }
                Content::Rejected(row) => rows.rejected.push((import_number, row)),
                Content::ImportStarted(_) | Content::ImportFinished(_) => rows.imports.push(entry),
                _ => rows.streams.add(extent, entry, renames),
            }
        }
        let mirror = |&(cluster, span): &(&'a str, Span)| {
            Some((cluster, Span { key: span.alias?, alias: Some(span.key), ..span }))
        };
        let mirrored: Vec<_> = rows.spans.iter().filter_map(mirror).collect();
        rows.spans.extend(mirrored);
        rows
    }

    fn add_site_span(&mut self, (cluster, as_of): (&'a str, Option<UnixSeconds>), extent: Extent) {
        let is_absorbed = (self.site_spans.last_mut())
            .is_some_and(|last| (last.0, last.1) == (cluster, as_of) && last.2.absorb(extent));
        self.site_spans.extend((!is_absorbed).then_some((cluster, as_of, extent)));
    }
}

pub(crate) fn extent_columns<R>(
    columns: Columns<'_, R>,
    extent: fn(&R) -> Extent,
) -> Columns<'_, R> {
    columns
        .ulong("block", |row| extent(row).block)
        .uint("start", |row| extent(row).start)
        .uint("end", |row| extent(row).end)
}

impl Store {
    pub fn add_to_index(&self, rows: &IndexRows<'_>) -> Result<()> {
        let spans = Columns::of(&rows.spans)
            .text("cluster", |(cluster, _)| *cluster)
            .ulong("key", |(_, span)| span.key.0)
            .ulong("alias", |(_, span)| span.alias.map(|alias| alias.0))
            .uint("import_number", |(_, span)| span.import_number);
        self.append("spans", &extent_columns(spans, |(_, span)| span.extent).finish())?;
        let site_spans =
            Columns::of(&rows.site_spans).text("cluster", |row| row.0).int("as_of", |row| row.1);
        self.append("site_spans", &extent_columns(site_spans, |row| row.2).finish())?;
        let so_far = self.arrivals.get();
        self.arrivals.set(Arrivals {
            has_imports: so_far.has_imports || rows.has_imports,
            has_closings: so_far.has_closings || !rows.streams.closings.is_empty(),
        });
        let sources =
            rows.spans.iter().filter_map(|(cluster, span)| Some((span.import_number?, *cluster)));
        for (number, cluster) in sources.dedup().unique() {
            self.execute(
                statement(SQL, "note_cluster"),
                &params!["number" => number, "cluster" => cluster],
            )?;
        }
        let repeats = Columns::of(&rows.repeats)
            .uint("import_number", |row| row.0)
            .ulong("noted_at", |row| row.1);
        self.append("repeats", &extent_columns(repeats, |row| row.2).finish())?;
        let progress = Columns::of(&rows.progress)
            .uint("import_number", |row| row.0)
            .ulong("block", |row| row.1)
            .text("part", |row| row.2.of.as_str())
            .int("position", |row| row.2.position);
        self.append("progress", &progress.finish())?;
        if rows.progress.iter().any(|(import_number, ..)| import_number.is_none()) {
            self.execute(statement(streams::SQL, "drop_old_cursors"), &[])?;
        }
        self.add_stream_rows(&rows.streams)?;

        for JournalEntry { received_at, import_number, content } in &rows.imports {
            match content {
                Content::ImportStarted(import) => self.execute(statement(SQL, "start_import"), &params![
                    "number" => import_number, "received_at" => received_at,
                    "file" => import.file, "format" => import.format, "timezone" => import.timezone,
                ])?,
                Content::ImportFinished(counts) => self.execute(statement(SQL, "finish_import"), &params![
                    "number" => import_number, "jobs" => counts.jobs, "steps" => counts.steps, "facts" => counts.facts,
                    "new" => counts.new, "already_known" => counts.already_known, "rejected" => counts.rejected,
                ])?,
                _ => 0,
            };
        }
        self.add_rejected(&rows.rejected)
    }

    /// The number of the latest import; 0 if there has been none.
    pub fn last_import(&self) -> Result<u32> {
        Ok(self.one::<(u32,)>(statement(SQL, "last_import"), &[])?.0)
    }

    /// Where each part of a source can resume, if its last import was interrupted.
    pub fn progress(&self, file: &str) -> Result<BTreeMap<String, i64>> {
        Ok(self.rows(statement(SQL, "progress"), &params!["file" => file])?.into_iter().collect())
    }

    /// The earlier imports of the ledger that `import` is of, which may have what that ledger has
    /// retracted since.
    pub fn outdated_copies(&self, import: u32) -> Result<Vec<u32>> {
        self.map_rows(statement(SQL, "outdated_copies"), &params!["import" => import], |row| {
            row.get(0)
        })
    }

    /// The clusters that any event names, retracted or not.
    pub fn indexed_clusters(&self) -> Result<Vec<String>> {
        self.map_rows(statement(SQL, "indexed_clusters"), &[], |row| row.get(0))
    }

    /// The spans of some jobs, from a journal position on.
    pub fn spans(&self, cluster: &str, keys: &[JobKey], since: u64) -> Result<Vec<Span>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let keys = KeySet::new(self, cluster, keys)?;
        let params = [&keys.params()[..], &params!["position" => since]].concat();
        self.map_rows(statement(SQL, "spans"), &params, |row| {
            let (key, alias, import_number, block, start, end): (_, Option<u64>, _, _, _, _) =
                row.try_into()?;
            Ok(Span {
                key: JobKey(key),
                alias: alias.map(JobKey),
                import_number,
                extent: Extent { block, start, end },
            })
        })
    }

    /// Where the site facts and corrections of all clusters lie, from a journal position on.
    pub fn site_spans(&self, since: u64) -> Result<Vec<Extent>> {
        self.extents(statement(SQL, "site_spans"), &params!["position" => since])
    }

    /// Where those of a cluster lie that describe one of `times`. An unknown time is 0.
    pub fn site_spans_at(&self, cluster: &str, times: &[UnixSeconds]) -> Result<Vec<Extent>> {
        self.extents(
            statement(SQL, "site_spans_at"),
            &params!["cluster" => cluster, "times" => list(times)],
        )
    }

    pub fn extents(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Extent>> {
        self.map_rows(sql, params, |row| {
            Ok(Extent { block: row.get(0)?, start: row.get(1)?, end: row.get(2)? })
        })
    }

    /// The entries of retracted imports that still count, because another import supplied them too
    /// before the journal position `before`.
    pub fn repeats(&self, retracted: &BTreeSet<u32>, before: u64) -> Result<Vec<Extent>> {
        let params = params!["retracted" => list(retracted), "before" => before];
        self.extents(statement(SQL, "repeats"), &params)
    }

    /// Calls `found` for each job that has an event at or after `position`, and with `JobKey::SITE`
    /// for events that are not about a job.
    pub fn keys_since(&self, position: u64, found: impl FnMut(&str, JobKey)) -> Result<()> {
        self.read_keys(statement(SQL, "keys_since"), &params!["position" => position], found)
    }

    /// Calls `found` for each job that an import had an event for, whether the event was new or
    /// not.
    pub fn keys_of_import(&self, number: u32, mut found: impl FnMut(&str, JobKey)) -> Result<()> {
        self.read_keys(statement(SQL, "keys_of_import"), &params!["number" => number], &mut found)?;
        self.listed_by_import(number, found)
    }

    pub(crate) fn read_keys(
        &self,
        sql: &str,
        params: &Params<'_>,
        mut found: impl FnMut(&str, JobKey),
    ) -> Result<()> {
        self.stream(sql, params, &mut |batch| {
            let (cluster, key) =
                (Cells::of(&batch, "cluster").text(), Cells::of(&batch, "key").ulong());
            let keys = (0..batch.num_rows()).filter_map(|row| cluster(row).zip(key(row)));
            keys.for_each(|(cluster, key)| found(cluster, JobKey(key)));
            Ok(())
        })
    }
}
