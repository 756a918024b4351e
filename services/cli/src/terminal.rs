//! Results on standard output; progress and messages on standard error.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use sledger_reports::printable;
use sledger_server::{Frame, Replies};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, MakeWriter};
use tracing_subscriber::registry::LookupSpan;

/// Drawn only if standard error is a terminal.
static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
});

thread_local! {
    /// Set in a server's thread while it runs a command for someone.
    static CALLER: RefCell<Option<Replies>> = const { RefCell::new(None) };
}

/// `total` is 0 if it is unknown.
pub fn show_progress(task: &str, done: u64, total: u64) {
    if let Some(caller) = CALLER.with_borrow(Clone::clone) {
        let _ = caller.send_value(Frame::Progress, &(task, done, total));
        return;
    }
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

pub struct Output {
    stdout: BufWriter<Box<dyn Write + Send>>,
    was_written: bool,
}

impl Output {
    pub fn new(stdout: impl Write + Send + 'static) -> Self {
        Self { stdout: BufWriter::with_capacity(1 << 16, Box::new(stdout)), was_written: false }
    }

    pub fn was_written(&self) -> bool {
        self.was_written
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.was_written = true;
        self.stdout.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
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

fn plain_log(
    to: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) -> impl Subscriber + Send + Sync {
    let builder = tracing_subscriber::fmt().with_writer(to).log_internal_errors(false);
    builder.with_max_level(Level::INFO).event_format(Plain).finish()
}

/// Only the first choice of a log counts.
pub fn start_logging() {
    let _ = tracing::subscriber::set_global_default(plain_log(io::stderr));
}

/// Sends this thread's messages and progress to a server's caller while `work` runs.
pub fn for_caller<T>(caller: &Replies, work: impl FnOnce() -> T) -> T {
    let stderr = caller.clone();
    CALLER.set(Some(caller.clone()));
    let result =
        tracing::subscriber::with_default(plain_log(move || stderr.writer(Frame::Stderr)), work);
    CALLER.set(None);
    result
}
