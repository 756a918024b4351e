//! `sledger-client` without a server. `tests/e2e/slurm_commands.rs` compares it with `sledger`.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

use std::process::Command;

const CLIENT: &str = env!("CARGO_BIN_EXE_sledger-client");

fn run(line: &str) -> (Option<i32>, String) {
    let output = Command::new(CLIENT).env_clear().args(line.split_whitespace()).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn it_starts_without_duckdb_and_says_what_it_needs() {
    for (line, status, words) in [
        ("--help", 0, "Usage: sledger-client"),
        ("", 2, "name sacct, sreport or sshare"),
        ("statement 2025-03", 2, "use `sledger`"),
        ("sacct", 2, "name a server"),
        ("sacct --data ledger", 2, "--data needs `sledger`"),
        ("sacct --server ledger", 2, "expected a URL"),
        ("--server=./no.sock --now never sshare", 2, "--now"),
        ("--server=./no.sock sshare", 1, "./no.sock"),
    ] {
        let (found, said) = run(line);

        assert!(found == Some(status) && said.contains(words), "{line}: {found:?} {said}");
    }
    let libraries = Command::new("ldd").arg(CLIENT).output().unwrap().stdout;
    let libraries = String::from_utf8(libraries).unwrap();
    assert!(libraries.contains("libc.so") && !libraries.contains("duckdb"), "{libraries}");
}
