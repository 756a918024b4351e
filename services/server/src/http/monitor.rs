//! /healthz, and /metrics for Prometheus.

use std::sync::Arc;

use anyhow::Result;
use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use sledger_api::{Identity, Role};
use sledger_service::classify;
use sledger_service::host::Server as _;

use super::budget_metrics;
use super::problems::Refusal;
use crate::server::Server;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn health(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    match &server.activity().outages[..] {
        [] => (StatusCode::OK, "ok\n".into()),
        outages => (StatusCode::SERVICE_UNAVAILABLE, outages.join("\n") + "\n"),
    }
}

/// Balances name accounts, so they are only for a caller who may read everything.
pub async fn metrics(
    State(server): State<Arc<Server>>,
    caller: Option<Extension<Identity>>,
) -> Response {
    let with_budgets = caller.is_some_and(|identity| identity.role >= Role::Analyst);
    match tokio::task::spawn_blocking(move || render(&server, with_budgets))
        .await
        .unwrap_or_else(|panic| Err(panic.into()))
    {
        Ok(text) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(error) => Refusal(classify(error)).into_response(),
    }
}

/// Gauges, each with its values of `labels`.
fn gauges<const N: usize>(
    labels: [&'static str; N],
    rows: impl IntoIterator<Item = ([String; N], i64)>,
) -> Family<Vec<(&'static str, String)>, Gauge> {
    let family = Family::<_, Gauge>::default();
    for (values, value) in rows {
        family.get_or_create(&labels.into_iter().zip(values).collect()).set(value);
    }
    family
}

fn render(server: &Server, with_budgets: bool) -> Result<String> {
    let ledger = server.live.read()?;
    let (activity, vitals) = (server.activity(), ledger.query().vitals()?);
    let lag = server
        .lag(ledger.query())?
        .into_iter()
        .map(|((topic, partition), lag)| ([topic, partition.to_string()], lag));
    let quarantined = vitals.quarantined.into_iter().map(|(topic, count)| ([topic], count));
    let findings =
        vitals.findings.into_iter().map(|(cluster, kind, count)| ([cluster, kind], count));
    let ages =
        vitals.newest_event_at.into_iter().map(|(cluster, at)| ([cluster], server.now() - at));
    let proved =
        vitals.proved_to.into_iter().map(|(cluster, at)| ([cluster.to_string()], at.unwrap_or(0)));

    let mut metrics = Registry::with_prefix("sledger");
    metrics.register(
        "healthy",
        "1 unless /healthz reports an outage",
        ConstGauge::new(i64::from(activity.outages.is_empty())),
    );
    metrics.register(
        "events",
        "Events taken from Kafka or Slurm, new or not",
        ConstCounter::new(activity.events),
    );
    metrics.register(
        "lag_messages",
        "Messages in Kafka that are not yet in the store",
        gauges(["topic", "partition"], lag),
    );
    metrics.register(
        "quarantined_messages",
        "Messages that could not be taken",
        gauges(["topic"], quarantined),
    );
    metrics.register(
        "findings",
        "Findings that are not acknowledged",
        gauges(["cluster", "kind"], findings),
    );
    metrics.register(
        "newest_event_age_seconds",
        "Time since the moment of a cluster's newest event",
        gauges(["cluster"], ages),
    );
    metrics.register(
        "proved_to_timestamp_seconds",
        "The time up to which a collected cluster is proved complete, or 0",
        gauges(["cluster"], proved),
    );
    let waiting = ledger.query().notices()?.iter().map(|it| it.waiting().count()).sum::<usize>();
    metrics.register(
        "waiting_notices",
        "Messages about grants that have not been delivered yet",
        ConstGauge::new(waiting as i64),
    );
    if with_budgets {
        budget_metrics::register(&ledger.query().balances(&[], server.now())?.0, &mut metrics);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics)?;
    Ok(text)
}
