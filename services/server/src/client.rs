//! Reaching a server: through its ledger's folder, its socket or its URL.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use anyhow::{Context as _, Result, bail};
use ureq::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};

use crate::frames::MOST_FRAME_BYTES;
use crate::sockets::{socket_name, with_short_path};
use crate::{Frames, Purpose, munge};

/// A server that is stopping has removed its sockets, and still has the ledger.
const PATIENCE: Duration = Duration::from_secs(60);

/// A conversation with the server of a ledger on this host.
pub struct Connection {
    pub answers: Frames,
    pub(crate) stream: UnixStream,
}

impl Connection {
    fn begin(mut stream: UnixStream, request: &[u8]) -> io::Result<Self> {
        // If the server has refused, its answer says why.
        let _ = stream.write_all(request);
        Ok(Self { answers: Frames::new(stream.try_clone()?, MOST_FRAME_BYTES), stream })
    }

    /// `None` if the ledger has no server.
    pub fn open(dir: &Path, must_write: bool, purpose: &Purpose) -> Result<Option<Self>> {
        let (name, began) = (socket_name(must_write), Instant::now());
        while sledger_ledger::is_served(dir) {
            match with_short_path(dir, name, UnixStream::connect) {
                Ok(stream) => return Ok(Some(Self::begin(stream, &purpose.encode()?)?)),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    bail!("{}: {error}", dir.join(name).display())
                }
                Err(error) if began.elapsed() > PATIENCE => bail!(
                    "the server of {} does not answer ({error}). If it runs on another host, name it with --server",
                    dir.display()
                ),
                Err(_) => thread::sleep(Duration::from_millis(50)),
            }
        }
        Ok(None)
    }
}

/// What `--server` names.
#[derive(Clone, Debug)]
pub enum Remote {
    Socket(PathBuf),
    Url(String),
}

impl FromStr for Remote {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once("://") {
            Some((_, rest)) if rest.contains('@') => {
                Err("a token goes in SLEDGER_TOKEN, and not in the URL")
            }
            Some(("http" | "https", _)) => Ok(Self::Url(text.trim_end_matches('/').into())),
            None if text.contains('/') => Ok(Self::Socket(text.into())),
            _ => Err("expected a URL such as https://ledger:9477, or a socket's path"),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}

impl Remote {
    /// Says all that there is to say, which is `purpose` and then `frames`, and gives the answers.
    pub fn call(&self, purpose: &Purpose, frames: &[u8]) -> Result<Frames> {
        let request = [&purpose.encode()?, frames].concat();
        let call = || match self {
            Self::Url(url) => post(&format!("{url}/v1/call"), &request),
            Self::Socket(path) => {
                let connection = Connection::begin(UnixStream::connect(path)?, &request)?;
                let _ = connection.stream.shutdown(Shutdown::Write);
                Ok(connection.answers)
            }
        };
        // Not as a cause, since a broken pipe here would pass for our own.
        call().map_err(|error| anyhow::anyhow!("{self}: {error:#}"))
    }
}

fn post(url: &str, request: &[u8]) -> Result<Frames> {
    /// So that only the first request is sent twice.
    static WANTS_MUNGE: AtomicBool = AtomicBool::new(false);
    let credential = match env::var("SLEDGER_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
        None if WANTS_MUNGE.load(Relaxed) => Some(munge::credential()?),
        token => token,
    };
    let config =
        sledger_kafka::http_agent().post(url).config().http_status_as_error(false).max_redirects(0);
    let mut builder =
        config.timeout_global(None).timeout_connect(Some(Duration::from_secs(10))).build();
    if let Some(credential) = &credential {
        builder = builder.header(AUTHORIZATION, format!("Bearer {}", credential.trim()));
    }
    let mut answer = builder.send(request)?;
    let mut schemes = answer.headers().get_all(WWW_AUTHENTICATE).into_iter();
    if credential.is_none() && schemes.any(|scheme| scheme == munge::SCHEME) {
        WANTS_MUNGE.store(true, Relaxed);
        return post(url, request);
    }
    match answer.status() {
        status if status.is_success() => {
            Ok(Frames::new(answer.into_body().into_reader(), MOST_FRAME_BYTES))
        }
        status => {
            let message =
                answer.body_mut().with_config().limit(4096).read_to_string().context(status)?;
            bail!("{} ({status})", message.trim())
        }
    }
}
