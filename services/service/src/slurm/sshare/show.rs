//! sshare's table: now, over time, or beside what other rules would give.

use std::io::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::{Error, Warning};
use sledger_fairshare::{Algorithm, WhatIf};
use sledger_query::Query;
use sledger_reports::json::Layout as JsonLayout;
use sledger_reports::sshare::{self, Cell, Column, Field, Sheet};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::tres;
use sledger_store::{Cluster, RecordBatch};

use super::args::Args;
use crate::shares;
use crate::slurm::context::{Context, usage};
use crate::slurm::options;

const MOST_MOMENTS: i64 = 1000;

impl Args {
    pub fn show_each_cluster(&self, context: &mut Context<'_>) -> Result<()> {
        // A factor depends on everyone's usage, so a user's rows are picked from the whole tree.
        let ledger = context.call.read_all()?;
        let query = ledger.query();
        let clusters = options::clusters(query, &self.clusters, false, context)?;
        ensure!(!clusters.is_empty(), Error::EmptyLedger);
        if let Some(format) = self.table {
            let tables: Vec<_> = clusters
                .iter()
                .map(|cluster| self.as_table(query, cluster, context))
                .try_collect()?;
            let is_at_terminal = context.caller.is_at_terminal;
            format.check_printable(is_at_terminal).map_err(usage)?;
            let rows = |sink: sledger_store::Sink<'_>| tables.into_iter().try_for_each(sink);
            return Ok(sledger_tables::write(
                format,
                context.zone(),
                is_at_terminal,
                &mut context.out,
                rows,
            )?);
        }
        for (at, cluster) in clusters.iter().enumerate() {
            if !self.clusters.is_empty() || clusters.len() > 1 {
                let gap = if at > 0 { "\n" } else { "" };
                writeln!(context.out, "{gap}CLUSTER: {}", cluster.name)?;
            }
            self.show(query, cluster, context)?;
        }
        context.call.release(ledger);
        Ok(())
    }

    fn as_table(
        &self,
        query: Query<'_>,
        cluster: &Cluster,
        context: &Context<'_>,
    ) -> Result<RecordBatch> {
        let real = self.real_rules();
        let sheet = shares::sheet(cluster, context.now_s(), &real, query, context.call)?;
        shares::warn(cluster, &sheet, query, context.call)?;
        Ok(sheet.table(&self.selection(query, cluster, context, false)?.rows(&sheet.book.tree)))
    }

    fn show(&self, query: Query<'_>, cluster: &Cluster, context: &mut Context<'_>) -> Result<()> {
        let real = self.real_rules();
        let supposed = Some(self.what_if.over(&real)).filter(|supposed| *supposed != real);
        let mut now = shares::sheet(cluster, context.now_s(), &real, query, context.call)?;
        shares::warn(cluster, &now, query, context.call)?;
        let mut named = supposed.iter().flat_map(|what_if| &what_if.shares);
        if let Some((name, _)) = named.find(|(name, _)| !now.book.tree.has(name)) {
            return Err(usage(format!("--shares: there is no association {name} that has shares")));
        }
        let mut known = now.book.assumptions.clone();
        let selection = self.selection(query, cluster, context, self.history.is_some())?;
        if let Some(layout) = &self.json {
            fill(query, cluster, &mut now, &[Field::GrpTresRaw, Field::TresRunMins], &real)?;
            // Releases before 23.11 have no sshare --json, and so no layout of their own.
            let has_own = now.release >= JsonLayout::V40.release();
            let release = if has_own { now.release } else { JsonLayout::V42.release() };
            let envelope =
                options::envelope("sshare", layout.as_deref(), release, Some(cluster), context)?;
            let rows = selection.rows(&now.book.tree);
            let document = sshare::json::document(&now, &rows, &envelope);
            return Ok(envelope.write_after(&document, &mut context.out)?);
        }
        let is_brief = supposed.is_some() || self.history.is_some();
        let columns = self.columns(now.book.settings().algorithm, is_brief)?;
        let fields = columns.iter().map(|column| column.field).collect_vec();
        // Each cell comes from the real sheet, which is the first, or from the supposed one.
        let (mut shown, mut sources) = (Vec::new(), Vec::new());
        if self.history.is_some() {
            shown.push(Column { title: "Time".into(), width: 19, ..Column::of(Field::Cluster) });
        }
        for column in columns {
            let twin =
                supposed.as_ref().filter(|_| column.field.is_figure()).map(|_| column.twin("If"));
            for (sheet, column) in [column].into_iter().chain(twin).enumerate() {
                sources.push((sheet, column.field));
                shown.push(column);
            }
        }

        let (grid, mut now) = (self.grid(), Some(now));
        for (count, at) in self.moments(context)?.into_iter().enumerate() {
            let mut sheets = Vec::new();
            for what_if in [&real].into_iter().chain(&supposed) {
                let ready = now.take_if(|sheet| sheet.book.at == at);
                let mut sheet = ready
                    .map_or_else(|| shares::sheet(cluster, at, what_if, query, context.call), Ok)?;
                fill(query, cluster, &mut sheet, &fields, what_if)?;
                for assumption in sheet.book.assumptions.drain(..) {
                    if !known.contains(&assumption) {
                        known.push(assumption.clone());
                        context.call.warn(Warning::FairShareAssumption {
                            cluster: cluster.name.clone(),
                            assumption,
                        });
                    }
                }
                sheets.push(sheet);
            }
            if count == 0 {
                sshare::write_header(&grid, &shown, &mut context.out)?;
            }
            for row in selection.rows(&sheets[0].book.tree) {
                let time =
                    self.history.as_ref().map(|_| Cell::Text(time::format(at, context.zone())));
                let cells = sources.iter().map(|&(sheet, field)| sheets[sheet].cell(row, field));
                sshare::write_row(&grid, &shown, time.into_iter().chain(cells), &mut context.out)?;
            }
        }
        Ok(())
    }

    fn columns(&self, algorithm: Algorithm, is_brief: bool) -> Result<Vec<Column>> {
        use Field::*;
        let named = self.format.iter().filter(|text| !text.trim().is_empty());
        let named: Vec<Column> =
            named.map(|text| Column::parse(text)).try_collect().map_err(usage)?;
        let is_full = self.long || !is_brief;
        let defaults = [
            (Account, true),
            (User, true),
            (Partition, self.partition),
            (RawShares, true),
            (NormShares, is_full),
            (RawUsage, true),
            (NormUsage, self.long),
            (EffectvUsage, is_full),
            (FairShare, true),
            (LevelFs, self.long && algorithm == Algorithm::FairTree),
            (GrpTresMins, self.long),
            (TresRunMins, self.long),
        ];
        let defaults = defaults.into_iter().filter(|(_, is_shown)| *is_shown);
        Ok(if named.is_empty() {
            defaults.map(|(field, _)| Column::of(field)).collect()
        } else {
            named
        })
    }

    fn moments(&self, context: &Context<'_>) -> Result<Vec<UnixSeconds>> {
        let (now, every_s) = (context.now_s(), self.every.unwrap_or(86_400));
        let from = self
            .history
            .as_ref()
            .map_or(Ok(now), |text| context.call.clock.parse("--history", text))?;
        match (now - from).div_euclid(every_s) {
            ..0 => Err(usage("--history must be in the past")),
            MOST_MOMENTS.. => Err(usage(format!(
                "--history has room for {MOST_MOMENTS} moments. Give a longer --every"
            ))),
            _ => Ok((from..now).step_by(every_s as usize).chain([now]).collect()),
        }
    }
}

/// Adds the lists of TRES, if any of `fields` is one.
fn fill(
    query: Query<'_>,
    cluster: &Cluster,
    sheet: &mut Sheet,
    fields: &[Field],
    what_if: &WhatIf,
) -> Result<()> {
    let (cluster, book) = (&cluster.name, &sheet.book);
    if fields.contains(&Field::GrpTresRaw) {
        sheet.tres_usage = query.tres_usage(cluster, book, what_if.as_recorded)?;
    }
    if fields.contains(&Field::TresRunMins) {
        sheet.tres_promised = query.tres_promised(cluster, book)?;
    }
    let lists = [Field::GrpTresRaw, Field::TresRunMins, Field::GrpTresMins];
    if lists.iter().any(|list| fields.contains(list)) {
        let limits = book.tree.nodes.iter().filter_map(|node| node.fact.grp_tres_mins.as_deref());
        let limited = limits.flat_map(tres::parse).flatten().map(|(name, _)| name.to_owned());
        let numbered = query.tres_table(cluster)?.into_iter().map(|(_, name)| name.to_lowercase());
        let own = numbered.chain(query.tres_names(cluster)?).chain(limited).sorted();
        sheet.tres =
            (1..).map_while(tres::builtin_name).map(String::from).chain(own).unique().collect();
    }
    Ok(())
}
