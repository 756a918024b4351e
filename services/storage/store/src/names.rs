//! The names that a ledger has seen.

use std::collections::HashSet;

use crate::sql::{params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/names.sql");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Account,
    User,
    Partition,
    Qos,
    Reservation,
    Tres,
}

impl Named {
    pub fn noun(self) -> &'static str {
        ["account", "user", "partition", "QOS", "reservation", "TRES"][self as usize]
    }
}

impl Store {
    /// Each account, with each that was above it at some time between two dates.
    pub fn nested_accounts(
        &self,
        cluster: Option<&str>,
        from: &str,
        to: Option<&str>,
    ) -> Result<HashSet<(String, String)>> {
        let params = params!["cluster" => cluster, "from" => from, "to" => to];
        Ok(self.rows(statement(SQL, "nested"), &params)?.into_iter().collect())
    }

    pub fn known_names(&self, kind: Named, cluster: Option<&str>) -> Result<Vec<String>> {
        let sql = statement(SQL, "known").replace("{names}", statement(SQL, kind.noun()));
        self.map_rows(&sql, &params!["cluster" => cluster], |row| row.get(0))
    }
}
