//! Closings in the store, as the journal has them.

use itertools::Itertools;
use sledger_billing::{ClosingPart, waived_by};
use sledger_events::avro::Avro;
use sledger_events::{Action, Closing, ClosingRef};
use sledger_normalizer::Corrections;
use sledger_organisation::{Centre, key};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sql::{list, params, statement};
use crate::{Changes, Result, Store};

pub(crate) const SQL: &str = include_str!("../../../../queries/store/closings.sql");

/// Each with its month.
fn voided_by(corrections: &Corrections) -> Vec<(&str, &ClosingRef)> {
    let reopenings = corrections.in_force().filter_map(|issued| match &issued.correction.action {
        Action::Reopen(reopen) => Some(reopen),
        _ => None,
    });
    reopenings
        .flat_map(|it| it.closings.iter().map(|closing| (it.month.as_str(), closing)))
        .collect()
}

impl Store {
    /// Notes which closings are void, if that differs from `before`.
    pub(crate) fn set_reopenings(
        &self,
        [before, now]: [&Corrections; 2],
        changes: &mut Changes,
    ) -> Result<()> {
        let voided = voided_by(now);
        if voided == voided_by(before) {
            return Ok(());
        }
        // A void closing no longer settles the months before it.
        ["reopenings", "settled_months"].into_iter().try_for_each(|table| self.clear(table))?;
        changes.has_new_closings = true;
        let rows = Columns::of(&voided)
            .text("recorded_cluster", |(_, closing)| closing.cluster.as_str())
            .text("month", |(month, _)| *month)
            .uint("revision", |(_, closing)| closing.revision);
        self.append("reopenings", &rows.finish())
    }

    pub(crate) fn revise_closings(&self) -> Result<()> {
        self.run_script(statement(SQL, "revise"))
    }

    pub fn has_closings(&self) -> Result<bool> {
        Ok(self.one::<(bool,)>(statement(SQL, "has_any"), &[])?.0)
    }

    /// The parts that the store has with the month and revision of `closing`. `cluster` is as the
    /// journal names it.
    pub fn closing_parts(&self, cluster: &str, closing: &Closing) -> Result<Vec<ClosingPart>> {
        self.map_rows(
            statement(SQL, "parts"),
            &params!["cluster" => cluster, "month" => closing.month, "revision" => closing.revision],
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
            "cluster" => cluster, "month" => closing.month, "revision" => closing.revision, "closed_at" => closed_at, "part" => closing.part,
            "author" => closing.author, "reason" => closing.reason, "corrections" => closing.corrections,
            "doubts" => list(&closing.doubts), "recorded_at" => closing.recorded_at,
            "has_reservation_prices" => closing.has_reservation_prices, "amount_millionths" => part.amount_millionths,
            "evidence" => evidence.map(|it| it.kind.name()),
            "proved_runs" => evidence.map(|it| it.runs), "proved_at" => evidence.and_then(|it| it.proved_at),
        ];
        let is_taken = |other: &ClosingPart| other.part == part.part || part.conflicts_with(other);
        if self.closing_parts(cluster, closing)?.iter().any(is_taken) {
            return Ok(());
        }
        self.execute(statement(SQL, "add"), &params)?;
        self.unsettle(
            self.cluster_renames()?.of(cluster),
            closing.lines.iter().map(|line| line.usage_month.as_str()).dedup(),
        )?;
        let waived = if closing.part == 0 { waived_by(closing) } else { Vec::new() };
        let waivers = Columns::of(&waived)
            .constant("recorded_cluster", cluster)
            .uint("revision", |_| closing.revision)
            .constant("closed_month", &closing.month)
            .text("code", |doubt| doubt.code.as_str())
            .text("month", |doubt| doubt.month.as_deref())
            .text("subject", |doubt| doubt.subject.as_deref())
            .ulong("count", |doubt| doubt.count)
            .text("job", |doubt| doubt.job.as_deref())
            .int("at_s", |doubt| doubt.at);
        self.append("all_waivers", &waivers.finish())?;
        let lines = Columns::of(&closing.lines)
            .constant("recorded_cluster", cluster)
            .uint("revision", |_| closing.revision)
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
        self.append("all_billed_lines", &lines.finish())?;
        self.add_invoices(cluster, closing)
    }

    fn add_invoices(&self, cluster: &str, closing: &Closing) -> Result<()> {
        let heads = closing.invoices.iter().map(|head| (head, head.encoded())).collect_vec();
        let rows = Columns::of(&heads)
            .constant("recorded_cluster", cluster)
            .constant("month", &closing.month)
            .uint("revision", |_| closing.revision)
            .text("number", |(head, _)| head.number.as_str())
            .text("account", |(head, _)| head.account.as_deref())
            .int("amount_millionths", |(head, _)| head.amount_millionths)
            .text("currency", |(head, _)| head.centre.get(Centre::CURRENCY).map(|it| it.as_str()))
            .text("pi", |(head, _)| head.attributes.get(key::PI).map(|it| it.as_str()))
            .text("code", |(head, _)| head.attributes.get(key::CODE).map(|it| it.as_str()))
            .bytes("head", |(_, encoded)| &encoded[..]);
        self.append("all_invoices", &rows.finish())
    }
}
