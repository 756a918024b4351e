//! Asking threads and tasks to finish what they are doing.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Stop {
    for_threads: Arc<(Mutex<bool>, Condvar)>,
    for_tasks: watch::Sender<bool>,
}

impl Stop {
    /// A `Stop` that SIGTERM and SIGINT trigger. The signals are awaited on a separate thread, so
    /// the caller needs no async runtime.
    pub fn on_signals() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let listen = |kind| {
            let _entered = runtime.enter();
            signal(kind)
        };
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let stop = Self::default();
        let asker = stop.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
            });
            tracing::info!("stopping");
            asker.ask();
        });
        Ok(stop)
    }

    pub fn ask(&self) {
        *self.for_threads.0.lock() = true;
        self.for_threads.1.notify_all();
        self.for_tasks.send_replace(true);
    }

    pub fn is_asked(&self) -> bool {
        *self.for_threads.0.lock()
    }

    pub async fn asked(&self) {
        let _ = self.for_tasks.subscribe().wait_for(|&is_asked| is_asked).await;
    }

    /// Ends early if a stop is asked for.
    pub fn sleep(&self, duration: Duration) {
        let (is_asked, changed) = &*self.for_threads;
        changed.wait_while_for(&mut is_asked.lock(), |is_asked| !*is_asked, duration);
    }
}
