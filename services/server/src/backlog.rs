//! What a caller has yet to read, kept in a temporary file.
//!
//! A command then runs at its own pace, and lets go of its turn and its view of the store, though
//! its output waits in a pager.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use sledger_client::frames::{Frame, Replies};
use tempfile::SpooledTempFile;

use crate::limits::LONGEST_STALL;

/// Past these, a command waits for its caller, who is cut off after `PATIENCE` without reading.
const IN_MEMORY_BYTES: u64 = 1 << 20;
const ONE_CALLS_BYTES: u64 = 512 << 20;
const ALL_CALLS_BYTES: u64 = 2 << 30;
const PATIENCE: Duration = Duration::from_secs(10);

/// The bytes in all of a server's backlogs.
#[derive(Default)]
pub struct Backlogs(Arc<AtomicU64>);

struct Backlog {
    state: Mutex<State>,
    changed: Condvar,
    in_all: Arc<AtomicU64>,
    one_calls_bytes: u64,
    patience: Duration,
}

struct State {
    file: SpooledTempFile,
    written: u64,
    read: u64,
    waited: Duration,
    is_whole: bool,
    /// Why no more output is taken.
    refusal: Option<io::ErrorKind>,
}

impl Backlogs {
    /// Runs `work`, and returns once `caller` has been given all that it sent.
    pub fn through<T>(&self, caller: &Replies, work: impl FnOnce(&Replies) -> T) -> T {
        Backlog::new(self.0.clone(), ONE_CALLS_BYTES, PATIENCE).carry(caller, work)
    }
}

/// Lets the forwarding end, even after a panic.
struct Whole<'a>(&'a Backlog);

impl Drop for Whole<'_> {
    fn drop(&mut self) {
        self.0.state.lock().is_whole = true;
        self.0.changed.notify_all();
    }
}

impl Backlog {
    fn new(in_all: Arc<AtomicU64>, one_calls_bytes: u64, patience: Duration) -> Arc<Self> {
        let file = SpooledTempFile::new(IN_MEMORY_BYTES as usize);
        let state = State {
            file,
            written: 0,
            read: 0,
            waited: Duration::ZERO,
            is_whole: false,
            refusal: None,
        };
        Arc::new(Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            in_all,
            one_calls_bytes,
            patience,
        })
    }

    fn carry<T>(self: Arc<Self>, caller: &Replies, work: impl FnOnce(&Replies) -> T) -> T {
        thread::scope(|scope| {
            scope.spawn(|| {
                if self.forward(caller).is_err() {
                    let mut state = self.state.lock();
                    state.refusal = Some(io::ErrorKind::BrokenPipe);
                    self.empty(&mut state);
                }
            });
            let (_whole, backlog) = (Whole(&self), self.clone());
            work(&Replies::new(move |kind, content| backlog.add(kind, content)))
        })
    }

    fn add(&self, kind: Frame, content: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock();
        // The message that says why the output ends must get through.
        let is_output = matches!(kind, Frame::Bytes | Frame::Rows);
        if is_output {
            self.wait_for_room(&mut state);
        }
        match state.refusal {
            Some(io::ErrorKind::TimedOut) if !is_output => {}
            Some(io::ErrorKind::TimedOut) => {
                return Err(io::Error::other(
                    "the answer is cut off, since it is not being read. Send it to a file",
                ));
            }
            Some(other) => return Err(other.into()),
            // An empty frame only asks whether anyone is listening.
            None if is_output && content.is_empty() && state.read < state.written => return Ok(()),
            None => {}
        }
        let (frame, end) = (kind.encode(content)?, state.written);
        state.file.seek(SeekFrom::Start(end))?;
        state.file.write_all(&frame)?;
        state.written += frame.len() as u64;
        self.in_all.fetch_add(frame.len() as u64, Relaxed);
        self.changed.notify_all();
        Ok(())
    }

    fn wait_for_room(&self, state: &mut MutexGuard<'_, State>) {
        let is_full = |state: &State| {
            state.written >= self.one_calls_bytes
                || (state.written >= IN_MEMORY_BYTES
                    && self.in_all.load(Relaxed) >= ALL_CALLS_BYTES)
        };
        while state.refusal.is_none() && is_full(state) {
            let (began, read) = (Instant::now(), state.read);
            let is_unread = |state: &mut State| state.read == read && state.written > 0;
            let has_stalled =
                self.changed.wait_while_for(state, is_unread, self.patience).timed_out();
            state.waited += began.elapsed();
            if has_stalled || state.waited > LONGEST_STALL {
                state.refusal = Some(io::ErrorKind::TimedOut);
            }
        }
    }

    fn forward(&self, caller: &Replies) -> io::Result<()> {
        while let Some((kind, content)) = self.next()? {
            caller.send(kind, &content)?;
        }
        Ok(())
    }

    fn next(&self) -> io::Result<Option<(Frame, Vec<u8>)>> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.written == 0 && !state.is_whole);
        if state.written == 0 {
            return Ok(None);
        }
        let (mut head, at) = ([0; Frame::HEAD_BYTES], state.read);
        state.file.seek(SeekFrom::Start(at))?;
        state.file.read_exact(&mut head)?;
        let (kind, length) = Frame::decode(head).ok_or(io::ErrorKind::InvalidData)?;
        let mut content = vec![0; length];
        state.file.read_exact(&mut content)?;
        state.read += (head.len() + length) as u64;
        if state.read == state.written {
            self.empty(&mut state);
        }
        self.changed.notify_all();
        Ok(Some((kind, content)))
    }

    fn empty(&self, state: &mut State) {
        self.in_all.fetch_sub(state.written, Relaxed);
        (state.file, state.written, state.read) =
            (SpooledTempFile::new(IN_MEMORY_BYTES as usize), 0, 0);
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// What a caller gets who reads nothing until 3 MB have been offered, and how many were taken.
    fn with_room_for(bytes: u64) -> (Vec<(Frame, Vec<u8>)>, usize) {
        let (in_all, (sender, received)) = (Arc::<AtomicU64>::default(), mpsc::channel());
        let pager = Arc::new(Mutex::new(()));
        let (paused, reader) = (pager.lock(), pager.clone());
        let caller = Replies::new(move |kind, content| {
            let _resumed = reader.lock();
            sender.send((kind, content.to_vec())).map_err(io::Error::other)
        });

        let taken = Backlog::new(in_all.clone(), bytes, Duration::from_millis(10)).carry(
            &caller,
            |replies| {
                let taken = (0..30)
                    .take_while(|&part| replies.send(Frame::Bytes, &[part; 100_000]).is_ok())
                    .count();
                replies.send(Frame::Warning, b"end").unwrap();
                drop(paused);
                taken
            },
        );

        assert_eq!(in_all.load(Relaxed), 0);
        (received.try_iter().collect(), taken)
    }

    fn parts(count: usize) -> Vec<(Frame, Vec<u8>)> {
        let output = (0..count as u8).map(|part| (Frame::Bytes, vec![part; 100_000]));
        output.chain([(Frame::Warning, b"end".to_vec())]).collect()
    }

    #[test]
    fn work_ends_before_its_caller_reads_and_nothing_is_lost() {
        assert!(with_room_for(ONE_CALLS_BYTES) == (parts(30), 30));
    }

    #[test]
    fn past_the_limit_a_caller_who_does_not_read_is_cut_off_and_told() {
        let (received, taken) = with_room_for(1_000_000);

        assert!((10..=11).contains(&taken) && received == parts(taken), "{taken}");
    }
}
