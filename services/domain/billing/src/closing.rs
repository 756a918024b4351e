//! Distinguishing a copy of a closing from a conflicting one. A month can be closed again only once
//! it has been reopened, and that closing has the next revision.

use sledger_events::Closing;
use sledger_slurm::time::UnixSeconds;

/// One of the events that a closing is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClosingPart {
    pub closed_at: UnixSeconds,
    pub author: String,
    pub recorded_at: Option<UnixSeconds>,
    pub part: u32,
    pub amount_millionths: i64,
}

impl ClosingPart {
    pub fn of(closing: &Closing, closed_at: UnixSeconds) -> Self {
        let amounts = closing.lines.iter().map(|line| line.amount_millionths);
        Self {
            closed_at,
            author: closing.author.clone(),
            recorded_at: closing.recorded_at,
            part: closing.part,
            amount_millionths: amounts.fold(0, i64::saturating_add),
        }
    }

    /// Whether two parts for one cluster, month and revision are of different closings.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.closed_at, &self.author, self.recorded_at)
            != (other.closed_at, &other.author, other.recorded_at)
            || (self.part == other.part && self.amount_millionths != other.amount_millionths)
    }
}
