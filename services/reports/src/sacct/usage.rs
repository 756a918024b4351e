//! sacct's fields of measured usage, from the lists that slurmdbd keeps.

use std::fmt::Write;

use itertools::Itertools;
use sledger_slurm::field::Field::{self, *};
use sledger_slurm::tres::{CPU, MEM};
use sledger_slurm::units::{self, Scaling, Unit};
use sledger_slurm::usage::Direction::{self, In, Out};
use sledger_slurm::usage::{self, Statistic};
use sledger_slurm::{duration, hostlist};

use super::row::Row;

pub const DISK: &str = "fs/disk";

/// The fields that show a whole usage list, in the order of slurmdbd's sixteen lists.
pub const LISTS: [Field; usage::LISTS] = [
    TresUsageInAve,
    TresUsageInMax,
    TresUsageInMaxTask,
    TresUsageInMaxNode,
    TresUsageInMin,
    TresUsageInMinTask,
    TresUsageInMinNode,
    TresUsageInTot,
    TresUsageOutAve,
    TresUsageOutMax,
    TresUsageOutMaxTask,
    TresUsageOutMaxNode,
    TresUsageOutMin,
    TresUsageOutMinTask,
    TresUsageOutMinNode,
    TresUsageOutTot,
];

/// The usage list that a field shows and, if it shows only one TRES of that list, which one.
pub fn source(field: Field) -> Option<(Direction, Statistic, Option<&'static str>)> {
    use Statistic::*;
    const STATISTICS: [Statistic; 8] =
        [Average, Max, MaxTask, MaxNode, Min, MinTask, MinNode, Total];
    const SINGLES: [(Direction, &str, [Field; 4]); 5] = [
        (In, MEM, [AveRss, MaxRss, MaxRssTask, MaxRssNode]),
        (In, "vmem", [AveVmSize, MaxVmSize, MaxVmSizeTask, MaxVmSizeNode]),
        (In, "pages", [AvePages, MaxPages, MaxPagesTask, MaxPagesNode]),
        (In, DISK, [AveDiskRead, MaxDiskRead, MaxDiskReadTask, MaxDiskReadNode]),
        (Out, DISK, [AveDiskWrite, MaxDiskWrite, MaxDiskWriteTask, MaxDiskWriteNode]),
    ];
    let among = |fields: &[Field]| fields.iter().position(|&other| other == field);
    let whole = among(&LISTS).map(|at| ([In, Out][at / 8], STATISTICS[at % 8], None));
    let of_cpu = among(&[AveCpu, MinCpu, MinCpuTask, MinCpuNode])
        .map(|at| (In, [Average, Min, MinTask, MinNode][at], Some(CPU)));
    let single = || {
        SINGLES.iter().find_map(|(direction, tres, fields)| {
            Some((*direction, STATISTICS[among(fields)?], Some(*tres)))
        })
    };
    whole.or(of_cpu).or_else(single)
}

/// Whether amounts of a TRES are bytes, which sacct scales.
pub fn is_bytes(tres: &str) -> bool {
    matches!(tres, MEM | "vmem" | DISK | "pages" | "gres/gpumem") || tres.starts_with("bb/")
}

/// Gives `None`, and writes nothing, unless the row has the lists and the field is made from them.
pub fn write(out: &mut String, field: Field, row: &Row<'_>, scaling: Scaling) -> Option<()> {
    let lists = row.usage_lists()?;
    let (direction, statistic, only) = source(field)?;
    let write_value = |out: &mut String, tres: &str, value: u64| match statistic {
        Statistic::MaxNode | Statistic::MinNode => {
            out.push_str(node(row, value).as_deref().unwrap_or(if only.is_some() {
                ""
            } else {
                "(null)"
            }))
        }
        Statistic::MaxTask | Statistic::MinTask => _ = write!(out, "{value}"),
        _ if tres == CPU => duration::write_seconds(out, (value / 1000).cast_signed()),
        _ if only == Some(DISK) => write_disk(out, value, scaling),
        _ => {
            units::write(out, value, Unit::One, if is_bytes(tres) { scaling } else { Scaling::Off })
        }
    };
    match only {
        Some(tres) => usage::get(lists, direction, statistic, tres)
            .into_iter()
            .for_each(|value| write_value(out, tres, value)),
        None => {
            let entries = usage::entries(lists, direction, statistic)
                .filter(|(_, value)| i64::try_from(*value).is_ok());
            for (at, (tres, value)) in entries.sorted().enumerate() {
                out.extend([if at == 0 { "" } else { "," }, tres, "="]);
                write_value(out, tres, value);
            }
        }
    }
    Some(())
}

/// The node at a position in a step's list.
pub fn node(row: &Row<'_>, position: u64) -> Option<String> {
    hostlist::expand(row.text(NodeList)?).ok()?.into_iter().nth(position.try_into().ok()?)
}

/// Disk traffic is in MiB with two decimals, and is scaled only from one MiB up.
pub fn write_disk(out: &mut String, bytes: u64, scaling: Scaling) {
    match bytes as f64 / f64::from(1 << 20) {
        0.0 => out.push('0'),
        mib @ ..=1.0 => _ = write!(out, "{mib:.2}M"),
        mib => units::write_fraction(out, mib, Unit::Mega, scaling),
    }
}
