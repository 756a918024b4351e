//! What can still be learned from a rejected row: whether it may be a job, which job, and in what
//! period.

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::RejectedRow;
use sledger_events::gate::BEFORE_SLURM;
use sledger_slurm::state::State;
use sledger_slurm::time::{Stamp, UnixSeconds, is_like_a_date};
use sledger_slurm::{digits, duration, job_id};

/// A row's job id is assumed to be among its first this many words that look like ids.
const MAX_IDS: usize = 8;
/// Submit, Eligible, Start and End.
const MAX_TIMES: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub struct Clues {
    /// Its id, if the row begins with that.
    pub job: Option<String>,
    /// Each word that could be its id. Empty if the text holds several jobs.
    pub ids: Vec<String>,
    /// How its id begins, if sacct cut that short.
    pub id_start: Option<String>,
    pub state: Option<&'static str>,
    pub latest_time: Option<UnixSeconds>,
    /// The job had no usage before `first_at` or after `last_at`. `None` where the row does not
    /// show it.
    pub first_at: Option<UnixSeconds>,
    pub last_at: Option<UnixSeconds>,
}

/// `None` if the row cannot be a job. `format` is that of its import, and `zone` that of its times.
pub fn clues(row: &RejectedRow, format: &str, zone: &TimeZone) -> Option<Clues> {
    let text = row.text.as_str();
    match format {
        "sacct" => of_row(text, lacks_columns(&row.reason), zone),
        "jobcomp" if text.starts_with('\0') => Some(Clues::default()),
        "jobcomp" => of_row(text, !text.contains(" EndTime="), zone),
        "scontrol" if text.starts_with("JobId=") || text.contains(" JobState=") => {
            of_row(text, false, zone)
        }
        "database" => Some(of_row(text, false, zone).unwrap_or_default()),
        // Only the beginning of such a record is kept.
        "JSON" | "Avro" => Some(Clues::default()),
        _ => None,
    }
}

/// Whether the row had too few columns. The journal does not keep the header, so this parses the
/// reason, such as `it has 3 fields where 9 are expected`.
fn lacks_columns(reason: &str) -> bool {
    let counts = reason.strip_prefix("it has ").into_iter().flat_map(|rest| rest.split(' '));
    counts.filter_map(digits::<u32>).next_tuple().is_some_and(|(found, expected)| found < expected)
}

fn of_row(text: &str, is_short: bool, zone: &TimeZone) -> Option<Clues> {
    let cells = text
        .trim_start_matches("JobId=")
        .split(['|', ',', ';', '\t', '\x1f', '"', '\n'])
        .map(str::trim);
    // A time may have a space in it.
    let words = cells.flat_map(|cell| match Stamp::parse(cell) {
        Ok(_) => vec![cell],
        Err(_) => cell.split([' ', '=']).collect(),
    });
    let words = words.filter(|word| !word.is_empty()).collect_vec();
    let moment = |word: &&str| match Stamp::parse(word).ok()? {
        Stamp::Exact(at) => Some(at).filter(|&at| at >= BEFORE_SLURM),
        Stamp::Local(time) => Some(zone.to_timestamp(time).ok()?.as_second()),
        Stamp::Unset => None,
    };
    let times = words.iter().filter_map(moment).sorted().collect_vec();
    let others = words.iter().copied().filter(|word| moment(word).is_none()).collect_vec();
    let states = others
        .iter()
        .filter_map(|&word| Some(State::find(word)?.name).filter(|&name| name == word))
        .collect_vec();

    let ids = others.iter().copied().filter(|word| job_id::parse(word).is_ok());
    let ids = ids.map(|word| word.trim_end_matches(".0").to_owned()).take(MAX_IDS).collect_vec();
    let cut_id = others.iter().filter_map(|word| word.strip_suffix('+')).find(|start| {
        job_id::parse(start.trim_end_matches(['_', '.'])).is_ok()
            || start.contains(".b")
            || start.contains(".e")
    });
    let is_of_several = states.len() > 1
        || text.matches("JobId=").count()
            > text.matches("ArrayJobId=").count() + text.matches("HetJobId=").count() + 1
        || (states.is_empty() && times.len() > MAX_TIMES);
    // `501.0` may be job 501 as pandas writes it, and not its step 0.
    let is_step = match cut_id {
        Some(start) => start.contains('.'),
        None => words
            .first()
            .and_then(|word| job_id::parse(word).ok()?.step)
            .is_some_and(|step| step != "0"),
    };
    let is_failure = text.starts_with("sacct: error");
    if (is_step && !is_of_several)
        || (ids.is_empty() && cut_id.is_none() && times.is_empty() && !is_failure)
    {
        return None;
    }

    let job = leading_id(&words).filter(|_| !is_of_several);
    let longest_s = others.iter().filter_map(|word| duration::parse_ms(word).ok()).max();
    let longest_s = longest_s.map(|ms| (ms / 1000).min(BEFORE_SLURM));
    let (first_at, last_at) = match times[..] {
        _ if others.iter().any(|word| is_like_a_date(word)) => (None, None),
        [] => (None, None),
        [only] => (longest_s.map(|s| only - s), None),
        [first, .., last] => (Some(first), Some(last + longest_s.unwrap_or(0))),
    };
    let is_cut_after_a_time =
        times.len() < 3 && words.last().is_some_and(|word| moment(word).is_some());
    Some(Clues {
        ids: if is_of_several { Vec::new() } else { job.clone().map_or(ids, |job| vec![job]) },
        id_start: cut_id.filter(|_| !is_of_several).map(String::from),
        state: states.first().copied(),
        latest_time: times.last().copied(),
        first_at: first_at.filter(|_| !is_short || job.is_some()),
        last_at: last_at.filter(|_| !is_short && !is_cut_after_a_time),
        job,
    })
}

/// The job id that the row begins with. A number followed by another may be a row index, and is not
/// trusted.
fn leading_id(words: &[&str]) -> Option<String> {
    let id = |at: usize| {
        words
            .get(at)
            .map(|word| word.trim_end_matches(".0"))
            .filter(|word| job_id::parse(word).is_ok())
    };
    let first = id(0)?;
    let may_be_index =
        digits::<u32>(first).is_some() && id(1).is_some_and(|second| second != first);
    (!may_be_index).then(|| first.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARCH: UnixSeconds = 1_740_787_200;

    fn of(row: &str) -> Option<Clues> {
        clues(
            &RejectedRow { line: 1, text: row.into(), reason: String::new() },
            "sacct",
            &TimeZone::UTC,
        )
    }

    #[test]
    fn a_row_is_placed_by_its_times_only_if_it_has_them_all() {
        let period = |row| of(row).map(|it| (it.first_at, it.last_at)).unwrap();

        assert_eq!(
            period("7|2025-03-01T00:00:00|2025-03-01 01:00:00|x"),
            (Some(MARCH), Some(MARCH + 3600))
        );
        assert_eq!(period("7|2025-03-01T00:00:00|2025-03-01T01:00:00"), (Some(MARCH), None));
        assert_eq!(period("7|2025-03-01T00:00:00|2025-03-01T01:00:00|2025-04-"), (None, None));
        assert_eq!(period("7|01/03/2025 00:00:00|4"), (None, None));
    }

    #[test]
    fn a_step_or_a_prompt_is_no_job() {
        for row in ["7.batch|2025-03-01T00:00:00", "48000001_9.b+  lab", "[ana@login ~]$"] {
            assert_eq!(of(row), None, "{row}");
        }
        assert_eq!(of("48000001_10+  lab  4").unwrap().id_start.unwrap(), "48000001_10");
        assert!(of("sacct: error: Problem talking to the database").is_some());
    }
}
