//! /healthz, /metrics for Prometheus, and /factors for a feed.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::{Factors, Server};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn answer(listener: TcpListener, server: Arc<Server>, publishes_factors: bool) {
    let mut routes = Router::new().route("/healthz", get(health)).route("/metrics", get(metrics));
    if publishes_factors {
        routes = routes.route("/factors/{cluster}", get(factors));
    }
    // It retries a failed accept by itself, and so never ends.
    let _ = axum::serve(listener, routes.with_state(server)).await;
}

async fn health(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    match &server.troubles()[..] {
        [] => (StatusCode::OK, "ok\n".into()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n"),
    }
}

async fn metrics(State(server): State<Arc<Server>>) -> Response {
    respond(OPEN_METRICS, move || render(&server)).await
}

async fn factors(State(server): State<Arc<Server>>, Path(cluster): Path<String>) -> Response {
    let write = move || {
        let factors =
            Factors::of(server.live.read()?.store(), &cluster, server.now(), Some(&server))?;
        Ok(serde_json::to_string(&factors)?)
    };
    respond("application/json", write).await
}

async fn respond(
    media_type: &'static str,
    write: impl FnOnce() -> Result<String> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(write).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(text) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")).into_response(),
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

fn render(server: &Server) -> Result<String> {
    let ledger = server.live.read()?;
    let (pulse, vitals) = (server.pulse(ledger.store())?, ledger.store().vitals()?);
    let lag = pulse
        .lag
        .into_iter()
        .map(|((topic, partition), lag)| ([topic, partition.to_string()], lag));
    let quarantined = vitals.quarantined.into_iter().map(|(topic, count)| ([topic], count));
    let findings =
        vitals.findings.into_iter().map(|(cluster, kind, count)| ([cluster, kind], count));
    let ages =
        vitals.newest_event_at.into_iter().map(|(cluster, at)| ([cluster], server.now() - at));

    let mut metrics = Registry::with_prefix("sledger");
    metrics.register(
        "healthy",
        "1 unless /healthz names a trouble",
        ConstGauge::new(i64::from(pulse.troubles.is_empty())),
    );
    metrics.register(
        "events",
        "Events taken from Kafka or Slurm, new or not",
        ConstCounter::new(pulse.events),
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
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics)?;
    Ok(text)
}
