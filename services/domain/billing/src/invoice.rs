//! An invoice: one account's lines of a statement, in the currency's own decimals.

use sledger_events::{Details, InvoiceHead, PayerShare};
use sledger_rollup::Month;

use crate::Money;

#[derive(Clone, Debug)]
pub struct Invoice {
    pub month: Month,
    /// A draft's head has no number and no date.
    pub head: InvoiceHead,
    pub clusters: Vec<String>,
    /// Each with its cluster.
    pub shares: Vec<(String, PayerShare)>,
    pub lines: Vec<InvoiceLine>,
}

/// The lines of a statement that have the same user, resource, price and reason.
#[derive(Clone, Debug, Default)]
pub struct InvoiceLine {
    pub cluster: String,
    pub kind: String,
    pub usage_month: String,
    pub user: Option<String>,
    pub reservation: Option<String>,
    pub tres: String,
    pub jobs: u64,
    /// The first few.
    pub job_ids: Vec<String>,
    pub quantity: f64,
    pub unit: String,
    pub price_billionths: Option<i64>,
    /// As the statement has it.
    pub exact: Money,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum InvoiceKind {
    Invoice,
    #[strum(serialize = "credit note")]
    CreditNote,
}

/// The `serial`th invoice of a month, counted over all its closings, void or not.
pub fn invoice_number(prefix: &str, month: Month, serial: u64) -> String {
    format!("{prefix}{month}-{serial:04}")
}

/// Clusters share an invoice only if they agree on this. Otherwise one PI would be sent another's
/// charges.
pub fn payer(head: &InvoiceHead) -> (Option<String>, Details) {
    (head.account.clone(), head.attributes.clone())
}

impl Invoice {
    pub fn is_draft(&self) -> bool {
        self.head.number.is_empty()
    }

    pub fn kind(&self) -> InvoiceKind {
        if self.exact() < Money::ZERO { InvoiceKind::CreditNote } else { InvoiceKind::Invoice }
    }

    /// The account's total in the statement.
    pub fn exact(&self) -> Money {
        self.lines.iter().map(|line| line.exact).sum()
    }

    pub fn rounded(&self, amount: Money) -> Money {
        amount.rounded(self.head.decimals)
    }

    /// It is rounded once, so it is within half a cent of the statement however many lines it has.
    pub fn total(&self) -> Money {
        self.rounded(self.exact())
    }

    /// What makes the rounded lines add up to the total.
    pub fn rounding(&self) -> Money {
        self.total() - self.lines.iter().map(|line| self.rounded(line.exact)).sum()
    }

    /// The amounts of `shares`, rounded. Any difference from the rounding of their sum is in the last.
    pub fn rounded_shares(&self) -> Vec<Money> {
        let exact = self.shares.iter().map(|(_, it)| Money::from_millionths(it.amount_millionths));
        let mut rounded: Vec<Money> = exact.clone().map(|it| self.rounded(it)).collect();
        let difference = self.rounded(exact.sum()) - rounded.iter().copied().sum();
        rounded.last_mut().into_iter().for_each(|last| *last = *last + difference);
        rounded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total_and_rounding(decimals: u32, amounts: &[&str]) -> String {
        let line =
            |amount: &&str| InvoiceLine { exact: amount.parse().unwrap(), ..Default::default() };
        let invoice = Invoice {
            month: "2025-03".parse().unwrap(),
            head: InvoiceHead { decimals, ..Default::default() },
            clusters: Vec::new(),
            shares: Vec::new(),
            lines: amounts.iter().map(line).collect(),
        };
        format!("{:.2} {:.2}", invoice.total(), invoice.rounding())
    }

    #[test]
    fn the_total_is_rounded_once_and_the_lines_are_made_to_add_up_to_it() {
        assert_eq!(total_and_rounding(2, &["0.004", "0.004", "0.004"]), "0.01 0.01");
        assert_eq!(total_and_rounding(2, &["-1.005", "-1.005"]), "-2.01 0.01");
        assert_eq!(total_and_rounding(2, &["-0.004"]), "0.00 0.00");
        assert_eq!(total_and_rounding(0, &["100.5", "0.5"]), "101.00 -1.00");
    }
}
