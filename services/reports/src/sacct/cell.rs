//! The text of each of sacct's fields.

use std::fmt::Write;

use itertools::Itertools;
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field::{self, *};
use sledger_slurm::release::Release;
use sledger_slurm::units::{self, Scaling, Unit};
use sledger_slurm::usage::Statistic;
use sledger_slurm::{INFINITE, NO_VAL, duration, split_at_byte, tres};

use super::row::Row;
use super::{Style, usage};

/// The other fields whose recorded text a field may be made from.
pub fn sources(field: Field) -> &'static [Field] {
    match field {
        AllocGres => &[AllocTres],
        ReqCpuFreq => &[ReqCpuFreqMax],
        Sluid => &[DbIndex],
        ReqCpus | ReqMem | ReqNodes => &[ReqTres],
        PlannedCpu | PlannedCpuRaw => &[ReqCpus, ReqTres],
        AveDiskRead => &[TresUsageInAve],
        AveDiskWrite => &[TresUsageOutAve],
        MaxDiskRead => &[TresUsageInMax],
        MaxDiskWrite => &[TresUsageOutMax],
        _ if matches!(
            usage::source(field),
            Some((_, Statistic::MaxNode | Statistic::MinNode, _))
        ) =>
        {
            &[NodeList]
        }
        _ => &[],
    }
}

/// The store's time and count columns that a field is computed from.
pub fn numbers(field: Field) -> &'static [&'static [&'static str]] {
    const TIMES: &[&str] =
        &["has_run", "has_ended", "started_at", "ended_at", "elapsed_s", "suspended_s"];
    const CPUS: &[&str] = &["has_run", "cpus"];
    match field {
        Start | End | Elapsed | ElapsedRaw | Suspended => &[TIMES],
        Submit => &[TIMES, &["submitted_at"]],
        Eligible | Planned | PlannedCpu | PlannedCpuRaw => &[TIMES, &["eligible_at"]],
        CpuTime | CpuTimeRaw => &[TIMES, CPUS],
        AllocCpus | NCpus | ReqCpus => &[CPUS],
        AllocNodes | NNodes | ReqNodes => &[&["has_run", "nodes"]],
        UserCpu => &[&["has_ended", "user_cpu_us"]],
        SystemCpu => &[&["has_ended", "system_cpu_us"]],
        TotalCpu => &[&["has_ended", "total_cpu_us"]],
        Timelimit | TimelimitRaw => &[&["time_limit_minutes"]],
        State => &[&["cancelled_by_uid"]],
        AveCpuFreq | Layout => &[&["tres_usage"]],
        MaxRss => &[&["max_rss_bytes"]],
        ConsumedEnergy | ConsumedEnergyRaw => &[&["energy_joules"]],
        _ if usage::source(field).is_some() => &[&["tres_usage"]],
        _ => &[],
    }
}

/// Whether a field is computed only from the columns in `numbers`, and needs no recorded text.
pub fn is_computed(field: Field) -> bool {
    matches!(
        field,
        AllocCpus
            | NCpus
            | NNodes
            | CpuTime
            | CpuTimeRaw
            | Elapsed
            | ElapsedRaw
            | Suspended
            | Submit
            | Eligible
            | Start
            | End
    )
}

pub fn write(out: &mut String, field: Field, row: &Row<'_>, style: &Style) {
    if usage::write(out, field, row, style.scaling)
        .or_else(|| computed(out, field, row, style))
        .is_none()
    {
        out.push_str(row.text(field).unwrap_or_default());
    }
}

fn number(out: &mut String, value: impl std::fmt::Display) {
    let _ = write!(out, "{value}");
}

/// Writes a field's computed value. Returns `None`, and writes nothing, if the recorded text should
/// be printed instead.
fn computed(out: &mut String, field: Field, row: &Row<'_>, style: &Style) -> Option<()> {
    let scaling = style.scaling;
    let cpu_time_s = || row.elapsed_s?.checked_mul(row.cpus?);
    match field {
        Submit => style.write_time(out, row.submitted_at),
        Eligible => style.write_time(out, row.eligible_at.filter(|&at| at > 0)),
        Start if row.has_ended_unstarted() => out.push_str("None"),
        Start => style.write_time(out, row.started_at),
        End => style.write_time(out, row.ended_at),
        Elapsed => duration::write_seconds(out, row.elapsed_s?),
        ElapsedRaw => number(out, row.elapsed_s?),
        Suspended => duration::write_seconds(out, row.suspended_s?),
        CpuTime => duration::write_seconds(out, cpu_time_s()?),
        CpuTimeRaw => number(out, cpu_time_s()?),
        Planned | PlannedCpu | PlannedCpuRaw => planned(out, field, row, style)?,
        UserCpu => duration::write_cpu_ms(out, row.user_cpu_us? / 1000),
        SystemCpu => duration::write_cpu_ms(out, row.system_cpu_us? / 1000),
        TotalCpu => duration::write_cpu_ms(out, row.total_cpu_us? / 1000),
        Timelimit | TimelimitRaw => match u32::try_from(row.time_limit_minutes?).ok()? {
            INFINITE => out.push_str("UNLIMITED"),
            NO_VAL => out.push_str("Partition_Limit"),
            minutes if field == TimelimitRaw => number(out, minutes),
            minutes => duration::write_seconds(out, i64::from(minutes) * 60),
        },
        State => number(out, format_args!("{} by {}", row.text(State)?, row.cancelled_by_uid?)),
        // Until 25.11 sacct took 128 off a shell's code for a child that was killed.
        ExitCode if style.release < Release(25, 11) => match Exit::parse(row.text(field)?)? {
            Exit::Code(code @ 128..) => number(out, Exit::Code(code - 128)),
            _ => return None,
        },
        Flags if style.release < Release(23, 11) => {
            out.push_str(&row.text(field)?.replace("Received", "Recieved"))
        }
        Sluid if Sluid.is_in(style.release) => out.push_str(&row.sluid()?),
        // Sources that have the usage lists omit Layout and AveCPUFreq when they have their default
        // values.
        Layout if row.text(field).is_none() => {
            out.push_str(row.usage_lists().and(Some("Unknown"))?)
        }
        AveCpuFreq if row.text(field).is_none() => out.push(row.usage_lists().and(Some('0'))?),

        AllocCpus | NCpus if !row.has_run && style.release >= Release(23, 2) => out.push('0'),
        AllocCpus | NCpus => number(out, row.cpus.or((!row.has_run).then_some(0))?),
        NNodes => number(out, row.nodes?),
        AllocNodes => {
            let nodes = if row.has_run {
                row.nodes?.cast_unsigned()
            } else {
                recorded(row, field, Unit::One).unwrap_or(0)
            };
            units::write(
                out,
                nodes,
                Unit::One,
                if scaling == Scaling::Off { scaling } else { Scaling::Exact },
            );
        }
        ReqCpus => number(out, requested(row, field, tres::CPU, row.cpus)?),
        ReqNodes => {
            units::write(out, requested(row, field, tres::NODE, row.nodes)?, Unit::One, scaling)
        }
        ReqMem => {
            let text = row.text(field).unwrap_or_default();
            let amount = text.trim_end_matches(['c', 'n']);
            let mib = units::parse(amount, Unit::Mega)
                .or_else(|| requested(row, field, tres::MEM, None).filter(|_| text.is_empty()))?;
            units::write(out, mib, Unit::Mega, scaling);
            out.push_str(&text[amount.len()..]);
        }
        AllocTres | ReqTres => rescale(out, row.text(field)?, Unit::Mega, scaling),
        AllocGres if !style.as_recorded => repaired_gres(out, row)?,

        MaxRss => units::write(out, row.max_rss_bytes?.cast_unsigned(), Unit::One, scaling),
        AveRss | AveVmSize | MaxVmSize | AvePages | MaxPages => {
            units::write(out, recorded(row, field, Unit::One)?, Unit::One, scaling)
        }
        AveDiskRead | AveDiskWrite | MaxDiskRead | MaxDiskWrite => disk(out, field, row, scaling)?,
        TresUsageInAve | TresUsageInMax | TresUsageInMin | TresUsageInTot | TresUsageOutAve
        | TresUsageOutMax | TresUsageOutMin | TresUsageOutTot => {
            rescale(out, row.text(field)?, Unit::One, scaling)
        }
        ReqCpuFreq if row.text(field).is_none() => return computed(out, ReqCpuFreqMax, row, style),
        ReqCpuFreqGov | ReqCpuFreqMax | ReqCpuFreqMin => out.push_str(row.frequency_request(field)),
        ConsumedEnergyRaw => number(out, row.energy_joules?),
        ConsumedEnergy => units::write_decimal(out, row.energy_joules? as f64, Unit::One, scaling),
        AveCpuFreq if scaling != Scaling::Exact || !row.text(field)?.contains('.') => {
            units::write_decimal(
                out,
                units::parse_decimal(row.text(field)?, Unit::Kilo)?,
                Unit::Kilo,
                scaling,
            )
        }
        _ => return None,
    }
    Some(())
}

fn recorded(row: &Row<'_>, field: Field, base: Unit) -> Option<u64> {
    units::parse(row.text(field)?, base)
}

/// The requested count of a TRES. For a step, that is the same as the allocated count, `of_a_step`.
fn requested(row: &Row<'_>, field: Field, name: &str, of_a_step: Option<i64>) -> Option<u64> {
    recorded(row, field, Unit::One).or_else(|| match row.is_step {
        true => of_a_step.map(i64::cast_unsigned),
        false => tres::count(row.text(ReqTres)?, name),
    })
}

/// The wait from Eligible to Start. Slurm prints a negative one as INVALID, or as a huge number.
fn planned(out: &mut String, field: Field, row: &Row<'_>, style: &Style) -> Option<()> {
    let eligible_at = row.eligible_at.filter(|_| !row.is_step)?;
    let until = row.started_at.or(row.ended_at).unwrap_or(style.now.timestamp().as_second());
    let wait_s = if eligible_at == 0 { 0 } else { until - eligible_at };
    let cpus = if field == Planned { 1 } else { requested(row, ReqCpus, tres::CPU, None)? };
    match (field, wait_s.checked_mul(cpus.try_into().ok()?)?) {
        (PlannedCpuRaw, seconds) => number(out, seconds.max(0)),
        (_, ..0) => out.push_str("INVALID"),
        (_, seconds) => duration::write_seconds(out, seconds),
    }
    Some(())
}

/// Prints a TRES list, rescaling amounts of memory and leaving out entries that have no value.
fn rescale(out: &mut String, list: &str, base: Unit, scaling: Scaling) {
    const NO_VALUE: &str = "=18446744073709551614";
    let entries = || split_at_byte(list, b',').filter(|entry| !entry.ends_with(NO_VALUE));
    // Nearly every list comes from sacct's own text, and so is already sorted.
    if !entries().is_sorted() {
        return rescale(out, &entries().sorted().join(","), base, scaling);
    }
    for (index, entry) in entries().enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        let memory = entry.split_once('=').filter(|(name, _)| usage::is_bytes(name));
        match memory.and_then(|(name, amount)| Some((name, units::parse(amount, base)?))) {
            Some((name, amount)) => {
                out.extend([name, "="]);
                units::write(out, amount, base, scaling);
            }
            None => out.push_str(entry),
        }
    }
}

/// Writes AllocGRES with each hash replaced by the name of its GRES.
fn repaired_gres(out: &mut String, row: &Row<'_>) -> Option<()> {
    let recorded = row.text(AllocGres)?;
    let resolved = row
        .text(AllocTres)?
        .split(',')
        .filter_map(|entry| entry.strip_prefix("gres/")?.split_once('='));
    let names: Vec<&str> = resolved.map(|(name, _)| name).collect();
    let entries = recorded.split(',').map(|entry| {
        let (hash, rest) = entry.split_at(entry.find(':').unwrap_or(entry.len()));
        let name = names.iter().find(|name| hash.parse() == Ok(sledger_slurm::gres::hash(name)));
        [name.copied().unwrap_or(hash), rest].concat()
    });
    out.push_str(&entries.collect::<Vec<_>>().join(","));
    Some(())
}

fn disk(out: &mut String, field: Field, row: &Row<'_>, scaling: Scaling) -> Option<()> {
    let exact_bytes = row.text(sources(field)[0]).and_then(|list| tres::count(list, usage::DISK));
    let bytes = exact_bytes.or_else(|| {
        recorded(row, field, Unit::One).filter(|&bytes| bytes > 0 && scaling != Scaling::Exact)
    })?;
    usage::write_disk(out, bytes, scaling);
    Some(())
}
