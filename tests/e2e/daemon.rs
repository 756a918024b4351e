//! A server or an agent in the background, and waiting for what it does.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;
use ureq::http::{Request, Response};
use ureq::{Agent, Body};

/// Far longer than anything should take: it only keeps a failure from hanging.
const DEADLINE: Duration = Duration::from_secs(180);

/// Waits until `observe` gives what is expected.
#[track_caller]
pub fn settles_at<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(
    expected: E,
    mut observe: impl FnMut() -> T,
) {
    let began = Instant::now();
    loop {
        let asked = Instant::now();
        if observe() == expected {
            return;
        }
        if began.elapsed() > DEADLINE {
            return assert_eq!(observe(), expected);
        }
        // Looking often runs a program, and must leave the cores to what is being waited for.
        sleep((asked.elapsed() * 3).clamp(Duration::from_millis(100), Duration::from_secs(3)));
    }
}

/// Killed when dropped.
pub struct Daemon {
    child: Child,
    log: NamedTempFile,
    /// What requests to it are sent with.
    token: Option<String>,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let stderr = File::options().append(true).open(log.path()).unwrap();
        Self {
            child: command.stdout(Stdio::null()).stderr(stderr).spawn().unwrap(),
            log,
            token: None,
        }
    }

    /// Starts `sledger serve`, and waits until it does.
    #[track_caller]
    pub fn server(command: &mut Command) -> Self {
        let mut server = Self::start(command.args(["--listen", "127.0.0.1:0"]));
        server.awaits("/metrics on http");
        server
    }

    /// From now on, requests have this token.
    pub fn signed_in(mut self, token: &str) -> Self {
        self.token = Some(token.trim().into());
        self
    }

    pub fn token(&self) -> &str {
        self.token.as_ref().unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn awaits(&mut self, part: &str) {
        settles_at(true, || self.log().contains(part) || self.child.try_wait().unwrap().is_some());
        assert!(self.log().contains(part), "it ended without saying {part:?}");
    }

    /// What follows `words` in the log, to the end of that message.
    pub fn logged(&self, words: &str) -> String {
        self.log().split(words).nth(1).unwrap().split(['\n', '"']).next().unwrap().into()
    }

    pub fn url(&self) -> String {
        self.logged("/metrics on ")
    }

    /// With a body, it is a POST.
    pub fn request(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> Response<Body> {
        let request = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(self.url() + path);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = self.token.iter().fold(request, |request, token| {
            request.header("Authorization", format!("Bearer {token}"))
        });
        let agent = Agent::new_with_config(
            Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .proxy(None)
                .build(),
        );
        match body {
            Some(body) => agent.run(request.body(body).unwrap()).unwrap(),
            None => agent.run(request.body(()).unwrap()).unwrap(),
        }
    }

    /// The status and the text of a server's answer.
    pub fn ask(&self, path: &str, headers: &[(&str, &str)], body: Option<&str>) -> (u16, String) {
        let mut answer = self.request(path, headers, body);
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.ask(path, &[], None)
    }

    /// Its exit status, once it has ended by itself.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        settles_at(true, || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// SIGTERM must end it in good order.
    #[track_caller]
    pub fn stop(mut self) {
        self.signal(Signal::SIGTERM);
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
