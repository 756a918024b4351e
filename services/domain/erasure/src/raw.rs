//! What could not be read: rejected rows, and quarantined messages.

use itertools::Itertools;
use sledger_events::{Event, JobRef, Quarantined, RejectedRow, gate, wire};
use sledger_slurm::state::State;
use sledger_slurm::time::{Stamp, UnixSeconds, is_like_a_date};
use sledger_slurm::{duration, job_id};

use crate::{ERASED, Eraser, Person, Rules};

const UNREADABLE_DATE: &str = "0000-00-00";
/// How far from a rejected row's times its job may have run. Its start or end may be what cannot be read.
const UNCERTAINTY_S: i64 = 7 * 86_400;
const SEPARATORS: [char; 9] = ['|', ',', ';', '\t', '\x1f', '"', '\n', ' ', '='];

/// Keeps the words that identify the row's job and its times, if they `may_stay`.
pub fn keep_only_clues(row: &mut RejectedRow, may_stay: impl Fn(&str) -> bool) {
    let is_a_clue = |word: &str| {
        let is_numeric = word.starts_with(|c: char| c.is_ascii_digit());
        let is_a_value = job_id::parse(word.trim_end_matches('+')).is_ok()
            || Stamp::parse(word).is_ok()
            || duration::parse_ms(word).is_ok();
        (is_numeric && is_a_value)
            || State::find(word).is_some_and(|state| state.name == word)
            || ["JobId", "JobState", "EndTime"].contains(&word)
    };
    let words = row.text.split_inclusive(SEPARATORS).map(|piece| {
        let word = piece.trim_end_matches(SEPARATORS);
        let separator = &piece[word.len()..];
        match word {
            _ if is_a_clue(word) && may_stay(word) => piece.to_owned(),
            // A placeholder shows that the row had an unreadable time, so that it may belong to
            // any month.
            _ if is_like_a_date(word) => format!("{UNREADABLE_DATE}{separator}"),
            _ => separator.to_owned(),
        }
    });
    row.text = words.collect();
    unquote(&mut row.reason);
}

/// A reason quotes the value that could not be read.
pub(crate) fn unquote(reason: &mut String) {
    if let Some((before, quoted)) = reason.split_once('"') {
        *reason =
            format!("{before}its value{}", quoted.rsplit_once('"').map_or("", |(_, after)| after));
    }
}

/// Of a message that will never be tried again.
pub fn empty(message: &mut Quarantined) {
    message.payload = Box::default();
    unquote(&mut message.reason);
}

/// A time without a zone is taken as UTC, which is near enough to say whose login it then was.
pub(crate) fn time_in(word: &str) -> Option<UnixSeconds> {
    match Stamp::parse(word).ok()? {
        Stamp::Exact(at) => Some(at).filter(|&at| at >= gate::BEFORE_SLURM),
        Stamp::Local(time) => Some(time.in_tz("UTC").ok()?.timestamp().as_second()),
        Stamp::Unset => None,
    }
}

/// The row's first word, and the job that it names.
fn job_of(text: &str) -> (&str, JobRef) {
    let id = text.split(SEPARATORS).find(|word| !["", "JobId"].contains(word)).unwrap_or_default();
    let mut job = JobRef::default();
    job_id::parse(id).into_iter().for_each(|id| job.learn(id));
    (id, job)
}

impl Rules {
    /// A job's row may be rejected, and its steps taken. Only that row then says whose they are.
    pub fn learn_from_rejected(&mut self, cluster: &str, text: &str) {
        let (cluster, words) = (self.cluster_names.of(cluster), || text.split(SEPARATORS));
        let Some((first_at, last_at)) = words().filter_map(time_in).minmax().into_option() else {
            return;
        };
        let is_theirs = |word| {
            self.people.with_login(cluster, word, Some(first_at)).is_some_and(Person::is_named)
        };
        if words().any(is_theirs) {
            let period = [first_at - UNCERTAINTY_S, last_at + UNCERTAINTY_S];
            self.jobs.add(cluster, &job_of(text).1, period.map(Some));
        }
    }
}

impl Eraser<'_> {
    pub(crate) fn erase_row(&self, row: &mut RejectedRow, received_at: UnixSeconds) {
        let at = row.text.split(SEPARATORS).filter_map(time_in).min();
        // A step's row names no user.
        let (id, job) = job_of(&row.text);
        let id = id.to_owned();
        let is_theirs =
            self.rules.jobs.has_on_any_cluster(&job, at) || self.mentions(&row.text, at);
        if is_theirs || self.is_old(at.or(Some(received_at))) {
            let is_a_uid = |word: &str| {
                self.rules
                    .clusters
                    .iter()
                    .any(|it| self.rules.people.with_uid(it, word, at).is_some())
            };
            keep_only_clues(row, |word| word == id || !is_a_uid(word));
            self.erase_words(&mut row.reason, at);
        }
    }

    /// One that can be decoded stays whole but for what is erased, since it may be a job to bill.
    pub(crate) fn erase_message(&mut self, message: &mut Quarantined, received_at: UnixSeconds) {
        let mut rest = &message.payload[..];
        // Wrong times would not say whose login it has.
        let is_sound = |event: &Event| gate::check_times(event, received_at).is_ok();
        match wire::decode(&mut rest).ok().filter(|it| rest.is_empty() && is_sound(it)) {
            Some(event) => {
                let (mut erased, mut payload) = (event.clone(), Vec::new());
                self.erase_event(&mut erased);
                if erased != event {
                    wire::encode(&erased, &mut payload);
                    message.payload = payload.into();
                }
            }
            None if self.mentions(&String::from_utf8_lossy(&message.payload), None) => {
                (message.payload, message.reason) = (Box::default(), ERASED.into());
            }
            None => {}
        }
        self.erase_words(&mut message.reason, Some(received_at));
    }
}
