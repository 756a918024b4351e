//! The file that `sacctmgr dump` writes, and `sacctmgr load` reads.

use sledger_events::{AssociationFact, QosFact, Source, Subject};
use sledger_slurm::sacctmgr::ROOT;

use crate::site::{self, Facts};
use crate::text::opening_lines;
use crate::{Batch, Options};

/// A line such as `User - 'ana':Partition='gpu':Fairshare=2`.
struct Line<'a> {
    kind: String,
    name: &'a str,
    options: Vec<(&'a str, &'a str)>,
}

impl<'a> Line<'a> {
    fn read(line: &'a str) -> Option<Self> {
        // The command also prints the file's lines, as log messages.
        let (kind, rest) = line.trim().trim_start_matches("sacctmgr: ").split_once('-')?;
        let (name, mut rest) = value_at(rest)?;
        let mut options = Vec::new();
        while !rest.trim().is_empty() {
            let (key, after) =
                rest.split_once('=').filter(|(key, _)| !key.contains([':', '\'']))?;
            let value;
            (value, rest) = value_at(after)?;
            options.push((key.trim(), value));
        }
        Some(Self { kind: kind.trim().to_lowercase(), name, options }).filter(|_| !name.is_empty())
    }

    fn option(&self, names: &[&str]) -> Option<String> {
        let is_named = |key: &str| names.iter().any(|name| name.eq_ignore_ascii_case(key));
        self.options.iter().rfind(|(key, _)| is_named(key)).map(|(_, value)| (*value).to_owned())
    }

    fn association(&self, account: &str) -> AssociationFact {
        AssociationFact {
            account: account.to_owned(),
            shares: self.option(&["Fairshare", "Share", "Shares"]).or_else(|| Some("1".into())),
            default_qos: self.option(&["DefaultQOS"]),
            grp_tres_mins: Some(self.option(&["GrpTRESMins"]).unwrap_or_default()),
            ..AssociationFact::default()
        }
    }
}

/// The value that `text` begins with, and what follows its colon. Nothing is escaped, so a quotation
/// mark closes a value only before a colon or the line's end.
fn value_at(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '\'' | '"')) else {
        let (value, rest) = text.split_once(':').unwrap_or((text, ""));
        return Some((value.trim(), rest));
    };
    let inside = &text[1..];
    inside.match_indices(quote).find_map(|(at, _)| {
        let rest = inside[at + 1..].trim_start();
        Some((&inside[..at], rest.strip_prefix(':').or(rest.is_empty().then_some(""))?))
    })
}

pub fn recognises(head: &str) -> bool {
    let lines = opening_lines(head).filter_map(Line::read);
    lines.into_iter().any(|line| ["cluster", "parent", "qos"].contains(&line.kind.as_str()))
}

pub fn read(text: &str, options: &Options) -> Batch {
    let mut facts = Facts::new(Source::Sacctmgr, options.valid_from, options.now);
    let mut parent = Some(ROOT);
    for (number, text) in (1..).zip(text.lines()) {
        if text.trim().is_empty() || text.trim_start().starts_with('#') {
            continue;
        }
        let subject: Result<Subject, String> = match Line::read(text) {
            Some(line) if line.kind == "parent" => {
                parent = Some(line.name);
                continue;
            }
            Some(line) if line.kind == "cluster" => {
                facts.setting("ClusterName", line.name);
                site::association(line.association(ROOT))
            }
            Some(line) if parent.is_none() && line.kind != "qos" => {
                Err("the Parent line above it cannot be read".into())
            }
            Some(line) if line.kind == "account" => site::association(AssociationFact {
                parent: parent.map(str::to_owned),
                ..line.association(line.name)
            }),
            Some(line) if line.kind == "user" => site::association(AssociationFact {
                user: Some(line.name.to_owned()),
                partition: line.option(&["Partition"]),
                ..line.association(parent.unwrap_or(ROOT))
            }),
            Some(line) if line.kind == "qos" => site::qos(QosFact {
                name: line.name.to_owned(),
                id: None,
                usage_factor: line.option(&["UsageFactor"]).or_else(|| Some("1".into())),
                flags: line.option(&["Flags"]).or_else(|| Some(String::new())),
            }),
            None if text.to_lowercase().contains("parent -") => {
                // The lines below would go under the wrong account.
                parent = None;
                Err("its account cannot be read".into())
            }
            _ => Err("it is not a Cluster, Parent, Account, User or QOS line with options such as :Fairshare=1".into()),
        };
        match subject {
            Ok(subject) => facts.push(subject),
            Err(reason) => facts.batch.reject(number, text, reason),
        }
    }
    facts.finish()
}
