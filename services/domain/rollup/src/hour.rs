//! How one hour of a cluster's time is divided.

use std::ops::AddAssign;

use foldhash::HashMap;
use sledger_slurm::release::Release;

use crate::{
    Availability, CPU, Catalog, ENERGY, NodeEvent, PayerId, Period, Reservation, Rules, Run,
};
use crate::{Held, Payer, Site, TresId, TresSeconds, Use, count_in, intersection, length_s, times};

/// One TRES in one hour. All but `overcommitted` add up to what the cluster had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Utilization {
    pub tres: TresId,
    /// How much the cluster had at the end of the hour.
    pub count: u64,
    pub allocated: TresSeconds,
    pub down: TresSeconds,
    pub planned_down: TresSeconds,
    /// Time that was free, but that pending jobs were waiting for.
    pub planned: TresSeconds,
    pub idle: TresSeconds,
    /// What jobs waited for, beyond what was free.
    pub overcommitted: TresSeconds,
}

impl AddAssign for Utilization {
    /// Adds the times, and leaves the TRES and its count.
    fn add_assign(&mut self, other: Self) {
        self.allocated += other.allocated;
        self.down += other.down;
        self.planned_down += other.planned_down;
        self.planned += other.planned;
        self.idle += other.idle;
        self.overcommitted += other.overcommitted;
    }
}

impl Utilization {
    pub fn reported(&self) -> TresSeconds {
        self.allocated + self.down + self.planned_down + self.planned + self.idle
    }

    /// Limits allocated, down, planned down and planned time, in that order, to what is left of
    /// `capacity`. The rest is idle.
    fn fit_to_capacity(mut self, capacity: TresSeconds) -> Self {
        // Energy has no capacity. It is reported as it is, and all of it as overcommitted too.
        let beyond = if capacity > 0 { 0 } else { self.allocated + self.down + self.planned_down };
        if capacity > 0 {
            self.idle = capacity;
            for claim in [&mut self.allocated, &mut self.down, &mut self.planned_down] {
                *claim = self.idle.min(*claim);
                self.idle -= *claim;
            }
        }
        let wanted = self.planned;
        self.planned = wanted.min(self.idle);
        Self {
            idle: self.idle - self.planned,
            overcommitted: beyond + wanted - self.planned,
            ..self
        }
    }
}

/// What runs ask of an hour's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Claim {
    Allocated,
    Planned,
    /// The time of the hour's reservation with this index, in order of start.
    Reservation(u32),
    /// The same for a controller's outage, in which whatever is not in use is down.
    Outage(u32),
}

/// Sums over runs, before anything is capped. So a run can be taken out of them again.
pub type Claims = HashMap<(Claim, TresId), TresSeconds>;
pub type Usage = HashMap<(PayerId, TresId), TresSeconds>;
type ClaimSink<'a> = &'a mut dyn FnMut(Claim, TresId, TresSeconds);

/// The TRES-seconds of a reservation or an outage, and how many of them are left.
#[derive(Clone)]
struct Pool {
    period: Period,
    left: HashMap<TresId, TresSeconds>,
}

impl Pool {
    fn new(period: Period, tres: &[(TresId, u64)]) -> Self {
        let left = tres.iter().map(|&(tres, count)| (tres, times(count, length_s(&period))));
        Self { left: left.collect(), period }
    }

    fn take(&mut self, tres: TresId, seconds: TresSeconds) {
        self.left.entry(tres).and_modify(|left| *left = (*left - seconds).max(0));
    }
}

#[derive(Clone)]
struct Reserved {
    index: usize,
    /// What its nodes could offer while they were up.
    offered: Pool,
    unused: Pool,
}

/// What a cluster had to offer in an hour, before any run.
#[derive(Clone)]
pub struct Hour {
    pub period: Period,
    /// The part of the hour for which the cluster was registered.
    registered: Option<Period>,
    /// By TRES id: the capacity, and the claims on it.
    cluster: Vec<Option<(TresSeconds, Utilization)>>,
    outages: Vec<Pool>,
    reserved: Vec<Reserved>,
}

impl Hour {
    pub fn new(period: Period) -> Self {
        let (registered, cluster, outages, reserved) = Default::default();
        Self { period, registered, cluster, outages, reserved }
    }

    fn claim(
        &mut self,
        tres: TresId,
        seconds: TresSeconds,
        on: fn(&mut Utilization) -> &mut TresSeconds,
    ) {
        if let Some(Some((_, claims))) = self.cluster.get_mut(tres as usize) {
            *on(claims) += seconds;
        }
    }

    pub fn reserve(&mut self, index: usize, reservation: &Reservation) {
        let pool = || Pool::new(intersection(&self.period, &reservation.period), &reservation.tres);
        self.reserved.push(Reserved { index, offered: pool(), unused: pool() });
    }

    pub fn apply(&mut self, event: &NodeEvent, site: &Site, rules: Rules) {
        let part = intersection(&self.period, &event.period);
        match event.kind {
            Availability::Capacity => self.add_capacity(part, &event.tres),
            Availability::Outage => self.outages.push(Pool::new(part, &event.tres)),
            Availability::Down | Availability::PlannedDown => {
                self.add_down_time(part, event, site, rules)
            }
            Availability::Maintenance => {}
        }
    }

    fn add_capacity(&mut self, part: Period, counts: &[(TresId, u64)]) {
        for &(tres, count) in counts {
            self.cluster.resize(self.cluster.len().max(tres as usize + 1), None);
            let (capacity, claims) = self.cluster[tres as usize].get_or_insert_default();
            *capacity += times(count, length_s(&part));
            (claims.tres, claims.count) = (tres, count);
        }
        self.registered = Some(self.registered.as_ref().unwrap_or(&part).start..part.end);
    }

    fn add_down_time(&mut self, part: Period, event: &NodeEvent, site: &Site, rules: Rules) {
        let part = intersection(&part, self.registered.as_ref().unwrap_or(&(0..0)));
        // For time within a reservation, the reservation's MAINT flag decides whether it is planned
        // down time.
        let (mut planned_s, mut unplanned_s, mut slurms_overlap_s) = (0, 0, 0);
        for Reserved { index, offered, unused } in &mut self.reserved {
            let reservation = &site.reservations[*index];
            if event.node.as_ref().is_some_and(|node| reservation.nodes.contains(node)) {
                let overlap = intersection(&part, &offered.period);
                let lost_s = length_s(&overlap);
                slurms_overlap_s = overlap.end - overlap.start;
                *if reservation.is_maintenance() { &mut planned_s } else { &mut unplanned_s } +=
                    lost_s;
                for &(tres, count) in &event.tres {
                    offered.take(tres, times(count, lost_s));
                    unused.take(tres, times(count, lost_s));
                }
            }
        }
        // slurmdbd subtracts only the overlap with the node's last reservation, and computes a
        // negative overlap where there is none.
        let reserved_s =
            if rules == Rules::Exact { planned_s + unplanned_s } else { slurms_overlap_s };
        let rest_s = if part.is_empty() { 0 } else { (length_s(&part) - reserved_s).max(0) };
        *if event.kind == Availability::Down { &mut unplanned_s } else { &mut planned_s } += rest_s;
        for &(tres, count) in &event.tres {
            self.claim(tres, times(count, unplanned_s), |claims| &mut claims.down);
            self.claim(tres, times(count, planned_s), |claims| &mut claims.planned_down);
            for outage in &mut self.outages {
                outage.take(tres, times(count, length_s(&intersection(&part, &outage.period))));
            }
        }
    }

    fn has_capacity(&self, tres: TresId) -> bool {
        matches!(self.cluster.get(tres as usize), Some(Some(_)))
    }

    /// The CPU-seconds of a run's wait that count as planned time. A job in a reservation waits for
    /// the reservation and not for the cluster, so its wait counts only if the reservation has
    /// IGNORE_JOBS.
    pub fn planned(&self, run: &Run<'_>, site: &Site, rules: Rules) -> TresSeconds {
        let Some(registered) = self.registered.as_ref().filter(|_| self.has_capacity(CPU)) else {
            return 0;
        };
        let waited = intersection(&run.waited, registered);
        let own = || site.reservations.iter().filter(|other| is_in(run, other));
        let waited_s = match &run.payer.reservation {
            Some(_) if matches!(rules, Rules::Slurm(release) if release < Release(23, 2)) => 0,
            Some(_) => {
                let open = own().filter(|reservation| reservation.ignores_jobs());
                open.map(|reservation| length_s(&intersection(&waited, &reservation.period))).sum()
            }
            None => length_s(&waited),
        };
        times(run.waiting_cpus, waited_s)
    }

    /// Makes the claims of a run's allocation.
    pub fn allocate(&self, run: &Run<'_>, site: &Site, rules: Rules, claim: ClaimSink<'_>) {
        let held_s = |period: &Period| length_s(&intersection(&run.held.period, period));
        for &(tres, count) in run.tres {
            for (outage, at) in self.outages.iter().zip(0..).filter(|_| tres != ENERGY) {
                claim(Claim::Outage(at), tres, times(count, held_s(&outage.period)));
            }
            let is_left_out = rules != Rules::Exact && run.payer.reservation.is_some();
            let mut allocated =
                if is_left_out { 0 } else { run.held.tres_seconds(tres, count, &self.period) };
            for (at, reservation, period) in self.reservations_of(run, site) {
                let within = run.held.tres_seconds(tres, count, period);
                let reserved = count_in(&reservation.tres, tres);
                let taken = match rules {
                    Rules::Exact => within,
                    Rules::Slurm(_) => times(reserved.unwrap_or(0), held_s(period)),
                };
                claim(Claim::Reservation(at), tres, taken);
                match (rules, reservation.ignores_jobs()) {
                    (Rules::Exact, false) if reserved.is_some() => allocated -= within,
                    (Rules::Slurm(_), true) => allocated += within,
                    _ => {}
                }
            }
            if self.has_capacity(tres) {
                claim(Claim::Allocated, tres, allocated);
            }
        }
    }

    /// A refunded run does not count as usage, but its time in a reservation does not count as idle
    /// either.
    pub fn refund(&self, run: &Run<'_>, held: &Held<'_>, site: &Site, claim: ClaimSink<'_>) {
        for (at, _, period) in self.reservations_of(run, site) {
            for &(tres, count) in run.tres {
                claim(Claim::Reservation(at), tres, held.tres_seconds(tres, count, period));
            }
        }
    }

    /// The hour's reservations that a run is in, with their indexes and their parts of the hour.
    fn reservations_of<'a>(
        &'a self,
        run: &'a Run<'_>,
        site: &'a Site,
    ) -> impl Iterator<Item = (u32, &'a Reservation, &'a Period)> {
        let all = (0..).zip(&self.reserved);
        let all = all.map(|(at, it)| (at, &site.reservations[it.index], &it.unused.period));
        all.filter(|(_, reservation, _)| is_in(run, reservation))
    }

    /// Divides the hour's time among `claims`. Returns the idle time that the holders of
    /// reservations pay for, and the cluster's utilization.
    pub fn settle(
        mut self,
        claims: &Claims,
        site: &Site,
        catalog: &mut Catalog,
    ) -> (Usage, Vec<Utilization>) {
        let mut idle = Usage::default();
        for (&(claim, tres), &seconds) in claims {
            match claim {
                Claim::Allocated => self.claim(tres, seconds, |claims| &mut claims.allocated),
                Claim::Planned => self.claim(tres, seconds, |claims| &mut claims.planned),
                Claim::Reservation(at) => self.reserved[at as usize].unused.take(tres, seconds),
                Claim::Outage(at) => self.outages[at as usize].take(tres, seconds),
            }
        }
        for Reserved { index, offered, unused } in std::mem::take(&mut self.reserved) {
            let reservation = &site.reservations[index];
            for (tres, seconds) in offered.left.into_iter().filter(|_| !reservation.ignores_jobs())
            {
                match reservation.is_maintenance() {
                    true => self.claim(tres, seconds, |claims| &mut claims.planned_down),
                    false => self.claim(tres, seconds, |claims| &mut claims.allocated),
                }
            }
            for holder in &reservation.holders {
                let kind =
                    if reservation.is_maintenance() { Use::Maintenance } else { holder.kind };
                let payer = catalog.payer_id(&Payer { kind, ..holder.clone() });
                for (&tres, seconds) in &unused.left {
                    let share = seconds / reservation.holders.len() as TresSeconds;
                    *idle.entry((payer, tres)).or_default() += share;
                }
            }
        }
        for (tres, seconds) in
            std::mem::take(&mut self.outages).into_iter().flat_map(|outage| outage.left)
        {
            self.claim(tres, seconds, |claims| &mut claims.down);
        }
        let settled = self
            .cluster
            .into_iter()
            .flatten()
            .map(|(capacity, claims)| claims.fit_to_capacity(capacity));
        (idle, settled.collect())
    }
}

fn is_in(run: &Run<'_>, reservation: &Reservation) -> bool {
    run.payer.reservation.as_deref() == Some(&reservation.name)
}
