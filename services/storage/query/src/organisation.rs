//! Attributes, and the centre's details.

use sledger_events::Owner;
use sledger_organisation::Centre;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_slurm::time::UnixSeconds;
use sledger_store::RecordBatch;
use sledger_store::sql::{list_or_null, params, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/organisation.sql");

impl Query<'_> {
    /// The history of some accounts or users, or of all if `names` is empty.
    pub fn attribute_table(
        &self,
        owner: Owner,
        names: &[String],
        cluster: Option<&ClusterName>,
    ) -> Result<RecordBatch> {
        let params = params![
            "owner" => owner.name(), "names" => list_or_null(names), "cluster" => cluster.map(ClusterName::as_str),
        ];
        self.table(statement(SQL, "list"), &params)
    }

    /// Who belongs to, coordinates or is the PI of each account at `now`.
    pub fn member_table(
        &self,
        cluster: Option<&ClusterName>,
        (accounts, users): (&[AccountName], &[UserName]),
        now: UnixSeconds,
    ) -> Result<RecordBatch> {
        let params = params![
            "cluster" => cluster.map(ClusterName::as_str), "accounts" => list_or_null(accounts),
            "users" => list_or_null(users), "now" => now,
        ];
        self.table(statement(SQL, "members"), &params)
    }

    pub fn attribute_keys(&self, owner: Owner) -> Result<Vec<String>> {
        self.shared_texts(statement(SQL, "keys"), &params!["owner" => owner.name()])
    }

    pub fn attribute_values(&self, owner: Owner, key: &str) -> Result<Vec<String>> {
        self.shared_texts(statement(SQL, "values"), &params!["owner" => owner.name(), "key" => key])
    }

    /// A key for which `name` inherits another value than `former` has of its own, with the own
    /// value and the inherited one.
    pub fn overridden_by_merge(
        &self,
        former: &str,
        name: &str,
        cluster: Option<&ClusterName>,
    ) -> Result<Option<(String, String, String)>> {
        let params = params!["former" => former, "name" => name, "cluster" => cluster.map(ClusterName::as_str)];
        Ok(self.rows(statement(SQL, "overridden_by_merge"), &params)?.pop())
    }

    pub fn centre_table(&self) -> Result<RecordBatch> {
        self.table(statement(SQL, "centre"), &[])
    }

    pub fn centre(&self) -> Result<Centre> {
        let details: Vec<(String, String)> = self.rows(statement(SQL, "centre"), &[])?;
        Ok(Centre(details.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}
