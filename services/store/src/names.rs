//! The names that a ledger has seen.

use crate::sql::{params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../queries/names.sql");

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
    pub fn known_names(&self, kind: Named, cluster: Option<&str>) -> Result<Vec<String>> {
        let sql = statement(SQL, "known").replace("{names}", statement(SQL, kind.noun()));
        self.map_rows(&sql, &params!["cluster" => cluster], |row| row.get(0))
    }
}
