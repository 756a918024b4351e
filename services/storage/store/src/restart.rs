//! Starting again from the journal's beginning. Every table is keyed by cluster, so that is how a
//! cluster is renamed.

use std::sync::Arc;

use itertools::Itertools;
use sledger_normalizer::NameMap;

use crate::columns::Columns;
use crate::sql::statement;
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/store/restart.sql");

impl Store {
    /// Those that the store was built with.
    pub fn cluster_renames(&self) -> Result<Arc<NameMap>> {
        let read = || -> Result<Arc<NameMap>> {
            Ok(Arc::new(
                self.rows::<(String, String)>(statement(SQL, "renames"), &[])?
                    .into_iter()
                    .collect(),
            ))
        };
        let renames = self.cluster_renames.take().map_or_else(read, Ok)?;
        self.cluster_renames.replace(Some(renames.clone()));
        Ok(renames)
    }

    /// Empties the store, within the present transaction.
    pub fn restart_with(&self, renames: &NameMap) -> Result<()> {
        for (table,) in self.rows::<(String,)>(statement(SQL, "tables"), &[])? {
            self.clear(&table)?;
        }
        self.forget_what_was_read();
        let renames = renames.iter().collect_vec();
        let rows =
            Columns::of(&renames).text("recorded_cluster", |it| it.0).text("cluster", |it| it.1);
        self.append("cluster_renames", &rows.finish())
    }
}
