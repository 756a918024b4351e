//! A first-come, first-served limit on how many threads do something at once.

use parking_lot::{Condvar, Mutex};

pub struct Turns {
    at_once: usize,
    /// How many turns have been asked for, and how many are over.
    counts: Mutex<(usize, usize)>,
    ended: Condvar,
}

/// One thread's turn, which ends when this is dropped.
pub struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, counts: Mutex::default(), ended: Condvar::new() }
    }

    pub fn wait(&self) -> Turn<'_> {
        let mut counts = self.counts.lock();
        let place = counts.0;
        counts.0 += 1;
        self.ended.wait_while(&mut counts, |(_, over)| place >= *over + self.at_once);
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.counts.lock().1 += 1;
        self.0.ended.notify_all();
    }
}

/// The most threads that a server gives to any one kind of work, so that ingestion has the rest.
pub fn half_the_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).div_ceil(2)
}
