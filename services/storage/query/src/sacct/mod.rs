//! Reading what sacct lists, a page at a time.

mod families;
mod matches;
mod page;
mod request;

use std::sync::mpsc;
use std::{iter, thread};

use families::Families;
use matches::{CachedRuns, Match};
pub use page::{Listing, Page, Place};
pub use request::SacctRequest;
use request::Table;

use crate::{Query, Result};
use sledger_store::NodeFilter;
use sledger_store::sql::statement;

const SQL: &str = include_str!("../../../../../queries/sacct.sql");

impl Query<'_> {
    pub fn sacct(
        &self,
        request: &SacctRequest,
        sink: &mut dyn FnMut(Page) -> std::io::Result<()>,
    ) -> Result<()> {
        if !self.is_shared() {
            self.tune_for_sacct(request)?;
        }
        let mut nodes = NodeFilter::new(request.selection.nodes.as_ref());
        let on_nodes = (request.selection.nodes.is_some())
            .then(|| self.families_on_nodes(request, &mut nodes))
            .transpose()?;
        let on_nodes = on_nodes.as_ref();
        // Finding a few runs keeps only one core busy, so another reads their steps meanwhile.
        let twin =
            (request.with_steps() && !self.is_shared()).then(|| self.connect()).transpose()?;
        let mut all_steps = Ok(None);
        let (matches, held) = thread::scope(|scope| {
            if let Some(twin) = twin {
                let all_steps = &mut all_steps;
                scope.spawn(move || *all_steps = Query::of(&twin).steps_if_few(request, on_nodes));
            }
            self.find(request, on_nodes, &mut nodes)
        })?;
        let pages = || matches.chunks(request.runs_per_page());
        // Runs and steps are read side by side, a page ahead of the one that is being printed.
        thread::scope(|scope| {
            let read = |table| -> Result<Box<dyn Iterator<Item = _>>> {
                let twin = if pages().len() > 1 { self.twin()? } else { None };
                let Some(twin) = twin else {
                    return Ok(Box::new(
                        pages().map(move |page| self.rows_of(request, &Families::of(page), table)),
                    ));
                };
                let (sender, receiver) = mpsc::sync_channel(0);
                scope.spawn(move || {
                    let mut rows = pages()
                        .map(|page| Query::of(&twin).rows_of(request, &Families::of(page), table));
                    rows.try_for_each(|rows| sender.send(rows).ok())
                });
                Ok(Box::new(receiver.into_iter()))
            };
            let with_runs: Box<dyn Iterator<Item = Result<Page>>> = match &held {
                Some(CachedRuns { runs, places }) => {
                    let places = places.chunks(request.runs_per_page());
                    Box::new(places.map(|places| Ok(Page::new(runs.clone(), places))))
                }
                None => {
                    let runs = pages().zip(read(Table::Runs)?);
                    Box::new(
                        runs.map(|(matches, runs)| Ok(Page::of_families(request, matches, runs?))),
                    )
                }
            };
            let mut steps: Option<Box<dyn Iterator<Item = _>>> = match all_steps? {
                Some(steps) => Some(Box::new(iter::repeat(steps).map(Ok))),
                None => request.with_steps().then(|| read(Table::Steps)).transpose()?,
            };
            for (matches, page) in pages().zip(with_runs) {
                let mut page = page?;
                if let Some(steps) = steps.as_mut().and_then(Iterator::next) {
                    page.list_steps(request, matches, steps?, &mut nodes);
                }
                sink(page)?;
            }
            Ok(())
        })
    }

    fn tune_for_sacct(&self, request: &SacctRequest) -> Result<()> {
        // Each thread pins a few blocks.
        const MOST_THREADS: usize = 4;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // A connection that waits for DuckDB's threads spins, and steps have a second connection.
        let threads = (cores - usize::from(request.with_steps())).clamp(1, MOST_THREADS);
        if threads != cores {
            self.run_script(&statement(SQL, "threads").replace("{threads}", &threads.to_string()))?;
        }
        self.run_script(statement(SQL, "settings"))
    }
}
