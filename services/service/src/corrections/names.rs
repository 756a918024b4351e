//! Checking the names in a decision against those that the ledger has seen. A slip would bill nothing.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use anyhow::{Result, bail};
use itertools::Itertools;
use sledger_api::Error;
use sledger_billing::NameKind;
use sledger_ledger::Writer;
use sledger_normalizer::Sites;
use sledger_query::Query;
use sledger_slurm::names::ClusterName;

const SUGGESTIONS: usize = 3;
/// Each is compared with every known name.
const MOST_WITH_SUGGESTIONS: usize = 50;

pub struct Names<'a> {
    query: Query<'a>,
    /// Site facts that the store does not have. Only a writer has them at hand.
    sites: Option<&'a Sites>,
    cluster: Option<&'a ClusterName>,
    may_be_new: bool,
}

impl<'a> Names<'a> {
    /// For a decision about the future too. Its author can say that a name is new.
    pub fn that_may_be_new(writer: &'a Writer, cluster: Option<&'a ClusterName>) -> Self {
        Self { may_be_new: true, ..Self::that_must_exist(writer, cluster) }
    }

    /// For names that select what is in the ledger.
    pub fn that_must_exist(writer: &'a Writer, cluster: Option<&'a ClusterName>) -> Self {
        Self { sites: Some(writer.sites()), ..Self::in_store(writer.query(), cluster) }
    }

    /// For names that select what a reader is shown.
    pub fn in_store(query: Query<'a>, cluster: Option<&'a ClusterName>) -> Self {
        Self { query, sites: None, cluster, may_be_new: false }
    }

    pub fn check<'n, N: Borrow<str> + 'n>(
        &self,
        kind: NameKind,
        names: impl IntoIterator<Item = &'n N>,
    ) -> Result<()> {
        let mut names = names.into_iter().map(|name| ((), N::borrow(name))).peekable();
        // A user's view has only some of the names, so none can be said to be unknown.
        if names.peek().is_none() || self.query.is_scoped() {
            return Ok(());
        }
        self.unknown(kind, names)?.into_iter().next().map_or(Ok(()), |((), error)| bail!(error))
    }

    /// An error for each name that the ledger has never seen, beside the place that it came with.
    pub fn unknown<'n, Place>(
        &self,
        kind: NameKind,
        names: impl Iterator<Item = (Place, &'n str)>,
    ) -> Result<Vec<(Place, Error)>> {
        let known: BTreeSet<String> = self.known(kind)?.into_iter().collect();
        let mut unknown = names.filter(|(_, name)| !known.contains(*name)).peekable();
        if unknown.peek().is_none() {
            return Ok(Vec::new());
        }
        let renamed = self.query.renamed(kind, self.cluster)?;
        let errors = unknown.enumerate().map(|(earlier, (place, name))| {
            if let Some(present) = renamed.get(name).filter(|present| known.contains(*present)) {
                return (
                    place,
                    Error::AlreadyRenamed { former: name.into(), name: present.clone() },
                );
            }
            let distance =
                |other: &String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
            let candidates =
                known.iter().take(if earlier < MOST_WITH_SUGGESTIONS { usize::MAX } else { 0 });
            let nearest =
                candidates.k_smallest_by_key(SUGGESTIONS, |other| (distance(other), *other));
            let (cluster, may_be_new) = (self.cluster.cloned(), self.may_be_new);
            (
                place,
                Error::UnknownName {
                    of: kind,
                    name: name.into(),
                    cluster,
                    nearest: nearest.cloned().collect(),
                    may_be_new,
                },
            )
        });
        Ok(errors.collect())
    }

    /// From jobs, and from site facts.
    fn known(&self, kind: NameKind) -> Result<Vec<String>> {
        let mut known = self.query.known_names(kind, self.cluster)?;
        let sites = self.sites.into_iter().flat_map(Sites::iter);
        for (_, site) in
            sites.filter(|(name, _)| self.cluster.is_none_or(|it| it.as_str() == *name))
        {
            match kind {
                NameKind::Partition => known.extend(site.partitions().map(String::from)),
                NameKind::Tres => known.extend(site.gres()),
                _ => {}
            }
        }
        Ok(known)
    }
}
