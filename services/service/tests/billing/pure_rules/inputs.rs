//! Two clusters, and random runs, reservations and prices for them.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use sledger_api::requests::SetPrices;
use sledger_events::Price;
use sledger_slurm::time::{self, UnixSeconds};

use crate::requests::{parsed, prices};
use crate::support::RESERVATIONS;

pub struct Cluster {
    pub name: &'static str,
    pub zone: &'static str,
    /// Each account with its parent.
    tree: [(&'static str, &'static str); 5],
}

/// West's clocks go forward on 30 March, and its `optics` has another parent.
#[rustfmt::skip]
pub static CLUSTERS: [Cluster; 2] = [
    Cluster {
        name: "east",
        zone: "UTC",
        tree: [("arts", "root"), ("science", "root"), ("biology", "science"), ("physics", "science"), ("optics", "physics")],
    },
    Cluster {
        name: "west",
        zone: "Europe/Berlin",
        tree: [("arts", "root"), ("science", "root"), ("biology", "science"), ("physics", "science"), ("optics", "biology")],
    },
];

/// `guests` is in no tree.
pub const ACCOUNTS: [&str; 6] = ["arts", "science", "biology", "physics", "optics", "guests"];
const PARTITIONS: [&str; 2] = ["main", "big"];
const QOS: [&str; 2] = ["normal", "low"];
const RESERVATION_NAMES: [&str; 3] = ["course", "workshop", "deadline"];
const PRICED: [&str; 6] = ["cpu", "mem", "gres/gpu", "gres/gpu:a100", "bb/datawarp", "energy"];

/// Usage begins in `DAYS` days from this one, which are in March and April.
const FIRST_DAY: Date = date(2025, 3, 16);
const DAYS: i64 = 28;
/// They are few, so that prices often begin together.
const PRICE_DAYS: [Date; 5] =
    [date(2025, 1, 1), date(2025, 3, 20), date(2025, 3, 31), date(2025, 4, 1), date(2025, 4, 8)];

impl Cluster {
    pub fn time_zone(&self) -> TimeZone {
        TimeZone::get(self.zone).unwrap()
    }

    pub fn midnight(&self, day: Date) -> UnixSeconds {
        self.time_zone().to_timestamp(day.into()).unwrap().as_second()
    }

    pub fn day_of(&self, at: UnixSeconds) -> Date {
        self.time_zone().to_datetime(Timestamp::from_second(at).unwrap()).date()
    }

    /// From the top of the tree down to `account`.
    pub fn path_to(&self, account: &'static str) -> Vec<&'static str> {
        let parent = self.tree.iter().find(|it| it.0 == account);
        let above = parent.map_or(Vec::new(), |(_, parent)| self.path_to(parent));
        [above, vec![account]].concat()
    }

    /// As sacctmgr lists them.
    pub fn associations(&self) -> String {
        let rows = self.tree.iter().map(|(account, parent)| {
            let id = association_of(account);
            format!("{account}||{}|{parent}|1\n{account}|ana|{id}||1\n", id + 100)
        });
        format!("Account|User|ID|ParentName|Share\nroot||1||1\n{}", rows.format(""))
    }
}

fn association_of(account: &str) -> usize {
    10 + ACCOUNTS.iter().position(|&it| it == account).unwrap()
}

/// A run, or a reservation in which nothing ran.
#[derive(Clone)]
pub struct Holding {
    pub cluster: &'static Cluster,
    pub holder: Holder,
    pub account: &'static str,
    pub period: Range<UnixSeconds>,
    /// CPUs come first. `gres/gpu` counts only the GPUs that have no type.
    pub counts: Vec<(&'static str, i64)>,
    pub joules: i64,
    /// Only a run within one day has any.
    pub suspended_s: i64,
    pub is_refunded: bool,
}

#[derive(Clone, Copy)]
pub enum Holder {
    Job { id: u32, partition: &'static str, qos: &'static str },
    Reservation(&'static str),
}

impl Holding {
    /// Empty for a reservation.
    pub fn job(&self) -> String {
        match self.holder {
            Holder::Job { id, .. } => id.to_string(),
            Holder::Reservation(_) => String::new(),
        }
    }

    /// Its start, its end and its TRES, as Slurm prints them.
    fn cells(&self) -> String {
        let gpus = self.counts.iter().filter(|it| it.0.starts_with("gres/gpu")).map(|it| it.1);
        let others = self.counts.iter().copied().filter(|it| it.0 != "gres/gpu");
        let counts = others.chain([("gres/gpu", gpus.sum())]).filter(|it| it.1 > 0);
        let tres = counts.map(|(tres, count)| {
            format!("{tres}={count}{}", if is_in_mib(tres) { "M" } else { "" })
        });
        let [start, end] = [self.period.start, self.period.end]
            .map(|at| time::format(at, &self.cluster.time_zone()));
        format!("{start}|{end}|{}", tres.format(","))
    }
}

/// What sacct and sacctmgr would print of one cluster's holdings. Neither text is only a header.
pub fn dumps(cluster: &Cluster, holdings: &[Holding]) -> Vec<String> {
    let (mut jobs, mut reservations) = (String::new(), String::new());
    for (number, holding) in
        holdings.iter().enumerate().filter(|it| it.1.cluster.name == cluster.name)
    {
        let Holding { account, period, joules, suspended_s, .. } = holding;
        match holding.holder {
            Holder::Job { id, partition, qos } => {
                let (cells, elapsed_s) = (holding.cells(), period.end - period.start - suspended_s);
                let suspended = sledger_slurm::duration::format_seconds(*suspended_s);
                jobs += &format!(
                    "{id}|ana|{account}|{partition}|{qos}|COMPLETED|{cells}|{elapsed_s}|{suspended}|{joules}\n"
                );
            }
            Holder::Reservation(name) => {
                let (cells, holder) = (holding.cells(), association_of(account));
                reservations +=
                    &format!("{}|{name}|{number}|{cells}|r{number}||{holder}\n", cluster.name);
            }
        }
    }
    let sacct = "JobID|User|Account|Partition|QOS|State|Start|End|AllocTRES|ElapsedRaw|Suspended|ConsumedEnergyRaw\n";
    let texts = [(sacct, jobs), (RESERVATIONS, reservations)].into_iter();
    texts
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(header, rows)| header.to_owned() + &rows)
        .collect()
}

fn is_in_mib(tres: &str) -> bool {
    ["mem", "bb/datawarp"].contains(&tres)
}

/// The price at which one TRES-second, or one joule, costs half a millionth.
pub fn half_millionth_price(tres: &str) -> i64 {
    500 * match tres {
        "energy" => 3_600_000,
        _ if is_in_mib(tres) => 1024 * 3600,
        _ => 3600,
    }
}

pub struct Random(pub Rng);

impl Random {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.0.u32(..times) == 0
    }

    fn at_times<T: Copy>(&mut self, times: u32, choices: &[T]) -> Option<T> {
        self.one_in(times).then(|| self.pick(choices))
    }

    fn count_at_times(&mut self, times: u32, most: i64) -> i64 {
        if self.one_in(times) { self.0.i64(1..=most) } else { 0 }
    }

    fn midnight(&mut self, cluster: &Cluster) -> UnixSeconds {
        cluster.midnight(FIRST_DAY + self.0.i64(0..DAYS).days())
    }

    pub fn run(&mut self, id: u32) -> Holding {
        let cluster = &CLUSTERS[self.0.usize(..2)];
        let midnight = self.midnight(cluster);
        let (before_s, after_s) = (self.0.i64(1..150_000), self.0.i64(2..40_000));
        let (period, suspended_s) = match self.0.u32(..6) {
            0 => (midnight - before_s..midnight, 0),
            1 => (midnight..midnight + after_s, self.0.i64(1..after_s)),
            2 => (midnight + after_s..midnight + 2 * after_s, self.count_at_times(2, after_s - 1)),
            _ => (midnight - before_s..midnight + after_s, 0),
        };
        Holding {
            cluster,
            holder: Holder::Job { id, partition: self.pick(&PARTITIONS), qos: self.pick(&QOS) },
            account: self.pick(&ACCOUNTS),
            period,
            counts: vec![
                ("cpu", self.0.i64(1..32)),
                ("mem", self.0.i64(1..9000)),
                ("node", 1),
                ("gres/gpu", self.count_at_times(3, 3)),
                ("gres/gpu:a100", self.count_at_times(3, 3)),
                ("gres/gpu:t4", self.count_at_times(4, 3)),
                ("bb/datawarp", self.count_at_times(3, 9000)),
            ],
            joules: self.count_at_times(2, 50_000_000),
            suspended_s,
            is_refunded: false,
        }
    }

    /// Each lasts for days, and is held by an account in the tree.
    pub fn reservations(&mut self) -> Vec<Holding> {
        let each = CLUSTERS.iter().cartesian_product(RESERVATION_NAMES);
        each.map(|(cluster, name)| {
            let middle = self.midnight(cluster);
            Holding {
                cluster,
                holder: Holder::Reservation(name),
                account: self.pick(&cluster.tree).0,
                period: middle - 3600 * self.0.i64(50..300)..middle + 3600 * self.0.i64(50..300),
                counts: vec![("cpu", self.0.i64(1..32)), ("gres/gpu:a100", self.0.i64(1..4))],
                joules: 0,
                suspended_s: 0,
                is_refunded: false,
            }
        })
        .collect()
    }

    fn price(&mut self, tres: &str) -> Price {
        let billionths = match self.0.bool() {
            true => half_millionth_price(tres) * self.pick(&[1, 3, 5]),
            false => self.0.i64(1..3_000_000_000),
        };
        Price { tres: tres.into(), billionths }
    }

    /// Prices for a few TRES, with one scope.
    pub fn prices(&mut self, is_for_idle_time: bool) -> SetPrices {
        let mut priced =
            if is_for_idle_time { vec!["cpu", "gres/gpu", "gres/gpu:a100"] } else { PRICED.into() };
        self.0.shuffle(&mut priced);
        priced.truncate(self.0.usize(1..priced.len()));
        let from = self.at_times(2, &PRICE_DAYS).unwrap_or(PRICE_DAYS[0]);
        let reservations = ["all", "all", "course", "workshop"];
        // Idle time has no partition and no QOS, so a price that names one never applies to it.
        let times = if is_for_idle_time { 10 } else { 3 };
        SetPrices {
            prices: priced.into_iter().map(|tres| self.price(tres)).collect(),
            from,
            to: self.at_times(2, &PRICE_DAYS).filter(|&to| to > from),
            cluster: self.at_times(3, &["east", "west"]).map(parsed),
            partition: self.at_times(times, &PARTITIONS).map(parsed),
            qos: self.at_times(times, &QOS).map(parsed),
            account: self
                .at_times(3, &["root", "science", "biology", "physics", "optics", "guests"])
                .map(parsed),
            reservation: is_for_idle_time.then(|| self.pick(&reservations).into()),
            // Checking them would only take time.
            allows_new_names: true,
            ..prices("")
        }
    }
}
