//! A run's and a step's values as slurmdbd has them, whichever layout they go into.

use itertools::Itertools;
use serde_json::{Value, json};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field;
use sledger_slurm::flags::JOB_FLAGS;
use sledger_slurm::job_id::{JobId, Part};
use sledger_slurm::task_set::TaskSet;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU};
use sledger_slurm::units::{self, MemoryRequest, Unit};
use sledger_slurm::usage::{self, Direction, Statistic};
use sledger_slurm::{digits, duration};

use super::Json;
use crate::sacct::row::Row;
use crate::sacct::usage::{LISTS, node};

pub struct Job<'a> {
    pub json: &'a Json<'a>,
    pub run: Row<'a>,
    pub steps: Vec<Row<'a>>,
}

pub struct Tres {
    pub kind: String,
    pub name: Option<String>,
    /// Zero if the cluster's TRES table is unknown.
    pub id: u32,
    /// Slurm's special values, such as NO_VAL64, are negative here.
    pub count: i64,
    /// For a maximum or a minimum, the task and node on which it occurred.
    pub place: Option<(u64, Option<String>)>,
}

impl<'a> Row<'a> {
    pub(super) fn number(&self, field: Field) -> Option<u64> {
        digits(self.text(field)?)
    }

    pub(super) fn exit(&self, text: Field, status: Field) -> Exit {
        let exact = self.text(status).and_then(digits).map(Exit::from_wait_status);
        exact.or_else(|| Exit::parse(self.text(text)?)).unwrap_or(Exit::Code(0))
    }

    /// A step's id without its job's, and its component if the step is heterogeneous.
    pub(super) fn step_and_component(&self) -> (&str, Option<u32>) {
        let id = self.step().unwrap_or_default();
        id.split_once('+').map_or((id, None), |(id, component)| (id, digits(component)))
    }

    /// Seconds and microseconds of system, total and user CPU time.
    pub(super) fn cpu_times(&self) -> [(i64, i64); 3] {
        [self.system_cpu_us, self.total_cpu_us, self.user_cpu_us]
            .map(|time| time.unwrap_or(0))
            .map(|us| (us / 1_000_000, us % 1_000_000))
    }

    pub(super) fn frequency_khz(&self) -> u64 {
        self.text(Field::AveCpuFreq)
            .and_then(|text| units::parse_decimal(text, Unit::Kilo))
            .unwrap_or(0.0) as u64
    }
}

impl Job<'_> {
    /// The array's id, the task's, and the tasks that have not started.
    pub fn array(&self) -> (u32, Option<u32>, Option<&str>) {
        match self.run.id(Field::JobId) {
            Some(JobId { number, part: Part::Task(task), .. }) => (number, Some(task), None),
            Some(JobId { number, part: Part::Tasks(tasks), .. }) => (number, None, Some(tasks)),
            _ => (0, None, None),
        }
    }

    pub fn task_mask(&self) -> Option<String> {
        Some(self.array().2?.parse::<TaskSet>().ok()?.to_mask())
    }

    /// 0 for a job that is still pending, and `None` for one that ended without starting.
    pub fn started_at(&self) -> Option<UnixSeconds> {
        self.run.started_at.or((!self.run.has_ended_unstarted()).then_some(0))
    }

    pub fn max_running_tasks(&self) -> u64 {
        let throttle = || digits(self.array().2?.split_once('%')?.1);
        self.run.number(Field::ArrayMaxTasks).or_else(throttle).unwrap_or(0)
    }

    pub fn het(&self) -> (u32, Option<u32>) {
        match self.run.id(Field::JobId) {
            Some(JobId { number, part: Part::Component(offset), .. }) => (number, Some(offset)),
            _ => (0, None),
        }
    }

    pub fn allocation_nodes(&self) -> i64 {
        let recorded =
            self.run.text(Field::AllocNodes).and_then(|count| units::parse(count, Unit::One));
        recorded.map(u64::cast_signed).or(self.run.nodes).filter(|_| self.run.has_run).unwrap_or(0)
    }

    pub fn association_partition(&self) -> Option<&str> {
        let facts = self.json.clusters.get(self.run.text(Field::Cluster)?)?;
        facts.partitions.get(&digits(self.run.text(Field::AssocId)?)?).map(String::as_str)
    }

    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        // Older releases misspell StartReceived.
        let names = self.run.text(Field::Flags).unwrap_or_default().replace("Recieved", "Received");
        JOB_FLAGS
            .into_iter()
            .filter(move |(_, name, _)| names.split(',').contains(name))
            .map(|(.., name)| name)
    }

    pub fn killed_by(&self, row: &Row<'_>) -> Option<String> {
        let by_uid = || Some((self.json.login_of)(row.cancelled_by_uid?.try_into().ok()?));
        row.text(Field::KilledBy).map(str::to_owned).or_else(by_uid)
    }

    pub fn requested(&self, name: &str) -> Option<u64> {
        tres::count(self.run.text(Field::ReqTres)?, name)
    }

    pub fn requested_cpus(&self) -> u64 {
        self.run.number(Field::ReqCpus).or(self.requested(CPU)).unwrap_or(0)
    }

    /// MiB for each CPU, or for each node. Since 21.08 sacct's text has only the total.
    pub fn requested_memory(&self) -> (Option<u64>, Option<u64>) {
        let exact = (self.run.number(Field::ReqMemPerCpu), self.run.number(Field::ReqMemPerNode));
        match self.run.text(Field::ReqMem).and_then(|text| text.parse().ok()) {
            _ if exact != (None, None) => exact,
            Some(MemoryRequest::PerCpuMib(mib)) => (Some(mib), None),
            Some(MemoryRequest::PerNodeMib(mib)) => (None, Some(mib)),
            Some(MemoryRequest::TotalMib(mib)) => {
                (None, mib.checked_div(self.requested(tres::NODE).unwrap_or(1)))
            }
            _ => (None, None),
        }
    }

    /// The wckey, and whether it was only the user's default.
    pub fn wckey(&self) -> (&str, &[&str]) {
        let wckey = self.run.text(Field::WcKey).unwrap_or_default();
        wckey.strip_prefix('*').map_or((wckey, &[]), |wckey| (wckey, &["ASSIGNED_DEFAULT"]))
    }

    fn numbered<'t>(
        &self,
        entries: impl Iterator<Item = (&'t str, u64, Option<(u64, Option<String>)>)>,
    ) -> Vec<Tres> {
        let facts =
            self.run.text(Field::Cluster).and_then(|cluster| self.json.clusters.get(cluster));
        let tres = |(name, count, place): (&str, u64, _)| {
            let id = tres::builtin_id(name)
                .or_else(|| facts?.tres_ids.get(&name.to_lowercase()).copied());
            let (kind, name) =
                name.split_once('/').map_or((name, None), |(kind, name)| (kind, Some(name.into())));
            Tres { kind: kind.into(), name, id: id.unwrap_or(0), count: count.cast_signed(), place }
        };
        let entries = entries.collect_vec();
        // sacct's text is in order of name. Any other order is slurmdbd's, which is mostly by id.
        let is_by_name = entries.is_sorted_by(|a, b| tres::printing_order(a.0, b.0).is_le());
        let mut list = entries.into_iter().map(tres).collect_vec();
        if is_by_name {
            list.sort_by_key(|tres| tres.id.wrapping_sub(1));
        }
        list
    }

    pub fn tres(&self, row: &Row<'_>, field: Field) -> Vec<Tres> {
        self.numbered(
            tres::parse(row.text(field).unwrap_or_default())
                .flatten()
                .map(|(name, count)| (name, count, None)),
        )
    }

    /// A step's largest, least, average and total usage.
    pub fn usage(&self, step: &Row<'_>, direction: Direction) -> [Vec<Tres>; 4] {
        use Statistic::*;
        let printed = |statistic| {
            let list = step.text(LISTS[usage::position(direction, statistic)]).unwrap_or_default();
            list.split(',').filter_map(|entry| entry.split_once('='))
        };
        let entries = |statistic| match step.usage_lists() {
            Some(lists) => usage::entries(lists, direction, statistic).collect_vec(),
            None => {
                let amount = |text| {
                    units::parse(text, Unit::One)
                        .or_else(|| duration::parse_ms(text).ok()?.try_into().ok())
                };
                printed(statistic).filter_map(|(name, text)| Some((name, amount(text)?))).collect()
            }
        };
        let of = |statistic, name: &str| {
            entries(statistic).into_iter().find(|(other, _)| *other == name).map(|(_, value)| value)
        };
        let node_of = |statistic, name: &str| match step.usage_lists() {
            Some(_) => node(step, of(statistic, name)?),
            None => printed(statistic)
                .find(|(other, _)| *other == name)
                .map(|(_, node)| node.to_owned()),
        };
        let list = |statistic, place: Option<(Statistic, Statistic)>| {
            let place =
                |name| place.map(|(task, node)| (of(task, name).unwrap_or(0), node_of(node, name)));
            let entries = entries(statistic).into_iter();
            let entries = entries.map(|(name, count)| (name, count, place(name)));
            // Slurm leaves out an extreme of 0 that names no task or node.
            self.numbered(entries.filter(|entry| !matches!(entry, (_, 0, Some((0, None))))))
        };
        [
            list(Max, Some((MaxTask, MaxNode))),
            list(Min, Some((MinTask, MinNode))),
            list(Average, None),
            list(Total, None),
        ]
    }
}

impl Tres {
    /// `text` gives the layout's spelling of a text that may be missing.
    pub fn to_json(&self, count: Value, text: fn(Option<&str>) -> Value) -> Value {
        let mut value = json!({"type": self.kind, "name": text(self.name.as_deref()), "id": self.id, "count": count});
        if let Some((task, node)) = &self.place {
            (value["task"], value["node"]) = ((*task).into(), text(node.as_deref()));
        }
        value
    }
}
