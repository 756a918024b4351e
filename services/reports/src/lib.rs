//! Answers rendered for people and scripts: sacct, sreport, sshare, findings, explanations and invoices.

// `json!` recurses once for each member of a job's object.
#![recursion_limit = "512"]

pub mod budgets;
pub mod corrections;
pub mod cost;
pub mod explain;
pub mod findings;
pub mod grid;
pub mod invoice;
pub mod json;
pub mod proofs;
pub mod sacct;
pub mod sreport;
pub mod sshare;

/// The warning for an answer that needs a column which no record has.
pub fn lacking(what: &str) -> String {
    format!(
        "the period's records have no {what}. If Slurm recorded them, import a dump made with `sacct -o ALL`"
    )
}
