//! The Unix sockets.
//!
//! Who may connect to the two in a ledger's folder is left to their modes, so that the server admits
//! those whom the folder would. Anyone may connect to the public one, in the role that they have.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use sledger_api::{Identity, KnownBy, Role};
use sledger_client::frames::{Frame, Frames, Replies};
use sledger_client::{socket_name, with_short_path};
use sledger_daemon::Stop;
use sledger_service::logins::login;
use tokio::net::{UnixListener, UnixStream};

use crate::accept::Seat;
use crate::limits::{LONGEST_STALL, most_request_bytes};
use crate::server::Server;
use crate::{accept, calls};

/// Removed when dropped.
pub(crate) struct Socket {
    listener: UnixListener,
    path: PathBuf,
    /// Set if it is the same for all who can connect.
    role: Option<Role>,
}

impl Socket {
    pub fn in_ledger(dir: &Path, may_write: bool) -> Result<Self> {
        let (path, draft) = (dir.join(socket_name(may_write)), "draft.sock");
        let bind = || {
            // It has been there as long as the journal, and was made in the same way.
            let locks = fs::metadata(dir.join("locks"))?;
            let _ = fs::remove_file(dir.join(draft));
            let listener = with_short_path(dir, draft, UnixListener::bind)?;
            // Connecting takes the right to write to a socket.
            let mode = if may_write { locks.mode() & 0o222 } else { (locks.mode() & 0o444) >> 1 };
            // If the group cannot be kept, its rights must not pass to ours.
            let has_group =
                std::os::unix::fs::chown(dir.join(draft), None, Some(locks.gid())).is_ok();
            let mode = if has_group { mode } else { mode & !0o070 | (mode & 0o007) << 3 };
            fs::set_permissions(dir.join(draft), Permissions::from_mode(mode | 0o600))?;
            fs::rename(dir.join(draft), &path).map(|()| listener)
        };
        let listener = bind().with_context(|| format!("making a socket in {}", dir.display()))?;
        Ok(Self {
            listener,
            path,
            role: Some(if may_write { Role::Operator } else { Role::Analyst }),
        })
    }

    pub fn public(path: &Path) -> Result<Self> {
        let is_socket = fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
        if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
            // A server that was killed has left it.
            let _ = fs::remove_file(path);
        }
        let bind = || {
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o666)).map(|()| listener)
        };
        let listener = bind().with_context(|| format!("making the socket {}", path.display()))?;
        Ok(Self { listener, path: path.to_owned(), role: None })
    }

    pub async fn answer(self, server: Arc<Server>, stop: Stop) -> Result<()> {
        let role = self.role;
        let serve = |stream, seat: Seat| {
            // Its thread cannot be stopped, and the caller is known from the start.
            let (server, talking) = (server.clone(), Arc::new(()));
            seat.keep_for(&talking);
            tokio::task::spawn_blocking(move || (talk(stream, role, &server), drop(talking)))
        };
        let refusal = Frame::Refusal.encode(accept::FULL.sentence().as_bytes())?;
        accept::each(
            self,
            |socket, context| socket.listener.poll_accept(context),
            stop,
            refusal,
            serve,
        )
        .await
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn talk(stream: UnixStream, role: Option<Role>, server: &Arc<Server>) -> io::Result<()> {
    let (uid, stream) = (stream.peer_cred()?.uid(), stream.into_std()?);
    let identity = match role {
        Some(role) => Identity { login: login(uid), role, known_by: KnownBy::Folder },
        None => server.gate.identify(uid, KnownBy::Socket),
    };
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(LONGEST_STALL))?;
    // An import's source, or a replay from a snapshot, may take any time.
    stream.set_read_timeout(role.is_none().then_some(Duration::from_secs(10)))?;
    let requests = Frames::new(stream.try_clone()?, most_request_bytes(&identity));
    let replies = Replies::to(stream);
    match server.calls.count_call(&identity) {
        Ok(_counted) => calls::talk(server, identity, requests, &replies),
        Err(error) => replies.refuse(&error),
    }
    Ok(())
}
