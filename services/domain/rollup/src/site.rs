//! A cluster's capacity, down time and reservations.

use std::collections::BTreeSet;

use crate::{Payer, Period, TresId};

#[derive(Default)]
pub struct Site {
    /// In order of start.
    pub events: Vec<NodeEvent>,
    pub reservations: Vec<Reservation>,
}

/// What an event means for the cluster's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    /// The event gives the cluster's total TRES.
    Capacity,
    /// The controller was disconnected, so resources that were not in use count as down.
    Outage,
    Down,
    /// The node was powered down, or in the state FUTURE.
    PlannedDown,
    /// The node was down for maintenance, which its reservation accounts for.
    Maintenance,
}

impl Availability {
    pub const ALL: [Self; 5] =
        [Self::Capacity, Self::Outage, Self::Down, Self::PlannedDown, Self::Maintenance];

    pub fn name(self) -> &'static str {
        ["capacity", "outage", "down", "planned down", "maintenance"][self as usize]
    }

    /// From an event's columns, as sacctmgr prints them.
    pub fn of(node: Option<&str>, state: &str, reason: &str) -> Self {
        let state = state.to_ascii_uppercase();
        match node {
            None if reason.eq_ignore_ascii_case("slurmctld disconnect") => Self::Outage,
            None => Self::Capacity,
            _ if state.starts_with("MAINT") || state.ends_with('$') => Self::Maintenance,
            _ if state.starts_with("FUTR") || state.ends_with('~') || state == "POWERED_DN" => {
                Self::PlannedDown
            }
            _ => Self::Down,
        }
    }
}

pub struct NodeEvent {
    pub node: Option<String>,
    pub kind: Availability,
    pub period: Period,
    pub tres: Vec<(TresId, u64)>,
}

#[derive(Default)]
pub struct Reservation {
    pub name: String,
    pub period: Period,
    pub tres: Vec<(TresId, u64)>,
    pub nodes: BTreeSet<String>,
    pub flags: String,
    /// The associations that share the cost of its idle time.
    pub holders: Vec<Payer>,
}

impl Reservation {
    fn has_flag(&self, flag: &str) -> bool {
        self.flags.split(',').any(|other| other.trim().eq_ignore_ascii_case(flag))
    }

    pub(crate) fn is_maintenance(&self) -> bool {
        self.has_flag("MAINT")
    }

    /// Other jobs may still hold its nodes, so only its own jobs count as allocated.
    pub(crate) fn ignores_jobs(&self) -> bool {
        self.has_flag("IGNORE_JOBS")
    }
}
