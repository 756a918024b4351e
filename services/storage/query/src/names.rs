//! The names that a ledger has seen.

use std::collections::{HashMap, HashSet};

use sledger_billing::NameKind;
use sledger_slurm::names::ClusterName;

use crate::{Query, Result};
use sledger_store::sql::{params, statement};

const SQL: &str = include_str!("../../../../queries/names.sql");

impl Query<'_> {
    /// Pairs each account with every account that was its ancestor at some time between two dates.
    pub fn nested_accounts(
        &self,
        cluster: Option<&ClusterName>,
        from: &str,
        to: Option<&str>,
    ) -> Result<HashSet<(String, String)>> {
        let params =
            params!["cluster" => cluster.map(ClusterName::as_str), "from" => from, "to" => to];
        Ok(self.rows(statement(SQL, "nested"), &params)?.into_iter().collect())
    }

    pub fn known_names(
        &self,
        kind: NameKind,
        cluster: Option<&ClusterName>,
    ) -> Result<Vec<String>> {
        let sql = statement(SQL, "known").replace("{names}", statement(SQL, kind.into()));
        self.shared_texts(&sql, &params!["cluster" => cluster.map(ClusterName::as_str)])
    }

    /// Each former name, with the one that it is read as.
    pub fn renamed(
        &self,
        kind: NameKind,
        cluster: Option<&ClusterName>,
    ) -> Result<HashMap<String, String>> {
        let params =
            params!["kind" => <&str>::from(kind), "cluster" => cluster.map(ClusterName::as_str)];
        Ok(self.rows(statement(SQL, "renamed"), &params)?.into_iter().collect())
    }
}
