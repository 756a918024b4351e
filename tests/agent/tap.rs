//! The tap between a captured controller and a stand-in for slurmdbd, with Kafka down.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::Duration;

use sledger_events::{Body, Event, wire};
use tempfile::TempDir;

use crate::AGENT;
use crate::daemon::{Daemon, settles_at};

const JOB_START: [u8; 2] = 1425_u16.to_be_bytes();

type Exchange = (Vec<u8>, Vec<u8>);

/// Each request of a real 26.05 controller, with slurmdbd's answer.
fn captured() -> Vec<Exchange> {
    let [requests, replies] = ["to", "from"].map(|way| {
        let path = format!(
            "{}/../../tests/fixtures/captures/26.05.5/dbd-stream.{way}-dbd",
            env!("CARGO_MANIFEST_DIR")
        );
        let bytes = fs::read(path).unwrap();
        let mut rest = &bytes[..];
        let frames = std::iter::from_fn(|| {
            rest.split_off(..4 + u32::from_be_bytes(*rest.first_chunk()?) as usize)
        });
        frames.map(<[u8]>::to_vec).collect::<Vec<_>>()
    });
    requests.into_iter().zip(replies).collect()
}

/// The greeting, and the first job's start.
fn opening() -> [Exchange; 2] {
    let all = captured();
    [all[0].clone(), all.into_iter().find(|(request, _)| request[4..6] == JOB_START).unwrap()]
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

struct Tap {
    dir: TempDir,
    slurmdbd: TcpListener,
    /// It never answers.
    kafka: TcpListener,
}

impl Tap {
    fn new(config: &str) -> Self {
        let (dir, [slurmdbd, kafka]) =
            (TempDir::new().unwrap(), [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()));
        fs::write(
            dir.path().join("sledger.toml"),
            format!("[collect]\nslurm_bin = 'none'\n{config}"),
        )
        .unwrap();
        Self { dir, slurmdbd, kafka }
    }

    fn start(&self) -> Daemon {
        let mut agent = Command::new(AGENT);
        agent.args(
            "tap --spool spool --config sledger.toml --listen 127.0.0.1:0 --metrics 127.0.0.1:0"
                .split(' '),
        );
        for (option, listener) in [("--slurmdbd", &self.slurmdbd), ("--kafka", &self.kafka)] {
            agent.arg(option).arg(listener.local_addr().unwrap().to_string());
        }
        let mut daemon = Daemon::start(agent.current_dir(&self.dir));
        daemon.awaits("forwarding from ");
        daemon
    }

    /// Checks that each side gets exactly what the other sent, and then its end.
    fn converse(&self, daemon: &Daemon, exchanges: &[Exchange]) {
        let log = daemon.log();
        let address = log.split("forwarding from ").nth(1).unwrap().split(' ').next().unwrap();
        let (client, (server, _)) =
            (TcpStream::connect(address).unwrap(), self.slurmdbd.accept().unwrap());
        let pass = |mut from: &TcpStream, mut to: &TcpStream, bytes: &[u8]| {
            let mut arrived = vec![0; bytes.len()];
            to.set_read_timeout(Some(Duration::from_secs(180))).unwrap();
            thread::scope(|scope| {
                scope.spawn(move || from.write_all(bytes).unwrap());
                to.read_exact(&mut arrived).unwrap();
            });
            assert!(arrived == bytes);
        };
        for (request, reply) in exchanges {
            pass(&client, &server, request);
            pass(&server, &client, reply);
        }
        drop(client);
        assert_eq!((&server).read(&mut [0]).unwrap(), 0);
    }

    /// All that is on the disk.
    fn spooled_bytes(&self) -> Vec<u8> {
        let files = fs::read_dir(self.dir.path().join("spool"))
            .unwrap()
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension().is_none_or(|it| it != "draft"))
            // A log is renamed when it is closed.
            .filter_map(|path| fs::read(path).ok());
        files
            .filter(|bytes| !bytes.is_empty())
            .flat_map(|bytes| zstd::decode_all(&bytes[..]).unwrap())
            .collect()
    }

    /// Without the notices of what was missed.
    fn spooled(&self) -> Vec<Event> {
        let mut events = self.spooled_with_notices();
        events.retain(|event| !matches!(event.body, Body::SetAside(_)));
        events
    }

    fn noticed_causes(&self) -> Vec<String> {
        let causes = self.spooled_with_notices().into_iter().filter_map(|event| match event.body {
            Body::SetAside(notice) => Some(notice.cause),
            _ => None,
        });
        causes.collect()
    }

    fn spooled_with_notices(&self) -> Vec<Event> {
        let bytes = self.spooled_bytes();
        let mut rest = &bytes[..];
        std::iter::from_fn(|| (!rest.is_empty()).then(|| wire::decode(&mut rest).unwrap()))
            .collect()
    }
}

#[track_caller]
fn assert_missed(daemon: &Daemon, reason: &str) {
    let metrics = daemon.get("/metrics").1;
    assert!(
        metrics.contains(&format!("sledger_tap_misses_total{{reason=\"{reason}\"}} ")),
        "{metrics}"
    );
    assert!(daemon.log().contains("Slurm's accounting is not affected"));
}

#[test]
fn all_that_was_acknowledged_outlives_a_kill_and_a_torn_write() {
    let tap = Tap::new("drop_fields = ['SubmitLine']");
    let mut daemon = tap.start();

    tap.converse(&daemon, &captured());
    daemon.kill();

    // By the capture's listing: 86 + 38 + 2 of jobs, 107 + 100 of steps of which 40 also tell of a job, 8 of
    // nodes, and 2 others.
    assert_eq!(tap.spooled().len(), 383);
    let text = String::from_utf8_lossy(&tap.spooled_bytes()).into_owned();
    assert!(text.contains("mixed-gpus") && !text.contains("MUNGE") && !text.contains("--parsable"));
    assert!(!daemon.log().contains("MUNGE") && !daemon.log().contains("recording"));
    let files =
        fs::read_dir(tap.dir.path().join("spool")).unwrap().map(|file| file.unwrap().path());
    let growing =
        files.filter(|path| path.extension().is_some_and(|it| it == "growing")).max().unwrap();
    let whole = fs::read(&growing).unwrap();
    fs::write(&growing, [&whole[..], &whole[..20]].concat()).unwrap();
    tap.start().kill();
    assert_eq!(tap.spooled().len(), 383);
}

#[test]
fn what_slurmdbd_refuses_is_not_recorded_nor_passed_off_as_accepted() {
    let (tap, [greeting, (start, accepted)]) = (Tap::new(""), opening());
    let mut daemon = tap.start();
    // Access denied is 2002.
    let denied = framed(&[5, 0x99, 0, 0, 0, 0, 0, 0, 0, 0, 0x07, 0xd2, 0, 0]);

    tap.converse(&daemon, &[greeting.clone(), (start.clone(), denied.clone())]);
    tap.converse(&daemon, &[(greeting.0.clone(), denied), (start.clone(), accepted.clone())]);
    tap.converse(&daemon, &[greeting, (captured()[2].0.clone(), Vec::new()), (start, accepted)]);

    daemon.kill();
    assert_eq!(tap.spooled(), []);
}

#[test]
fn what_cannot_be_recorded_is_forwarded_and_counted() {
    let (tap, [greeting, (start, accepted)]) = (Tap::new(""), opening());
    let mut daemon = tap.start();
    let mut future = greeting.clone();
    future.1[16] = 0x63;
    let tls = (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc".to_vec(), b"\x16\x03\x03\x00\x7a".to_vec());
    let longer_by = |bytes| (framed(&[&start[4..], &vec![0; bytes]].concat()), accepted.clone());

    for (reason, exchanges) in [
        ("protocol", vec![tls]),
        ("version", vec![future, longer_by(0)]),
        ("undecodable", vec![greeting.clone(), longer_by(4)]),
        ("oversized", vec![greeting, longer_by(9 << 20), longer_by(0)]),
    ] {
        tap.converse(&daemon, &exchanges);

        assert_missed(&daemon, reason);
    }
    settles_at(true, || daemon.get("/metrics").1.contains("sledger_tap_events_total 1\n"));
    settles_at(["unreadable-message"], || tap.noticed_causes());
    daemon.kill();
    assert_eq!(tap.spooled().len(), 1);
}

#[test]
fn a_full_spool_does_not_stop_the_forwarding() {
    let tap = Tap::new("[agent]\nspool_limit_kib = 1");
    tap.converse(&tap.start(), &captured());
    let (before, mut daemon) = (tap.spooled().len(), tap.start());

    tap.converse(&daemon, &captured());

    assert_missed(&daemon, "spool");
    settles_at(true, || tap.noticed_causes().contains(&"not-spooled".into()));
    daemon.kill();
    assert_eq!(tap.spooled().len(), before);
}

#[test]
fn nor_does_a_spool_that_cannot_be_opened() {
    let tap = Tap::new("");
    fs::write(tap.dir.path().join("spool"), "in the way").unwrap();
    let mut daemon = tap.start();

    tap.converse(&daemon, &opening());

    assert_missed(&daemon, "spool");
    fs::remove_file(tap.dir.path().join("spool")).unwrap();
    daemon.awaits("the spool: working again");
    tap.converse(&daemon, &opening());
    assert_eq!(tap.spooled().len(), 1);
}

#[test]
fn of_a_batch_only_what_was_accepted_is_recorded() {
    let (tap, [greeting, (start, accepted)]) = (Tap::new(""), opening());
    let failed = framed(&[5, 0x99, 0, 0, 0, 0, 0, 0, 0, 0, 0x1b, 0x58, 0, 0]);
    let list = |kind: u16, items: &[&[u8]]| {
        framed(
            &[
                &kind.to_be_bytes()[..],
                &(items.len() as u32).to_be_bytes(),
                &items.concat(),
                &[0; 4],
            ]
            .concat(),
        )
    };
    let batch = (list(1474, &[&start, &start, &start]), list(1475, &[&accepted, &failed]));

    tap.converse(&tap.start(), &[greeting, batch]);

    assert_eq!(tap.spooled().len(), 1);
}
