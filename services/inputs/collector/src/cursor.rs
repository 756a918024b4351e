//! Which period to read next, and up to when the jobs are complete.
//!
//! The cursor moves only over a period for which slurmdbd gave rows, and no further than a moment
//! at which the controller had nothing left to send.

use serde::{Deserialize, Serialize};
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use crate::DAY_S;

/// 2008, when slurmdbd was first released.
const EARLIEST_RECORD: UnixSeconds = 1_199_145_600;
/// How much of the time before slurmdbd's first job is searched at once.
const SEARCH_STRIDE_S: i64 = 92 * DAY_S;
const SHORTEST_SPAN_S: i64 = 3600;
const LONGEST_SPAN_S: i64 = 32 * DAY_S;
/// A window is sized to hold about this many, which bounds slurmdbd's memory and ours.
const ROWS_PER_WINDOW: usize = 30_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// Up to when the jobs are complete. `None` until the first of them has been found.
    pub cursor: Option<UnixSeconds>,
    /// Up to when jobs have been read. This is ahead of `cursor` while the controller still has
    /// records to send to slurmdbd.
    read_to: UnixSeconds,
    /// The latest moment at which the controller had passed on all that it knew.
    settled_at: Option<UnixSeconds>,
}

impl Position {
    pub fn at(cursor: UnixSeconds) -> Self {
        Self { cursor: Some(cursor), read_to: cursor, settled_at: Some(cursor) }
    }

    pub fn note_controller(&mut self, is_settled: bool, now: UnixSeconds) {
        // A first collection has never seen the controller's queue empty, so it assumes that
        // records over a day old are complete.
        self.settled_at =
            if is_settled { Some(now) } else { self.settled_at.or(Some(now - DAY_S)) };
    }
}

pub struct Window {
    pub period: Period,
    /// Whether it reaches the present.
    pub is_current: bool,
    /// Whether it goes on from the cursor.
    is_from_cursor: bool,
}

pub struct Windows {
    since: Option<UnixSeconds>,
    overlap_s: i64,
    /// How much new time the next window takes in.
    span_s: i64,
    /// The longest period that slurmdbd has not refused.
    widest_s: i64,
    /// Windows up to here came back empty. The next one reaches further, from the same start.
    empty_to: UnixSeconds,
}

impl Windows {
    pub fn new(since: Option<UnixSeconds>, overlap_s: i64) -> Self {
        Self { since, overlap_s, span_s: DAY_S, widest_s: i64::MAX, empty_to: 0 }
    }

    /// Whether the next window only looks for slurmdbd's first job.
    pub fn is_searching(&self, position: &Position) -> bool {
        position.cursor.or(self.since).is_none()
    }

    pub fn next(&self, position: &Position, now: UnixSeconds) -> Window {
        let cursor = position.cursor.or(self.since).unwrap_or(EARLIEST_RECORD).min(now);
        let overlap_s = position.cursor.map_or(0, |_| self.overlap_s.min(self.widest_s / 2));
        let span_s = if self.is_searching(position) { SEARCH_STRIDE_S } else { self.span_s };
        let span_s = span_s.min(self.widest_s - overlap_s);
        // While the controller is behind, reading the same time again would not make it complete.
        let is_waiting = position.settled_at <= position.cursor;
        let read_to = if is_waiting { position.read_to.clamp(cursor, now) } else { cursor };
        let is_from_cursor = read_to - cursor <= span_s;
        let end = (read_to.max(self.empty_to) + span_s).min(now + 1);
        let start = if is_from_cursor { cursor } else { read_to } - overlap_s;
        // Under MaxQueryTimeRange, a long time without jobs has to be taken on trust.
        let start = start.max(end.saturating_sub(self.widest_s)).max(1);
        Window { period: start..end, is_current: end > now, is_from_cursor }
    }

    /// Starts at slurmdbd's first job.
    pub fn note_first_job(&mut self, submitted_at: UnixSeconds) {
        (self.since, self.empty_to) = (Some(submitted_at.max(EARLIEST_RECORD)), 0);
    }

    pub fn note_empty(&mut self, position: &mut Position, window: &Window) {
        position.cursor = position.cursor.or(self.since);
        self.empty_to = window.period.end - 1;
        self.resize(0);
    }

    pub fn note_rows(&mut self, position: &mut Position, window: &Window, count: usize) {
        position.read_to = window.period.end - i64::from(window.is_current);
        let cursor = position.cursor.unwrap_or(window.period.start).min(position.read_to);
        let complete_to = position.settled_at.unwrap_or(0).min(position.read_to);
        position.cursor =
            Some(if window.is_from_cursor { cursor.max(complete_to) } else { cursor });
        self.empty_to = 0;
        self.resize(count);
    }

    /// Shrinks the next window, in case this one failed because it had too many rows.
    pub fn note_failure(&mut self) {
        self.empty_to = 0;
        self.resize(usize::MAX);
    }

    /// slurmdbd refused a window as too wide. Says whether a narrower one is worth trying.
    pub fn narrow(&mut self, refused: &Window) -> bool {
        self.widest_s = (refused.period.end - refused.period.start) / 2;
        let is_usable = self.widest_s >= 30;
        if !is_usable {
            self.widest_s = i64::MAX;
        }
        is_usable
    }

    fn resize(&mut self, rows: usize) {
        if rows > ROWS_PER_WINDOW {
            self.span_s = (self.span_s / 2).max(SHORTEST_SPAN_S);
        } else if rows < ROWS_PER_WINDOW / 3 {
            self.span_s = (self.span_s * 2).min(LONGEST_SPAN_S);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: UnixSeconds = 1_740_787_200;
    const HOUR_S: i64 = 3600;

    /// Polls until the present is reached, and gives the periods that were read.
    fn catch_up(
        (windows, position): &mut (Windows, Position),
        now: UnixSeconds,
        is_settled: bool,
        rows: usize,
    ) -> Vec<Period> {
        let mut read = Vec::new();
        loop {
            position.note_controller(is_settled, now);
            let window = windows.next(position, now);
            match rows {
                0 => windows.note_empty(position, &window),
                _ => windows.note_rows(position, &window, rows),
            }
            read.push(window.period);
            if window.is_current {
                return read;
            }
        }
    }

    fn is_unbroken(read: &[Period], wanted: Period) -> bool {
        let reach = |to, period: &Period| if period.start <= to { period.end.max(to) } else { to };
        read.iter().fold(wanted.start, reach) >= wanted.end
    }

    fn busy_site() -> (Windows, Position) {
        (Windows { span_s: HOUR_S, ..Windows::new(None, 600) }, Position::at(START))
    }

    #[test]
    fn the_cursor_waits_for_a_controller_that_is_behind_however_long_that_takes() {
        for outage_s in [2 * HOUR_S, 3 * DAY_S] {
            let (mut site, now) = (busy_site(), START + outage_s);

            let meanwhile = catch_up(&mut site, now, false, 50_000);
            let again = catch_up(&mut site, now + 60, false, 50_000);
            assert_eq!(site.1.cursor, Some(START));
            assert!(is_unbroken(&meanwhile, START..now));
            let only_window = now - 600..now + 61;
            assert_eq!(again, [only_window], "each poll reads only what is new");

            let afterwards = catch_up(&mut site, now + 120, true, 50_000);
            assert!(is_unbroken(&afterwards, START - 600..now + 120));
            assert!(afterwards.iter().all(|period| period.end - period.start <= HOUR_S + 600));
            assert_eq!(site.1.cursor, Some(now + 120));
        }
    }

    #[test]
    fn an_empty_answer_moves_nothing_and_the_next_rows_cover_it() {
        let (mut site, now) = (busy_site(), START + 40 * DAY_S);

        catch_up(&mut site, now, true, 0);
        assert_eq!(site.1.cursor, Some(START));

        let since_the_outage = START - 600..now + 61;
        assert_eq!(catch_up(&mut site, now + 60, true, 1), [since_the_outage]);
        assert_eq!(site.1.cursor, Some(now + 60));
    }

    #[test]
    fn windows_narrow_to_what_slurmdbd_allows_and_leave_no_gap() {
        let (mut site, now) = ((Windows::new(None, 600), Position::at(START)), START + 60 * DAY_S);
        site.0.span_s = LONGEST_SPAN_S;
        while let window = site.0.next(&site.1, now)
            && window.period.end - window.period.start > 7 * DAY_S
        {
            assert!(site.0.narrow(&window));
        }

        for rows in [0, 1] {
            site.0.empty_to = 0;
            let read = catch_up(&mut site, now, true, rows);
            assert!(read.iter().all(|period| period.end - period.start <= 7 * DAY_S));
            assert!(is_unbroken(&read, START..now));
        }
    }
}
