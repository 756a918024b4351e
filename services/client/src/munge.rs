//! MUNGE, through its own commands.

use std::env;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};

pub const SCHEME: &str = "Munge";
pub const PREFIX: &str = "MUNGE:";
/// So that a credential which was made for another service is of no use here.
const PAYLOAD: &str = "sledger";

fn run(program: &str, arguments: &[&str], socket: Option<&Path>, input: &str) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(socket) = socket {
        command.arg("--socket").arg(socket);
    }
    let mut child = command.spawn().with_context(|| format!("running {program}"))?;
    // Its status says whether it had enough.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{program} failed ({}) {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// For this process's user, good for one request.
pub fn credential() -> Result<String> {
    let socket = env::var_os("SLEDGER_MUNGE_SOCKET");
    run("munge", &[], socket.as_deref().map(Path::new), PAYLOAD)
        .context("the server takes MUNGE, or a token in SLEDGER_TOKEN")
}

/// Who made a credential.
pub fn uid(credential: &str, socket: Option<&Path>) -> Result<u32> {
    ensure!(credential.len() < 4096, "that is too long for a credential");
    let text = run("unmunge", &["--keys", "UID"], socket, credential)?;
    let (user, payload) = text.split_once("\n\n").unwrap_or_default();
    ensure!(
        payload == PAYLOAD,
        "the credential is not for sledger. Make it with `munge -s {PAYLOAD}`"
    );
    let uid = user.rsplit_once('(').and_then(|(_, rest)| rest.strip_suffix(')')?.parse().ok());
    uid.with_context(|| format!("unmunge printed {user:?}"))
}
