//! What each quantity may be derived from, in order of trust.
//!
//! Every source fills the same fields and keeps its other columns under sacct's names, so these rules
//! serve text, JSON, completion logs and scontrol alike. A rule gives nothing where its columns are
//! absent, or hold a zero that cannot be true. What no rule gives is unknown, and never zero. A request
//! is no evidence of an allocation, which may be larger.

mod gpus;
mod started;

use sledger_events::{Execution, StepEvent};
use sledger_slurm::field::Field;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU, ENERGY, GPU, MEM, NODE};
use sledger_slurm::usage::{Direction, Statistic};
use sledger_slurm::{digits, duration, hostlist, units};

pub(crate) use self::gpus::{UnlistedGpus, unlisted_gpus};
pub(crate) use self::started::has_started;
use crate::Origin::{self, Inferred, Recorded, Resolved};
use crate::Run;

/// One way to know a quantity: its name for people, how direct it is, and how to read it.
struct Rule<T>(&'static str, Origin, fn(&Execution) -> Option<T>);

#[derive(Clone, Copy)]
pub(crate) struct Derived<T> {
    pub value: T,
    pub origin: Origin,
    pub from: &'static str,
}

fn derive<T>(rules: &[Rule<T>], execution: &Execution) -> Option<Derived<T>> {
    rules.iter().find_map(|&Rule(from, origin, read)| {
        Some(Derived { value: read(execution)?, origin, from })
    })
}

const START: [Rule<UnixSeconds>; 2] = [
    Rule("Start", Recorded, |it| it.started_at),
    Rule("End, less the elapsed time", Resolved, |it| Some(it.ended_at? - stated_span_s(it)?)),
];

/// Only for a run or step that has ended.
const END: [Rule<UnixSeconds>; 2] = [
    Rule("End", Recorded, |it| it.ended_at),
    Rule("Start, plus the elapsed time", Resolved, |it| Some(it.started_at? + stated_span_s(it)?)),
];

/// Failing these, it is the time from the start to the end, less Suspended.
const ELAPSED_S: [Rule<i64>; 2] = [
    Rule("Elapsed", Recorded, elapsed_column_s),
    Rule("CPUTime, divided by the CPUs", Resolved, |it| {
        exact_quotient(cpu_seconds(it)?, stated_cpus(it)?.cast_signed())
    }),
];

/// Tried if AllocTRES has no CPUs. Memory has no such rules: AllocTRES is its only source.
const CPUS: [Rule<u64>; 3] = [
    Rule("NCPUS", Recorded, |it| it.cpus.filter(|&cpus| cpus > 0).map(u64::from)),
    Rule("CPUTime, divided by Elapsed", Resolved, |it| {
        exact_quotient(cpu_seconds(it)?, elapsed_column_s(it)?).map(i64::cast_unsigned)
    }),
    Rule("CPUTime, divided by the time from Start to End", Inferred, |it| {
        let ran_s = it.ended_at? - it.started_at? - it.suspended_s.unwrap_or(0);
        exact_quotient(cpu_seconds(it)?, ran_s).map(i64::cast_unsigned)
    }),
];

/// Tried if AllocTRES has no nodes.
const NODES: [Rule<u64>; 3] = [
    Rule("NNodes", Recorded, |it| it.nodes.filter(|&nodes| nodes > 0).map(u64::from)),
    Rule("AllocNodes", Recorded, |it| count(it, Field::AllocNodes).filter(|&nodes| nodes > 0)),
    Rule("the number of names in NodeList", Resolved, |it| {
        let list = it
            .node_list
            .as_deref()
            .filter(|_| it.alloc_tres.as_ref().is_none_or(|tres| tres.is_empty()));
        let count = hostlist::count(list.filter(|list| !list.contains(' '))?).ok()?;
        (count > 0).then_some(count as u64)
    }),
];

/// Slurm records 0 where it measures nothing.
const ENERGY_JOULES: [Rule<i64>; 3] = [
    Rule("ConsumedEnergyRaw", Recorded, |it| positive(it.usage.energy_joules)),
    Rule("AllocTRES", Recorded, |it| {
        possible_joules(tres::count(it.alloc_tres.as_deref()?, ENERGY)?)
    }),
    Rule("ConsumedEnergy, which sacct rounds", Recorded, |it| {
        let joules = units::parse_decimal(column(it, Field::ConsumedEnergy)?, units::Unit::One)?;
        possible_joules(joules.round() as u64)
    }),
];

/// sacct prints 0 with `-X`, and in some releases for whole jobs. A job's is then the sum of its steps'.
const CPU_USED_US: [Rule<i64>; 2] = [
    Rule("TotalCPU", Recorded, |it| positive(it.usage.cpu_us())),
    Rule("TRESUsageInTot", Recorded, |it| {
        let stored = |lists| sledger_slurm::usage::get(lists, Direction::In, Statistic::Total, CPU);
        let printed = || {
            let mut entries = it.usage.tres_usage_in_tot.as_deref()?.split(',');
            duration::parse_ms(entries.find_map(|entry| entry.strip_prefix("cpu="))?).ok()
        };
        let stored_ms = it.usage.tres_usage.as_deref().and_then(stored).map(u64::cast_signed);
        positive(stored_ms.or_else(printed)?.checked_mul(1000))
    }),
];

pub(crate) fn start(execution: &Execution) -> Option<UnixSeconds> {
    derive(&START, execution).map(|it| it.value)
}

pub(crate) fn end(execution: &Execution) -> Option<UnixSeconds> {
    derive(&END, execution).map(|it| it.value)
}

pub(crate) fn elapsed_s(execution: &Execution) -> Option<i64> {
    derive(&ELAPSED_S, execution).map(|it| it.value)
}

pub(crate) fn cpus(execution: &Execution) -> Option<Derived<u64>> {
    derive(&CPUS, execution)
}

pub(crate) fn nodes(execution: &Execution) -> Option<Derived<u64>> {
    derive(&NODES, execution)
}

pub fn energy_joules(execution: &Execution) -> Option<i64> {
    derive(&ENERGY_JOULES, execution).map(|it| it.value)
}

pub(crate) fn cpu_used_us(execution: &Execution) -> Option<i64> {
    derive(&CPU_USED_US, execution).map(|it| it.value)
}

/// For a step, AveCPU times the number of tasks is a further source, and a total of zero is
/// believed.
pub(crate) fn cpu_used_by_step_us(step: &StepEvent) -> Option<i64> {
    let from_average = || {
        let average_ms = duration::parse_ms(column(&step.execution, Field::AveCpu)?).ok()?;
        positive(average_ms.checked_mul(i64::from(step.tasks?) * 1000))
    };
    cpu_used_us(&step.execution).or_else(from_average).or(step.execution.usage.cpu_us())
}

/// The CPUs times the elapsed time, as sacct states it.
pub(crate) fn cpu_seconds(execution: &Execution) -> Option<i64> {
    let printed = || Some(duration::parse_ms(column(execution, Field::CpuTime)?).ok()? / 1000);
    let raw = count(execution, Field::CpuTimeRaw).and_then(|seconds| seconds.try_into().ok());
    positive(raw.or_else(printed)).filter(|_| !ends_before_start(execution))
}

/// Columns that are true only of the moment, or of the part of a run, that their record shows.
pub(crate) const TIME_DEPENDENT_COLUMNS: [Field; 4] =
    [Field::CpuTime, Field::CpuTimeRaw, Field::ConsumedEnergy, Field::AllocNodes];

fn column(execution: &Execution, field: Field) -> Option<&str> {
    execution.other_fields.get(field.name()).map(|text| text.as_str())
}

fn count(execution: &Execution, field: Field) -> Option<u64> {
    let text = column(execution, field)?;
    let text = text.strip_suffix(".0").unwrap_or(text);
    digits(text).or_else(|| units::parse(text, units::Unit::One))
}

fn positive(value: Option<i64>) -> Option<i64> {
    value.filter(|&value| value > 0)
}

fn possible_joules(joules: u64) -> Option<i64> {
    (1..sledger_events::gate::LARGEST_COUNT).contains(&joules).then_some(joules.cast_signed())
}

/// `None` if there is a remainder, or if the result is too large to be a duration or a CPU count.
fn exact_quotient(total: i64, part: i64) -> Option<i64> {
    (part > 0 && total % part == 0).then(|| total / part).filter(|&quotient| quotient < 1 << 27)
}

fn ends_before_start(execution: &Execution) -> bool {
    execution.ended_at.is_some() && execution.ended_at < execution.started_at
}

fn elapsed_column_s(execution: &Execution) -> Option<i64> {
    let Execution { started_at, ended_at, suspended_s, .. } = *execution;
    let has_lasted = started_at.zip(ended_at).is_some_and(|(start, end)| end - start > 1)
        || cpu_seconds(execution).is_some();
    let is_false_zero = |&elapsed_s: &i64| elapsed_s == 0 && suspended_s.is_none() && has_lasted;
    execution.elapsed_s.filter(|it| !is_false_zero(it) && !ends_before_start(execution))
}

fn stated_span_s(execution: &Execution) -> Option<i64> {
    Some(elapsed_s(execution)? + execution.suspended_s.unwrap_or(0))
}

fn stated_cpus(execution: &Execution) -> Option<u64> {
    let listed = execution.alloc_tres.as_deref().and_then(|list| tres::count(list, CPU));
    listed.or(execution.cpus.map(u64::from))
}

/// Each quantity of a run that has started, and where it came from. `None` if it is unknown.
pub fn sources(run: &Run<'_>) -> [(&'static str, Option<&'static str>); 9] {
    let (execution, timing) = (&run.record.execution, &run.timing);
    let or_changed = |is_as_recorded: bool, from: Option<&'static str>| match is_as_recorded {
        true => from,
        false => Some("a repair or a correction"),
    };
    let recorded = &run.recorded_timing;
    let start = derive(&START, execution).map(|it| it.from);
    let end = derive(&END, execution).map(|it| it.from).filter(|_| timing.has_ended);
    let elapsed = match derive(&ELAPSED_S, execution).map(|it| it.from) {
        _ if timing.started_at.is_some() && !timing.has_ended => {
            Some("the last time that it was seen running")
        }
        _ if timing.lacks_length => None,
        None if timing.started_at.is_some() => Some("Start and End"),
        stated => stated,
    };
    let of_tres = |name: &str, other_columns: Option<Derived<u64>>| {
        let entry = run.allocation.entry(name)?;
        let is_listed = execution.alloc_tres.as_deref().and_then(|list| tres::count(list, name));
        Some(match other_columns {
            _ if entry.origin != Recorded => entry.reason,
            Some(derived) if is_listed.is_none_or(|count| count == 0) => derived.from,
            _ if is_listed.is_none() && name == GPU => "AllocGRES",
            _ => "AllocTRES",
        })
    };
    let no_gpus = run.gpus.map(|_| "its record, which lists none");
    let cpu_used = derive(&CPU_USED_US, execution).map_or("the sum of its steps", |it| it.from);
    [
        ("start", or_changed(timing.started_at == recorded.started_at, start)),
        ("end", or_changed(timing.ended_at == recorded.ended_at, end)),
        ("elapsed time", or_changed(timing.elapsed_s == recorded.elapsed_s, elapsed)),
        ("CPUs", of_tres(CPU, cpus(execution))),
        ("nodes", of_tres(NODE, nodes(execution))),
        ("memory", of_tres(MEM, None)),
        ("GPUs", of_tres(GPU, None).or(no_gpus)),
        ("energy", derive(&ENERGY_JOULES, execution).map(|it| it.from)),
        ("CPU time used", run.total_cpu_us.map(|_| cpu_used)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(columns: &[(Field, &str)], execution: Execution) -> Execution {
        let columns = columns.iter().map(|&(field, text)| (field.name().into(), text.into()));
        Execution { other_fields: columns.collect(), ..execution }
    }

    #[test]
    fn cpu_time_gives_whichever_of_its_factors_is_missing() {
        let four_hours = [(Field::CpuTime, "04:00:00")];
        let ended = Execution { ended_at: Some(9000), ..Execution::default() };

        let with_cpus = with(&four_hours, Execution { cpus: Some(4), ..ended.clone() });
        assert_eq!((start(&with_cpus), elapsed_s(&with_cpus)), (Some(5400), Some(3600)));
        let with_elapsed = with(&four_hours, Execution { elapsed_s: Some(3600), ..ended.clone() });
        assert_eq!(cpus(&with_elapsed).unwrap().value, 4);
        let with_neither = with(&four_hours, ended.clone());
        assert!(start(&with_neither).is_none() && cpus(&with_neither).is_none());
        let at_odds = with(&four_hours, Execution { elapsed_s: Some(7), ..ended });
        assert!(cpus(&at_odds).is_none());
    }

    #[test]
    fn a_zero_that_cannot_be_true_is_no_value() {
        let zeros =
            [(Field::AllocNodes, "0"), (Field::ConsumedEnergy, "0"), (Field::CpuTimeRaw, "0")];
        let (started_at, ended_at, elapsed_s) = (Some(0), Some(3600), Some(0));
        let hour =
            Execution { started_at, ended_at, elapsed_s, cpus: Some(0), ..Default::default() };
        let hour = with(&zeros, hour);

        assert!(cpus(&hour).is_none() && nodes(&hour).is_none());
        assert_eq!((super::elapsed_s(&hour), energy_joules(&hour)), (None, None));
    }

    #[test]
    fn energy_is_scaled_by_thousands() {
        let rounded = with(&[(Field::ConsumedEnergy, "1.25K")], Execution::default());

        assert_eq!(energy_joules(&rounded), Some(1250));
    }
}
