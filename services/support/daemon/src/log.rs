//! Logs on standard error, as text or JSON.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::Level;

use crate::config::{Log, LogFormat, LogLevel};

pub fn start_logging(log: Log) {
    let level = match log.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let builder = tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level);
    // It would report a closed stderr on stderr, and panic.
    let builder = builder.log_internal_errors(false);
    // Only the first call counts.
    let _ = match log.format {
        LogFormat::Text => builder.with_target(false).try_init(),
        LogFormat::Json => builder.json().flatten_event(true).try_init(),
    };
}

/// A failure of something that is retried until it works. It is logged when it begins, at most once
/// a minute while it lasts, and when it ends.
pub struct Outage {
    subject: &'static str,
    /// The latest message, and when one was last logged.
    current: Mutex<Option<(String, Instant)>>,
}

impl Outage {
    const REMINDER: Duration = Duration::from_secs(60);

    pub const fn new(subject: &'static str) -> Self {
        Self { subject, current: Mutex::new(None) }
    }

    pub fn raise(&self, message: impl ToString) {
        let (mut current, message) = (self.current.lock(), message.to_string());
        let logged_at = current.take().map(|(_, at)| at).filter(|at| at.elapsed() < Self::REMINDER);
        if logged_at.is_none() {
            tracing::warn!("{}: {message}", self.subject);
        }
        *current = Some((message, logged_at.unwrap_or_else(Instant::now)));
    }

    pub fn clear(&self) {
        if self.current.lock().take().is_some() {
            tracing::info!("{}: working again", self.subject);
        }
    }

    pub fn describe(&self) -> Option<String> {
        self.current.lock().as_ref().map(|(message, _)| format!("{}: {message}", self.subject))
    }
}
