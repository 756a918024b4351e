//! Small answers that are worked out once for all who read one state of the store.
//!
//! A report asks some forty small questions beside its own, many of them twice, and a page of the
//! portal asks for several reports at once. Planning those takes as long as the reports do.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use duckdb::Row;
use itertools::Itertools;
use parking_lot::Mutex;

use crate::sql::Params;
use crate::{Result, Store};

/// A store that never changes is still asked about ever new periods.
const MOST_ANSWERS: usize = 2_000;

/// Whoever works an answer out holds its lock, so that others wait for it and do not repeat it.
type Slot = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

#[derive(Default)]
pub(crate) struct Answers(Mutex<HashMap<Question, Slot>>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    confinement: Option<String>,
    sql: String,
    params: String,
}

impl Answers {
    fn slot(&self, question: Question) -> Slot {
        let mut slots = self.0.lock();
        if slots.len() >= MOST_ANSWERS {
            slots.clear();
        }
        slots.entry(question).or_default().clone()
    }
}

/// The answers about the newest state that any of a server's readers has seen, with its position.
#[derive(Default)]
pub(crate) struct LatestAnswers(Mutex<(u64, Arc<Answers>)>);

impl LatestAnswers {
    pub(crate) fn at(&self, position: u64) -> Arc<Answers> {
        let mut latest = self.0.lock();
        if position > latest.0 {
            *latest = (position, Arc::default());
        }
        if position == latest.0 { latest.1.clone() } else { Arc::default() }
    }
}

impl Store {
    /// As `rows`, for a small answer that follows from the store's rows and `params` alone.
    pub fn shared_rows<T>(&self, sql: &str, params: &Params<'_>) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = duckdb::Error> + Clone + Send + 'static,
    {
        let Some(answers) = &self.answers else { return self.rows(sql, params) };
        let values: Vec<_> = params
            .iter()
            .map(|(name, value)| value.to_sql().map(|value| (name, value)))
            .try_collect()?;
        let slot = answers.slot(Question {
            confinement: self.confinement.clone(),
            sql: sql.into(),
            params: format!("{values:?}"),
        });
        let mut answer = slot.lock();
        if let Some(rows) = answer.as_ref().and_then(|it| it.downcast_ref::<Vec<T>>()) {
            return Ok(rows.clone());
        }
        let rows = self.rows::<T>(sql, params)?;
        *answer = Some(Box::new(rows.clone()));
        Ok(rows)
    }

    pub fn shared_one<T>(&self, sql: &str, params: &Params<'_>) -> Result<T>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = duckdb::Error> + Clone + Send + 'static,
    {
        Ok(self.shared_rows(sql, params)?.pop().ok_or(duckdb::Error::QueryReturnedNoRows)?)
    }

    /// As `shared_rows`, for an answer with one column of text.
    pub fn shared_texts(&self, sql: &str, params: &Params<'_>) -> Result<Vec<String>> {
        Ok(self.shared_rows(sql, params)?.into_iter().map(|(text,)| text).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, params};

    const SQL: &str = "SELECT position + $more, getvariable('login')::VARCHAR FROM internal.state";

    fn asked(store: &Store, more: u64) -> (u64, Option<String>) {
        store.shared_one(SQL, &params!["more" => more]).unwrap()
    }

    #[test]
    fn an_answer_is_shared_only_for_one_state_viewer_and_question() {
        let dir = tempfile::tempdir().unwrap();
        let writer = Store::create(&dir.path().join("store.duckdb"), "id", Access::Serve).unwrap();
        let reader = || writer.connect().unwrap().freeze().unwrap();
        let advance = |to| writer.begin().and_then(|()| writer.commit(to)).unwrap();
        let random = |store: &Store| store.shared_texts("SELECT uuid()::VARCHAR", &[]).unwrap();

        advance(10);
        let early = reader();
        assert_eq!([asked(&early, 0), asked(&early, 1)], [(10, None), (11, None)]);
        assert_eq!(random(&early), random(&reader()));
        let as_ada = writer.connect().unwrap().confined_by("SET VARIABLE login = 'ada'".into());
        assert_eq!(asked(&as_ada.unwrap().freeze().unwrap(), 0), (10, Some("ada".into())));

        assert_eq!(asked(&writer, 0).0, 10);
        advance(20);
        assert_eq!([&reader(), &writer, &early].map(|store| asked(store, 0).0), [20, 20, 10]);
    }
}
