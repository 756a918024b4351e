//! The API's routes, each with the request that it stands for.

use std::io::Write;
use std::sync::LazyLock;

use sledger_api::requests::*;
use sledger_api::rows::*;
use sledger_billing::StatementTable;
use sledger_client::frames::Replies;
use sledger_events::Owner;
use sledger_query::report_summary;
use sledger_rollup::reports::ReportName;
use strum::VariantArray;

use super::parameters::*;
use super::route::{Content, Route, Schemas, rows_of};

pub const REPORTS: &str = "/v1/reports";

pub static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let reports = ReportName::VARIANTS.iter().copied().map(report);
    [about_usage(), reports.collect(), about_bills(), about_budgets(), about_the_ledger()]
        .into_iter()
        .flatten()
        .collect()
});

#[rustfmt::skip]
fn about_usage() -> Vec<Route> {
    vec![
        Route::table("/v1/whoami", "Who the server takes the caller for", rows_of::<CallerRow>(),
            |Nothing {}, _| Ok(WhoAmI)),
        Route::table("/v1/clusters", "The clusters, and how far behind each the ledger is", rows_of::<ClusterRow>(),
            |Nothing {}, _| Ok(ListLag)),
        Route::table("/v1/shares", "The fair-share tree", rows_of::<ShareRow>(),
            |of: OfClusters, _| Ok(ListShares { clusters: of.names() })),
        Route::table("/v1/jobs", "Runs, a page at a time. The header Link has the next page", rows_of::<RunRow>(),
            |of: OfRuns, clock| of.request(clock)),
        Route::table("/v1/search", "The jobs, users and accounts that match a text", rows_of::<MatchRow>(),
            |OfSearch { q }, _| Ok(Search { text: q })),
        Route::table("/v1/groupings", "What a report can be broken down by", rows_of::<GroupingRow>(),
            |Nothing {}, _| Ok(ListGroupings)),
        Route::table("/v1/jobs/{job}", "A job's runs and steps", rows_of::<TimelineRow>(),
            |of: OfJob, _| Ok(ShowTimeline(of.which()))),
        Route::new("/v1/jobs/{job}/explanation", "A job's events, repairs and charge", Content::Text,
            |of: OfJob, _| Ok(ExplainJob(of.which())), send_text),
        Route::new("/v1/sql", "The answer to a query in DuckDB's SQL", Content::QueryResult,
            |Nothing {}, incoming| Ok(RunSql::formatted(&incoming.body, incoming.format, false)),
            |_, _| Ok(())),
        Route::table(REPORTS, "The named reports", rows_of::<ReportRow>(),
            |Nothing {}, _| Ok(ListReports)),
    ]
}

#[rustfmt::skip]
fn about_bills() -> Vec<Route> {
    let statement = |suffix: &str, summary, rows: Schemas, table| {
        Route::table(&format!("/v1/statements/{{month}}{suffix}"), summary, rows, move |of: OfStatement, _| of.request(table))
    };
    vec![
        Route::table("/v1/rates", "The prices", rows_of::<RateRow>(),
            |OfCluster { cluster }, _| Ok(ListRates { cluster })),
        statement("", "A statement by account, TRES and price", rows_of::<StatementRow>(), StatementTable::Summary),
        statement("/jobs", "Every line of a statement", rows_of::<StatementLine>(), StatementTable::Jobs),
        statement("/totals", "Each account's total, as billed and as now known", rows_of::<AccountTotal>(), StatementTable::Totals),
        statement("/changes", "What has changed since a month was closed", rows_of::<StatementChange>(), StatementTable::Changes),
        Route::table("/v1/statements/{month}/doubts", "What keeps a month from closing", rows_of::<DoubtRow>(),
            |of: OfDoubts, _| of.request()),
        Route::table("/v1/invoices/{month}", "A month's invoices, or its drafts", rows_of::<InvoiceRow>(),
            |of: OfInvoices, _| of.which().map(ListInvoices)),
        Route::new("/v1/invoices/{month}/{account}", "An invoice, as a page", Content::Page,
            |of: OfInvoice, _| of.which().map(ShowInvoice), send_text),
        Route::table("/v1/invoices/{month}/{account}/lines", "An invoice's lines", rows_of::<InvoiceLineRow>(),
            |of: OfInvoice, _| of.which().map(ListInvoiceLines)),
        Route::table("/v1/attributes/accounts", "The attributes of accounts, over time", rows_of::<AttributeRow>(),
            |of: OfAttributes, _| of.request(Owner::Account)),
        Route::table("/v1/attributes/users", "The attributes of users, over time", rows_of::<AttributeRow>(),
            |of: OfAttributes, _| of.request(Owner::User)),
        Route::table("/v1/members", "Who belongs to, coordinates or is the PI of each account", rows_of::<MemberRow>(),
            |of: OfMembers, _| of.request()),
        Route::table("/v1/centre", "The centre that issues the invoices", rows_of::<CentreRow>(),
            |Nothing {}, _| Ok(ShowCentre)),
    ]
}

#[rustfmt::skip]
fn about_budgets() -> Vec<Route> {
    vec![
        Route::table("/v1/budgets", "Each grant's balance, and the overdrafts", rows_of::<BudgetRow>(),
            |of: OfBudgets, _| of.request()),
        Route::table("/v1/budgets/statements/{month}", "How each balance has moved in a period", rows_of::<BudgetStatementRow>(),
            |of: OfBudgetStatement, _| of.request()),
        Route::table("/v1/budgets/notices", "The notices about grants, and their delivery", rows_of::<NoticeRow>(),
            |Nothing {}, _| Ok(ListNotices)),
    ]
}

#[rustfmt::skip]
fn about_the_ledger() -> Vec<Route> {
    vec![
        Route::table("/v1/findings", "What is wrong in the data", rows_of::<FindingRow>(),
            |of: OfFindings, clock| of.which(clock).map(ListFindings)),
        Route::table("/v1/findings/causes", "The findings by cause", rows_of::<CauseRow>(),
            |of: OfFindings, clock| of.which(clock).map(ListCauses)),
        Route::table("/v1/corrections", "The corrections", rows_of::<CorrectionRow>(),
            |Nothing {}, _| Ok(ListCorrections)),
        Route::table("/v1/imports", "The imports", rows_of::<ImportRow>(),
            |Nothing {}, _| Ok(ListStatus::Imports)),
        Route::table("/v1/partitions", "Kafka's partitions, and the lag of each", rows_of::<PartitionRow>(),
            |Nothing {}, _| Ok(ListStatus::Partitions)),
        Route::table("/v1/quarantine", "The messages that could not be taken", rows_of::<QuarantineRow>(),
            |OfTopic { topic }, _| Ok(ListQuarantine { topic })),
    ]
}

fn send_text(text: String, replies: &Replies) -> sledger_api::Result<()> {
    Ok(replies.writer().write_all(text.as_bytes())?)
}

fn report(name: ReportName) -> Route {
    let rows = match name {
        ReportName::Usage => rows_of::<UsageRow>(),
        ReportName::Accounts => rows_of::<AccountsRow>(),
        ReportName::Gpus => rows_of::<GpusRow>(),
        ReportName::NoConsume => rows_of::<NoConsumeRow>(),
        ReportName::Utilization => rows_of::<UtilizationRow>(),
        ReportName::Waits => rows_of::<WaitsRow>(),
        ReportName::Efficiency => rows_of::<EfficiencyRow>(),
        ReportName::Waste => rows_of::<WasteRow>(),
        ReportName::Lost => rows_of::<LostRow>(),
        ReportName::Energy => rows_of::<EnergyRow>(),
        ReportName::Idle => rows_of::<IdleRow>(),
        ReportName::Active => rows_of::<ActiveRow>(),
    };
    Route::table(
        &format!("{REPORTS}/{name}"),
        report_summary(name),
        rows,
        move |of: OfReport, clock| of.request(name, clock),
    )
}
