//! Holding the names in a decision to those that the ledger has seen. A slip would bill nothing.

use anyhow::{Result, bail};
use itertools::Itertools;
use sledger_ledger::Writer;
use sledger_store::Named;

const SUGGESTIONS: usize = 3;

#[derive(clap::Args)]
pub struct Novelty {
    /// Take a name that the ledger has never seen
    #[arg(long)]
    pub new: bool,
}

impl Novelty {
    pub fn check<'a>(
        &self,
        kind: Named,
        names: impl IntoIterator<Item = &'a String>,
        cluster: Option<&str>,
        writer: &Writer,
    ) -> Result<()> {
        match unknown(kind, names, cluster, writer)?.filter(|_| !self.new) {
            Some(words) => bail!("{words}. If it is new, add --new"),
            None => Ok(()),
        }
    }
}

/// For names that select what is in the ledger, and so cannot be new.
pub fn ensure_known(
    kind: Named,
    names: &[String],
    cluster: Option<&str>,
    writer: &Writer,
) -> Result<()> {
    unknown(kind, names, cluster, writer)?.map_or(Ok(()), |words| bail!(words))
}

/// What to say of the first name that is not known.
fn unknown<'a>(
    kind: Named,
    names: impl IntoIterator<Item = &'a String>,
    cluster: Option<&str>,
    writer: &Writer,
) -> Result<Option<String>> {
    let mut names = names.into_iter().peekable();
    if names.peek().is_none() {
        return Ok(None);
    }
    let mut known = writer.store().known_names(kind, cluster)?;
    for (_, site) in writer.sites().iter().filter(|(name, _)| cluster.is_none_or(|it| it == *name))
    {
        match kind {
            Named::Partition => known.extend(site.partitions().map(String::from)),
            Named::Tres => known.extend(site.gres()),
            _ => {}
        }
    }
    Ok(names.find(|name| !known.contains(name)).map(|name| {
        let distance =
            |other: &String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
        let nearest = known
            .iter()
            .unique()
            .k_smallest_by_key(SUGGESTIONS, |other| (distance(other), *other))
            .join(", ");
        let nearest =
            if nearest.is_empty() { nearest } else { format!(". The nearest are: {nearest}") };
        let place = cluster.map(|name| format!(" on {name}")).unwrap_or_default();
        format!("the ledger has never seen the {} {name}{place}{nearest}", kind.noun())
    }))
}
