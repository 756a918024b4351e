//! Counting the events that stream in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Throughput(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    total: u64,
    recent: VecDeque<(Instant, u64)>,
}

impl Throughput {
    pub fn add(&self, events: u64) {
        let Counts { total, recent } = &mut *self.0.lock();
        *total += events;
        recent.push_back((Instant::now(), events));
        while recent.pop_front_if(|(at, _)| at.elapsed() > MINUTE).is_some() {}
    }

    pub fn total(&self) -> u64 {
        self.0.lock().total
    }

    pub fn in_last_minute(&self) -> u64 {
        self.0
            .lock()
            .recent
            .iter()
            .filter(|(at, _)| at.elapsed() <= MINUTE)
            .map(|(_, count)| count)
            .sum()
    }
}
