//! `sacct -o`: which columns, under which titles and how wide.

use std::collections::HashMap;
use std::io::{self, Write};

use sledger_slurm::field::{FORMER_NAMES, Field};
use sledger_slurm::release::Release;

pub const DEFAULT: &str = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
pub const BRIEF: &str = "JobID,State,ExitCode";
pub const LONG: &str = "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,\
    MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,\
    MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,\
    ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,\
    MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,ReqTRES,AllocTRES,TRESUsageInAve,\
    TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,\
    TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,\
    TRESUsageOutAve,TRESUsageOutTot";

const MAX_WIDTH: i32 = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub field: Field,
    pub title: &'static str,
    /// A negative width aligns left.
    pub width: i32,
}

#[derive(Debug, thiserror::Error)]
#[error("Invalid field requested: \"{0}\". `sacct -e` lists the fields")]
pub struct InvalidField(String);

/// Every column that a release prints, in its order.
pub fn of_release(release: Release) -> Vec<Column> {
    let column = |field: Field, title| {
        let width =
            if field == Field::DbIndex && release < Release(24, 11) { -10 } else { field.width() };
        Column { field, title, width }
    };
    let mut columns = Vec::new();
    for &field in Field::ALL.iter().filter(|field| field.is_in(release)) {
        columns.push(column(field, field.name()));
        if field == Field::ReservationId && !Field::Planned.is_in(release) {
            columns.extend(FORMER_NAMES.map(|(title, field)| column(field, title)));
        }
    }
    columns
}

/// Parses the list of `-o`. Each name is looked up in `release` first, and then in all other
/// releases.
pub fn parse(list: &str, release: Release) -> Result<Vec<Column>, InvalidField> {
    let (known, mut widths) = (of_release(release), HashMap::new());
    let mut columns = Vec::new();
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let invalid = || InvalidField(item.to_owned());
        let (name, width) = match item.split_once('%') {
            Some((name, width)) => (
                name,
                Some(
                    width
                        .parse::<i32>()
                        .ok()
                        .filter(|width| (-MAX_WIDTH..=MAX_WIDTH).contains(width))
                        .ok_or_else(invalid)?,
                ),
            ),
            None => (item, None),
        };
        let begins_so = |column: &&Column| {
            column.title.get(..name.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(name))
        };
        let found = if name.eq_ignore_ascii_case("ALL") {
            known.clone()
        } else {
            let elsewhere = || {
                Field::find_by_prefix(name).map(|(title, field)| Column {
                    field,
                    title,
                    width: field.width(),
                })
            };
            vec![known.iter().find(begins_so).copied().or_else(elsewhere).ok_or_else(invalid)?]
        };
        widths.extend(
            found
                .iter()
                .filter_map(|column| Some((column.field, width.filter(|&width| width != 0)?))),
        );
        columns.extend(found);
    }
    // A field that is named twice has the last width that was given for it, as in Slurm.
    let widen = |column: Column| Column {
        width: widths.get(&column.field).copied().unwrap_or(column.width),
        ..column
    };
    Ok(columns.into_iter().map(widen).collect())
}

/// `sacct -e`.
pub fn write_names(release: Release, out: &mut dyn Write) -> io::Result<()> {
    for line in of_release(release).chunks(4) {
        let names: Vec<String> = line.iter().map(|column| format!("{:19}", column.title)).collect();
        writeln!(out, "{}", names.join(" "))?;
    }
    Ok(())
}
