//! The tap's /metrics.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use super::SpoolSlot;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Default)]
pub struct Metrics {
    events: Counter,
    misses: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub fn count_events(&self, count: usize) {
        self.events.inc_by(count as u64);
    }

    pub fn count_miss(&self, reason: &'static str) {
        self.misses.get_or_create(&[("reason", reason)]).inc();
    }

    /// Returns once it listens.
    pub async fn serve(&self, address: SocketAddr, spool: SpoolSlot) -> io::Result<()> {
        let (mut registry, unsent) =
            (Registry::with_prefix("sledger_tap"), Gauge::<i64>::default());
        registry.register("events", "Events written to the spool", self.events.clone());
        registry.register(
            "misses",
            "Messages and connections that were forwarded to slurmdbd but not recorded",
            self.misses.clone(),
        );
        registry.register(
            "unsent_bytes",
            "Bytes in the spool that Kafka has not yet acknowledged",
            unsent.clone(),
        );
        let registry = Arc::new(registry);
        let answer = move || async move {
            unsent.set(spool.get().and_then(|spool| spool.size().ok()).unwrap_or(0).cast_signed());
            let mut text = String::new();
            let _ = encode(&mut text, &registry);
            ([(CONTENT_TYPE, OPEN_METRICS)], text)
        };
        let listener = TcpListener::bind(address).await?;
        tracing::info!("/metrics on http://{}", listener.local_addr()?);
        tokio::spawn(
            axum::serve(listener, Router::new().route("/metrics", get(answer))).into_future(),
        );
        Ok(())
    }
}
