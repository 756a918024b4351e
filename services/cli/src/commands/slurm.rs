//! What the commands that stand in for Slurm's have in common.

use std::{env, fs};

use anyhow::Result;
use sledger_reports::grid::Grid;
use sledger_slurm::release::Release;
use sledger_store::Store;

use crate::context::ensure_among;

#[derive(clap::Args)]
pub struct Layout {
    /// No header
    #[arg(short = 'n', long)]
    noheader: bool,
    /// Delimited, with a delimiter at the end of each line
    #[arg(short = 'p', long, overrides_with = "parsable2")]
    parsable: bool,
    /// Delimited, with none at the end
    #[arg(short = 'P', long)]
    parsable2: bool,
}

impl Layout {
    pub fn grid(&self, delimiter: &str) -> Grid {
        let parsable =
            (self.parsable || self.parsable2).then(|| (delimiter.to_owned(), self.parsable));
        Grid { has_header: !self.noheader, parsable }
    }
}

/// The clusters that a command means: those named, else this host's, else all that the ledger has.
pub fn clusters(store: &Store, named: &[String], all: bool) -> Result<Vec<String>> {
    let known = store.clusters()?;
    let named: Vec<String> = named.iter().map(|name| name.to_lowercase()).collect();
    if all || named.iter().any(|name| name == "all" || name == "-1") {
        return Ok(known);
    }
    named.iter().try_for_each(|name| ensure_among(&known, name))?;
    if !named.is_empty() {
        return Ok(named);
    }
    Ok(match known.len() {
        0 | 1 => known,
        _ => local_cluster().filter(|name| known.contains(name)).map_or(known, |name| vec![name]),
    })
}

fn local_cluster() -> Option<String> {
    let conf = fs::read_to_string(
        env::var_os("SLURM_CONF").unwrap_or_else(|| "/etc/slurm/slurm.conf".into()),
    )
    .ok()?;
    conf.to_lowercase().lines().find_map(|line| {
        Some(line.trim().strip_prefix("clustername=")?.split([' ', '#']).next()?.to_owned())
    })
}

/// The newest release that any of the clusters is known to run, else the newest there is.
pub fn release(store: &Store, clusters: &[String]) -> Result<Release> {
    let known =
        clusters.iter().map(|cluster| store.release(cluster)).collect::<Result<Vec<_>, _>>()?;
    Ok(known.into_iter().flatten().max().unwrap_or(Release::NEWEST))
}
