//! What a rollup needs to know of a run.

use crate::{
    CPU, ENERGY, Payer, Period, TresId, TresSeconds, count_in, intersection, length_s, times,
};

pub struct Run<'a> {
    pub payer: Payer,
    /// From becoming eligible to starting or giving up.
    pub waited: Period,
    pub waiting_cpus: u64,
    /// Empty if it was refunded.
    pub held: Held<'a>,
    /// What `held` would be, if it was refunded.
    pub refunded: Option<Held<'a>>,
    pub tres: &'a [(TresId, u64)],
    /// Its billing, with the fraction that fair-share keeps.
    pub billing_rate: f64,
    /// Its AssocID, if that is known.
    pub association: Option<u32>,
    /// False if its number of GPUs is unknown. `tres` does not tell that from none.
    pub has_gpu_count: bool,
}

impl Run<'_> {
    pub fn count(&self, tres: TresId) -> Option<u64> {
        count_in(self.tres, tres)
    }
}

/// The time for which a run had its allocation.
pub struct Held<'a> {
    pub period: Period,
    pub suspended_s: i64,
    /// The suspensions whose times are known. They are included in `suspended_s`.
    pub suspensions: &'a [Period],
}

impl Held<'_> {
    /// The time in which it counts as a run. One that took no time counts in the second in which it
    /// started.
    pub fn lifetime(&self) -> Period {
        match self.period {
            Period { start: 0, .. } => self.period.clone(),
            Period { start, end } => start..end.max(start + 1),
        }
    }

    /// The seconds within `period` for which it had its CPUs.
    ///
    /// A dump gives only the total time suspended, so that is spread evenly over the run, in whole
    /// seconds that add up exactly however the run is split.
    pub fn ran_s(&self, period: &Period) -> i64 {
        let part = intersection(&self.period, period);
        if self.suspended_s == 0 || part.is_empty() {
            return length_s(&part);
        }
        let unsuspended_s = |until| {
            let so_far = self.period.start..until;
            let dated =
                self.suspensions.iter().map(|pause| length_s(&intersection(pause, &so_far)));
            i128::from(length_s(&so_far) - dated.sum::<i64>())
        };
        let elapsed_s = i128::from((length_s(&self.period) - self.suspended_s).max(0));
        let ran_s = |until| {
            (unsuspended_s(until) * elapsed_s)
                .checked_div(unsuspended_s(self.period.end))
                .unwrap_or(0)
        };
        (ran_s(part.end) - ran_s(part.start)) as i64
    }

    /// Suspension releases only the CPUs. Energy is a total, and counts when the run ends.
    pub fn tres_seconds(&self, tres: TresId, count: u64, period: &Period) -> TresSeconds {
        match tres {
            CPU => times(count, self.ran_s(period)),
            ENERGY => times(count, period.contains(&(self.period.end - 1)).into()),
            _ => times(count, length_s(&intersection(&self.period, period))),
        }
    }
}
