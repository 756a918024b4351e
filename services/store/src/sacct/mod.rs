//! Reading what sacct lists, a page at a time.

mod matches;
mod page;
mod request;

use std::sync::mpsc;
use std::{iter, thread};

use arrow::array::RecordBatch;
use itertools::Itertools;
use matches::{Held, Match};
pub use page::{Listing, Page, Place};
pub use request::SacctRequest;
use request::Table;
use sledger_events::JobKey;

use crate::selection::NodeFilter;
use crate::sql::{KeySet, numbers, params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/sacct.sql");
const MOST_THREADS: usize = 4;

impl Store {
    pub fn sacct(
        &self,
        request: &SacctRequest,
        sink: &mut dyn FnMut(Page) -> std::io::Result<()>,
    ) -> Result<()> {
        if !self.is_shared {
            self.tune_for_sacct()?;
        }
        let mut nodes = NodeFilter::new(request.selection.nodes.as_ref());
        // Finding a few runs keeps only one core busy, so another reads their steps meanwhile.
        let looks_ahead =
            request.with_steps() && request.selection.nodes.is_none() && !self.is_shared;
        let twin = looks_ahead.then(|| self.connect()).transpose()?;
        let mut only_page = Ok(None);
        let (matches, held) = thread::scope(|scope| {
            if let Some(twin) = twin {
                let only_page = &mut only_page;
                scope.spawn(move || *only_page = twin.steps_if_one_page(request));
            }
            self.find(request, &mut nodes)
        })?;
        let pages = || matches.chunks(request.runs_per_page());
        // Runs and steps are read side by side, a page ahead of the one that is being printed.
        thread::scope(|scope| {
            let read = |table| -> Result<Box<dyn Iterator<Item = _>>> {
                let twin = if pages().len() > 1 { self.twin()? } else { None };
                let Some(twin) = twin else {
                    return Ok(Box::new(
                        pages().map(move |page| self.rows_of(request, page, table)),
                    ));
                };
                let (sender, receiver) = mpsc::sync_channel(0);
                scope.spawn(move || {
                    let mut rows = pages().map(|page| twin.rows_of(request, page, table));
                    rows.try_for_each(|rows| sender.send(rows).ok())
                });
                Ok(Box::new(receiver.into_iter()))
            };
            let with_runs: Box<dyn Iterator<Item = Result<Page>>> = match &held {
                Some(Held { runs, places }) => {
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
            let mut steps: Option<Box<dyn Iterator<Item = _>>> = match only_page? {
                Some(steps) => Some(Box::new(iter::once(Ok(steps)))),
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

    fn tune_for_sacct(&self) -> Result<()> {
        if thread::available_parallelism().is_ok_and(|cores| cores.get() > MOST_THREADS) {
            let threads = MOST_THREADS.to_string();
            self.run_script(&statement(SQL, "bound_threads").replace("{threads}", &threads))?;
        }
        self.run_script(statement(SQL, "settings"))
    }

    /// Those of the selected runs' families, if there are any and those runs fit in a page.
    fn steps_if_one_page(&self, request: &SacctRequest) -> Result<Option<Vec<RecordBatch>>> {
        let sql = statement(SQL, "steps")
            .replace("{columns}", &request.columns(Table::Steps).join(", "))
            .replace("{conditions}", statement(SQL, "selected_families"))
            .replace("{page}", &request.runs_per_page().to_string());
        let steps = self.of_selected(request, &sql, |sql, params| self.batches(sql, params))?;
        Ok(Some(steps).filter(|steps| steps[0].num_rows() > 0))
    }

    /// The runs, or the steps, of the families that have a match.
    fn rows_of(
        &self,
        request: &SacctRequest,
        matches: &[Match],
        table: Table,
    ) -> Result<Vec<RecordBatch>> {
        // Up to here a list in the statement is quicker than a table.
        const FEW: usize = 32;
        let families = matches
            .iter()
            .map(|found| JobKey(found.key.family))
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let condition = if families.len() <= FEW {
            statement(SQL, "few_families")
                .replace("{list}", &numbers(families.iter().map(|key| key.0)))
        } else {
            KeySet::new(self, "", &families)?;
            statement(SQL, "many_families").to_owned()
        };
        let sql = match table {
            Table::Runs => statement(SQL, "runs").replace("{runs}", &request.selection.runs(false)),
            Table::Steps => statement(SQL, "steps").to_owned(),
        };
        let sql = sql
            .replace("{limit}", "")
            .replace("{conditions}", &condition)
            .replace("{columns}", &request.columns(table).join(", "));
        let params = params![
            "least" => families[0].0, "greatest" => families[families.len() - 1].0,
            "as_recorded" => request.selection.as_recorded,
        ];
        self.batches(&sql, &params)
    }
}
