//! Agents and servers on a real Kafka, under the real clock.

use std::process::Command;

use crate::daemon::Daemon;
use crate::support::{Ledger, Ran, binary, words};

/// A host with its own folder, ledger and configuration.
pub struct Host {
    pub ledger: Ledger,
}

impl Host {
    /// `config` begins within the table `kafka`.
    pub fn new(brokers: &str, config: &str) -> Self {
        let host = Self { ledger: Ledger::on_real_clock() };
        host.configure(brokers, config);
        host
    }

    pub fn configure(&self, brokers: &str, config: &str) {
        self.ledger.write("sledger.toml", format!("[kafka]\nbrokers = '{brokers}'\n{config}"));
    }

    fn program(&self, name: &str, line: &str) -> Command {
        let mut command = self.ledger.program(binary(name));
        command.args(words(line)).env("SLEDGER_CONFIG", "sledger.toml");
        command
    }

    pub fn sledger(&self, line: &str) -> Command {
        self.program("sledger", line)
    }

    pub fn agent(&self, line: &str) -> Command {
        self.program("sledger-agent", line)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        Ran::from(self.sledger(line).output().unwrap()).succeeded()
    }

    #[track_caller]
    pub fn serve(&self) -> Daemon {
        Daemon::server(&mut self.sledger("serve"))
    }

    #[track_caller]
    pub fn publish(&self, cluster: &str, dump: &str) {
        self.ledger.write("dump", dump);
        Ran::from(self.agent(&format!("publish dump --cluster {cluster}")).output().unwrap())
            .succeeded();
    }

    /// Each cluster's name and number of runs.
    pub fn runs(&self) -> Vec<String> {
        let rows = self.ledger.rows("status");
        rows.iter().map(|row| row.split(',').take(2).collect::<Vec<_>>().join(" ")).collect()
    }
}
