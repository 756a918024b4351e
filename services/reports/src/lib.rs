//! Answers rendered for people and scripts: sacct, sreport, sshare, tables, findings and explanations.

// `json!` takes a level for each member of a job.
#![recursion_limit = "512"]

pub mod corrections;
pub mod doubts;
pub mod explain;
pub mod findings;
pub mod grid;
pub mod json;
pub mod proofs;
pub mod sacct;
pub mod sreport;
pub mod sshare;
pub mod table;

use std::borrow::Cow;

use sledger_store::Gaps;

/// Users' text, with what a terminal would act on spelled out instead.
pub fn printable(text: &str) -> Cow<'_, str> {
    // The second range reorders the text around it.
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Such as `1 job` or `3 jobs`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The warning for an answer that needs a column which no record has.
pub fn lacking(what: &str) -> String {
    format!(
        "the period's records have no {what}. If the jobs had some, import a dump made with `sacct -o ALL`"
    )
}

/// The warning for any sum of a cluster's usage, if it needs one.
pub fn charged_twice(cluster: &str, runs: u64) -> Option<String> {
    (runs > 0).then(|| {
        let runs = counted(runs, "run");
        format!("time is charged twice for {runs} on {cluster}: see `sledger findings --kind sources-disagree`")
    })
}

/// What totals of the TRES in `needed` leave out.
pub fn left_out(gaps: &Gaps, needed: &[impl AsRef<str>]) -> impl Iterator<Item = String> {
    unknown_quantities(gaps, needed).map(|(quantity, runs)| hours_left_out(quantity, runs))
}

/// Each quantity that totals of the TRES in `needed` are made from, and how many runs lack it.
pub fn unknown_quantities<T: AsRef<str>>(
    gaps: &Gaps,
    needed: &[T],
) -> impl Iterator<Item = (&'static str, u64)> + use<T> {
    let of = |tres: &str, runs| if needed.iter().any(|it| it.as_ref() == tres) { runs } else { 0 };
    let unknown = [
        ("times", gaps.times),
        ("GPUs", of("gres/gpu", gaps.gpus)),
        ("CPUs", of("cpu", gaps.cpus)),
        ("nodes", of("node", gaps.nodes)),
        ("billing", of("billing", gaps.billing)),
        ("memory", of("mem", gaps.memory)),
        ("energy", of("energy", gaps.energy)),
    ];
    unknown.into_iter().filter(|(_, runs)| *runs > 0)
}

fn hours_left_out(quantity: &str, runs: u64) -> String {
    let runs = counted(runs, "run");
    format!("no record has the {quantity} of {runs}, so the hours that need them are left out")
}
