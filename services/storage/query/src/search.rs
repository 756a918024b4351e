//! Finding a job, a user or an account from what someone has typed.

use sledger_slurm::job_id::{self, JobId, Part};
use sledger_slurm::sluid;
use sledger_slurm::task_set::TaskSet;
use sledger_store::RecordBatch;
use sledger_store::sql::{list, params, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/search.sql");

impl Query<'_> {
    /// A step stands for its job, and a list of an array's tasks for the array.
    pub fn search(&self, text: &str, most_rows: u32) -> Result<RecordBatch> {
        let text = text.trim().to_lowercase();
        let id = job_id::parse(&text).ok();
        let job = id.map(|JobId { number, part, .. }| match part {
            Part::Whole | Part::Tasks(_) => number.to_string(),
            Part::Task(task) => format!("{number}_{task}"),
            Part::Component(offset) => format!("{number}+{offset}"),
        });
        let pending = match id {
            Some(JobId { number, part: Part::Task(task), .. }) => self.holding(number, task)?,
            _ => Vec::new(),
        };
        let sluid = sluid::parse(text.split('.').next().unwrap_or_default());
        let params = params![
            "text" => text, "is_job" => id.is_some() || sluid.is_some(), "job" => job, "sluid" => sluid,
            "number" => id.map(|id| id.number), "pending" => list(pending), "most" => most_rows,
        ];
        self.table(statement(SQL, "matches"), &params)
    }

    /// The records of an array's unstarted tasks that include one, each as `cluster/job`.
    fn holding(&self, array: u32, task: u32) -> Result<Vec<String>> {
        let records: Vec<(String, String, String)> =
            self.rows(statement(SQL, "pending_tasks"), &params!["number" => array])?;
        let has_it = |tasks: &str| tasks.parse::<TaskSet>().is_ok_and(|it| it.contains(task));
        let records = records.into_iter().filter(|(_, _, tasks)| has_it(tasks));
        Ok(records.map(|(cluster, job, _)| format!("{cluster}/{job}")).collect())
    }
}
