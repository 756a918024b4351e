//! `sacctmgr show assoc`, `account`, `qos`, `event` and `reservation`, alone or one after another.

pub mod dump;

use std::collections::HashMap;

use itertools::Itertools;
use sledger_events::{
    AssociationFact, CoordinatorsFact, Event, NodeEventFact, QosFact, ReservationFact, Source,
    Subject,
};
use sledger_slurm::digits;
use sledger_slurm::sacctmgr::{EVENTS, RESERVATIONS, ROOT};
use sledger_slurm::time::UnixSeconds;

use crate::listing::{Header, Row};
use crate::site::{self, Facts, deleted};
use crate::{Batch, Options, SourceError, clock};

const COORDINATORS_COLUMN: [&str; 2] = ["coordaccounts", "coordinators"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Associations,
    Coordinators,
    Qos,
    Events,
    Reservations,
}

impl Kind {
    pub fn of(head: &str) -> Option<Self> {
        Header::find(head, Self::below)
    }

    fn below(header: &Header) -> Option<Self> {
        let any = |names: &[&str]| names.iter().any(|name| header.has(name));
        if header.has("timestart") && header.has("name") {
            Some(Self::Reservations)
        } else if header.has("timestart") && header.has("nodename") {
            Some(Self::Events)
        } else if header.has("name") && header.has("usagefactor") {
            Some(Self::Qos)
        } else if header.has("account") && any(&COORDINATORS_COLUMN) && !header.has("user") {
            Some(Self::Coordinators)
        } else {
            let is_tree = any(&["share", "parentname", "parname", "parentid", "id"]);
            (header.has("account") && header.has("user") && is_tree).then_some(Self::Associations)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Associations => "sacctmgr show assoc",
            Self::Coordinators => "sacctmgr show account",
            Self::Qos => "sacctmgr show qos",
            Self::Events => "sacctmgr show event",
            Self::Reservations => "sacctmgr show reservation",
        }
    }

    fn check(self, header: &Header) -> crate::Result<()> {
        let (command, needed): (_, &[&str]) = match self {
            Self::Events => (EVENTS, &["TRES", "TimeEnd", "State", "Reason"]),
            Self::Reservations => (RESERVATIONS, &["TRES", "TimeEnd"]),
            Self::Associations | Self::Coordinators | Self::Qos => return Ok(()),
        };
        match needed.iter().find(|column| !header.has(&column.to_lowercase())) {
            Some(column) => Err(SourceError::MissingColumn { column, command }),
            None => Ok(()),
        }
    }
}

pub fn read(text: &str, options: &Options) -> crate::Result<Batch> {
    let mut facts = Facts::new(Source::Sacctmgr, options.valid_from, options.now);
    let (mut table, mut tree) = (None, Tree::default());
    // Each table's header, and the position of its first event.
    let mut tables = Vec::new();
    let below = text.lines().skip(1).chain([""]);
    for ((number, line), below) in (1..).zip(text.lines()).zip(below) {
        // Only a header can begin a table, and no row names these columns.
        let may_be_header =
            ["account", "name"].iter().any(|name| line.to_lowercase().contains(name));
        let header = may_be_header.then(|| Header::read(line, below)).flatten();
        if let Some((kind, header)) =
            header.and_then(|header| Some((Kind::below(&header)?, header)))
        {
            kind.check(&header)?;
            table = Some((kind, header));
            tables.push((line, facts.batch.events.len()));
        } else if let Some((kind, header)) = &table
            && line.contains(char::is_alphanumeric)
        {
            let outcome = header.row(line).and_then(|row| {
                let subject = match kind {
                    Kind::Associations => tree.association(&row)?,
                    Kind::Coordinators => coordinators(&row)?,
                    Kind::Qos => qos(&row)?,
                    Kind::Events => event(&row, options)?,
                    Kind::Reservations => reservation(&row, options)?,
                };
                facts.push_in(row.value(&["cluster"])?.unwrap_or_default(), subject);
                Ok(())
            });
            outcome.unwrap_or_else(|reason| facts.batch.reject(number, line, reason));
        }
    }
    mark_deleted(&mut facts.batch.events, &tables);
    Ok(facts.finish())
}

/// Where a listing of associations is followed by the same one with fewer rows, the rest are deleted.
fn mark_deleted(events: &mut [Event], tables: &[(&str, usize)]) {
    let end = ("", events.len());
    for (first, second, next) in tables.iter().chain([&end]).tuple_windows() {
        let (with_deleted, present) = events[first.1..next.1].split_at_mut(second.1 - first.1);
        if first.0 == second.0 && deleted::is_listed_again(with_deleted, present) {
            deleted::mark(with_deleted, present);
        }
    }
}

fn id(row: &Row<'_>, column: &str) -> Result<Option<u32>, String> {
    let read = |text| digits(text).ok_or_else(|| format!("{text:?} is not an id"));
    row.value(&[column])?.map(read).transpose()
}

type Read = Result<Subject, String>;

/// The accounts listed so far, by which a listing without ParentName may still give parents.
#[derive(Default)]
struct Tree {
    /// From the root down to the latest account, as `sacctmgr show assoc tree` indents them.
    path: Vec<String>,
    by_id: HashMap<u32, String>,
}

impl Tree {
    fn association(&mut self, row: &Row<'_>) -> Read {
        let text = |names: &[&str]| row.value(names).map(|cell| cell.map(str::to_owned));
        let mut fact = AssociationFact {
            account: text(&["account"])?.ok_or("it names no account")?,
            user: text(&["user"])?,
            partition: text(&["partition"])?,
            id: id(row, "id")?,
            parent: text(&["parentname", "parname"])?,
            shares: text(&["share", "fairshare"])?,
            default_qos: text(&["defqos", "defaultqos"])?,
            // The default listing cuts it short, and that is no reason to lose the row.
            grp_tres_mins: row.cell(&["grptresmins"]).ok().flatten().map(str::to_owned),
            is_deleted: row.raw("flags").split(',').any(|flag| flag.trim() == "Deleted"),
        };
        if fact.user.is_none() {
            let cell = row.raw("account");
            let depth = cell.len() - cell.trim_start().len();
            self.path.truncate(depth);
            let by_indent = self.path.last().filter(|_| self.path.len() == depth);
            let by_id = id(row, "parentid")?.and_then(|parent| self.by_id.get(&parent));
            fact.parent = fact.parent.or_else(|| by_id.or(by_indent).cloned());
            if self.path.len() == depth && (depth > 0 || fact.account == ROOT) {
                self.path.push(fact.account.clone());
            }
            self.by_id.extend(fact.id.map(|id| (id, fact.account.clone())));
        }
        site::association(fact)
    }
}

fn coordinators(row: &Row<'_>) -> Read {
    let users = row.cell(&COORDINATORS_COLUMN)?.unwrap_or_default().split(',').map(str::trim);
    Ok(Subject::Coordinators(CoordinatorsFact {
        account: row.value(&["account"])?.ok_or("it names no account")?.to_lowercase(),
        users: users.filter(|user| !user.is_empty()).map(str::to_owned).sorted().dedup().collect(),
    }))
}

fn qos(row: &Row<'_>) -> Read {
    site::qos(QosFact {
        name: row.value(&["name"])?.ok_or("it has no name")?.to_owned(),
        id: id(row, "id")?,
        usage_factor: row.value(&["usagefactor"])?.map(str::to_owned),
        flags: row.cell(&["flags"])?.map(str::to_owned),
    })
}

fn period(row: &Row<'_>, options: &Options) -> Result<(UnixSeconds, Option<UnixSeconds>), String> {
    let cell = |name| row.cell(&[name]).map(Option::unwrap_or_default);
    clock::period(cell("timestart")?, cell("timeend")?, options)
}

fn event(row: &Row<'_>, options: &Options) -> Read {
    let (started_at, ended_at) = period(row, options)?;
    Ok(Subject::NodeEvent(NodeEventFact {
        node: row.value(&["nodename"])?.map(str::to_owned),
        started_at,
        ended_at,
        state: row.value(&["state"])?.map(str::to_owned),
        reason: Some(row.raw("reason").trim()).filter(|text| !text.is_empty()).map(str::to_owned),
        tres: site::tres_list(row.cell(&["tres"])?.unwrap_or_default())?,
    }))
}

fn reservation(row: &Row<'_>, options: &Options) -> Read {
    let text = |name| row.cell(&[name]).map(|cell| cell.map(str::to_owned));
    let (started_at, ended_at) = period(row, options)?;
    site::reservation(ReservationFact {
        name: row.value(&["name"])?.ok_or("it has no name")?.to_owned(),
        id: id(row, "id")?,
        started_at,
        ended_at: ended_at.ok_or("it has no end")?,
        tres: text("tres")?.unwrap_or_default(),
        nodes: text("nodename")?,
        flags: text("flags")?,
        association_ids: row.cell(&["assocs", "associations"])?.map(str::to_owned),
        ..ReservationFact::default()
    })
}
