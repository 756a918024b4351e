//! The GRES names that a site uses, and the aliases and hashes that refer to them.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::{CompactString, format_compact};
use sledger_slurm::{digits, gres};

/// The GRES for which Slurm has, or once had, a plugin.
const BUILT_IN: [&str; 5] = ["gpu", "mic", "mps", "nic", "shard"];

#[derive(Debug, Default, PartialEq)]
pub struct Names {
    /// In the site's own letter case, since hashes depend on it.
    names: BTreeSet<String>,
    models: BTreeSet<String>,
    aliases: BTreeMap<String, String>,
}

/// How a name was arrived at.
pub enum Naming<'a> {
    AsGiven,
    Alias,
    Hash { hash: u32, name: &'a str },
    UnknownHash { hash: u32, candidates: Vec<&'a str> },
}

impl Names {
    pub fn learn(&mut self, name: &str, model: Option<&str>) {
        self.names.insert(name.to_owned());
        self.models.extend(model.map(str::to_owned));
    }

    pub fn declare_alias(&mut self, alias: &str, name: &str) {
        self.aliases.insert(alias.to_lowercase(), name.to_lowercase());
    }

    pub fn has_alias(&self, alias: &str) -> bool {
        self.aliases.contains_key(alias)
    }

    /// The lower-case `name` or `name:model` that a recorded name and model stand for.
    pub fn resolve<'a>(&'a self, name: &str, model: Option<&str>) -> (CompactString, Naming<'a>) {
        let join = |name: &str, model: Option<&str>| match model {
            Some(model) => format_compact!("{name}:{model}").to_ascii_lowercase(),
            _ => CompactString::new(name).to_ascii_lowercase(),
        };
        let once = |text: &CompactString| {
            let by_name = || {
                let (name, model) = text.split_once(':')?;
                let target = self.aliases.get(name).filter(|target| !target.contains(':'))?;
                Some(join(target, Some(model)))
            };
            self.aliases.get(text.as_str()).map(CompactString::new).or_else(by_name)
        };
        // An alias may lead to another. The number of steps is limited, so that a cycle ends.
        let aliased = |name: &str, model| {
            let first = if self.aliases.is_empty() { None } else { once(&join(name, model)) };
            std::iter::successors(first, once).take(self.aliases.len()).last()
        };
        if let Some(resolved) = aliased(name, model) {
            return (resolved, Naming::Alias);
        }
        let (mut name, mut model, mut naming) = (name, model, Naming::AsGiven);
        // A model may really be a number, so one that matches no hash is left alone.
        if let Some(hash) = model.filter(|model| !self.models.contains(*model)).and_then(digits)
            && let [only] = hashing_to(hash, self.models.iter().map(String::as_str))[..]
        {
            (model, naming) = (Some(only), Naming::Hash { hash, name: only });
        }
        if let Some(hash) = digits(name) {
            let candidates =
                hashing_to(hash, self.names.iter().map(String::as_str).chain(BUILT_IN));
            (name, naming) = match candidates[..] {
                [only] => (only, Naming::Hash { hash, name: only }),
                _ => (name, Naming::UnknownHash { hash, candidates }),
            };
        }
        aliased(name, model)
            .map_or_else(|| (join(name, model), naming), |resolved| (resolved, Naming::Alias))
    }
}

fn hashing_to<'a>(hash: u32, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.filter(|name| gres::hash(name) == hash).collect::<BTreeSet<_>>().into_iter().collect()
}
