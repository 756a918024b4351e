//! Grants in the store, and the record of what was done about them.

use itertools::Itertools;
use sledger_billing::budget::{Grant, grants_in_force};
use sledger_events::avro::Avro;
use sledger_events::{Action, Body, Delivery, Event, LimitChanges, Notice};
use sledger_normalizer::{Corrections, NameMap, Renames, Sites};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::{Result, Store};

/// What some journal entries add.
#[derive(Default)]
pub(crate) struct BudgetRows<'a> {
    notices: Vec<(UnixSeconds, &'a Notice, Vec<u8>)>,
    deliveries: Vec<(UnixSeconds, &'a Delivery)>,
    limits: Vec<(UnixSeconds, &'a str, &'a LimitChanges)>,
}

impl<'a> BudgetRows<'a> {
    pub fn add(&mut self, event: &'a Event, at: UnixSeconds, renames: &'a NameMap) {
        match &event.body {
            Body::Notice(notice) => self.notices.push((at, notice, notice.encoded())),
            Body::Delivery(delivery) => self.deliveries.push((at, delivery)),
            Body::Limits(limits) => self.limits.push((at, renames.of(&event.cluster), limits)),
            _ => {}
        }
    }
}

/// Under their present names. A grant for all clusters follows a rename on which they all agree.
fn renamed(mut grant: Grant, corrections: &Corrections, sites: &Sites) -> Grant {
    let terms = &mut grant.terms;
    terms.cluster = terms.cluster.take().map(|name| corrections.cluster_names().of(&name).into());
    let present = |name: &str, names: fn(&Renames) -> &NameMap| -> String {
        let on = |cluster: &str| names(&sites.get(cluster).renames).of(name).to_owned();
        let clusters = sites.iter().map(|(cluster, _)| cluster).filter(|it| !it.is_empty());
        let agreed = || clusters.map(on).dedup().exactly_one().unwrap_or_else(|_| on(""));
        terms.cluster.as_deref().map_or_else(agreed, on)
    };
    let user = terms.user.as_deref().map(|user| present(user, |it| &it.users));
    (terms.account, terms.user) = (present(&terms.account, |it| &it.accounts), user);
    grant
}

impl Store {
    pub(crate) fn set_grants(&self, corrections: &Corrections, sites: &Sites) -> Result<()> {
        let decisions =
            corrections.in_force().filter_map(|issued| match &issued.correction.action {
                Action::SetGrants(set) => Some((issued.id.as_str(), set)),
                _ => None,
            });
        let grants = grants_in_force(decisions).into_iter();
        let grants = grants.map(|grant| renamed(grant, corrections, sites)).collect_vec();
        let rows = Columns::of(&grants)
            .text("id", |it| it.id.as_str())
            .text("account", |it| it.terms.account.as_str())
            .text("name", |it| it.terms.name.as_str())
            .text("unit", |it| it.terms.unit.as_str())
            .int("amount_millionths", |it| it.terms.amount_millionths)
            .int("starts_at", |it| it.terms.starts_at)
            .int("ends_at", |it| it.terms.ends_at)
            .text("timezone", |it| it.terms.timezone.as_str())
            .text("cluster", |it| it.terms.cluster.as_deref())
            .text("user_name", |it| it.terms.user.as_deref())
            .text("partition", |it| it.terms.partition.as_deref())
            .text("qos", |it| it.terms.qos.as_deref())
            .uint("renewal_months", |it| it.terms.renewal_months)
            .int("carry_over_millionths", |it| it.terms.carry_over_millionths)
            .text("taken_from", |it| it.terms.taken_from.as_deref());
        self.clear("grants")?;
        self.append("grants", &rows.finish())
    }

    pub(crate) fn add_budget_rows(&self, rows: &BudgetRows<'_>) -> Result<()> {
        let notices = Columns::of(&rows.notices)
            .text("id", |(_, notice, _)| notice.id.as_str())
            .int("raised_at", |(at, ..)| *at)
            .bytes("notice", |(.., bytes)| &bytes[..]);
        self.append("notices", &notices.finish())?;
        let deliveries = Columns::of(&rows.deliveries)
            .text("notice", |(_, it)| it.notice.as_str())
            .text("destination", |(_, it)| it.destination.as_str())
            .int("ended_at", |(at, _)| *at)
            .text("refusal", |(_, it)| it.refusal.as_deref());
        self.append("deliveries", &deliveries.finish())?;
        let changes =
            rows.limits.iter().flat_map(|all| all.2.changes.iter().map(move |it| (all, it)));
        let changes = changes.collect_vec();
        let changes = Columns::of(&changes)
            .text("cluster", |((_, cluster, _), _)| *cluster)
            .uint("sequence", |((.., all), _)| all.sequence)
            .int("changed_at", |((at, ..), _)| *at)
            .text("author", |((.., all), _)| all.author.as_str())
            .text("account", |(_, it)| it.association.account.as_str())
            .text("user_name", |(_, it)| it.association.user.as_deref())
            .text("partition", |(_, it)| it.association.partition.as_deref())
            .text("tres", |(_, it)| it.tres.as_str())
            .ulong("before_minutes", |(_, it)| it.before_minutes)
            .ulong("after_minutes", |(_, it)| it.after_minutes)
            .ulong("original_minutes", |(_, it)| it.original_minutes)
            .flag("is_release", |(_, it)| it.is_release);
        self.append("limit_changes", &changes.finish())?;
        let completed =
            rows.limits.iter().filter_map(|(_, cluster, all)| Some((*cluster, all.completes?)));
        let completed = completed.collect_vec();
        let completed =
            Columns::of(&completed).text("cluster", |it| it.0).uint("sequence", |it| it.1);
        self.append("completed_limits", &completed.finish())
    }
}
