//! slurm.conf and gres.conf.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use sledger_events::{DeviceFact, PartitionFact, Source, Subject};
use sledger_slurm::hostlist;
use sledger_slurm::units::{self, Unit};

use super::{Facts, SETTINGS};
use crate::text::{Text, decoded};
use crate::{Batch, Options};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDED_FILES: usize = 4096;
/// Only a whole slurm.conf has one of these, and only there does a missing setting mean its default.
const MAIN_KEYS: [&str; 3] = ["clustername", "slurmctldhost", "controlmachine"];
const RECORD_KEYS: [&str; 5] = ["nodename", "partitionname", "nodeset", "name", "autodetect"];

/// One line's pairs, by lower-case key.
type Pairs = HashMap<String, String>;

pub fn recognises(head: &str) -> bool {
    logical_lines(head).iter().any(|(_, line)| {
        let key = line.split(|c: char| c == '=' || c.is_whitespace()).next().unwrap_or_default();
        let known = MAIN_KEYS.iter().chain(&RECORD_KEYS).chain(&SETTINGS);
        include_target(line).is_some()
            || (line.contains('=')
                && known.into_iter().any(|known| known.eq_ignore_ascii_case(key)))
    })
}

pub fn read(text: &str, dir: &Path, options: &Options) -> Batch {
    let mut conf = Conf {
        facts: Facts::new(Source::Config, options.valid_from, options.now),
        is_main: false,
        is_whole: true,
        open_files: Vec::new(),
        included_files: 0,
        node_defaults: Pairs::new(),
        partition_defaults: Pairs::new(),
        nodes: Vec::new(),
        node_sets: Vec::new(),
        partitions: Vec::new(),
    };
    conf.read_text(text, dir);
    conf.finish()
}

struct Conf {
    facts: Facts,
    is_main: bool,
    /// False once an `Include` has failed, since any setting may have been in it.
    is_whole: bool,
    /// The chain of `Include`s that leads to the line being read.
    open_files: Vec<PathBuf>,
    included_files: usize,
    node_defaults: Pairs,
    partition_defaults: Pairs,
    nodes: Vec<Pairs>,
    node_sets: Vec<Pairs>,
    /// These wait until the end, since they may name node sets that come later.
    partitions: Vec<PartitionFact>,
}

impl Conf {
    fn read_text(&mut self, text: &str, dir: &Path) {
        for (number, line) in logical_lines(text) {
            let outcome = match include_target(&line) {
                Some(target) => self.include(target, dir).inspect_err(|_| self.is_whole = false),
                None => self.read_line(&line),
            };
            if let Err(reason) = outcome {
                let place = self.open_files.last().map(|path| format!("in {}: ", path.display()));
                self.facts.batch.reject(number, &line, place.unwrap_or_default() + &reason);
            }
        }
    }

    fn include(&mut self, target: &str, dir: &Path) -> Result<(), String> {
        let target = PathBuf::from(target.replace("%c", &self.facts.cluster));
        // A copy of a site's configuration still names /etc/slurm, so its own folder comes first.
        let parts = target.iter().filter(|part| *part != "/").collect_vec();
        let tails = (0..parts.len()).map(|skip| parts[skip..].iter().collect::<PathBuf>());
        let nearby = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).to_owned();
        let paths = (tails.map(|tail| nearby.join(tail)).chain([nearby.join(&target)]))
            .filter_map(|pattern| Some(glob::glob(pattern.to_str()?).ok()?.flatten().collect_vec()))
            .find(|paths| !paths.is_empty())
            .ok_or("the included file is missing. Put it beside this one, and import again")?;
        for path in paths.into_iter().filter(|path| path.is_file()) {
            self.included_files += 1;
            if self.open_files.contains(&path)
                || self.open_files.len() >= MAX_INCLUDE_DEPTH
                || self.included_files > MAX_INCLUDED_FILES
            {
                return Err(format!(
                    "Include goes in a circle, or past {MAX_INCLUDE_DEPTH} levels or {MAX_INCLUDED_FILES} files"
                ));
            }
            let text = (File::open(&path).map_err(Into::into))
                .and_then(|file| Text::new(decoded(file)).whole("an included file"))
                .map_err(|error| format!("{}: {error}", path.display()))?;
            self.open_files.push(path);
            self.read_text(&text, dir);
            self.open_files.pop();
        }
        Ok(())
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let (mut pairs, stray_word) = read_pairs(line);
        if let Some(word) = stray_word
            && RECORD_KEYS.iter().any(|key| pairs.contains_key(*key))
        {
            return Err(format!("{word:?} is not a Key=Value pair"));
        }
        let is_default = |key: &str| pairs[key].eq_ignore_ascii_case("DEFAULT");
        if pairs.contains_key("name") {
            self.facts.push(read_device(pairs)?);
        } else if pairs.contains_key("autodetect") {
            // The devices are found at run time; `scontrol show node` has them.
        } else if pairs.contains_key("nodename") {
            if is_default("nodename") {
                self.node_defaults.extend(pairs);
            } else {
                pairs = self.node_defaults.clone().into_iter().chain(pairs).collect();
                self.facts.push(super::node(&pairs["nodename"], value(&pairs, "gres"))?);
                self.nodes.push(pairs);
            }
        } else if pairs.contains_key("partitionname") {
            if is_default("partitionname") {
                self.partition_defaults.extend(pairs);
            } else {
                pairs = self.partition_defaults.clone().into_iter().chain(pairs).collect();
                let partition = PartitionFact {
                    name: pairs["partitionname"].clone(),
                    nodes: pairs.get("nodes").cloned(),
                    max_time: pairs.get("maxtime").cloned(),
                    tres_billing_weights: value(&pairs, "tresbillingweights").to_owned(),
                };
                super::partition(partition.clone())?;
                self.partitions.push(partition);
            }
        } else if pairs.contains_key("nodeset") {
            self.node_sets.push(pairs);
        } else {
            for (key, value) in pairs.iter().sorted() {
                self.is_main |= MAIN_KEYS.contains(&key.as_str());
                self.facts.setting(key, value);
            }
        }
        Ok(())
    }

    /// The hosts that one item of a partition's `Nodes` stands for.
    fn hosts_of<'a>(&'a self, item: &'a str) -> Vec<&'a str> {
        let names = self.nodes.iter().map(|node| (node, value(node, "nodename")));
        if item.eq_ignore_ascii_case("ALL") {
            return names.map(|(_, name)| name).collect();
        }
        let Some(set) = self.node_sets.iter().find(|set| set["nodeset"] == item) else {
            return vec![item];
        };
        let has_feature = |node: &Pairs| {
            let mut features =
                ["feature", "features"].iter().flat_map(|key| value(node, key).split(','));
            features.any(|feature| !feature.is_empty() && feature == value(set, "feature"))
        };
        let by_feature = names.filter(|(node, _)| has_feature(node)).map(|(_, name)| name);
        set.get("nodes").map(String::as_str).into_iter().chain(by_feature).collect()
    }

    fn finish(mut self) -> Batch {
        for mut partition in std::mem::take(&mut self.partitions) {
            partition.nodes = partition
                .nodes
                .map(|list| list.split(',').flat_map(|item| self.hosts_of(item)).join(","));
            self.facts.push(Subject::Partition(partition));
        }
        if self.is_main && self.is_whole {
            self.facts.complete_settings();
        }
        self.facts.finish()
    }
}

fn value<'a>(pairs: &'a Pairs, key: &str) -> &'a str {
    pairs.get(key).map_or("", String::as_str)
}

fn read_device(mut pairs: Pairs) -> Result<Subject, String> {
    let device = DeviceFact {
        nodes: pairs.remove("nodename"),
        name: pairs.remove("name").unwrap_or_default(),
        model: pairs.remove("type"),
        count: pairs.remove("count"),
        file: pairs.remove("file"),
        flags: pairs.remove("flags"),
    };
    for list in [&device.nodes, &device.file].into_iter().flatten() {
        hostlist::expand(list).map_err(|error| error.to_string())?;
    }
    match &device.count {
        Some(count) if units::parse(count, Unit::One).is_none() => {
            Err(format!("{count:?} is not a count"))
        }
        _ => Ok(Subject::Device(device)),
    }
}

/// The lines without comments, joined where one ends in a backslash, each with its number.
fn logical_lines(text: &str) -> Vec<(u64, String)> {
    let (mut lines, mut continued) = (Vec::<(u64, String)>::new(), false);
    for (number, line) in (1..).zip(text.lines()) {
        let comment = line.match_indices('#').find(|(at, _)| !line[..*at].ends_with('\\'));
        let line = line[..comment.map_or(line.len(), |(at, _)| at)].trim_end();
        let content = line.strip_suffix('\\').unwrap_or(line);
        match lines.last_mut() {
            Some((_, previous)) if continued => previous.push_str(content),
            _ => lines.push((number, content.trim_start().to_owned())),
        }
        continued = content.len() < line.len();
    }
    lines.retain(|(_, line)| !line.is_empty());
    lines
}

fn include_target(line: &str) -> Option<&str> {
    let (word, target) = line.split_once(char::is_whitespace)?;
    word.eq_ignore_ascii_case("include").then(|| target.trim())
}

/// The pairs of a line, and the first word that is not one.
fn read_pairs(mut line: &str) -> (Pairs, Option<&str>) {
    let mut pairs = Pairs::new();
    while let Some(word) = line.split_whitespace().next() {
        let Some((key, rest)) =
            line.split_once('=').filter(|(key, _)| !key.trim().contains(char::is_whitespace))
        else {
            return (pairs, Some(word));
        };
        // Space may follow the sign, unless the value is empty and another pair comes next.
        let next_is_pair = !key.ends_with(char::is_whitespace)
            && rest.split_whitespace().next().is_some_and(|word| word.contains('='));
        let rest = if next_is_pair && !rest.trim_start().starts_with('"') {
            rest
        } else {
            rest.trim_start()
        };
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        pairs.insert(key.trim().to_lowercase(), value.to_owned());
        line = rest;
    }
    (pairs, None)
}
