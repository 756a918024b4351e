//! `sledger sshare`.

mod compare;
mod what_if;

use std::io::Write;

use anyhow::{Context as _, Result};
pub use compare::Listing;
use itertools::Itertools;
use sledger_fairshare::{Algorithm, Settings, WhatIf};
use sledger_reports::json::Layout as JsonLayout;
use sledger_reports::sshare::{self, Cell, Column, Field, Selection, Sheet};
use sledger_reports::table::Format;
use sledger_slurm::release::Release;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::{digits, tres};
use sledger_store::{Cluster, RecordBatch, Store, Window};

use super::slurm::{self, Layout};
use crate::accounts;
use crate::context::{Context, usage};

const MOST_MOMENTS: i64 = 1000;

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true, disable_help_flag = true, version = env!("CARGO_PKG_VERSION"))]
pub struct Args {
    /// Every user's rows; otherwise only the caller's
    #[arg(short = 'a', long, overrides_with = "users")]
    all: bool,
    /// Only these accounts
    #[arg(short = 'A', long, value_delimiter = ',')]
    accounts: Vec<String>,
    /// These users' rows
    #[arg(short = 'u', long, value_delimiter = ',', allow_negative_numbers = true)]
    users: Vec<String>,
    /// No rows for accounts
    #[arg(short = 'U', long = "Users")]
    only_users: bool,
    /// These clusters, or all
    #[arg(short = 'M', long, alias = "cluster", value_delimiter = ',')]
    clusters: Vec<String>,
    /// More columns
    #[arg(short = 'l', long)]
    long: bool,
    /// A column for each association's partition
    #[arg(short = 'm', long)]
    partition: bool,
    /// These columns, each with an optional %WIDTH
    #[arg(short = 'o', long, value_delimiter = ',')]
    format: Vec<String>,
    /// List the fields
    #[arg(short = 'e', long)]
    helpformat: bool,
    #[command(flatten)]
    layout: Layout,
    /// The same as -n
    #[arg(short = 'h')]
    headless: bool,
    /// Print JSON, in the layout of the cluster's release or in this one
    #[arg(long, value_name = "VERSION", require_equals = true, conflicts_with_all = ["compare", "history", "WhatIfArgs"])]
    json: Option<Option<String>>,
    /// Print the main columns with their types, as csv, json, parquet or arrow
    #[arg(long, value_name = "FORMAT", conflicts_with_all = ["compare", "history", "WhatIfArgs", "json", "format"])]
    table: Option<Format>,
    /// With --compare, list every job
    #[arg(short = 'v', long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Go by Slurm's values, before repairs and corrections
    #[arg(long)]
    as_recorded: bool,
    /// Show each row over time, from this time until now
    #[arg(long, value_name = "TIME", conflicts_with = "compare")]
    history: Option<String>,
    /// The step of --history, as slurm.conf spells times [default: 1-0]
    #[arg(long, value_name = "LENGTH", requires = "history", value_parser = |text: &str| Settings::seconds(text).filter(|&s| s > 0).ok_or("expected minutes, or a time such as 6:00:00 or 7-0"))]
    every: Option<i64>,
    /// Print help
    #[arg(long, alias = "usage", action = clap::ArgAction::Help)]
    help: (),
    #[command(flatten)]
    pub compare: compare::Args,
    #[command(flatten)]
    what_if: what_if::WhatIfArgs,
}

impl Args {
    /// A user could work out from these what others have used.
    pub fn is_for_analysts(&self) -> bool {
        self.compare.is_asked() || self.what_if.over(&WhatIf::default()) != WhatIf::default()
    }

    pub fn run(&self, context: &mut Context) -> Result<()> {
        if self.helpformat {
            return Ok(sshare::write_field_names(&mut context.out)?);
        }
        if let Some(listing) = context.caller.listing.take() {
            return self.compare(listing, context);
        }
        // A factor depends on everyone's usage, so a user's rows are picked from the whole tree.
        let ledger = context.read_all()?;
        let store = ledger.store();
        let clusters = slurm::clusters(store, &self.clusters, false, &context.caller)?;
        anyhow::ensure!(!clusters.is_empty(), "the ledger has no cluster yet");
        if let Some(format) = self.table {
            let tables: Vec<_> = clusters
                .iter()
                .map(|cluster| self.as_table(store, cluster, context))
                .try_collect()?;
            return context
                .print_batches(format, |sink| Ok(tables.into_iter().try_for_each(sink)?));
        }
        for (at, cluster) in clusters.iter().enumerate() {
            if !self.clusters.is_empty() || clusters.len() > 1 {
                let gap = if at > 0 { "\n" } else { "" };
                writeln!(context.out, "{gap}CLUSTER: {}", cluster.name)?;
            }
            self.show(store, cluster, context)?;
        }
        ledger.leave_open();
        Ok(())
    }

    fn as_table(&self, store: &Store, cluster: &Cluster, context: &Context) -> Result<RecordBatch> {
        let real = WhatIf { as_recorded: self.as_recorded, ..WhatIf::default() };
        let sheet = self.sheet(store, cluster, context, context.now_s(), &real)?;
        warn(store, cluster, &sheet, context)?;
        Ok(sheet
            .table(&self.selection(store, &cluster.name, context, false)?.rows(&sheet.book.tree)))
    }

    fn show(&self, store: &Store, cluster: &Cluster, context: &mut Context) -> Result<()> {
        let real = WhatIf { as_recorded: self.as_recorded, ..WhatIf::default() };
        let supposed = Some(self.what_if.over(&real)).filter(|supposed| *supposed != real);
        let mut now = self.sheet(store, cluster, context, context.now_s(), &real)?;
        warn(store, cluster, &now, context)?;
        let mut named = supposed.iter().flat_map(|what_if| &what_if.shares);
        if let Some((name, _)) = named.find(|(name, _)| !now.book.tree.has(name)) {
            return Err(usage(format!("--shares: there is no association {name} that has shares")));
        }
        let mut known_doubts = now.book.doubts.clone();
        let selection = self.selection(store, &cluster.name, context, self.history.is_some())?;
        if let Some(layout) = &self.json {
            fill(store, &mut now, &[Field::GrpTresRaw, Field::TresRunMins], &real)?;
            let release = now.release.max(JsonLayout::V42.release());
            let envelope = slurm::envelope(
                "sshare",
                layout.as_deref(),
                release,
                Some(cluster),
                &context.caller,
            )?;
            if envelope.layout == JsonLayout::V38 {
                return Err(usage("sshare has no JSON in the layout v0.0.38"));
            }
            let document = sshare::json::document(&now, &selection.rows(&now.book.tree));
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
                let mut sheet =
                    ready.map_or_else(|| self.sheet(store, cluster, context, at, what_if), Ok)?;
                fill(store, &mut sheet, &fields, what_if)?;
                for doubt in sheet.book.doubts.drain(..) {
                    if !known_doubts.contains(&doubt) {
                        tracing::warn!("{}: {}", cluster.name, sledger_reports::printable(&doubt));
                        known_doubts.push(doubt);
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

    fn grid(&self) -> sledger_reports::grid::Grid {
        let mut grid = self.layout.grid("|");
        grid.has_header &= !self.headless;
        grid
    }

    fn sheet(
        &self,
        store: &Store,
        cluster: &Cluster,
        context: &Context,
        at: UnixSeconds,
        what_if: &WhatIf,
    ) -> Result<Sheet> {
        let mut book = store
            .book(cluster, at, what_if)
            .with_context(|| format!("cluster {}", cluster.name))?;
        // A doubt may name anyone.
        if context.scope().is_some() && !book.doubts.is_empty() {
            book.doubts =
                vec!["some figures rest on assumptions, which an analyst's sshare lists".into()];
        }
        Ok(Sheet {
            cluster: cluster.name.clone(),
            release: cluster.release().unwrap_or(Release::NEWEST),
            standings: book.standings(),
            book,
            tres: Vec::new(),
            tres_usage: Default::default(),
            tres_promised: Default::default(),
        })
    }

    /// With `spares_accounts`, naming users leaves out the accounts' own rows.
    fn selection(
        &self,
        store: &Store,
        cluster: &str,
        context: &Context,
        spares_accounts: bool,
    ) -> Result<Selection> {
        let name = |user: &String| digits(user).map_or_else(|| user.clone(), accounts::login);
        let users = match self.users.is_empty() {
            _ if self.all || self.users.iter().any(|user| user == "-1") => Vec::new(),
            true => vec![context.caller.login()],
            false => slurm::items(&self.users).iter().map(name).collect(),
        };
        let only_users = self.only_users || spares_accounts && !self.users.is_empty();
        let viewer = context.scope().map(|login| store.viewer(login)).transpose()?;
        let viewer = viewer.map(|viewer| (viewer, cluster.to_owned()));
        Ok(Selection { accounts: slurm::items(&self.accounts), users, only_users, viewer })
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

    fn moments(&self, context: &Context) -> Result<Vec<UnixSeconds>> {
        let (now, every_s) = (context.now_s(), self.every.unwrap_or(86_400));
        let from = self.history.as_ref().map_or(Ok(now), |text| context.time("--history", text))?;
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
fn fill(store: &Store, sheet: &mut Sheet, fields: &[Field], what_if: &WhatIf) -> Result<()> {
    let (cluster, book) = (&sheet.cluster, &sheet.book);
    if fields.contains(&Field::GrpTresRaw) {
        sheet.tres_usage = store.tres_usage(cluster, book, what_if.as_recorded)?;
    }
    if fields.contains(&Field::TresRunMins) {
        sheet.tres_promised = store.tres_promised(cluster, book)?;
    }
    let lists = [Field::GrpTresRaw, Field::TresRunMins, Field::GrpTresMins];
    if lists.iter().any(|list| fields.contains(list)) {
        let limits = book.tree.nodes.iter().filter_map(|node| node.fact.grp_tres_mins.as_deref());
        let limited = limits.flat_map(tres::parse).flatten().map(|(name, _)| name.to_owned());
        let numbered = store.tres_table(cluster)?.into_iter().map(|(_, name)| name.to_lowercase());
        let own = numbered.chain(store.tres_names(cluster)?).chain(limited).sorted();
        sheet.tres =
            (1..).map_while(tres::builtin_name).map(String::from).chain(own).unique().collect();
    }
    Ok(())
}

/// Says what the figures rest on, where that is not a fact.
fn warn(store: &Store, cluster: &Cluster, sheet: &Sheet, context: &Context) -> Result<()> {
    let (name, book) = (&cluster.name, &sheet.book);
    book.doubts
        .iter()
        .for_each(|doubt| tracing::warn!("{name}: {}", sledger_reports::printable(doubt)));
    let period = book.policy.remembered(book.at);
    let unknown = store.unknowns(&Window { cluster, period, as_recorded: false, now: book.at })?;
    if let runs @ 1.. = unknown.times.max(unknown.cpus) {
        let runs = sledger_reports::counted(runs, "run");
        tracing::warn!("{name}: usage leaves out {runs} with no times or no allocation");
    }
    sledger_reports::charged_twice(name, cluster.runs_charged_twice)
        .inspect(|warning| tracing::warn!("{warning}"));
    if let Some(at) = store.current_to(name, time::LATEST)?.filter(|at| book.at - at > 86_400) {
        let at = time::format(at, context.zone());
        tracing::warn!("{name}: the ledger knows of nothing after {at}");
    }
    Ok(())
}
