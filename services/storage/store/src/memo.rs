//! Answers that take long to work out and seldom change, shared by all connections to a store.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use crate::{Result, Store};

/// By subject, the latest answer with its `inputs`.
pub(crate) type Memo = Mutex<HashMap<String, (String, RecordBatch)>>;

impl Store {
    /// `inputs` must differ whenever the answer may. The answer must be one that any user may see.
    pub fn remembered(
        &self,
        subject: &str,
        inputs: String,
        work_out: impl FnOnce() -> Result<RecordBatch>,
    ) -> Result<RecordBatch> {
        if let Some((_, answer)) =
            self.memo.lock().get(subject).filter(|(known, _)| *known == inputs)
        {
            return Ok(answer.clone());
        }
        let answer = work_out()?;
        self.memo.lock().insert(subject.into(), (inputs, answer.clone()));
        Ok(answer)
    }
}
