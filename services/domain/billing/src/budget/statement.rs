//! How each balance has moved in a period.

use itertools::Itertools;
use sledger_rollup::Period;

use super::book::{Book, Drawn, Flows};
use super::{Amount, Grant, Meter, Reading, Standing, Unit};

/// Of one grant over all its periods, or of an overdraft.
#[derive(Clone, Debug)]
pub struct StatementLine {
    pub account: String,
    pub name: String,
    pub unit: Unit,
    pub cluster: Option<String>,
    /// `None` for an overdraft.
    pub grant: Option<Grant>,
    pub opening: Amount,
    pub granted: Amount,
    /// In, less out.
    pub transferred: Amount,
    /// With that of refunded runs.
    pub usage: Amount,
    pub refunds: Amount,
    pub lapsed: Amount,
}

impl StatementLine {
    pub fn closing(&self) -> Amount {
        self.opening + self.granted + self.transferred - self.usage + self.refunds - self.lapsed
    }

    /// What has happened between two lines that each go back to the beginning.
    fn since(self, earlier: &Self) -> Self {
        Self {
            opening: earlier.closing(),
            granted: self.granted - earlier.granted,
            transferred: self.transferred - earlier.transferred,
            usage: self.usage - earlier.usage,
            refunds: self.refunds - earlier.refunds,
            lapsed: self.lapsed - earlier.lapsed,
            ..self
        }
    }

    fn add(&mut self, drawn: Drawn) {
        let refunds = self.unit.amount(drawn.refunded);
        self.usage += self.unit.amount(drawn.used) + refunds;
        self.refunds += refunds;
    }

    fn empty(account: &str, name: &str, unit: &Unit, cluster: &Option<String>) -> Self {
        let (grant, opening, granted, transferred, usage, refunds, lapsed) = Default::default();
        let (account, name, unit, cluster) =
            (account.into(), name.into(), unit.clone(), cluster.clone());
        Self {
            account,
            name,
            unit,
            cluster,
            grant,
            opening,
            granted,
            transferred,
            usage,
            refunds,
            lapsed,
        }
    }
}

/// Lines that have nothing but zeros are left out. If the period `is_unfinished`, what happens at its
/// very end counts too, as it does in a balance.
pub fn statement(
    meter: &Meter<'_>,
    [used, refunded]: [Reading; 2],
    period: &Period,
    is_unfinished: bool,
) -> Vec<StatementLine> {
    let flows = Flows { used: &used.curves(), refunded: &refunded.curves() };
    let mut book = Book::new(meter, period.end);
    book.advance(period.start, flows);
    let before = so_far(&book, flows);
    if is_unfinished {
        book.advance_into(period.end, flows)
    } else {
        book.advance(period.end, flows)
    }
    let lines =
        so_far(&book, flows).into_iter().zip(&before).map(|(line, before)| line.since(before));
    lines
        .filter(|it| {
            [it.opening, it.granted, it.transferred, it.usage, it.lapsed] != [Amount::ZERO; 5]
        })
        .sorted_by_cached_key(|it| {
            (it.account.clone(), it.unit.to_string(), it.grant.is_none(), it.name.clone())
        })
        .collect()
}

fn so_far(book: &Book<'_>, flows: Flows<'_>) -> Vec<StatementLine> {
    let of_grants = book.grants.iter().enumerate().map(|(number, grant @ Grant { terms, .. })| {
        let mut line =
            StatementLine::empty(&terms.account, &terms.name, &book.units[number], &terms.cluster);
        line.grant = Some(grant.clone());
        for term in book.terms[book.terms_of[number].clone()].iter().filter(|term| term.has_begun) {
            let column =
                if terms.taken_from.is_some() { &mut line.transferred } else { &mut line.granted };
            *column += terms.amount_millionths.into();
            line.transferred -= term.given_away;
            line.lapsed += term.lapsed;
            line.add(term.drawn);
        }
        line
    });
    let overdrafts = [
        (Standing::Overdraft, book.overdrafts()),
        (Standing::EarlierOverdraft, book.earlier_overdrafts(flows)),
    ];
    let overdrafts = overdrafts.into_iter().flat_map(|(standing, all)| {
        all.into_iter().map(move |(debtor, drawn)| {
            let name = standing.name_of_overdraft();
            let mut line =
                StatementLine::empty(&debtor.account, name, &debtor.unit, &debtor.cluster);
            line.add(drawn);
            line
        })
    });
    of_grants.chain(overdrafts).collect()
}
