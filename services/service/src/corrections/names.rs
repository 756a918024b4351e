//! Checking the names in a decision against those that the ledger has seen. A slip would bill nothing.

use std::borrow::Borrow;

use anyhow::{Result, bail};
use itertools::Itertools;
use sledger_api::Error;
use sledger_billing::NameKind;
use sledger_ledger::Writer;
use sledger_slurm::names::ClusterName;

const SUGGESTIONS: usize = 3;

pub struct Names<'a> {
    writer: &'a Writer,
    cluster: Option<&'a ClusterName>,
    may_be_new: bool,
}

impl<'a> Names<'a> {
    /// For a decision about the future too. Its author can say that a name is new.
    pub fn that_may_be_new(writer: &'a Writer, cluster: Option<&'a ClusterName>) -> Self {
        Self { writer, cluster, may_be_new: true }
    }

    /// For names that select what is in the ledger.
    pub fn that_must_exist(writer: &'a Writer, cluster: Option<&'a ClusterName>) -> Self {
        Self { writer, cluster, may_be_new: false }
    }

    pub fn check<'n, N: Borrow<str> + 'n>(
        &self,
        kind: NameKind,
        names: impl IntoIterator<Item = &'n N>,
    ) -> Result<()> {
        let mut names = names.into_iter().map(N::borrow).peekable();
        if names.peek().is_none() {
            return Ok(());
        }
        let known = self.known(kind)?;
        let Some(name) = names.find(|name| known.iter().all(|other| other != name)) else {
            return Ok(());
        };
        let distance =
            |other: &String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
        let nearest =
            known.iter().unique().k_smallest_by_key(SUGGESTIONS, |other| (distance(other), *other));
        bail!(Error::UnknownName {
            of: kind,
            name: name.into(),
            cluster: self.cluster.cloned(),
            nearest: nearest.cloned().collect(),
            may_be_new: self.may_be_new,
        })
    }

    /// From jobs, and from site facts.
    fn known(&self, kind: NameKind) -> Result<Vec<String>> {
        let mut known = self.writer.query().known_names(kind, self.cluster)?;
        let sites = self.writer.sites().iter();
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
