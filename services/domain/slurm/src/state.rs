//! Job and step states.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{NotationError, digits};

pub const PENDING: &str = "PENDING";
pub const RUNNING: &str = "RUNNING";
pub const SUSPENDED: &str = "SUSPENDED";
pub const COMPLETED: &str = "COMPLETED";
pub const REQUEUED: &str = "REQUEUED";
pub const RESIZING: &str = "RESIZING";

/// The stage of a run's life that a state belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    Running,
    Suspended,
    /// This run is over, and the job may go on in another.
    Interrupted,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub name: &'static str,
    pub abbreviation: &'static str,
    pub stage: Stage,
}

const fn state(name: &'static str, abbreviation: &'static str, stage: Stage) -> State {
    State { name, abbreviation, stage }
}

const STATES: [State; 23] = [
    state(COMPLETED, "CD", Stage::Finished),
    state("CANCELLED", "CA", Stage::Finished),
    state("FAILED", "F", Stage::Finished),
    state("TIMEOUT", "TO", Stage::Finished),
    state("OUT_OF_MEMORY", "OOM", Stage::Finished),
    state("DEADLINE", "DL", Stage::Finished),
    state("REVOKED", "RV", Stage::Finished),
    state("BOOT_FAIL", "BF", Stage::Interrupted),
    state("NODE_FAIL", "NF", Stage::Interrupted),
    state("PREEMPTED", "PR", Stage::Interrupted),
    state(REQUEUED, "RQ", Stage::Interrupted),
    state(RESIZING, "RS", Stage::Interrupted),
    state(PENDING, "PD", Stage::Waiting),
    state("REQUEUE_HOLD", "RH", Stage::Waiting),
    state("SPECIAL_EXIT", "SE", Stage::Waiting),
    state("RESV_DEL_HOLD", "RD", Stage::Waiting),
    state(RUNNING, "R", Stage::Running),
    state("CONFIGURING", "CF", Stage::Running),
    state("COMPLETING", "CG", Stage::Running),
    state("SIGNALING", "SI", Stage::Running),
    state("STAGE_OUT", "SO", Stage::Running),
    state("STOPPED", "ST", Stage::Running),
    state(SUSPENDED, "S", Stage::Suspended),
];

impl State {
    /// By name or abbreviation, in any letter case.
    pub fn find(text: &str) -> Option<Self> {
        let is_named = |state: &&State| {
            state.name.eq_ignore_ascii_case(text) || state.abbreviation.eq_ignore_ascii_case(text)
        };
        STATES.iter().find(is_named).copied()
    }

    /// The state that a truncated text names, if only one state begins with it.
    pub fn beginning_with(text: &str) -> Option<Self> {
        let start = text.split(' ').next().unwrap_or(text);
        let mut candidates = STATES.iter().filter(|state| crate::keyword(start, state.name, 1));
        candidates.next().filter(|_| candidates.next().is_none()).copied()
    }

    /// Reads sacct's State column, which may name who cancelled: `CANCELLED by 1000`.
    pub fn parse(text: &str) -> Result<(Self, Option<u32>), NotationError> {
        let read = || match text.split_once(' ') {
            None => Some((Self::find(text)?, None)),
            Some((name, by)) => {
                let uid = by.split_once(' ').filter(|(by, _)| by.eq_ignore_ascii_case("by"))?.1;
                Some((Self::find(name)?, digits(uid)))
            }
        };
        read().ok_or_else(|| NotationError::new(text, "a job state such as COMPLETED"))
    }

    pub fn has_ended(self) -> bool {
        matches!(self.stage, Stage::Interrupted | Stage::Finished)
    }
}

impl std::str::FromStr for State {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, NotationError> {
        Self::parse(text).map(|(state, _)| state)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancellation_names_its_user() {
        let (state, by) = State::parse("CANCELLED by 1000").unwrap();
        assert_eq!((state.name, by), ("CANCELLED", Some(1000)));
        assert_eq!(State::parse("completed").unwrap().0.name, COMPLETED);
        assert!(State::parse("CANCELLED+").is_err());
    }
}
