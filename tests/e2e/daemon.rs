//! A server or an agent in the background, and waiting for what it does.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

/// Far longer than anything should take: it only keeps a failure from hanging.
const DEADLINE: Duration = Duration::from_secs(180);

/// Waits until `observe` gives what is expected.
#[track_caller]
pub fn settles_at<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(
    expected: E,
    mut observe: impl FnMut() -> T,
) {
    let began = Instant::now();
    while observe() != expected {
        if began.elapsed() > DEADLINE {
            return assert_eq!(observe(), expected);
        }
        sleep(Duration::from_millis(200));
    }
}

/// Killed when dropped.
pub struct Daemon {
    child: Child,
    log: NamedTempFile,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let stderr = File::options().append(true).open(log.path()).unwrap();
        Self { child: command.stdout(Stdio::null()).stderr(stderr).spawn().unwrap(), log }
    }

    /// Starts `sledger serve`, and waits until it does.
    #[track_caller]
    pub fn server(command: &mut Command) -> Self {
        let mut server = Self::start(command.args(["--listen", "127.0.0.1:0"]));
        server.awaits("/metrics on http://");
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn awaits(&mut self, part: &str) {
        settles_at(true, || self.log().contains(part) || self.child.try_wait().unwrap().is_some());
        assert!(self.log().contains(part), "it ended without saying {part:?}");
    }

    fn address(&self) -> String {
        let log = self.log();
        log.split("/metrics on http://").nth(1).unwrap().split(['\n', '"']).next().unwrap().into()
    }

    #[allow(dead_code)] // The live tests share this file.
    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// The status line and the body of a server's answer.
    pub fn get(&self, path: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(self.address()).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// Its exit status, once it has ended by itself.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        settles_at(true, || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    /// SIGTERM must end it in good order.
    #[track_caller]
    pub fn stop(mut self) {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).unwrap();
        assert_eq!(self.wait(), Some(0));
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("A daemon's log:\n{}", self.log());
        }
    }
}
