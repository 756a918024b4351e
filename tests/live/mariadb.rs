//! A real MariaDB of our own, on a socket.

use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::support::{Ran, fixture};

pub struct MariaDb {
    dir: TempDir,
    server: Child,
}

fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{path}:/usr/sbin")).arg("--no-defaults");
    command
}

impl MariaDb {
    /// With the tables of one of the captures, in `slurm_acct_db`.
    pub fn of_capture(release: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let path = dir.path().display();
        let user = Ran::from(Command::new("whoami").output().unwrap()).succeeded();
        // A server that starts deletes the temporary tables of any other in its folder.
        let common = [
            format!("--datadir={path}/db"),
            format!("--tmpdir={path}"),
            format!("--user={}", user.trim()),
        ];
        let mut install = program("mariadb-install-db");
        install.args(&common).args(["--skip-test-db", "--auth-root-authentication-method=normal"]);
        Ran::from(install.output().unwrap()).succeeded();
        let mut server = program("mariadbd");
        server.args(&common).args(["--skip-networking", &format!("--socket={path}/socket")]);
        let database = Self { server: server.stderr(Stdio::null()).spawn().unwrap(), dir };

        let create = || {
            std::thread::sleep(Duration::from_millis(100));
            let created = database.client().args(["-e", "CREATE DATABASE slurm_acct_db"]).output();
            created.unwrap().status.success()
        };
        assert!(std::iter::repeat_with(create).take(600).any(|is_done| is_done));
        let dump = File::open(fixture(&format!("captures/{release}/slurm_acct_db.sql"))).unwrap();
        Ran::from(database.client().arg("slurm_acct_db").stdin(dump).output().unwrap()).succeeded();
        database
    }

    pub fn client(&self) -> Command {
        let mut client = program("mariadb");
        client.args(["-uroot", "-NB", &format!("--socket={}/socket", self.dir.path().display())]);
        client
    }

    pub fn sql(&self, statements: &str) -> String {
        let output = self.client().args(["slurm_acct_db", "-e", statements]).output();
        Ran::from(output.unwrap()).succeeded()
    }

    pub fn url(&self, user: &str) -> String {
        format!(
            "mysql://{user}@localhost/slurm_acct_db?socket={}/socket",
            self.dir.path().display()
        )
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
