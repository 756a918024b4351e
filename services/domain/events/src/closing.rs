//! A month's statement, as it was billed.

use sledger_slurm::time::UnixSeconds;

use crate::{Details, Text, records};

records! {
    pub struct Closing {
        pub month: String,
        pub author: String,
        pub reason: Option<String>,
        pub doubts: Vec<String>,
        pub corrections: u32,
        pub part: u32,
        pub lines: Vec<BilledLine>,
        pub waived: Vec<WaivedDoubt>,
        pub evidence: Option<Evidence>,
        pub recorded_at: Option<UnixSeconds>,
        pub has_reservation_prices: bool,
        pub revision: u32,
        pub invoices: Vec<InvoiceHead>,
    }

    #[derive(Default)]
    pub struct InvoiceHead {
        pub number: String,
        pub issued_on: String,
        pub account: Option<String>,
        pub amount_millionths: i64,
        pub decimals: u32,
        pub centre: Details,
        pub attributes: Details,
        pub full_names: Details,
        pub shares: Vec<PayerShare>,
        pub replaces: Vec<String>,
    }

    pub struct PayerShare {
        pub since: String,
        pub pi: Option<String>,
        pub code: Option<String>,
        pub amount_millionths: i64,
    }

    #[derive(Default)]
    pub struct WaivedDoubt {
        pub code: String,
        pub month: Option<String>,
        pub subject: Option<String>,
        pub count: Option<u64>,
        pub job: Option<String>,
        pub at: Option<UnixSeconds>,
    }

    #[derive(Copy, serde::Deserialize)]
    pub struct Evidence {
        pub kind: EvidenceKind,
        pub runs: u64,
        pub proved_at: Option<UnixSeconds>,
    }

    #[derive(Copy, serde::Deserialize)]
    #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
    pub enum EvidenceKind {
        Files,
        Unproved,
        Proved,
    }

    pub struct BilledLine {
        pub kind: Text,
        pub usage_month: Text,
        pub account: Option<Text>,
        pub user_name: Option<Text>,
        pub partition: Option<Text>,
        pub qos: Option<Text>,
        pub job: Option<Text>,
        pub started_at: Option<UnixSeconds>,
        pub reservation: Option<Text>,
        pub tres: Text,
        pub tres_seconds: i64,
        pub rate: Option<Text>,
        pub price_billionths: Option<i64>,
        pub amount_millionths: i64,
        pub reason: Option<Text>,
    }
}

impl EvidenceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Unproved => "unproved",
            Self::Proved => "proved",
        }
    }

    pub fn find(name: &str) -> Option<Self> {
        [Self::Files, Self::Unproved, Self::Proved].into_iter().find(|kind| kind.name() == name)
    }
}
