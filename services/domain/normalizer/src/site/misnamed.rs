//! GRES that slurm.conf and gres.conf call by different names.

use std::collections::BTreeSet;

use sledger_events::Source;

use super::inventory::NodeStatement;
use crate::{Cause, Finding, Kind};

/// Finds the names on node lines that Slurm would not recognise, and reads each as the name that
/// was meant, so that a slip in one file does not hide what happened on the node.
pub fn repair(
    statements: &mut [NodeStatement],
    gres_types: &BTreeSet<&str>,
    device_names: &BTreeSet<&str>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for statement in statements.iter_mut().filter(|statement| statement.source == Source::Config) {
        for gres in &mut statement.gres {
            let name = gres.name.as_str();
            let is_undeclared = !gres_types.is_empty() && !gres_types.contains(name);
            let is_near = |other: &&&str| {
                strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase())
                    <= 1 + name.len() / 6
            };
            let could_be_meant =
                |other: &&&str| **other != name && (is_undeclared || !gres_types.contains(**other));
            let meant = device_names.iter().chain(gres_types).filter(could_be_meant).find(is_near);
            let (message, effect) = match meant
                .filter(|_| is_undeclared || !device_names.contains(name))
            {
                Some(meant) => {
                    let other =
                        if device_names.contains(meant) { "gres.conf" } else { "GresTypes" };
                    let message = format!(
                        "slurm.conf gives {} the GRES \"{name}\", where {other} says \"{meant}\". To Slurm these are different resources; \"{meant}\" is probably meant.",
                        statement.nodes
                    );
                    (message, format!("None. The nodes are taken to have had {meant}."))
                }
                None if is_undeclared => {
                    let message = format!(
                        "slurm.conf gives {} the GRES \"{name}\", which GresTypes does not list.",
                        statement.nodes
                    );
                    (message, "None.".to_owned())
                }
                None => continue,
            };
            let finding = Finding::new(Kind::GresNameMismatch, Cause::named(name), message, effect)
                .on_nodes(&statement.nodes);
            // The same slip, imported again at a later date, is still one finding.
            if findings.iter().all(|other: &Finding| other.message != finding.message) {
                findings.push(Finding { at: Some(statement.valid_from), ..finding });
            }
            if let Some(meant) = meant {
                gres.name = (*meant).to_owned();
            }
        }
    }
    findings
}
