//! The rules of a bill. They are pure: they see no store and no clock.
//!
//! `queries/statement.sql` chooses prices, rounds and settles in SQL, for speed. The service's test
//! `pure_rules` checks that SQL against the functions here.

pub mod budget;
mod checklist;
mod closing;
mod coverage;
mod doubt;
mod invoice;
mod money;
pub mod prices;
mod settlement;
mod totals;
mod vocabulary;
mod waivers;
mod wording;

pub use checklist::{Gaps, Pricing, Records, skipped_month};
pub use closing::ClosingPart;
pub use coverage::{Coverage, ProofComparison, ProvedPeriod, UnmatchedRun, Verdict};
pub use doubt::{Code, Doubt, Quantity, UnknownCode};
pub use invoice::{Invoice, InvoiceKind, InvoiceLine, invoice_number, payer};
pub use money::{BadAmount, BadPrice, Money, charge, check_price, parse_price, scaled};
pub use settlement::{Settlement, Standing, months_settled_in};
pub use totals::Reconciliation;
pub use vocabulary::{NameKind, StatementTable};
pub use waivers::waived_by;

/// A server that keeps up with Kafka never has this many messages left to read.
pub const MOST_LAG_MESSAGES: u64 = 10_000;
