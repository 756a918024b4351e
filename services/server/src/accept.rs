//! Taking connections, up to a limit.
//!
//! At the limit, a new caller takes the place of the oldest connection that no known caller is using.
//! If there is none, they are refused at once. So no one waits for a connection that sits idle.

use std::any::Any;
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use sledger_api::Error;
use sledger_daemon::Stop;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::task::{AbortHandle, JoinSet};

/// Each listener has its own, so too many callers at one close no other.
const CONNECTIONS: usize = 256;
pub const FULL: Error = Error::ServerFull { most: CONNECTIONS };
/// How long a stop waits for the commands that are running.
const GRACE: Duration = Duration::from_secs(20);
const REFUSAL_TIME: Duration = Duration::from_secs(1);

/// A connection's place among the others.
#[derive(Clone, Default)]
pub struct Seat(Arc<Mutex<Option<Weak<dyn Any + Send + Sync>>>>);

impl Seat {
    /// No one else gets the place for as long as `work` is held.
    pub fn keep_for(&self, work: &Arc<impl Any + Send + Sync>) {
        let work: Arc<dyn Any + Send + Sync> = work.clone();
        *self.0.lock() = Some(Arc::downgrade(&work));
    }

    fn is_kept(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|work| work.strong_count() > 0)
    }
}

/// Serves each connection in a task of its own, until a stop is asked for. `refusal` is what a
/// caller for whom there is no room is sent.
pub async fn each<L, S, A, F>(
    listener: L,
    accept: impl Fn(&L, &mut Context<'_>) -> Poll<io::Result<(S, A)>>,
    stop: Stop,
    refusal: Vec<u8>,
    serve: impl Fn(S, Seat) -> F,
) -> anyhow::Result<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output: Send> + Send + 'static,
{
    let (mut served, mut refused) = (JoinSet::new(), JoinSet::new());
    let mut oldest_first = VecDeque::<(Seat, AbortHandle)>::new();
    loop {
        let accepted = tokio::select! {
            biased;
            () = stop.asked() => break,
            accepted = std::future::poll_fn(|context| accept(&listener, context)) => accepted,
        };
        while served.try_join_next().is_some() || refused.try_join_next().is_some() {}
        oldest_first.retain(|(_, task)| !task.is_finished());
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("a connection could not be taken: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        if oldest_first.len() >= CONNECTIONS {
            let unused = oldest_first.iter().position(|(seat, _)| !seat.is_kept());
            match unused.and_then(|at| oldest_first.remove(at)) {
                Some((_, task)) => task.abort(),
                None if refused.len() >= CONNECTIONS => continue,
                None => {
                    refused
                        .spawn(tokio::time::timeout(REFUSAL_TIME, refuse(stream, refusal.clone())));
                    continue;
                }
            }
        }
        let seat = Seat::default();
        let serving = serve(stream, seat.clone());
        oldest_first.push_back((seat, served.spawn(async move { drop(serving.await) })));
        // So that each caller is heard before a flood of others can take their place.
        tokio::task::yield_now().await;
    }
    drop(listener);
    if tokio::time::timeout(GRACE, async { while served.join_next().await.is_some() {} })
        .await
        .is_err()
    {
        tracing::warn!("some commands are still running, and are cut off");
    }
    Ok(())
}

/// What the caller has sent is read, since closing before that could lose them the refusal.
async fn refuse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    refusal: Vec<u8>,
) -> io::Result<u64> {
    stream.write_all(&refusal).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}
