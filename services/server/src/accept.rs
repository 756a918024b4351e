//! Taking connections, up to a limit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sledger_daemon::Stop;
use tokio::sync::Semaphore;

/// Further callers wait their turn. Each listener has its own, so a crowd at one closes no other.
const CONNECTIONS: u32 = 256;
/// How long a stop waits for the commands that are running.
const GRACE: Duration = Duration::from_secs(20);

/// Serves each connection in a task of its own, until a stop is asked for.
pub async fn each<L, S, F: Future<Output: Send> + Send + 'static>(
    listener: L,
    accept: impl Fn(&L, &mut std::task::Context<'_>) -> std::task::Poll<io::Result<S>>,
    stop: Stop,
    serve: impl Fn(S) -> F,
) -> anyhow::Result<()> {
    let turns = Arc::new(Semaphore::new(CONNECTIONS as usize));
    loop {
        let next = async {
            (
                turns.clone().acquire_owned().await,
                std::future::poll_fn(|context| accept(&listener, context)).await,
            )
        };
        let (turn, accepted) = tokio::select! {
            biased;
            () = stop.asked() => break,
            next = next => next,
        };
        match accepted {
            Ok(stream) => {
                let serving = serve(stream);
                tokio::spawn(async move { drop((serving.await, turn)) });
            }
            Err(error) => {
                tracing::warn!("a connection could not be taken: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    if tokio::time::timeout(GRACE, turns.acquire_many(CONNECTIONS)).await.is_err() {
        tracing::warn!("some commands are still running, and are cut off");
    }
    Ok(())
}
