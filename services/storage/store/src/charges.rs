//! Reading runs in the form that a rollup needs.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use itertools::Itertools;
use sledger_rollup::{Catalog, Held, Payer, Period, Rollup, Rules, Run, Totals, Use};
use sledger_slurm::release::Release;
use sledger_slurm::task_set::TaskSet;
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_slurm::tres::{BILLING, CPU, MEM, NODE};

use crate::sql::{Params, params, statement};
use crate::{Cells, Cluster, ReservationRecord, Result, Store};

pub const SQL: &str = include_str!("../../../../queries/charges.sql");

/// Which values to read: as Slurm recorded them, or as repaired and corrected.
#[derive(Clone, Copy)]
pub struct View {
    pub as_recorded: bool,
    /// A job that is still pending counts as having waited until this time.
    pub now: UnixSeconds,
}

impl View {
    pub fn new(as_recorded: bool, now: UnixSeconds) -> Self {
        Self { as_recorded, now }
    }
}

/// Takes a run, its node list, and the catalog that numbers its TRES.
pub type RunSink<'a> = &'a mut dyn FnMut(&Run<'_>, Option<&str>, &mut Catalog);

/// Finds the reservation that a run names. From 23.11 sacct gives only its id.
pub struct ReservationNames {
    known: HashMap<String, String>,
    without_id: Vec<ReservationRecord>,
}

impl ReservationNames {
    pub fn of(store: &Store, cluster: &str) -> Result<Self> {
        let mut records = store.reservations(cluster, &(0..LATEST))?;
        let keys = |record: &ReservationRecord| {
            [Some(record.name.clone()), record.id.map(|id| format!("#{id}"))]
        };
        let known = records.iter().flat_map(|record| {
            keys(record).into_iter().flatten().map(|key| (key, record.name.clone()))
        });
        let known = known.collect();
        records.retain(|record| record.id.is_none());
        Ok(Self { known, without_id: records })
    }

    /// The names and ids that `find` may answer differently for in `other`, and whether that is so
    /// of any id at all.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> (Vec<&'a String>, bool) {
        let keys = self.known.keys().chain(other.known.keys());
        let differing = keys.filter(|&key| self.known.get(key) != other.known.get(key));
        let unnumbered = |names: &'a Self| names.without_id.iter().map(|it| (&it.name, &it.period));
        (differing.collect(), !unnumbered(self).eq(unnumbered(other)))
    }

    /// If the imported reservations lack ids, an id is matched to the only such reservation that
    /// was active when the job started.
    pub fn find(&self, name: &str, started_at: Option<UnixSeconds>) -> Option<&str> {
        let by_time = || {
            let at = started_at.filter(|_| name.starts_with('#'))?;
            Some(
                &self
                    .without_id
                    .iter()
                    .filter(|record| record.period.contains(&at))
                    .exactly_one()
                    .ok()?
                    .name,
            )
        };
        self.known.get(name).or_else(by_time).map(String::as_str)
    }
}

impl Store {
    pub fn each_charge(
        &self,
        cluster: &str,
        (conditions, params): (&str, &Params<'_>),
        view: View,
        catalog: &mut Catalog,
        sink: RunSink<'_>,
    ) -> Result<()> {
        let sql = statement(SQL, if view.as_recorded { "as_recorded" } else { "repaired" });
        let params = [
            params,
            &params!["cluster" => cluster, "now" => view.now, "as_recorded" => view.as_recorded],
        ]
        .concat();
        let reservations = ReservationNames::of(self, cluster)?;
        self.stream(&sql.replace("{conditions}", conditions), &params, &mut |batch| {
            let node_list = Cells::of(&batch, "node_list").text();
            read(&batch, view.now, &reservations, catalog, &mut |row, run, catalog| {
                sink(run, node_list(row), catalog)
            });
            Ok(())
        })
    }

    pub fn each_charge_in(
        &self,
        cluster: &str,
        period: &Period,
        view: View,
        catalog: &mut Catalog,
        sink: RunSink<'_>,
    ) -> Result<()> {
        if period.is_empty() {
            return Ok(());
        }
        let params = params!["from" => period.start, "to" => period.end];
        self.each_charge(cluster, (statement(SQL, "in_period"), &params), view, catalog, sink)
    }

    /// Sums the hours of `period`, without touching the stored rollups. `also` sees each run.
    pub fn sum_hours(
        &self,
        cluster: &Cluster,
        period: &Period,
        view: View,
        catalog: &mut Catalog,
        also: &mut dyn FnMut(&Run<'_>, &mut Catalog),
    ) -> Result<Vec<Totals>> {
        let site = self.site_in(&cluster.name, period, catalog)?;
        let rules = if view.as_recorded {
            Rules::Slurm(cluster.release().unwrap_or(Release::NEWEST))
        } else {
            Rules::Exact
        };
        let mut rollup = Rollup::new(&cluster.calendar(), period, &site, rules);
        self.each_charge_in(&cluster.name, period, view, catalog, &mut |run, _, catalog| {
            rollup.add(run, catalog);
            also(run, catalog);
        })?;
        Ok(rollup.finish(catalog))
    }
}

/// Gives `sink` each row of `batch`, which has columns of `internal.runs`, with its number.
pub(crate) fn read(
    batch: &RecordBatch,
    now: UnixSeconds,
    reservations: &ReservationNames,
    catalog: &mut Catalog,
    sink: &mut dyn FnMut(usize, &Run<'_>, &mut Catalog),
) {
    let cells = |name| Cells::of(batch, name);
    let [account, user, partition, qos, wckey, reservation] =
        ["account", "user_name", "partition", "qos", "wckey", "reservation"]
            .map(|name| cells(name).text());
    let [job, array_tasks, recorded_tres] =
        ["job", "array_tasks", "recorded_tres"].map(|name| cells(name).text());
    let [req_cpus, gpus, eligible_at, started_at, ended_at, held_until, suspended_s] =
        ["req_cpus", "gpus", "eligible_at", "started_at", "ended_at", "held_until", "suspended_s"]
            .map(|name| cells(name).int());
    let [has_run, has_ended, is_undated, is_refunded] =
        ["has_run", "has_ended", "is_undated", "is_refunded"].map(|name| cells(name).flag());
    let common = [(CPU, "cpus"), (MEM, "mem_mib"), (NODE, "nodes"), (BILLING, "billing")]
        .map(|(tres, column)| (catalog.tres_id(tres), cells(column).int()));
    let (billing_rate, association) =
        (cells("billing_rate").float(), cells("association_id").uint());
    let (names, counts, others) = cells("other_tres").entries();
    let (names, counts) = (names.text(), counts.int());
    let (paused_at, resumed_at, pauses) = cells("suspensions").entries();
    let (paused_at, resumed_at) = (paused_at.int(), resumed_at.int());
    let period = |from: Option<i64>, until: Option<i64>| {
        from.zip(until).map_or(0..0, |(from, until)| from..until)
    };

    let (mut tres, mut suspensions) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        tres.clear();
        if let Some(list) = recorded_tres(row) {
            tres.extend(catalog.counts(list));
        } else {
            let common = common.iter().map(|(id, count)| (*id, count(row)));
            let others =
                others(row).map(|at| (catalog.tres_id(names(at).unwrap_or_default()), counts(at)));
            tres.extend(
                common.chain(others).filter_map(|(id, count)| Some((id, count?.cast_unsigned()))),
            );
        }
        suspensions.clear();
        suspensions.extend(pauses(row).map(|at| period(paused_at(at), resumed_at(at))));
        let held = |period| Held {
            period,
            suspended_s: suspended_s(row).unwrap_or(0).max(0),
            suspensions: &suspensions,
        };
        let has_waited = has_run(row) || has_ended(row);
        let waited_until = started_at(row).or(ended_at(row)).or(if has_waited {
            eligible_at(row)
        } else {
            Some(now)
        });
        let pending_tasks = job(row).filter(|_| array_tasks(row).is_some() && !has_run(row));
        let start = started_at(row).filter(|_| has_run(row));
        let held_for = period(start.filter(|_| !is_undated(row)), held_until(row));
        let (charged, refunded) =
            if is_refunded(row) { (0..0, Some(held_for)) } else { (held_for, None) };
        let run = Run {
            payer: Payer {
                kind: Use::Job,
                account: account(row).map(Into::into),
                user: user(row).map(Into::into),
                partition: partition(row).map(Into::into),
                qos: qos(row).map(Into::into),
                wckey: wckey(row).map(Into::into),
                reservation: reservation(row)
                    .map(|name| reservations.find(name, start).unwrap_or(name).into()),
            },
            waited: period(eligible_at(row).filter(|&at| at > 0), waited_until),
            waiting_cpus: req_cpus(row)
                .unwrap_or(0)
                .cast_unsigned()
                .saturating_mul(task_count(pending_tasks)),
            held: held(charged),
            refunded: refunded.map(held),
            tres: &tres,
            association: association(row),
            has_gpu_count: gpus(row).is_some(),
            billing_rate: billing_rate(row).unwrap_or(0.0),
        };
        sink(row, &run, catalog);
    }
}

/// How many jobs an id such as `25_[3-9]` stands for.
fn task_count(job: Option<&str>) -> u64 {
    let tasks = || job?.split_once("_[")?.1.strip_suffix(']')?.parse::<TaskSet>().ok();
    tasks().map_or(1, |tasks| tasks.len() as u64)
}
