//! Sweeping for overallocation, over the changed period of each changed node.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::Text;
use sledger_normalizer::{Holding, overallocations};
use sledger_rollup::Period;

use crate::columns::Columns;
use crate::sql::{params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/store/overallocations.sql");

impl Store {
    /// `changed` has a period for each node and TRES.
    pub(crate) fn find_overallocations(
        &self,
        cluster: &str,
        changed: &HashMap<(Text, Text), Period>,
    ) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let changed = changed.iter().collect_vec();
        let changed = Columns::of(&changed)
            .text("node", |((node, _), _)| node.as_str())
            .text("tres", |((_, tres), _)| tres.as_str())
            .int("held_from", |(_, period)| period.start)
            .int("held_until", |(_, period)| period.end);
        self.run_script(statement(SQL, "stage"))?;
        self.append_to_temporary("changed_nodes", changed.finish())?;
        for name in ["widen", "forget"] {
            self.execute(statement(SQL, name), &params!["cluster" => cluster])?;
        }
        let (earliest,): (i64,) = self.one(statement(SQL, "earliest"), &[])?;

        let (mut found, mut holdings) = (Vec::new(), Vec::<Holding>::new());
        let params = params!["cluster" => cluster, "earliest" => earliest];
        self.map_rows(statement(SQL, "holdings"), &params, |row| {
            let (node, tres, job, from, until, count, capacity) = row.try_into()?;
            if holdings.first().is_some_and(|first| (&first.node, &first.tres) != (&node, &tres)) {
                found.extend(overallocations(&std::mem::take(&mut holdings)));
            }
            holdings.push(Holding { node, tres, job, from, until, count, capacity });
            Ok(())
        })?;
        found.extend(overallocations(&holdings));
        let rows = Columns::of(&found)
            .constant("cluster", cluster)
            .text("node", |period| period.finding.node.as_deref())
            .text("tres", |period| period.tres.as_str())
            .int("held_from", |period| period.finding.at)
            .int("held_until", |period| period.until)
            .text("cause", |period| period.finding.cause.key())
            .text("message", |period| period.finding.message.as_str())
            .text("effect", |period| period.finding.effect.as_str());
        self.append("overallocations", &rows.finish())
    }
}
