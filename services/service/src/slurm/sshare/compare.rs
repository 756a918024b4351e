//! `sledger sshare --compare`.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use sledger_api::Clock;
use sledger_api::requests::ShareListing;
use sledger_collector::Slurm;
use sledger_daemon::Stop;
use sledger_events::{Additions, Content, ImportFinished, ImportStarted};
use sledger_fairshare::drift::Drift;
use sledger_query::Query;
use sledger_reports::sshare::drift::Explanation;
use sledger_reports::sshare::{self, Cell, Column, Field, Selection, Sheet};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time;
use sledger_sources::sshare::{self as source, Listed};
use sledger_store::Cluster;
use sledger_words::{counted, printable};

use super::args::Args;
use crate::call::real_time_s;
use crate::shares;
use crate::slurm::context::{Context, usage};
use crate::slurm::options;

const JOBS_SHOWN: usize = 10;

pub fn read_listing(args: &Args, clock: &Clock) -> Result<Option<ShareListing>> {
    let Some(path) = &args.compare.compare else { return Ok(None) };
    let (origin, mut cluster) = (path.display().to_string(), None);
    let rows = match &*origin {
        "live" if clock.is_fixed => {
            return Err(usage("--compare live is about the present, and cannot take --now"));
        }
        "live" => {
            let slurm = Slurm::new(&args.compare.config.load()?.collect, &Stop::default());
            cluster = Some(ClusterName::new(&slurm.cluster_name()?));
            slurm.shares()
        }
        "-" => source::read(io::stdin()).map_err(Into::into),
        _ => File::open(path).map_err(Into::into).and_then(|file| Ok(source::read(file)?)),
    };
    let is_dated = cluster.is_some() || clock.is_fixed && clock.now_s() <= real_time_s();
    Ok(Some(ShareListing {
        rows: rows.with_context(|| origin.clone())?,
        origin,
        is_dated,
        cluster,
    }))
}

/// Findings go by the latest listing alone, so one that is partial or misdated would hide them.
fn is_fit_to_record(listing: &ShareListing, sheet: &Sheet, context: &Context<'_>) -> bool {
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
        context.warn(format!("the listing is taken to be of {}, and is not recorded. Say when it was saved with --now",
            time::format_utc(sheet.book.at)));
    } else if !is_whole {
        context.warn("the listing lacks some users, and is not recorded. Save that of `sshare -a`");
    }
    listing.is_dated && is_whole
}

impl Args {
    pub fn compare(&self, listing: &ShareListing, context: &mut Context<'_>) -> Result<()> {
        let ledger = context.call.read()?;
        let named = listing
            .cluster
            .iter()
            .map(ToString::to_string)
            .chain(self.clusters.clone())
            .collect_vec();
        let clusters = options::clusters(ledger.query(), &named, false, context)?;
        let [cluster] = &clusters[..] else {
            return Err(usage(
                "--compare is about one cluster, which -M names. With live, that is this host's",
            ));
        };
        let what_if = self.real_rules();
        let sheet =
            shares::sheet(cluster, context.now_s(), &what_if, ledger.query(), context.call)?;
        shares::warn(cluster, &sheet, ledger.query(), context.call)?;
        self.write_comparison(ledger.query(), cluster, &sheet, &listing.rows, context)?;
        drop(ledger);

        let events = source::events(&listing.rows, &sheet.cluster, sheet.book.at);
        if !self.compare.dry_run && !events.is_empty() && is_fit_to_record(listing, &sheet, context)
        {
            let mut writer = context
                .call
                .write()
                .context("recording the listing, which --dry-run leaves out")?;
            let started = ImportStarted {
                file: listing.origin.clone(),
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
        query: Query<'_>,
        shown: &Cluster,
        sheet: &Sheet,
        listed: &[Listed],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (book, cluster) = (&sheet.book, &shown.name);
        let usage = listed.iter().map(|(usage, _)| usage.clone()).collect_vec();
        let drift = Drift::new(book, &usage, &query.charges(cluster, book, &[])?);
        ensure!(
            !drift.pairs.is_empty(),
            "none of the listed associations is one of cluster {cluster}"
        );
        if let Some(name) = drift.unknown.first() {
            let count = counted(drift.unknown.len() as u64, "listed association");
            context.warn(format!("the ledger lacks {count}, such as {}", printable(name)));
        }
        let current_to = query.current_to(cluster, time::LATEST)?.unwrap_or(0);
        if current_to < book.at - book.settings().calc_period_s
            && drift.pairs.iter().any(|it| it.differs() && it.missing() < 0)
        {
            context.warn(format!(
                "the ledger ends at {}, before the listing",
                time::format(current_to, context.zone())
            ));
        }

        // A comparison is of everyone, unless users are named.
        let selection = self.selection(query, shown, context, false)?;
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
        let charges = query.charges(cluster, book, &accounts)?;
        let mut differences = drift.explain(&charges, true);
        differences.retain(|it| rows.binary_search_by_key(&it.pair.nodes[0], |row| row.id).is_ok());
        let most_jobs = if self.verbose > 0 { usize::MAX } else { JOBS_SHOWN };
        let mut text = Vec::new();
        Explanation { book, zone: context.zone(), most_jobs }.write(&differences, &mut text)?;
        match grid.parsable {
            // What reads the table would trip over prose.
            Some(_) => String::from_utf8(text)?.lines().for_each(|line| context.note(line)),
            None => context.out.write_all(&[b"\n", &text[..]].concat())?,
        }
        Ok(())
    }
}
