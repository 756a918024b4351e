//! Progress and messages, on standard error.

use std::fmt;
use std::io;
use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use sledger_words::printable;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Drawn only if standard error is a terminal.
static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
});

/// `total` is 0 if it is unknown.
pub fn show_progress(task: &str, done: u64, total: u64) {
    if BAR.is_finished() {
        BAR.reset();
    }
    BAR.set_message(if total == 0 {
        format!("{task} ({} MB)", done / 1_000_000)
    } else {
        task.to_owned()
    });
    BAR.update(|state| {
        state.set_len(total);
        state.set_pos(done.min(total));
    });
    if done == total {
        clear_progress();
    }
}

pub fn clear_progress() {
    BAR.finish_and_clear();
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer,
        event: &Event<'_>,
    ) -> fmt::Result {
        clear_progress();
        let label = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        writeln!(out, "sledger: {label}{}", message.lines().map(printable).format("\n"))
    }
}

/// Only the first choice of a log counts.
pub fn start_logging() {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).log_internal_errors(false);
    let _ = tracing::subscriber::set_global_default(
        log.with_max_level(Level::INFO).event_format(Plain).finish(),
    );
}
