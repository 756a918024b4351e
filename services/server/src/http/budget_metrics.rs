//! Balances, for Prometheus.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use sledger_billing::budget::{Balance, Standing};

type Figure = fn(&Balance) -> Option<f64>;

const FIGURES: [(&str, &str, Figure); 6] = [
    ("granted", "An active grant's amount, in the unit of its price", |it| {
        Some(it.granted.to_f64())
    }),
    ("used", "What has been drawn from it, or is overdrawn", |it| Some(it.used.to_f64())),
    ("held", "What running jobs may still draw", |it| Some(it.held.to_f64())),
    ("remaining", "Granted less used", |it| Some(it.remaining().to_f64())),
    ("ends_timestamp_seconds", "When its period ends", |it| Some(it.period.as_ref()?.end as f64)),
    ("runs_out_timestamp_seconds", "When it ran out, or will at the recent rate", |it| {
        Some(it.runs_out_at? as f64)
    }),
];

pub fn register(balances: &[Balance], metrics: &mut Registry) {
    for (name, help, figure) in FIGURES {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        for balance in balances
            .iter()
            .filter(|it| [Standing::Active, Standing::Overdraft].contains(&it.standing))
        {
            let labels = [
                ("account", balance.account.as_str()),
                ("name", balance.name()),
                ("unit", balance.unit.name()),
                ("cluster", balance.cluster.as_deref().unwrap_or_default()),
                ("id", balance.grant.as_ref().map_or("", |grant| &grant.id)),
            ];
            if let Some(value) = figure(balance) {
                family
                    .get_or_create(&labels.map(|(label, text)| (label, text.to_owned())).to_vec())
                    .set(value);
            }
        }
        metrics.register(format!("budget_{name}"), help, family);
    }
}
