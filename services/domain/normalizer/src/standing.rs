//! Where a run stands: how far it has come, whether it is charged, and what its records came from.

use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    /// Such as one that was cancelled in the queue.
    EndedUnstarted,
    /// As far as the ledger knows.
    Running,
    Ended,
}

impl Phase {
    pub fn new(has_run: bool, has_ended: bool) -> Self {
        match (has_run, has_ended) {
            (false, false) => Self::Pending,
            (false, true) => Self::EndedUnstarted,
            (true, false) => Self::Running,
            (true, true) => Self::Ended,
        }
    }

    /// Whether it has held an allocation, even if no record says when.
    pub fn has_run(self) -> bool {
        matches!(self, Self::Running | Self::Ended)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charging {
    Charged,
    Refunded,
    /// Its record fits several runs, each of which is charged by itself.
    Ambiguous,
}

/// What a run's records came from, as far as that decides how they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RunOrigin {
    /// At least one is a controller's own message, which names the user, QOS and reservation by their ids.
    Controller,
    /// All are from dumps without JobID, so it may be an array's task that is also known by its label.
    RawIdDump,
    /// Any other records of Slurm's accounting.
    Accounting,
}
