//! Where in time two versions of a run differ.

use sledger_slurm::time::UnixSeconds;

use crate::{ENERGY, Held, Payer, Period, Run, TresId, length_s};

/// One version of a run, kept so that it can be compared with the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    payer: Payer,
    waited: Period,
    waiting_cpus: u64,
    held: Period,
    suspended_s: i64,
    suspensions: Vec<Period>,
    is_refunded: bool,
    tres: Vec<(TresId, u64)>,
    billing_rate: f64,
    association: Option<u32>,
    has_gpu_count: bool,
    /// A bill also has the run's label, and the energy that it had used when it ended.
    label: String,
    ending: (bool, Option<i64>),
}

/// The periods outside which two versions of a run count alike. Each may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub waited: Period,
    /// For usage, and for a bill.
    pub used: Period,
    /// For what takes no account of suspensions or energy, such as fair-share.
    pub held: Period,
}

fn hull(periods: impl IntoIterator<Item = Period>) -> Period {
    let lasting = periods.into_iter().filter(|period| !period.is_empty());
    lasting.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}

fn between(a: UnixSeconds, b: UnixSeconds) -> Period {
    a.min(b)..a.max(b)
}

impl Charge {
    pub fn new(run: &Run<'_>, label: &str, has_ended: bool, energy_joules: Option<i64>) -> Self {
        let held = run.refunded.as_ref().unwrap_or(&run.held);
        Self {
            payer: run.payer.clone(),
            waited: run.waited.clone(),
            waiting_cpus: run.waiting_cpus,
            held: held.period.clone(),
            suspended_s: held.suspended_s,
            suspensions: held.suspensions.to_vec(),
            is_refunded: run.refunded.is_some(),
            tres: run.tres.to_vec(),
            billing_rate: run.billing_rate,
            association: run.association,
            has_gpu_count: run.has_gpu_count,
            label: label.to_owned(),
            ending: (has_ended, energy_joules),
        }
    }

    pub(crate) fn run(&self) -> Run<'_> {
        let held =
            |period| Held { period, suspended_s: self.suspended_s, suspensions: &self.suspensions };
        Run {
            payer: self.payer.clone(),
            waited: self.waited.clone(),
            waiting_cpus: self.waiting_cpus,
            held: held(if self.is_refunded { 0..0 } else { self.held.clone() }),
            refunded: self.is_refunded.then(|| held(self.held.clone())),
            tres: &self.tres,
            billing_rate: self.billing_rate,
            association: self.association,
            has_gpu_count: self.has_gpu_count,
        }
    }

    fn lifetime(&self) -> Period {
        Held { period: self.held.clone(), suspended_s: 0, suspensions: &[] }.lifetime()
    }

    /// Whether both began alike, and so count alike for as long as both run.
    fn begins_as(&self, other: &Self) -> bool {
        let held =
            |charge: &Self| charge.tres.clone().into_iter().filter(|(tres, _)| *tres != ENERGY);
        let facts = |it: &Self| {
            (it.held.start, it.is_refunded, it.billing_rate, it.association, it.has_gpu_count)
        };
        (&self.payer, &self.label, facts(self)) == (&other.payer, &other.label, facts(other))
            && held(self).eq(held(other))
    }

    /// If so, that time is spread over the whole run, and moves whenever the run gets longer.
    fn has_undated_suspension(&self) -> bool {
        let dated =
            self.suspensions.iter().map(|pause| length_s(&crate::intersection(pause, &self.held)));
        self.suspended_s != dated.sum::<i64>()
    }

    /// The time in which one is suspended and the other is not, or more.
    fn suspended_otherwise(&self, other: &Self) -> Period {
        let same =
            self.suspensions.iter().zip(&other.suspensions).take_while(|(a, b)| a == b).count();
        match (&self.suspensions[same..], &other.suspensions[same..]) {
            ([a], [b]) if a.start == b.start => between(a.end, b.end),
            (a, b) => hull(a.iter().chain(b).cloned()),
        }
    }
}

impl Difference {
    pub(crate) const EVERYWHERE: Self = {
        const ALL_TIME: Period = UnixSeconds::MIN..UnixSeconds::MAX;
        Self { waited: ALL_TIME, used: ALL_TIME, held: ALL_TIME }
    };

    pub fn widen_to(&mut self, other: &Self) {
        self.waited = hull([self.waited.clone(), other.waited.clone()]);
        self.used = hull([self.used.clone(), other.used.clone()]);
        self.held = hull([self.held.clone(), other.held.clone()]);
    }

    /// `None` stands for a run that is new, or is gone.
    pub fn between(versions: [Option<&Charge>; 2]) -> Self {
        let both = || versions.into_iter().flatten();
        let lifetimes = hull(both().map(Charge::lifetime));
        let mut difference = Self {
            waited: hull(both().map(|charge| charge.waited.clone())),
            used: lifetimes.clone(),
            held: lifetimes,
        };
        let [Some(a), Some(b)] = versions else { return difference };
        if (a.waited.start, a.waiting_cpus, &a.payer.reservation)
            == (b.waited.start, b.waiting_cpus, &b.payer.reservation)
        {
            difference.waited = between(a.waited.end, b.waited.end);
        }
        if a.begins_as(b) {
            let ends = between(a.held.end, b.held.end);
            let has_same_end = ends.is_empty() && (a.ending, &a.tres) == (b.ending, &b.tres);
            let is_suspended_alike =
                (a.suspended_s, &a.suspensions) == (b.suspended_s, &b.suspensions);
            // Energy counts in a run's last second.
            let last_seconds = if has_same_end { 0..0 } else { ends.start - 1..ends.end + 1 };
            if is_suspended_alike && ends.is_empty()
                || !(a.has_undated_suspension() || b.has_undated_suspension())
            {
                difference.used = hull([last_seconds, a.suspended_otherwise(b)]);
            }
            difference.held = ends;
        }
        difference
    }
}
