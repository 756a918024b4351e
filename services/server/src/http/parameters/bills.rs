//! The parameters of routes about statements, invoices, budgets and who pays.

use serde::Deserialize;
use sledger_api::Result;
use sledger_api::requests::{
    ListAttributes, ListBudgets, ListDoubts, ListMembers, ShowBudgetStatement, ShowStatement,
    WhichBudgets, WhichInvoices,
};
use sledger_billing::StatementTable;
use sledger_events::Owner;
use sledger_slurm::names::ClusterName;
use utoipa::IntoParams;

use super::{each_parsed, parsed};

#[derive(Deserialize, IntoParams)]
pub struct OfStatement {
    /// Such as 2025-03, or a quarter or a year such as 2025-Q1 or 2025, by each cluster's own clocks.
    month: String,
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only these accounts.
    #[serde(default)]
    account: Vec<String>,
}

impl OfStatement {
    pub fn request(self, table: StatementTable) -> Result<ShowStatement> {
        Ok(ShowStatement {
            months: parsed("month", &self.month)?,
            cluster: self.cluster,
            accounts: each_parsed("account", &self.account)?,
            table: Some(table),
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfInvoices {
    /// Such as 2025-03.
    month: String,
    /// Only those that include this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only these accounts.
    #[serde(default)]
    account: Vec<String>,
}

impl OfInvoices {
    pub fn which(self) -> Result<WhichInvoices> {
        let accounts = each_parsed("account", &self.account)?;
        Ok(WhichInvoices { month: parsed("month", &self.month)?, cluster: self.cluster, accounts })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfInvoice {
    /// Such as 2025-03.
    month: String,
    /// The account that pays.
    account: String,
    /// Which one, if the account has an invoice from each of several clusters.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
}

impl OfInvoice {
    pub fn which(self) -> Result<WhichInvoices> {
        let accounts = vec![parsed("account", &self.account)?];
        Ok(WhichInvoices { month: parsed("month", &self.month)?, cluster: self.cluster, accounts })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfBudgets {
    /// Only these accounts, and those above and below them.
    #[serde(default)]
    account: Vec<String>,
    /// Only grants that hold on this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// latest (the default), active or all.
    periods: Option<String>,
}

impl OfBudgets {
    pub fn request(self) -> Result<ListBudgets> {
        Ok(ListBudgets {
            which: WhichBudgets {
                accounts: each_parsed("account", &self.account)?,
                cluster: self.cluster,
            },
            periods: self
                .periods
                .map(|text| parsed("periods", &text))
                .transpose()?
                .unwrap_or_default(),
            is_long: true,
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfBudgetStatement {
    /// Such as 2025-03, or a quarter or a year such as 2025-Q1 or 2025.
    month: String,
    /// Only these accounts, and those above and below them.
    #[serde(default)]
    account: Vec<String>,
    /// Only grants that hold on this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
}

impl OfBudgetStatement {
    pub fn request(self) -> Result<ShowBudgetStatement> {
        let which = WhichBudgets {
            accounts: each_parsed("account", &self.account)?,
            cluster: self.cluster,
        };
        Ok(ShowBudgetStatement { which, months: parsed("month", &self.month)? })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfAttributes {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only those with these names.
    #[serde(default)]
    name: Vec<String>,
}

impl OfAttributes {
    pub fn request(self, of: Owner) -> Result<ListAttributes> {
        Ok(ListAttributes { of, names: each_parsed("name", &self.name)?, cluster: self.cluster })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfMembers {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only these accounts.
    #[serde(default)]
    account: Vec<String>,
    /// Only these users.
    #[serde(default)]
    user: Vec<String>,
}

impl OfMembers {
    pub fn request(self) -> Result<ListMembers> {
        let (accounts, users) =
            (each_parsed("account", &self.account)?, each_parsed("user", &self.user)?);
        Ok(ListMembers { cluster: self.cluster, accounts, users })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfDoubts {
    /// Such as 2025-03.
    month: String,
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
}

impl OfDoubts {
    pub fn request(self) -> Result<ListDoubts> {
        Ok(ListDoubts { month: parsed("month", &self.month)?, cluster: self.cluster })
    }
}
