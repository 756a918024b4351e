//! Answering the commands that come over the Unix sockets, each on a thread of its own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use sledger_daemon::Stop;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;

use crate::connection::{socket_name, with_short_path};
use crate::{Connection, Frame, GRACE, Purpose, Replies, Server, intake};

/// Further callers wait their turn.
const CALLS_AT_ONCE: u32 = 128;
/// A caller who reads nothing for this long would keep the store from folding in its log.
const LONGEST_STALL: Duration = Duration::from_secs(600);

/// A command line to run.
pub struct Call {
    pub server: Arc<Server>,
    pub invocation: serde_json::Value,
    pub uid: u32,
    pub gid: u32,
    pub may_write: bool,
    pub replies: Replies,
}

/// Runs a command, and gives its exit status.
pub type Handler = fn(Call) -> u8;

pub struct Sockets {
    for_readers: UnixListener,
    for_writers: UnixListener,
    paths: [PathBuf; 2],
}

impl Sockets {
    pub fn bind(dir: &Path) -> Result<Self> {
        // It has been there as long as the journal, and was made in the same way.
        let locks = fs::metadata(dir.join("locks"))?;
        let bind = |may_write| {
            let (name, draft) = (socket_name(may_write), "draft.sock");
            let _ = fs::remove_file(dir.join(draft));
            let listener = with_short_path(dir, draft, UnixListener::bind)?;
            // Connecting takes the right to write to a socket.
            let mode = if may_write { locks.mode() & 0o222 } else { (locks.mode() & 0o444) >> 1 };
            // If the group cannot be kept, its rights must not pass to ours.
            let has_group =
                std::os::unix::fs::chown(dir.join(draft), None, Some(locks.gid())).is_ok();
            let mode = if has_group { mode } else { mode & !0o070 | (mode & 0o007) << 3 };
            fs::set_permissions(dir.join(draft), Permissions::from_mode(mode | 0o600))?;
            fs::rename(dir.join(draft), dir.join(name)).map(|()| listener)
        };
        let bind = |may_write| {
            bind(may_write).with_context(|| format!("making a socket in {}", dir.display()))
        };
        let paths = [false, true].map(|may_write| dir.join(socket_name(may_write)));
        Ok(Self { for_readers: bind(false)?, for_writers: bind(true)?, paths })
    }

    pub async fn answer(self, server: Arc<Server>, handler: Handler, stop: Stop) -> Result<()> {
        let turns = Arc::new(Semaphore::new(CALLS_AT_ONCE as usize));
        let next = async || {
            let turn = turns.clone().acquire_owned().await;
            tokio::select! {
                accepted = self.for_readers.accept() => (turn, accepted, false),
                accepted = self.for_writers.accept() => (turn, accepted, true),
            }
        };
        loop {
            let (turn, accepted, may_write) = tokio::select! {
                biased;
                () = stop.asked() => break,
                call = next() => call,
            };
            match accepted.and_then(|(stream, _)| blocking(stream)) {
                Ok((connection, uid, gid)) => {
                    let server = server.clone();
                    tokio::task::spawn_blocking(move || {
                        let _turn = turn;
                        let replies = connection.replies.clone();
                        let call = |invocation| Call {
                            server: server.clone(),
                            invocation,
                            uid,
                            gid,
                            may_write,
                            replies: replies.clone(),
                        };
                        if let Err(error) = talk(connection, &server, may_write, |invocation| {
                            handler(call(invocation))
                        }) {
                            let _ = replies.send(Frame::Failure, format!("{error:#}").as_bytes());
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("a command could not be taken: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(self);
        if tokio::time::timeout(GRACE, turns.acquire_many(CALLS_AT_ONCE)).await.is_err() {
            tracing::warn!("some commands are still running, and are cut off");
        }
        Ok(())
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        self.paths.iter().for_each(|path| _ = fs::remove_file(path));
    }
}

/// The connection, and its caller's user and group.
fn blocking(stream: UnixStream) -> std::io::Result<(Connection, u32, u32)> {
    let (caller, stream) = (stream.peer_cred()?, stream.into_std()?);
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(LONGEST_STALL))?;
    Ok((Connection::new(stream)?, caller.uid(), caller.gid()))
}

fn talk(
    mut connection: Connection,
    server: &Arc<Server>,
    may_write: bool,
    run: impl FnOnce(serde_json::Value) -> u8,
) -> Result<()> {
    match connection.purpose()? {
        Purpose::Command(invocation) => {
            connection.replies.send_value(Frame::Value, &run(invocation))?
        }
        Purpose::Snapshot { may_lag } => {
            let snapshot = server.live.snapshot(may_lag)?;
            let name = snapshot.path.file_name().unwrap_or_default().to_string_lossy();
            connection.replies.send_value(Frame::Value, &name)?;
            let _ = connection.receive();
        }
        Purpose::Intake(now) => {
            ensure!(may_write, "this socket is only for reading");
            intake::take_orders(&mut connection, server, now)?;
        }
    }
    Ok(())
}
