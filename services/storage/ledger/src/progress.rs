//! Reporting the progress of a long task.

use std::sync::Arc;

type Report = dyn Fn(&str, u64, u64) + Send + Sync;

#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Report>>);

impl Progress {
    /// `report` is given the task's name, how much of it is done, and how much there is.
    pub fn to(report: impl Fn(&str, u64, u64) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(report)))
    }

    pub fn report(&self, task: &str, done: u64, total: u64) {
        self.0.iter().for_each(|report| report(task, done, total));
    }
}
