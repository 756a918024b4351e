//! A sacct request, and the columns that are needed to answer it.

use arrow::array::RecordBatch;
use itertools::Itertools;
use sledger_slurm::field::Field;
use sledger_slurm::state::PENDING;

use super::SQL;
use sledger_store::Cells;
use sledger_store::sql::statement;

use crate::Selection;

pub const RUNS: &str = "internal.runs";
pub const RUNS_AND_ORPHANS: &str = "internal.runs_and_orphans";
pub const STEPS: &str = "internal.steps";

/// Slurm leaves these blank for a step, and looking for them would take a quarter of the time.
const OF_RUNS_ONLY: [Field; 6] =
    [Field::User, Field::Uid, Field::Group, Field::Partition, Field::Qos, Field::ReqTres];

#[derive(Clone, Debug)]
pub struct SacctRequest {
    pub selection: Selection,
    pub allocations_only: bool,
    /// List jobs in the order in which slurmdbd returns them, as 22.05 does in its JSON.
    pub is_unsorted: bool,
    /// The fields to give as text.
    pub texts: Vec<Field>,
    /// The other columns of `queries/sacct.sql` to give.
    pub numbers: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey {
    /// The cluster's index in the selection.
    pub cluster: usize,
    pub family: u64,
    /// `None` for steps whose job has no record.
    pub run: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Table {
    Runs,
    Steps,
}

impl Table {
    /// The expression that gives a column, if this table has it.
    pub fn column(self, name: &str) -> Option<&'static str> {
        let own = match self {
            Self::Runs => "run_columns",
            Self::Steps => "step_columns",
        };
        let lines = [own, "common_columns"].into_iter().flat_map(|it| statement(SQL, it).lines());
        let gives = |line: &str| {
            line.rsplit(" AS ").next().map(|last| last.trim_matches('"')) == Some(name)
        };
        lines.filter(|line| !line.starts_with("--")).find(|line| gives(line))
    }

    fn text(self, field: Field) -> String {
        let name = field.name();
        self.column(name)
            .map_or_else(|| format!("other_fields['{name}'] AS \"{name}\""), Into::into)
    }
}

impl SacctRequest {
    pub(super) fn with_steps(&self) -> bool {
        !self.allocations_only && self.selection.states != [PENDING]
    }

    /// Whether some of the steps may have no run.
    pub(super) fn with_orphans(&self) -> bool {
        self.with_steps() && self.selection.clusters.iter().any(|it| it.has_orphan_steps)
    }

    /// Fewer where rows are wide, so that a page takes about the same memory.
    pub(super) fn runs_per_page(&self) -> usize {
        360_000 / (self.texts.len() + self.numbers.len()).max(30)
    }

    /// The columns to read besides a row's key: those that are shown and, for steps, those that
    /// decide whether a step is listed.
    pub(super) fn columns(&self, table: Table) -> Vec<String> {
        let deciding: &[_] = match table {
            Table::Runs => &[],
            Table::Steps => &["step", "step_order", "started_at", "ended_at", "end_is_inherited"],
        };
        debug_assert!(
            self.numbers
                .iter()
                .all(|name| Table::Runs.column(name).or(Table::Steps.column(name)).is_some())
        );
        let by_node = self.selection.nodes.as_ref().map(|_| &Field::NodeList);
        let texts = self.texts.iter().chain(by_node).filter(|&field| match (table, field) {
            (_, Field::Cluster) => false,
            (Table::Runs, _) => true,
            (Table::Steps, Field::JobId | Field::JobIdRaw) => self.with_orphans(),
            (Table::Steps, _) => !OF_RUNS_ONLY.contains(field),
        });
        let numbers = self.numbers.iter().chain(deciding).filter_map(|name| table.column(name));
        texts.map(|&field| table.text(field)).chain(numbers.map(Into::into)).unique().collect()
    }

    /// Reads the key of each row. It is `None` in a cluster that was not asked for.
    pub(super) fn keys<'a>(
        &'a self,
        batch: &'a RecordBatch,
    ) -> impl Fn(usize) -> Option<RunKey> + use<'a> {
        let cluster = Cells::of(batch, "Cluster").text();
        let (family, run) = (Cells::of(batch, "family").ulong(), Cells::of(batch, "run").uint());
        move |row| {
            let position = self
                .selection
                .clusters
                .iter()
                .position(|wanted| Some(wanted.name.as_str()) == cluster(row));
            Some(RunKey { cluster: position?, family: family(row)?, run: run(row) })
        }
    }
}
