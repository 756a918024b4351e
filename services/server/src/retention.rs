//! Expiring personal data by the site's standing rule.

use std::time::Duration;

use sledger_daemon::Stop;
use sledger_daemon::config::Retention;

use crate::server::Server;

const INTERVAL: Duration = Duration::from_secs(3600);

pub fn run(server: &Server, retention: &Retention, stop: &Stop) {
    while !stop.is_asked() {
        match sledger_service::erasure::expire(&server.live, retention, server.now()) {
            Ok(Some(users)) => {
                tracing::info!(users, "expired old personal data, as [retention] says")
            }
            Ok(None) => {}
            Err(error) => tracing::error!("old personal data could not be expired: {error:#}"),
        }
        stop.sleep(INTERVAL);
    }
}
