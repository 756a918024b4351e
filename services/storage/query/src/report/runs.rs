//! The runs behind a report's figures, a page at a time. Each run's figures are what the report's
//! own query gives for it, so they add up to the report's.

use arrow::array::RecordBatch;
use itertools::Itertools;
use sledger_rollup::reports::ReportName;
use sledger_slurm::state::State;
use sledger_store::Cells;
use sledger_store::sql::{literal, numbers, statement};

use super::source::{all_of, fill, literals};
use super::{MOST_ROWS, Reading, ReportRequest, ReportSize, UTILIZATION_SHARES, sql_of, too_large};
use crate::{Query, Result, RunSummary};

const SQL: &str = include_str!("../../../../../queries/jobs.sql");
const IDENTITY: [&str; 3] = ["cluster", "job_key", "run"];
const PLACE: &str = "place";

pub struct RunListing {
    /// Its filters and period select the runs. It is by nothing.
    pub request: ReportRequest,
    /// Whether to list only the runs that the report counts, with its figures. Otherwise every run
    /// is listed, with its usage, wait and efficiency.
    pub is_of_report: bool,
    /// Only these jobs.
    pub jobs: Option<Vec<RunSummary>>,
    pub states: Vec<State>,
}

/// A column that runs can be sorted by.
#[derive(Clone, Debug)]
pub struct SortColumn {
    pub name: String,
    sql_type: String,
}

/// Where a page ends: the last row's value in the sorted column, as a number or as text, and what
/// tells it from rows with the same value.
pub type Cursor = (f64, String, String);

pub struct RunPage {
    pub rows: RecordBatch,
    /// Set if there are more rows.
    pub next: Option<Cursor>,
}

/// The query for each run's figures.
pub struct Figures {
    sql: String,
    /// Those of the run itself, and then its figures.
    pub columns: Vec<SortColumn>,
    figures: Vec<String>,
}

fn part(name: &str) -> &'static str {
    statement(SQL, name).trim()
}

impl RunListing {
    fn template(&self) -> String {
        let template = match self.request.report {
            _ if !self.is_of_report => part("any"),
            ReportName::Utilization => UTILIZATION_SHARES,
            report => sql_of(report),
        };
        // The page is sorted later, and sorting all runs first would take most of the time.
        template.replace("ORDER BY ALL;", "").replace("{by}", &format!("{},", IDENTITY.join(", ")))
    }

    fn reading(&self) -> Reading {
        let period = &self.request.period;
        let runs = if self.is_of_report { "{during}" } else { part("with_the_uncounted") };
        let runs = runs
            .replace("{from}", &period.start.to_string())
            .replace("{to}", &period.end.to_string());
        Reading::Through(match &self.jobs {
            Some(jobs) => {
                let families = numbers(jobs.iter().map(|run| run.family.0).unique());
                part("of_jobs").replace("{families}", &families).replace("{runs}", &runs)
            }
            None => runs,
        })
    }

    fn conditions(&self) -> impl Iterator<Item = String> {
        let states = Some(&self.states).filter(|states| !states.is_empty());
        let states = states.map(|it| format!("state IN {}", literals(it.iter().map(|it| it.name))));
        let jobs = self.jobs.as_ref().map(|runs| {
            let names = runs.iter().map(|run| format!("{}/{}", run.cluster, run.job)).collect_vec();
            fill(part("is_named"), &[("{names}", &literals(names.iter().map(String::as_str)))])
        });
        states.into_iter().chain(jobs)
    }
}

impl SortColumn {
    /// Its value as a number and as text, of which one is constant.
    fn keys(&self, is_descending: bool) -> [String; 2] {
        let name = format!("\"{}\"", self.name);
        let (number, text) = match self.sql_type.as_str() {
            "VARCHAR" => (format!("if({name} IS NULL, NULL, 0)"), format!("coalesce({name}, '')")),
            it if it.starts_with("TIMESTAMP") => (format!("epoch({name})"), "''".into()),
            _ => (name, "''".into()),
        };
        // What is unknown comes last, in either direction.
        let unknown = if is_descending { f64::MIN } else { f64::MAX };
        [format!("coalesce({number}::DOUBLE, {unknown:e})"), text]
    }
}

impl Query<'_> {
    pub fn run_figures(&self, listing: &RunListing) -> Result<Figures> {
        let request = &listing.request;
        let sql =
            self.filled_in(request, &listing.template(), &request.period, &listing.reading())?;
        let describe = |sql: &str| {
            self.map_rows(&format!("DESCRIBE {sql}"), &[], |row| {
                Ok(SortColumn { name: row.get(0)?, sql_type: row.get(1)? })
            })
        };
        let (mut columns, mut figures) = (describe(part("details"))?, describe(&sql)?);
        figures.retain(|it| it.name != "jobs" && columns.iter().all(|own| own.name != it.name));
        columns.retain(|it| it.name != "job_key");
        let names = figures.iter().map(|it| it.name.clone()).collect();
        Ok(Figures { sql, columns: [columns, figures].concat(), figures: names })
    }

    /// `most_rows` is `None` for all of them.
    pub fn run_page(
        &self,
        (listing, figures): (&RunListing, &Figures),
        (sorted_by, is_descending): (&SortColumn, bool),
        after: Option<&Cursor>,
        most_rows: Option<usize>,
    ) -> Result<RunPage> {
        let (direction, is_after) = if is_descending { ("DESC", '<') } else { ("ASC", '>') };
        let after = after.map(|(number, text, tie)| {
            let (text, tie) = (literal(text), literal(tie));
            format!(
                "(sort_number, sort_text, tie) {is_after} ('{number:e}'::DOUBLE, {text}, {tie})"
            )
        });
        let report = listing.request.report;
        let own_keys = report.keys().filter(|_| listing.is_of_report).unwrap_or_default();
        let [number, text] = sorted_by.keys(is_descending);
        let most = most_rows.unwrap_or(MOST_ROWS).min(MOST_ROWS);
        let sql = part("page")
            .replace("{details}", part("details"))
            .replace("{figure_names}", &figures.figures.iter().map(|it| format!("{it},")).join(" "))
            .replace("{own_keys}", &own_keys.iter().map(|key| format!(", {key}")).join(""))
            .replace("{number}", &number)
            .replace("{text}", &text)
            .replace("{direction}", direction)
            .replace("{limit}", &(most + 1).to_string());
        let conditions = all_of(listing.conditions().chain(after));
        let sql = fill(&sql, &[("{figures}", &figures.sql), ("{conditions}", &conditions)]);

        let _turn = self.wait_for_turn();
        let mut rows = self.table(&sql, &[])?;
        let has_more = rows.num_rows() > most;
        if has_more && most_rows.is_none() {
            return Err(too_large(MOST_ROWS, ReportSize::Rows).into());
        }
        let last_place = Cells::of(&rows, PLACE).text();
        let next = has_more.then(|| serde_json::from_str(last_place(most - 1)?).ok()).flatten();
        rows.remove_column(rows.num_columns() - 1);
        Ok(RunPage { rows: rows.slice(0, most.min(rows.num_rows())), next })
    }
}
