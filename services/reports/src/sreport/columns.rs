//! The columns of each kind of report, and the names by which `format=` finds them.

use itertools::Itertools;
use sledger_slurm::keyword;
use sledger_slurm::release::Release;

use super::{Report, Request, Result, SreportError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Account,
    Allocated,
    Associations,
    Cluster,
    Down,
    End,
    Energy,
    Flags,
    Id,
    Idle,
    Login,
    Name,
    Nodes,
    Overcommitted,
    Partition,
    Planned,
    PlannedDown,
    ProperName,
    Qos,
    QosId,
    Reported,
    Start,
    TotalTime,
    TresCount,
    TresName,
    TresTime,
    Used,
    Wckey,
    /// A job report's size class, by position.
    Size(usize),
    SizeTotal,
    ShareOfCluster,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub field: Field,
    pub title: String,
    /// A negative one aligns left.
    pub width: i32,
}

/// A field, its title, its width, and its names. Each name comes with the length of its shortest
/// abbreviation.
type Entry = (Field, &'static str, i32, &'static [(&'static str, usize)]);

const COUNT_NAMES: &[(&str, usize)] = &[("TresCount", 5), ("CpuCount", 2), ("Count", 2)];
const TRES_NAME: Entry = (Field::TresName, "TRES Name", 14, &[("TresName", 5)]);
const LOGIN: Entry = (Field::Login, "Login", 9, &[("Login", 1)]);
const USED: Entry = (Field::Used, "Used", 8, &[("Used", 1)]);
const ENERGY: Entry = (Field::Energy, "Energy", 8, &[("Energy", 1)]);
const CLUSTER: Entry = (Field::Cluster, "Cluster", 9, &[("Cluster", 2)]);

const OF_CLUSTERS: &[Entry] = &[
    (Field::Account, "Account", 15, &[("Accounts", 2)]),
    (Field::Allocated, "Allocated", 8, &[("Allocated", 2)]),
    CLUSTER,
    (Field::Down, "Down", 8, &[("Down", 1)]),
    (Field::Idle, "Idle", 8, &[("Idle", 1)]),
    LOGIN,
    (Field::Overcommitted, "Over Comm", 8, &[("Overcommitted", 1)]),
    (Field::Planned, "Planned", 8, &[("Planned", 7), ("Reserved", 3)]),
    (Field::PlannedDown, "PLND Down", 8, &[("PlannedDown", 2), ("PLNDDown", 3)]),
    (Field::ProperName, "Proper Name", 15, &[("Proper", 2)]),
    (Field::Qos, "QOS", 12, &[("QOS", 1)]),
    (Field::QosId, "QOS ID", 8, &[("QOSID", 4)]),
    (Field::Reported, "Reported", 8, &[("Reported", 3)]),
    (Field::TresCount, "TRES Count", 10, COUNT_NAMES),
    TRES_NAME,
    USED,
    (Field::Wckey, "WCKey", 15, &[("WCKey", 2)]),
    ENERGY,
];

const OF_USERS: &[Entry] = &[
    (Field::Account, "Account", 15, &[("Accounts", 1)]),
    (Field::Cluster, "Cluster", 9, &[("Cluster", 1)]),
    ENERGY,
    LOGIN,
    (Field::Partition, "Partition", 15, &[("Partition", 2)]),
    (Field::ProperName, "Proper Name", 15, &[("Proper", 1)]),
    TRES_NAME,
    USED,
];

const OF_JOBS: &[Entry] = &[
    (Field::Account, "Account", 9, &[("Account", 1), ("Acct", 4)]),
    CLUSTER,
    (Field::Wckey, "Wckey", 9, &[("Wckey", 1)]),
];

const OF_RESERVATIONS: &[Entry] = &[
    (Field::Allocated, "Allocated", 20, &[("Allocated", 2)]),
    (Field::Associations, "Associations", 15, &[("Associations", 2)]),
    CLUSTER,
    (Field::End, "End", 19, &[("End", 2)]),
    (Field::Flags, "Flags", 20, &[("Flags", 2)]),
    (Field::Idle, "Idle", 20, &[("Idle", 1)]),
    (Field::Name, "Name", 9, &[("Name", 2)]),
    (Field::Nodes, "Nodes", 15, &[("Nodes", 2)]),
    (Field::Id, "Id", 8, &[("ReservationId", 2)]),
    (Field::Start, "Start", 19, &[("Start", 2)]),
    (Field::TotalTime, "TotalTime", 9, &[("TotalTime", 2)]),
    (Field::TresCount, "TRES count", 10, COUNT_NAMES),
    TRES_NAME,
    (Field::TresTime, "TRES Time", 9, &[("TresTime", 2), ("CpuTime", 5)]),
];

impl Field {
    /// Whether it holds TRES-seconds, in the unit of `-t`.
    pub fn is_amount(self) -> bool {
        use Field::*;
        matches!(
            self,
            Allocated
                | Down
                | Energy
                | Idle
                | Overcommitted
                | Planned
                | PlannedDown
                | Reported
                | Used
        )
    }
}

fn defaults(request: &Request) -> (&'static [Entry], String) {
    let by_tres = !request.tres.is_empty();
    let used = if by_tres { "TresName,Used" } else { "Used,Energy" };
    let tres = if by_tres { "TresName," } else { "" };
    // These releases show Planned twice, by mistake.
    let repeats_planned = (Release(24, 5)..Release(25, 11)).contains(&request.release);
    let planned_down =
        if repeats_planned && request.selection.as_recorded { "Planned" } else { "PlannedDown" };
    match request.report {
        Report::Utilization => (
            OF_CLUSTERS,
            format!("Cluster,{tres}Allocated,Down,{planned_down},Idle,Reserved,Reported"),
        ),
        Report::AccountByUser => (OF_CLUSTERS, format!("Cluster,Account,Login,Proper,{used}")),
        Report::AccountByQos => (OF_CLUSTERS, format!("Cluster,Account,QOS,{used}")),
        Report::UserByAccount => (OF_CLUSTERS, format!("Cluster,Login,Proper,Account,{used}")),
        Report::UserByWckey => (OF_CLUSTERS, format!("Cluster,Login,Proper,WCKey,{tres}Used")),
        Report::WckeyByUser => (OF_CLUSTERS, format!("Cluster,WCKey,Login,Proper,{tres}Used")),
        Report::TopUsage => (OF_USERS, format!("Cluster,Login,Proper,Account,{used}")),
        Report::SizesByAccount => (OF_JOBS, "Cluster,Account".into()),
        Report::SizesByWckey => (OF_JOBS, "Cluster,Wckey".into()),
        Report::SizesByAccountAndWckey => (OF_JOBS, "Cluster,Account%-20".into()),
        Report::Reservations => {
            (OF_RESERVATIONS, "Cluster,Name,Start,End,TresName,Allocated,Idle".into())
        }
    }
}

/// Splits `Login%-12` into its name and width.
pub fn split_width(text: &str) -> Result<(&str, Option<i32>)> {
    let Some((name, width)) = text.split_once('%') else { return Ok((text, None)) };
    match width.parse::<i16>() {
        Ok(width) => Ok((name, Some(width.into()).filter(|&width| width != 0))),
        Err(_) => Err(SreportError::Usage(format!(
            "{text}: the width after % is not a number up to 32767"
        ))),
    }
}

pub fn of(request: &Request) -> Result<Vec<Column>> {
    let (entries, default) = defaults(request);
    let names = match &request.format[..] {
        [] => default.split(',').collect_vec(),
        given => given.iter().map(String::as_str).collect(),
    };
    let column = |text| {
        let (name, given_width) = split_width(text)?;
        // Before 24.05, Planned was only an abbreviation of PlannedDown.
        let is_short = request.release < Release(24, 5) && name.eq_ignore_ascii_case("Planned");
        let name = if is_short { "PlannedDown" } else { name };
        let is_meant =
            |entry: &&Entry| entry.3.iter().any(|(whole, least)| keyword(name, whole, *least));
        let &(field, title, width, _) = entries.iter().find(is_meant).ok_or_else(|| {
            let known = entries.iter().map(|entry| entry.3[0].0).join(", ");
            SreportError::Usage(format!("this report has no field {name}. It has {known}"))
        })?;
        let width = match field {
            Field::Account if request.options.tree => -20,
            _ if field.is_amount() && request.unit.is_wide() => width + 9,
            _ => width,
        };
        // Outside the reservation report, Slurm sizes an amount by its values, whatever was asked.
        let is_fixed = !field.is_amount() || request.report == Report::Reservations;
        Ok(Column {
            field,
            title: title.into(),
            width: given_width.filter(|_| is_fixed).unwrap_or(width),
        })
    };
    names.into_iter().map(column).collect()
}
