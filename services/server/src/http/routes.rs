//! The API's routes. Each stands for a command line, so that it answers as that command does.

use sledger_daemon::config::Role::{self, Analyst, User};

pub struct Route {
    /// A part in braces is the command's last word.
    pub path: &'static str,
    pub command: &'static str,
    pub role: Role,
    pub summary: &'static str,
    /// The command's options that a query string may give.
    pub options: &'static [&'static str],
    /// The option that chooses a table's format; none if the answer is text.
    pub format_option: Option<&'static str>,
}

impl Route {
    /// Whether a query comes as the request's body.
    pub fn is_posted(&self) -> bool {
        self.command.starts_with("sql")
    }

    pub fn subject(&self) -> Option<&'static str> {
        Some(self.path.split_once('{')?.1.split_once('}')?.0)
    }
}

const fn table(
    path: &'static str,
    command: &'static str,
    role: Role,
    summary: &'static str,
    options: &'static [&'static str],
) -> Route {
    Route { path, command, role, summary, options, format_option: Some("format") }
}

const OF_STATEMENTS: &[&str] = &["cluster", "account"];
const OF_FINDINGS: &[&str] = &["cluster", "from", "to", "kind", "cause"];

#[rustfmt::skip]
pub const ROUTES: &[Route] = &[
    table("/v1/whoami", "whoami", User, "Who the server takes the caller for", &[]),
    table("/v1/clusters", "status --lag", User, "The clusters, and how far behind each the ledger is", &[]),
    table("/v1/reports", "report", User, "The named reports", &[]),
    table("/v1/reports/{name}", "report", User, "A named report", &["cluster", "from", "to", "by"]),
    table("/v1/rates", "rate list", User, "The prices", &["cluster"]),
    table("/v1/statements/{month}", "statement", User, "A statement by account, TRES and price", OF_STATEMENTS),
    table("/v1/statements/{month}/jobs", "statement --jobs", User, "A statement's every line", OF_STATEMENTS),
    table("/v1/statements/{month}/totals", "statement --totals", User, "Each account's total, as billed and as now known", OF_STATEMENTS),
    table("/v1/statements/{month}/changes", "statement --changes", User, "What has changed since a month was closed", OF_STATEMENTS),
    Route { format_option: Some("table"), ..table("/v1/shares", "sshare --all", User, "The fair-share tree", &["cluster", "now"]) },
    table("/v1/jobs/{job}", "explain", User, "A job's runs and steps", &["cluster"]),
    Route { format_option: None, ..table("/v1/jobs/{job}/explanation", "explain", User, "A job's events, repairs and charge", &["cluster"]) },
    table("/v1/findings", "findings --each", Analyst, "What is wrong in the data", OF_FINDINGS),
    table("/v1/findings/causes", "findings --causes", Analyst, "The findings by cause", OF_FINDINGS),
    table("/v1/corrections", "correct list", Analyst, "The corrections", &[]),
    table("/v1/imports", "status --imports", Analyst, "The imports", &[]),
    table("/v1/partitions", "status --partitions", Analyst, "Kafka's partitions, and the lag of each", &[]),
    table("/v1/quarantine", "quarantine list", Analyst, "The messages that could not be taken", &["topic"]),
    table("/v1/sql", "sql --file=-", Analyst, "The answer to a query in DuckDB's SQL", &[]),
];

/// Each format's name and media type. The first is the default.
pub const FORMATS: [(&str, &str); 5] = [
    ("json", "application/json"),
    ("csv", "text/csv; charset=utf-8"),
    ("arrow", "application/vnd.apache.arrow.stream"),
    ("parquet", "application/vnd.apache.parquet"),
    ("table", TEXT),
];
pub const TEXT: &str = "text/plain; charset=utf-8";

/// Holds a command's messages, percent-encoded.
pub const WARNINGS: &str = "sledger-warnings";
