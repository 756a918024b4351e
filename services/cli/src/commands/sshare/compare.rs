//! `sledger sshare --compare`.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_collector::Slurm;
use sledger_daemon::Stop;
use sledger_events::{Content, ImportFinished, ImportStarted};
use sledger_fairshare::WhatIf;
use sledger_fairshare::drift::Drift;
use sledger_ledger::Additions;
use sledger_reports::sshare::drift::Explanation;
use sledger_reports::sshare::{self, Cell, Column, Field, Selection, Sheet};
use sledger_reports::{counted, printable};
use sledger_slurm::time;
use sledger_sources::sshare::{self as source, Listed};
use sledger_store::Store;

use crate::commands::slurm;
use crate::context::{ConfigFile, Context, usage};

const JOBS_SHOWN: usize = 10;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Beside the controller")]
pub struct Args {
    /// Hold the ledger against this host's sshare (live), or against its saved output from --now
    #[arg(long, value_name = "FILE|live", conflicts_with_all = ["format", "long"])]
    compare: Option<PathBuf>,
    /// Do not record the controller's figures, which `sledger findings` goes by
    #[arg(long, requires = "compare")]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigFile,
}

/// What a controller showed. The caller reads it, since a server must not open their files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    origin: String,
    cluster: Option<String>,
    rows: Vec<Listed>,
    /// Whether its time is known, and has passed.
    is_dated: bool,
}

impl Args {
    pub fn is_asked(&self) -> bool {
        self.compare.is_some()
    }

    pub fn records(&self) -> bool {
        self.is_asked() && !self.dry_run
    }

    pub fn fetch(&self, context: &Context) -> Result<Option<Listing>> {
        let Some(path) = &self.compare else { return Ok(None) };
        let (origin, mut cluster) = (path.display().to_string(), None);
        let rows = match &*origin {
            "live" if context.is_now_fixed => {
                return Err(usage("--compare live is about the present, and cannot take --now"));
            }
            "live" => {
                let slurm = Slurm::new(&self.config.load()?.collect, &Stop::default());
                cluster = Some(slurm.cluster_name()?);
                slurm.shares()
            }
            "-" => source::read(io::stdin()).map_err(Into::into),
            _ => File::open(path).map_err(Into::into).and_then(|file| Ok(source::read(file)?)),
        };
        let is_dated = cluster.is_some()
            || context.is_now_fixed && context.now_s() <= jiff::Timestamp::now().as_second();
        Ok(Some(Listing { rows: rows.with_context(|| origin.clone())?, origin, is_dated, cluster }))
    }
}

/// Findings go by the latest listing alone, so one that is partial or misdated would hide them.
fn is_fit_to_record(listing: &Listing, sheet: &Sheet) -> bool {
    let key = |account: &str, user: &Option<String>| {
        Some([account, user.as_deref()?].map(str::to_lowercase))
    };
    let listed: HashSet<_> =
        listing.rows.iter().filter_map(|(row, _)| key(&row.account, &row.user)).collect();
    let used =
        sheet.book.tree.nodes.iter().zip(&sheet.book.raw_usage).filter(|(_, usage)| **usage >= 1.0);
    let is_whole = used
        .filter_map(|(node, _)| key(&node.fact.account, &node.fact.user))
        .all(|key| listed.contains(&key));
    if !listing.is_dated {
        tracing::warn!(
            "the listing is taken to be of {}, and is not recorded. Say when it was saved with --now",
            time::format_utc(sheet.book.at)
        );
    } else if !is_whole {
        tracing::warn!(
            "the listing lacks some users, and is not recorded. Save that of `sshare -a`"
        );
    }
    listing.is_dated && is_whole
}

impl super::Args {
    pub(super) fn compare(&self, listing: Listing, context: &mut Context) -> Result<()> {
        let ledger = context.read()?;
        let named = listing.cluster.iter().chain(&self.clusters).cloned().collect_vec();
        let clusters = slurm::clusters(ledger.store(), &named, false, &context.caller)?;
        let [cluster] = &clusters[..] else {
            return Err(usage(
                "--compare is about one cluster, which -M names. With live, that is this host's",
            ));
        };
        let what_if = WhatIf { as_recorded: self.as_recorded, ..WhatIf::default() };
        let sheet = self.sheet(ledger.store(), cluster, context, context.now_s(), &what_if)?;
        super::warn(ledger.store(), cluster, &sheet, context)?;
        self.write_comparison(ledger.store(), &sheet, &listing.rows, context)?;
        drop(ledger);

        let events = source::events(&listing.rows, &sheet.cluster, sheet.book.at);
        if self.compare.records() && !events.is_empty() && is_fit_to_record(&listing, &sheet) {
            let mut writer =
                context.write().context("recording the listing, which --dry-run leaves out")?;
            let started = ImportStarted {
                file: listing.origin,
                format: "sshare".into(),
                timezone: String::new(),
            };
            let number = writer.start_import(started)?;
            let counts = ImportFinished { facts: 1, new: 1, ..ImportFinished::default() };
            writer.add(
                Some(number),
                Additions { events, notes: vec![Content::ImportFinished(counts)] },
            )?;
            writer.close()?;
        }
        Ok(())
    }

    fn write_comparison(
        &self,
        store: &Store,
        sheet: &Sheet,
        listed: &[Listed],
        context: &mut Context,
    ) -> Result<()> {
        let (book, cluster) = (&sheet.book, &sheet.cluster);
        let usage = listed.iter().map(|(usage, _)| usage.clone()).collect_vec();
        let drift = Drift::new(book, &usage, &store.charges(cluster, book, &[])?);
        ensure!(
            !drift.pairs.is_empty(),
            "none of the listed associations is one of cluster {cluster}"
        );
        if let Some(name) = drift.unknown.first() {
            let count = counted(drift.unknown.len() as u64, "listed association");
            tracing::warn!("the ledger lacks {count}, such as {}", printable(name));
        }
        let current_to = store.current_to(cluster, time::LATEST)?.unwrap_or(0);
        if current_to < book.at - book.settings().calc_period_s
            && drift.pairs.iter().any(|it| it.differs() && it.missing() < 0)
        {
            tracing::warn!(
                "the ledger ends at {}, before the listing",
                time::format(current_to, context.zone())
            );
        }

        // A comparison is of everyone, unless users are named.
        let selection = self.selection(store, cluster, context, false)?;
        let users = if self.users.is_empty() { Vec::new() } else { selection.users };
        let rows = Selection { users, ..selection }.rows(&book.tree);
        let pairs: HashMap<_, _> = drift.pairs.iter().map(|pair| (pair.nodes[0], pair)).collect();
        let [raw_usage, fair_share] = [Field::RawUsage, Field::FairShare].map(Column::of);
        let names = [Field::Account, Field::User]
            .into_iter()
            .chain(self.partition.then_some(Field::Partition));
        let mut columns = names.clone().map(Column::of).collect_vec();
        columns.extend([
            raw_usage.clone(),
            raw_usage.twin("Ctld"),
            fair_share.clone(),
            fair_share.twin("Ctld"),
        ]);
        columns.push(Column { title: "Missing".into(), ..raw_usage });
        let grid = self.grid();
        sshare::write_header(&grid, &columns, &mut context.out)?;
        for (row, pair) in rows.iter().filter_map(|&row| Some((row, pairs.get(&row.id)?))) {
            let figures = [
                Cell::Count(sledger_fairshare::truncated(pair.ledger)),
                Cell::Count(pair.controller),
                if pair.nodes.len() == 1 { sheet.cell(row, Field::FairShare) } else { Cell::Blank },
                Cell::Text(listed[pair.listed_at].1.clone()),
                if pair.differs() { Cell::Difference(pair.missing()) } else { Cell::Blank },
            ];
            let cells = names.clone().map(|field| sheet.cell(row, field)).chain(figures);
            sshare::write_row(&grid, &columns, cells, &mut context.out)?;
        }

        let deepest = drift.deepest().into_iter().map(|pair| pair.nodes[0]).collect_vec();
        let is_concerned = |&id: &usize| {
            book.tree.ancestors(id).chain([id]).any(|id| deepest.binary_search(&id).is_ok())
        };
        let accounts = (0..book.tree.nodes.len()).filter(is_concerned);
        let accounts = accounts.map(|id| &*book.tree.nodes[id].fact.account).unique().collect_vec();
        let charges = store.charges(cluster, book, &accounts)?;
        let mut differences = drift.explain(&charges, true);
        differences.retain(|it| rows.binary_search_by_key(&it.pair.nodes[0], |row| row.id).is_ok());
        let most_jobs = if self.verbose > 0 { usize::MAX } else { JOBS_SHOWN };
        let mut text = Vec::new();
        Explanation { book, zone: context.zone(), most_jobs }.write(&differences, &mut text)?;
        match grid.parsable {
            // What reads the table would trip over prose.
            Some(_) => String::from_utf8(text)?.lines().for_each(|line| tracing::info!("{line}")),
            None => context.out.write_all(&[b"\n", &text[..]].concat())?,
        }
        Ok(())
    }
}
