//! Reading the store: reports, statements, findings, and what Slurm's commands list.
//!
//! Nothing here changes a row of the store, so no change to this crate makes a ledger rebuild it.
//! A statement is worked out in temporary tables, which belong to one connection.

mod budgets;
mod closings;
mod compare;
mod erasure;
mod export;
mod findings;
mod free;
mod invoices;
mod names;
mod organisation;
mod periods;
mod postgres;
mod report;
mod runs;
mod sacct;
mod scope;
mod search;
mod selection;
mod shares;
mod sreport;
mod statement;
mod status;

use std::ops::Deref;

pub use budgets::{
    Basis as BudgetBasis, OwnAccounts, RaisedNotice, balance_table, budget_statement_table,
};
pub use closings::{BilledAmount, Closed, Revision};
pub use compare::{Comparison, UsageChange};
pub use erasure::{Logins, Totals, on_all_clusters};
pub use export::{StagedFile, StagedTable, exported_views};
pub use findings::{FindingFilter, Unchecked};
pub use invoices::InvoicePart;
pub use postgres::{AsPostgres, Prepared};
pub use report::{
    AttributeColumn, Choice, Cursor, Figures, ReportRequest, ReportSize, ReportTooLarge,
    RunListing, RunPage, SortColumn, Subject, report_summary,
};
pub use runs::{RunFilter, RunSummary};
pub use sacct::{Listing, Page, Place, SacctRequest};
pub use scope::{Connections, Viewer};
pub use selection::{JobPart, JobSelector, Selection};
pub use shares::ByTres;
use sledger_store::{Result, Store};
pub use sreport::{Amounts, JobSize, Unknowns, Usage, Window};
pub use statement::{Basis, Bill, JobCharge, Statement};
pub use status::{Lag, Vitals};

/// A connection to the store, for reading.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    store: &'a Store,
    /// Set if the connection shows only what one user may see.
    viewer: Option<&'a Viewer>,
}

impl<'a> Query<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self { store, viewer: None }
    }

    /// For a connection that `Connections::connect_as` has made.
    pub fn seen_by(self, viewer: Option<&'a Viewer>) -> Self {
        Self { viewer, ..self }
    }

    /// Whether it shows only what one user may see.
    pub fn is_scoped(&self) -> bool {
        self.viewer.is_some()
    }
}

/// Gives access to the store's own methods, which run SQL and read basics such as the clusters.
impl Deref for Query<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}
