//! Prices and closings in the store, as the journal has them.

use itertools::Itertools;
use sledger_billing::{ClosingPart, waived_by};
use sledger_events::{Action, Closing, SetRate};
use sledger_normalizer::{Corrections, Issued};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sql::{list, params, statement};
use crate::{Changes, Result, Store};

pub(crate) const SQL: &str = include_str!("../../../../queries/store/closings.sql");

fn rates_in(corrections: &Corrections) -> impl Iterator<Item = (&Issued, &SetRate)> {
    corrections.in_force().filter_map(|issued| match &issued.correction.action {
        Action::SetRate(rate) => Some((issued, rate)),
        _ => None,
    })
}

impl Store {
    pub fn set_rates(
        &self,
        [before, corrections]: [&Corrections; 2],
        changes: &mut Changes,
    ) -> Result<()> {
        ["rates", "corrections"].into_iter().try_for_each(|table| self.clear(table))?;
        changes.may_reprice |= !rates_in(before).eq(rates_in(corrections));
        let rates = rates_in(corrections)
            .flat_map(|(issued, rate)| rate.prices.iter().map(move |price| (issued, rate, price)));
        let rates = rates.collect_vec();
        let rates = Columns::of(&rates)
            .text("rate", |(issued, ..)| issued.id.as_str())
            .uint("sequence", |(issued, ..)| issued.correction.sequence)
            .text("cluster", |(issued, ..)| {
                Some(issued.cluster.as_str()).filter(|it| !it.is_empty())
            })
            .text("partition", |(_, rate, _)| rate.partition.as_deref())
            .text("qos", |(_, rate, _)| rate.qos.as_deref())
            .text("account", |(_, rate, _)| rate.account.as_deref())
            .text("tres", |(.., price)| price.tres.as_str())
            .int("price_billionths", |(.., price)| price.billionths)
            .text("valid_from", |(_, rate, _)| rate.valid_from.as_str())
            .text("valid_until", |(_, rate, _)| rate.valid_until.as_deref())
            .text("author", |(issued, ..)| issued.correction.author.as_str())
            .text("reason", |(issued, ..)| issued.correction.reason.as_str())
            .text("reservation", |(_, rate, _)| rate.reservation.as_deref());
        self.append("rates", &rates.finish())?;
        let is_price = |issued: &Issued| matches!(issued.correction.action, Action::SetRate(_));
        let all = Columns::of(corrections.all())
            .text("kind", |issued| if is_price(issued) { "price" } else { "correction" })
            .text("cluster", |issued| Some(issued.cluster.as_str()).filter(|it| !it.is_empty()))
            .text("name", |issued| issued.id.as_str())
            .text("author", |issued| issued.correction.author.as_str())
            .int("issued_at", |issued| issued.issued_at)
            .int("recorded_at", |issued| issued.correction.recorded_at);
        self.append("corrections", &all.finish())
    }

    pub fn has_closings(&self) -> Result<bool> {
        Ok(self.one::<(bool,)>(statement(SQL, "has_any"), &[])?.0)
    }

    /// The parts that the store has of a month's closing.
    pub fn closing_parts(&self, cluster: &str, month: &str) -> Result<Vec<ClosingPart>> {
        self.map_rows(
            statement(SQL, "standing"),
            &params!["cluster" => cluster, "month" => month],
            |row| {
                let (closed_at, author, recorded_at, part, amount_millionths) = row.try_into()?;
                Ok(ClosingPart { closed_at, author, recorded_at, part, amount_millionths })
            },
        )
    }

    pub(crate) fn add_closing(
        &self,
        cluster: &str,
        closed_at: UnixSeconds,
        closing: &Closing,
    ) -> Result<()> {
        let (evidence, part) = (closing.evidence, ClosingPart::of(closing, closed_at));
        let params = params![
            "cluster" => cluster, "month" => closing.month, "closed_at" => closed_at, "part" => closing.part,
            "author" => closing.author, "reason" => closing.reason, "corrections" => closing.corrections,
            "doubts" => list(&closing.doubts), "recorded_at" => closing.recorded_at,
            "has_reservation_prices" => closing.has_reservation_prices, "amount_millionths" => part.amount_millionths,
            "evidence" => evidence.map(|it| it.kind.name()),
            "proved_runs" => evidence.map(|it| it.runs), "proved_at" => evidence.and_then(|it| it.proved_at),
        ];
        let is_taken = |other: &ClosingPart| other.part == part.part || part.conflicts_with(other);
        if self.closing_parts(cluster, &closing.month)?.iter().any(is_taken) {
            return Ok(());
        }
        self.execute(statement(SQL, "add"), &params)?;
        self.unsettle(cluster, closing.lines.iter().map(|line| line.usage_month.as_str()).dedup())?;
        let waived = if closing.part == 0 { waived_by(closing) } else { Vec::new() };
        let waivers = Columns::of(&waived)
            .constant("cluster", cluster)
            .constant("closed_month", &closing.month)
            .text("code", |doubt| doubt.code.as_str())
            .text("month", |doubt| doubt.month.as_deref())
            .text("subject", |doubt| doubt.subject.as_deref())
            .ulong("count", |doubt| doubt.count)
            .text("job", |doubt| doubt.job.as_deref())
            .int("at_s", |doubt| doubt.at);
        self.append("waivers", &waivers.finish())?;
        let lines = Columns::of(&closing.lines)
            .constant("cluster", cluster)
            .constant("month", &closing.month)
            .text("kind", |line| line.kind.as_str())
            .text("usage_month", |line| line.usage_month.as_str())
            .text("account", |line| line.account.as_deref())
            .text("user_name", |line| line.user_name.as_deref())
            .text("partition", |line| line.partition.as_deref())
            .text("qos", |line| line.qos.as_deref())
            .text("job", |line| line.job.as_deref())
            .int("started_at", |line| line.started_at)
            .text("reservation", |line| line.reservation.as_deref())
            .text("tres", |line| line.tres.as_str())
            .int("tres_seconds", |line| line.tres_seconds)
            .text("rate", |line| line.rate.as_deref())
            .int("price_billionths", |line| line.price_billionths)
            .int("amount_millionths", |line| line.amount_millionths)
            .text("reason", |line| line.reason.as_deref());
        self.append("billed_lines", &lines.finish())
    }
}
