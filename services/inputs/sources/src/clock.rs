//! Turns a record's local times into moments.
//!
//! When clocks go back, an hour of local times happens twice. The record itself usually settles
//! which is meant: its times are in order, and End - Start is Elapsed + Suspended.

use itertools::Itertools;
use jiff::tz::{AmbiguousOffset, TimeZone};
use sledger_slurm::time::{Stamp, UnixSeconds};

use crate::Options;

/// Submit, Eligible, Start and End.
pub type Times<T> = [T; 4];

pub struct Resolved {
    pub times: Times<Option<UnixSeconds>>,
    /// Set if another reading of the start or the end fits as well.
    pub doubt: Option<String>,
}

/// `span_s` is Elapsed + Suspended, if the record has them.
pub fn resolve(
    stamps: Times<Stamp>,
    span_s: Option<i64>,
    zone: &TimeZone,
) -> Result<Resolved, String> {
    let (mut earlier, mut later) = ([None; 4], [None; 4]);
    for (index, stamp) in stamps.into_iter().enumerate() {
        (earlier[index], later[index]) = if index > 0 && stamp == stamps[index - 1] {
            (earlier[index - 1], later[index - 1])
        } else {
            readings(stamp, zone)?.unzip()
        };
    }
    if earlier == later {
        return Ok(Resolved { times: earlier, doubt: None });
    }
    let choice = |bits: u8| {
        std::array::from_fn(|index| {
            if bits >> (3 - index) & 1 == 0 { earlier[index] } else { later[index] }
        })
    };
    let best: Vec<Times<_>> = (0..16).map(choice).min_set_by_key(|times| misfit(times, span_s));
    let doubt = best.iter().any(|times| times[2..] != best[0][2..]).then(|| {
        "its times fall in the hour that the clocks repeated, and the earlier reading was taken"
            .into()
    });
    Ok(Resolved { times: best[0], doubt })
}

/// The start and end of something that has no other times.
pub fn period(
    start: &str,
    end: &str,
    options: &Options,
) -> Result<(UnixSeconds, Option<UnixSeconds>), String> {
    let stamp = |text| {
        Stamp::parse_as(text, options.time_format.as_deref()).map_err(|error| error.to_string())
    };
    match resolve([Stamp::Unset, Stamp::Unset, stamp(start)?, stamp(end)?], None, &options.zone)?
        .times
    {
        [.., None, _] => Err("it has no start".into()),
        [.., Some(start), Some(end)] if end < start => Err("it ends before it starts".into()),
        [.., Some(start), end] => Ok((start, end)),
    }
}

fn readings(stamp: Stamp, zone: &TimeZone) -> Result<Option<(UnixSeconds, UnixSeconds)>, String> {
    let local = match stamp {
        Stamp::Unset => return Ok(None),
        Stamp::Exact(at) => return Ok(Some((at, at))),
        Stamp::Local(local) => local,
    };
    let (before, after) = match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => (offset, offset),
        AmbiguousOffset::Fold { before, after } => (before, after),
        AmbiguousOffset::Gap { .. } => {
            let zone = zone.iana_name().unwrap_or("this time zone");
            return Err(format!("the clocks of {zone} skipped {local}. Is --timezone right?"));
        }
    };
    let at = |offset: jiff::tz::Offset| offset.to_timestamp(local).map(|at| at.as_second());
    at(before).and_then(|first| Ok(Some((first, at(after)?)))).map_err(|error| error.to_string())
}

fn misfit(times: &Times<Option<UnixSeconds>>, span_s: Option<i64>) -> (bool, usize) {
    let [.., start, end] = *times;
    let wrong_span = matches!((start, end, span_s), (Some(start), Some(end), Some(span_s)) if end - start != span_s);
    (wrong_span, times.iter().flatten().tuple_windows().filter(|(a, b)| a > b).count())
}

#[cfg(test)]
mod tests {
    use sledger_slurm::time;

    use super::*;

    fn in_berlin(
        start: &str,
        end: &str,
        span_s: Option<i64>,
    ) -> Result<(String, String, bool), String> {
        let stamps = ["", "", start, end].map(|text| Stamp::parse(text).unwrap());
        let resolved = resolve(stamps, span_s, &TimeZone::get("Europe/Berlin").unwrap())?;
        let utc = |index: usize| {
            time::format(resolved.times[index].unwrap(), &TimeZone::UTC)[11..16].to_owned()
        };
        Ok((utc(2), utc(3), resolved.doubt.is_some()))
    }

    #[test]
    fn the_record_settles_the_repeated_hour() {
        let settled = Ok(("00:50".into(), "01:10".into(), false));
        assert_eq!(in_berlin("2023-10-29T02:50:00", "2023-10-29T02:10:00", Some(1200)), settled);
        assert_eq!(in_berlin("2023-10-29T02:50:00", "2023-10-29T02:10:00", None), settled);
    }

    #[test]
    fn what_it_cannot_settle_is_doubted() {
        let doubted = Ok(("00:10".into(), "00:20".into(), true));
        assert_eq!(in_berlin("2023-10-29T02:10:00", "2023-10-29T02:20:00", Some(600)), doubted);
    }

    #[test]
    fn a_time_that_never_was_points_at_the_zone() {
        let error = in_berlin("2023-03-26T02:30:00", "2023-03-26T04:00:00", None).unwrap_err();
        assert!(error.contains("--timezone"), "{error}");
    }
}
