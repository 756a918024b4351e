//! What a closing waived. Closings of schema 1 record that only as sentences, which are parsed
//! here.

use sledger_events::{Closing, WaivedDoubt};

use crate::Code::{self, *};

/// Every sentence that schema 1 has, after the cluster's name, with its values in braces.
const SENTENCES: [(Code, &str); 11] = [
    (Unpriced, "in {month}, no price of {subject} holds for {count} {}, such as {job}"),
    (UnknownUsage, "in {month}, no record has the {subject} of {count} {}"),
    (NoPrices, "nothing has a price in {month}: {}"),
    (MonthSkipped, "{month} comes first, {}"),
    (UnreadMessages, "it is stale: the server has {count} {}"),
    (Stale, "it is stale: {}"),
    (Quarantine, "quarantine holds {count} {}"),
    (StreamGap, "{count} {} of stream-gap: {}"),
    (RunawayJob, "{count} {} of runaway-job: {}"),
    (LastSeenRunning, "the last word of {count} {}, such as {job}, is from {}"),
    (ChargedTwice, "time is charged twice for {count} {}"),
];

pub fn waived_by(closing: &Closing) -> Vec<WaivedDoubt> {
    match closing.waived.is_empty() {
        true => closing.doubts.iter().filter_map(|sentence| read(sentence)).collect(),
        false => closing.waived.clone(),
    }
}

fn read(sentence: &str) -> Option<WaivedDoubt> {
    let without_cluster = sentence.split_once(": ").map_or(sentence, |(_, rest)| rest);
    SENTENCES.iter().find_map(|&(code, pattern)| {
        fit(code, pattern, without_cluster).or_else(|| fit(code, pattern, sentence))
    })
}

fn fit(code: Code, pattern: &str, sentence: &str) -> Option<WaivedDoubt> {
    let mut doubt = WaivedDoubt { code: code.name().into(), ..WaivedDoubt::default() };
    let mut pieces = pattern.split('{');
    let mut rest = sentence.strip_prefix(pieces.next()?)?;
    for (name, words_after) in pieces.filter_map(|piece| piece.split_once('}')) {
        let value;
        (value, rest) =
            if words_after.is_empty() { (rest, "") } else { rest.split_once(words_after)? };
        match name {
            "month" => doubt.month = Some(value.into()),
            "subject" => doubt.subject = Some(value.into()),
            "count" => doubt.count = Some(value.parse().ok()?),
            "job" => doubt.job = Some(value.into()),
            _ => {}
        }
    }
    Some(doubt)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Doubt;

    #[test]
    fn each_sentence_of_schema_1_is_the_doubt_that_it_was() {
        let month = "2025-03".parse().unwrap();
        let findings = |code| Doubt::Findings { code, count: 2, jobs: Vec::new() };
        let unpriced =
            Doubt::Unpriced { month, tres: "gres/gpu:a100".into(), runs: 3, job: "7_[1,3]".into() };
        for (sentence, doubt) in [
            (
                "c: in 2025-03, no price of gres/gpu:a100 holds for 3 runs, such as 7_[1,3]",
                unpriced,
            ),
            (
                "c: in 2025-03, no record has the GPUs of 1 run, so the hours that need them are left out",
                Doubt::UnknownUsage { month, quantity: crate::Quantity::Gpus, runs: 1 },
            ),
            (
                "c: nothing has a price in 2025-03: see `sledger rate set`",
                Doubt::NoPrices { month },
            ),
            ("c: 2025-03 comes first, and is still open", Doubt::MonthSkipped { month }),
            (
                "c: it is stale: the ledger has no word of it up to now",
                Doubt::Stale { known_to: None },
            ),
            (
                "c: it is stale: the server has 9 messages left to read",
                Doubt::UnreadMessages { count: 9 },
            ),
            (
                "c: quarantine holds 1 message: see `sledger quarantine list`",
                Doubt::Quarantine { count: 1 },
            ),
            (
                "c: 2 findings of stream-gap: see `sledger findings --kind stream-gap`",
                findings(StreamGap),
            ),
            (
                "c: 2 findings of runaway-job: see `sledger findings --kind runaway-job`",
                findings(RunawayJob),
            ),
            (
                "c: the last word of 1 run, such as 7, is from before the month's end, while it ran",
                Doubt::LastSeenRunning { runs: 1, job: "7".into() },
            ),
            (
                "time is charged twice for 4 runs on c: see `sledger findings --kind sources-disagree`",
                Doubt::ChargedTwice { runs: 4 },
            ),
        ] {
            assert_eq!(read(sentence), Some(doubt.record()), "{sentence}");
        }
    }
}
