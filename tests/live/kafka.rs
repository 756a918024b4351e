//! A real Apache Kafka, through `tests/lab/kafka-lab`.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use tempfile::TempDir;

/// The first of a hundred free ports, below those that the kernel hands out.
pub fn free_ports() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(21_000);
    loop {
        let first = NEXT.fetch_add(100, SeqCst);
        if (first..first + 100).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok()) {
            return first;
        }
    }
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {out}{err}");
    out.into_owned()
}

pub struct Kafka {
    dir: TempDir,
    port: u16,
    nodes: u16,
}

impl Kafka {
    pub fn start(nodes: u16) -> Self {
        Self::start_with(nodes, &[])
    }

    /// Each of the brokers' settings is `KEY=VALUE`.
    pub fn start_with(nodes: u16, settings: &[&str]) -> Self {
        let kafka = Self { dir: TempDir::new().unwrap(), port: free_ports(), nodes };
        kafka.lab(format!("up {} {nodes} {}", kafka.port, settings.join(" ")).trim_end());
        kafka
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/lab/kafka-lab"));
        command.args(words.next()).arg(self.dir.path()).args(words);
        command
    }

    /// One of the script's actions, such as `kill 2`.
    #[track_caller]
    pub fn lab(&self, line: &str) -> String {
        output_of(&mut self.command(line))
    }

    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        self.lab(&format!("tool {line}"))
    }

    pub fn brokers(&self) -> String {
        let each = (0..self.nodes).map(|node| format!("127.0.0.1:{}", self.port + node));
        each.collect::<Vec<_>>().join(",")
    }

    /// Where it asks for a password, and applies ACLs.
    pub fn guarded_broker(&self) -> String {
        format!("127.0.0.1:{}", self.port + 10)
    }

    pub fn create(&self, topic: &str, partitions: u32) {
        self.tool(&format!("TopicCommand --create --topic {topic} --partitions {partitions}"));
    }

    /// Does what `kafka-configs.sh` does with these arguments.
    #[track_caller]
    pub fn configure(&self, arguments: &str) {
        self.tool(&format!("ConfigCommand {arguments}"));
    }

    /// The file in which node 0 keeps the first messages of a topic's partition 0.
    pub fn first_segment(&self, topic: &str) -> PathBuf {
        self.dir.path().join(format!("0/data/{topic}-0/{:020}.log", 0))
    }

    /// Sends keys and lines of text, with Java's producer.
    pub fn send(&self, topic: &str, messages: &[(&str, impl AsRef<str>)]) {
        let path = self.dir.path().join("messages");
        let lines = messages.iter().map(|(key, text)| format!("{key}\t{}\n", text.as_ref()));
        fs::write(&path, lines.collect::<String>()).unwrap();
        let mut producer = self.command(&format!(
            "tool ConsoleProducer --topic {topic} --sync --property parse.key=true"
        ));
        output_of(producer.stdin(File::open(path).unwrap()));
    }

    /// Does what retention does: deletes a partition's messages before `offset`.
    pub fn delete_before(&self, topic: &str, partition: u32, offset: i64) {
        let path = self.dir.path().join("offsets.json");
        let place = serde_json::json!({ "topic": topic, "partition": partition, "offset": offset });
        fs::write(&path, serde_json::json!({ "version": 1, "partitions": [place] }).to_string())
            .unwrap();
        self.tool(&format!("DeleteRecordsCommand --offset-json-file {}", path.display()));
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        let _ = self.command("kill").output();
    }
}
