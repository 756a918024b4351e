//! The sums that sreport lays out.
//!
//! They come from the stored rollups, for the hours that those cover. Later hours, and all hours in
//! a report of values as recorded, are summed from the runs.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::Text;
use sledger_rollup::{Calendar, Catalog, Payer, PayerId, Period, Totals, TresId, TresSeconds};
use sledger_rollup::{Use, Utilization};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::CPU;

use sledger_store::NodeFilter;
use sledger_store::charges::{self, ReservationNames, View};
use sledger_store::sql::{numbers, params, statement};
use sledger_store::{Cells, Cluster, ReservationRecord};

use crate::{Query, Result, Selection};

const SQL: &str = include_str!("../../../../queries/sreport.sql");

/// The hours of one cluster that a report is about.
pub struct Window<'a> {
    pub cluster: &'a Cluster,
    pub period: Period,
    pub as_recorded: bool,
    pub now: UnixSeconds,
}

/// TRES-seconds by `TresId`.
pub type Amounts = Vec<TresSeconds>;

#[derive(Default)]
pub struct Usage {
    /// By `TresId`: every TRES that the cluster has had.
    pub tres: Vec<Text>,
    /// Jobs' usage, and idle time in reservations.
    pub payers: Vec<(Payer, Amounts)>,
    /// By `TresId`, if the cluster's capacity is known. `count` is Slurm's average.
    pub utilization: BTreeMap<TresId, Utilization>,
}

/// The runs of one payer that had one number of CPUs.
pub struct JobSize {
    pub payer: Payer,
    pub cpus: u64,
    pub runs: u64,
    pub seconds: TresSeconds,
}

/// For each kind of value, how many runs in a window lack it.
pub struct Unknowns {
    pub times: u64,
    pub cpus: u64,
    pub tres: u64,
    pub gpus: u64,
    pub waits: u64,
    /// Runs that name a reservation which the ledger does not know.
    pub reservations: u64,
}

impl Window<'_> {
    fn view(&self) -> View {
        View::new(self.as_recorded, self.now)
    }

    /// The part that the rollups answer, and the rest up to the present.
    fn split(&self) -> (Period, Period) {
        // The reader's time zone may be offset from the cluster's by part of an hour. An hour is
        // then in the period if it begins in it.
        let calendar = self.cluster.calendar();
        let [start, end] = [self.period.start, self.period.end].map(|at| calendar.hour(at - 1).end);
        let rolled_until = self.cluster.rolled_until().filter(|_| !self.as_recorded);
        let whole_until = calendar.hour(self.now).start;
        let edge = rolled_until.map_or(start, |until| until.min(whole_until).clamp(start, end));
        (start..edge, edge..end.min(self.now))
    }
}

impl Query<'_> {
    /// `capacity_of` selects, by name, the TRES for which the cluster's utilization is needed.
    pub fn usage(&self, window: &Window<'_>, capacity_of: &dyn Fn(&str) -> bool) -> Result<Usage> {
        let mut catalog = self.catalog(&window.cluster.name)?;
        let (calendar, (stored, live)) = (window.cluster.calendar(), window.split());
        let mut amounts: Vec<Amounts> = Vec::new();
        let mut add = |(payer, tres): (PayerId, TresId), seconds| {
            amounts.resize(amounts.len().max(payer as usize + 1), Vec::new());
            let own = &mut amounts[payer as usize];
            own.resize(own.len().max(tres as usize + 1), 0);
            own[tres as usize] += seconds;
        };
        let mut hours = Vec::new();
        if !stored.is_empty() {
            self.stored_usage(window.cluster, &stored, &mut add)?;
            let wanted = (0..).zip(&catalog.tres).filter(|(_, name)| capacity_of(name));
            hours = self.stored_utilization(
                window.cluster,
                &stored,
                &wanted.map(|(id, _)| id).collect_vec(),
            )?;
        }
        for month in calendar.cut(&live, Calendar::month) {
            for Totals { hour, usage, utilization, .. } in
                self.sum_hours(window.cluster, &month, window.view(), &mut catalog, &mut |_, _| {})?
            {
                usage.into_iter().for_each(|(key, seconds)| add(key, seconds));
                let wanted = utilization
                    .into_iter()
                    .filter(|row| capacity_of(&catalog.tres[row.tres as usize]));
                hours.extend(wanted.map(|row| (hour, row)));
            }
        }
        // Hours that are summed from the runs include every holder of a reservation, even those
        // whom the viewer may not see.
        let is_visible = |payer: &Payer| {
            let (account, user) = (payer.account.as_deref(), payer.user.as_deref());
            self.viewer.is_none_or(|viewer| viewer.sees(&window.cluster.name, account, user))
        };
        let payers = catalog.payers.into_iter().zip(amounts).filter(|(payer, _)| is_visible(payer));
        Ok(Usage {
            tres: catalog.tres.into_iter().collect(),
            payers: payers
                .filter(|(payer, own)| payer.kind != Use::Suspended && !own.is_empty())
                .collect(),
            utilization: sum_utilization(hours, &window.period, &calendar),
        })
    }

    fn stored_usage(
        &self,
        cluster: &Cluster,
        period: &Period,
        add: &mut dyn FnMut((PayerId, TresId), TresSeconds),
    ) -> Result<()> {
        let days = cluster.calendar().whole(period, Calendar::day);
        let months = cluster.calendar().whole(&days, Calendar::month);
        let params = params![
            "cluster" => cluster.name.as_str(), "from" => period.start, "to" => period.end,
            "days_from" => days.start, "days_to" => days.end, "months_from" => months.start, "months_to" => months.end,
        ];
        self.stream(statement(SQL, "usage"), &params, &mut |batch| {
            let [payer, tres] = ["payer", "tres_id"].map(|name| Cells::of(&batch, name).uint());
            let seconds = Cells::of(&batch, "seconds").seconds();
            let rows = (0..batch.num_rows())
                .filter_map(|row| Some((payer(row).zip(tres(row))?, seconds(row)?)));
            rows.for_each(|(key, seconds)| add(key, seconds));
            Ok(())
        })
    }

    fn stored_utilization(
        &self,
        cluster: &Cluster,
        period: &Period,
        tres: &[TresId],
    ) -> Result<Vec<(UnixSeconds, Utilization)>> {
        if tres.is_empty() {
            return Ok(Vec::new());
        }
        let sql = statement(SQL, "utilization").replace("{tres}", &numbers(tres.iter().copied()));
        let params =
            params!["cluster" => cluster.name.as_str(), "from" => period.start, "to" => period.end];
        self.map_rows(&sql, &params, |row| {
            let (hour, tres, count, allocated, down, planned_down, planned, idle, overcommitted) =
                row.try_into()?;
            Ok((
                hour,
                Utilization {
                    tres,
                    count,
                    allocated,
                    down,
                    planned_down,
                    planned,
                    idle,
                    overcommitted,
                },
            ))
        })
    }

    pub fn unknowns(&self, window: &Window<'_>) -> Result<Unknowns> {
        let params = params!["cluster" => window.cluster.name.as_str(), "from" => window.period.start, "to" => window.period.end];
        let (times, cpus, tres, gpus, waits) = self.one(statement(SQL, "incomplete"), &params)?;
        let mut named: Vec<(String, UnixSeconds)> =
            self.rows(statement(SQL, "in_reservations"), &params)?;
        if !named.is_empty() {
            let names = ReservationNames::of(self, &window.cluster.name)?;
            named.retain(|(name, start)| names.find(name, Some(*start)).is_none());
        }
        Ok(Unknowns { times, cpus, tres, gpus, waits, reservations: named.len() as u64 })
    }

    /// How many runs in a window began before the cluster's capacity is known; `None` if it never is.
    pub fn runs_before_capacity(&self, window: &Window<'_>) -> Result<Option<u64>> {
        let (cluster, period) = (&window.cluster.name, &window.period);
        let (since,): (Option<UnixSeconds>,) =
            self.one(statement(SQL, "capacity_since"), &params!["cluster" => cluster.as_str()])?;
        match since {
            Some(since) if since > period.start => {
                let params = params!["cluster" => cluster.as_str(), "from" => period.start, "to" => since.min(period.end)];
                self.one(statement(SQL, "running"), &params).map(|(runs,)| Some(runs))
            }
            _ => Ok(since.map(|_| 0)),
        }
    }

    /// The selected runs that ran within the window. As in Slurm, suspension is taken off any TRES.
    pub fn job_sizes(
        &self,
        window: &Window<'_>,
        selection: &Selection,
        tres: &str,
    ) -> Result<Vec<JobSize>> {
        let (mut catalog, mut nodes) =
            (Catalog::default(), NodeFilter::new(selection.nodes.as_ref()));
        let [cpu, tres] = [CPU, tres].map(|name| catalog.tres_id(name));
        let period = window.period.start..window.period.end.min(window.now);
        let mut sizes: HashMap<(PayerId, u64), (u64, TresSeconds)> = HashMap::default();
        self.with_conditions(
            selection,
            statement(charges::SQL, "in_period"),
            |conditions, params| {
                self.each_charge(
                    &window.cluster.name,
                    (conditions, params),
                    window.view(),
                    &mut catalog,
                    &mut |run, node_list, catalog| {
                        let ran_s = run.held.ran_s(&period);
                        if let Some(cpus) =
                            run.count(cpu).filter(|_| ran_s > 0 && nodes.passes(node_list))
                        {
                            let (runs, seconds) =
                                sizes.entry((catalog.payer_id(&run.payer), cpus)).or_default();
                            *runs += 1;
                            *seconds +=
                                i128::from(run.count(tres).unwrap_or(0)) * i128::from(ran_s);
                        }
                    },
                )
            },
        )?;
        let size = |((payer, cpus), (runs, seconds)): ((PayerId, u64), _)| JobSize {
            payer: catalog.payers[payer as usize].clone(),
            cpus,
            runs,
            seconds,
        };
        Ok(sizes.into_iter().map(size).collect())
    }

    /// For each reservation, what its jobs used of each TRES from its start to its end.
    pub fn reservation_use(
        &self,
        window: &Window<'_>,
        reservations: &[ReservationRecord],
    ) -> Result<Vec<BTreeMap<Text, TresSeconds>>> {
        let mut used = vec![BTreeMap::new(); reservations.len()];
        let by_name =
            reservations.iter().enumerate().into_group_map_by(|(_, record)| record.name.as_str());
        let from = reservations.iter().map(|record| record.period.start).min().unwrap_or(0);
        let to = reservations.iter().map(|record| record.period.end).max().unwrap_or(0);
        let conditions =
            format!("reservation IS NOT NULL AND {}", statement(charges::SQL, "in_period"));
        let params = params!["from" => from, "to" => to];
        self.each_charge(
            &window.cluster.name,
            (&conditions, &params),
            window.view(),
            &mut Catalog::default(),
            &mut |run, _, catalog| {
                for (at, record) in run
                    .payer
                    .reservation
                    .as_deref()
                    .and_then(|name| by_name.get(name))
                    .into_iter()
                    .flatten()
                {
                    for &(tres, count) in run.tres {
                        *used[*at].entry(catalog.tres[tres as usize].clone()).or_default() +=
                            run.held.tres_seconds(tres, count, &record.period);
                    }
                }
            },
        )?;
        Ok(used)
    }
}

/// Slurm averages the count over the rows of the coarsest table that fits the period, in which a
/// day or month has the largest count of its hours.
fn sum_utilization(
    hours: Vec<(UnixSeconds, Utilization)>,
    period: &Period,
    calendar: &Calendar,
) -> BTreeMap<TresId, Utilization> {
    let units: [fn(&Calendar, UnixSeconds) -> Period; 2] = [Calendar::month, Calendar::day];
    let unit = units.into_iter().find(|unit| calendar.whole(period, *unit) == *period);
    let edges = unit.map(|unit| calendar.cut(period, unit).map(|part| part.end).collect_vec());
    let mut sums: BTreeMap<TresId, (Utilization, HashMap<i64, u64>)> = BTreeMap::new();
    for (hour, row) in hours {
        let (sum, counts) = sums.entry(row.tres).or_default();
        *sum += row;
        let part =
            edges.as_ref().map_or(hour, |edges| edges.partition_point(|&end| end <= hour) as i64);
        let count = counts.entry(part).or_default();
        *count = row.count.max(*count);
    }
    let average = |(tres, (sum, counts)): (TresId, (Utilization, HashMap<i64, u64>))| {
        let count =
            counts.values().map(|&count| u128::from(count)).sum::<u128>() / counts.len() as u128;
        (tres, Utilization { tres, count: count as u64, ..sum })
    };
    sums.into_iter().map(average).collect()
}
