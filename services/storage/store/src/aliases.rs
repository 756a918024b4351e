//! Links between a label and a raw id that belong to one job, although no record has both.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_events::JobKey;
use sledger_normalizer::aliases::{self, HalfNamed};

use crate::columns::Columns;
use crate::sql::{KeySet, params, statement};
use crate::{Changes, Result, Store};

const SQL: &str = include_str!("../../../../queries/store/aliases.sql");

/// The family of a label, and that of its raw id.
pub type Link = (JobKey, JobKey);

impl Store {
    pub fn has_links(&self) -> Result<bool> {
        Ok(self.one::<(bool,)>(statement(SQL, "has_links"), &[])?.0)
    }

    /// The links that have one of `keys` at either end.
    pub fn links(&self, cluster: &str, keys: &[JobKey]) -> Result<Vec<Link>> {
        let keys = KeySet::new(self, cluster, keys)?;
        let pairs: Vec<(u64, u64)> = self.rows(statement(SQL, "links"), &keys.params())?;
        Ok(pairs.into_iter().map(|(label, raw)| (JobKey(label), JobKey(raw))).collect())
    }

    /// Removes links, before the two sides of each are normalized separately again.
    pub fn forget_links(&self, cluster: &str, links: &[Link]) -> Result<()> {
        let keys = links.iter().flat_map(|&(label, raw)| [label, raw]).collect_vec();
        let keys = KeySet::new(self, cluster, &keys)?;
        self.execute(statement(SQL, "forget_links"), &keys.params())?;
        self.execute(statement(SQL, "forget_halves"), &keys.params()).map(drop)
    }

    /// Recomputes a cluster's links. Returns the families whose links changed, which must be
    /// normalized again.
    pub fn relink(&self, cluster: &str, changes: &mut Changes) -> Result<Vec<JobKey>> {
        let of_cluster = params!["cluster" => cluster];
        let run = |name| self.execute(statement(SQL, name), &of_cluster).map(drop);
        let holds = |name| self.one::<(bool,)>(statement(SQL, name), &of_cluster).map(|row| row.0);
        // The second test reads the whole index, which the first spares most ledgers.
        if !holds("may_have_both_kinds")? {
            return Ok(Vec::new());
        }
        run("labelling_imports")?;
        if !holds("has_both_kinds")? {
            return Ok(Vec::new());
        }
        changes.may_affect_findings = true;
        run("gather")?;
        let found = aliases::find(&self.half_named()?);
        let before = self.rows::<(u64, u64)>(statement(SQL, "all_links"), &of_cluster)?;
        let now = found.links.iter().map(|(label, raw)| (label.0, raw.0)).collect_vec();

        for table in ["links", "halves"] {
            self.execute(&statement(SQL, "clear").replace("{table}", table), &of_cluster)?;
        }
        let rows = Columns::of(&now).constant("cluster", cluster);
        self.append("links", &rows.ulong("label", |it| it.0).ulong("raw", |it| it.1).finish())?;
        run("keep_halves")?;
        run("clear_undecided")?;
        let positions = found.undecided.iter().map(|&at| JobKey(at as u64)).collect_vec();
        KeySet::new(self, cluster, &positions)?;
        run("note_undecided")?;

        let changed = &BTreeSet::from_iter(before) ^ &BTreeSet::from_iter(now);
        Ok(changed.into_iter().flat_map(|(label, raw)| [label, raw]).map(JobKey).collect())
    }

    fn half_named(&self) -> Result<Vec<HalfNamed>> {
        self.map_rows(statement(SQL, "half_named"), &[], |row| {
            Ok(HalfNamed {
                family: JobKey(row.get(0)?),
                is_label: row.get(1)?,
                has_run: row.get(2)?,
                submitted_at: row.get(3)?,
                started_at: row.get(4)?,
                ended_at: row.get(5)?,
                held_until: row.get(6)?,
                elapsed_s: row.get(7)?,
                cpus: row.get(8)?,
                user_hash: row.get(9)?,
                node_list_hash: row.get(10)?,
            })
        })
    }
}
