//! The `job Sizes...` reports: time, or the number of runs, grouped by the number of CPUs.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_query::{Query, Selection};
use sledger_rollup::{Payer, TresSeconds};
use sledger_slurm::release::Release;
use sledger_slurm::sacctmgr::ROOT;
use sledger_slurm::tres::CPU;

use super::columns::{Column, Field};
use super::sheet::Cell;
use super::tree::{self, Tree};
use super::{Report, Request, Result, Sheet, SreportError, Unit, is_among};
use crate::lacking;

const DEFAULT_GROUPING: [u64; 4] = [50, 250, 500, 1000];

/// A range of CPU counts, with its column's title and width.
struct SizeClass(std::ops::RangeInclusive<u64>, String, Option<i32>);

fn classes(request: &Request, sizes: impl Iterator<Item = u64>) -> Vec<SizeClass> {
    let of = if is_among(&request.tres, Some(CPU)) { "CPUs" } else { "TRES" };
    let bounds = match &request.options.grouping[..] {
        _ if request.options.each_size => {
            return sizes
                .sorted()
                .dedup()
                .map(|size| SizeClass(size..=size, format!("{size} {of}"), None))
                .collect();
        }
        [] => DEFAULT_GROUPING.map(|bound| (bound, None)).to_vec(),
        given => given.to_vec(),
    };
    let starts = [0].into_iter().chain(bounds.iter().map(|(bound, _)| *bound));
    let below = starts.zip(&bounds).map(|(least, &(bound, width))| {
        SizeClass(least..=bound - 1, format!("{least}-{} {of}", bound - 1), width)
    });
    let last = bounds
        .last()
        .map(|&(bound, width)| SizeClass(bound..=u64::MAX, format!(">= {bound} {of}"), width));
    below.chain(last).collect()
}

/// The account on whose line a payer's runs are counted: the highest of the requested accounts that
/// contains them.
fn account_of<'a>(payer: &'a Payer, tree: &Tree<'a>, request: &Request) -> Option<&'a str> {
    let (wanted, account) = (&request.selection.accounts, payer.account.as_deref());
    if request.options.flat_view {
        return Some(account.unwrap_or_default()).filter(|_| is_among(wanted, account));
    }
    let path = tree.path(account.unwrap_or(ROOT));
    let highest = path.iter().position(|account| is_among(wanted, Some(account)))?;
    path.get(highest + usize::from(request.options.account_as_parent)).copied()
}

pub fn fill(sheet: &mut Sheet, query: Query<'_>, request: &Request) -> Result<()> {
    let (report, options, unit) = (request.report, &request.options, request.unit);
    let [tres] = &request.tres_shown(query, sheet)?[..] else {
        return Err(SreportError::Usage("a job report takes one TRES at a time".into()));
    };
    sheet.notes = request.tres.iter().map(|given| format!("TRES type is {given}")).collect();
    sheet.notes.push(match options.job_count {
        true => "Units are in number of jobs ran".into(),
        false => format!("Time reported in {}", unit.name()),
    });

    // By cluster, line and number of CPUs.
    let mut amounts: BTreeMap<&str, BTreeMap<_, BTreeMap<u64, TresSeconds>>> = BTreeMap::new();
    let mut sizes_seen = Vec::new();
    for window in request.windows() {
        let by_tree = !options.flat_view && report != Report::SizesByWckey;
        let needs_parents =
            by_tree && (options.account_as_parent || !request.selection.accounts.is_empty());
        let associations = tree::associations(query, window.cluster, needs_parents)?;
        request.check(sheet, query, &window, false)?;
        let accounts = if by_tree { Vec::new() } else { request.selection.accounts.clone() };
        let selection = Selection { accounts, duplicates: true, ..request.selection.clone() };
        let sizes = query.job_sizes(&window, &selection, &tres.to_lowercase())?;
        if sizes.is_empty() {
            sheet
                .warnings
                .extend(query.blind_filters(&selection)?.iter().map(|what| lacking(what)));
        } else if report != Report::SizesByAccount
            && sizes.iter().all(|size| size.payer.wckey.is_none())
        {
            sheet.warnings.push(lacking("wckeys"));
        }
        let tree = Tree::new(&associations);
        if needs_parents {
            tree.warn_of_unknown_accounts(
                sizes.iter().filter_map(|size| size.payer.account.as_deref()),
                sheet,
            );
        }
        sizes_seen.extend(sizes.iter().map(|size| size.cpus));
        for size in &sizes {
            let account = || account_of(&size.payer, &tree, request).map(str::to_owned);
            let wckey = size.payer.wckey.as_deref().map(str::to_owned);
            let line = match report {
                Report::SizesByWckey => wckey.map(|wckey| vec![wckey]),
                Report::SizesByAccount => account().map(|account| vec![account]),
                _ => account().zip(wckey).map(|(account, wckey)| vec![account, wckey]),
            };
            if let Some(line) = line {
                let of_line =
                    amounts.entry(&window.cluster.name).or_default().entry(line).or_default();
                *of_line.entry(size.cpus).or_default() +=
                    if options.job_count { size.runs.into() } else { size.seconds };
            }
        }
    }

    let classes = classes(request, sizes_seen.into_iter());
    add_columns(sheet, &classes, request);
    for (cluster, lines) in amounts {
        let whole: TresSeconds = lines.values().flat_map(BTreeMap::values).sum();
        for (names, by_size) in lines {
            let total = by_size.values().sum();
            let figure = |amount: TresSeconds, total| match options.job_count {
                true => Cell::Count(amount.to_string()),
                false => Cell::amount(unit, amount, total),
            };
            sheet.push(|field| {
                Some(match field {
                    Field::Cluster => Cell::text(Some(cluster)),
                    Field::Size(at) => figure(
                        by_size.range(classes[at].0.clone()).map(|(_, amount)| amount).sum(),
                        total,
                    ),
                    Field::SizeTotal => figure(total, total),
                    Field::ShareOfCluster => Cell::amount(Unit::PERCENT, total, whole),
                    _ => Cell::Text(names.join(":")),
                })
            });
        }
    }
    Ok(())
}

fn add_columns(sheet: &mut Sheet, classes: &[SizeClass], request: &Request) {
    let mut add = |field, title: &str, width| {
        sheet.columns.push(Column { field, title: title.into(), width })
    };
    for (at, SizeClass(_, title, width)) in classes.iter().enumerate() {
        add(Field::Size(at), title, width.unwrap_or(if request.unit.is_wide() { 20 } else { 13 }));
    }
    if request.release >= Release(24, 11) {
        add(Field::SizeTotal, "Total Count", 11);
    }
    add(Field::ShareOfCluster, "% of cluster", 12);
}
