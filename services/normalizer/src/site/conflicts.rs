//! Site facts that contradict each other for one date.
//!
//! This is what comes of editing a file and importing it again with the same `--valid-from`. The
//! order of arrival cannot settle it, so the operator must.

use itertools::Itertools;
use sledger_events::Subject;
use sledger_slurm::time::{UnixSeconds, format_utc};

use super::Fact;
use super::inventory::Inventory;
use crate::{Finding, Kind};

/// What a fact is about, and what it says. Nodes are compared one by one, in the inventory.
pub fn claim(subject: &Subject) -> Option<(String, &str)> {
    match subject {
        Subject::Setting(setting) => Some((setting.key.clone(), &setting.value)),
        Subject::Tres(tres) => Some((format!("TRES id {}", tres.id), &tres.name)),
        Subject::Partition(partition) => Some((
            format!("the weights of partition {}", partition.name),
            &partition.tres_billing_weights,
        )),
        Subject::Node(_) | Subject::Device(_) => None,
    }
}

fn conflict(about: &str, from: UnixSeconds, detail: &str, effect: String) -> Finding {
    let message = format!(
        "Two imports that both hold from {} differ on {about}: {detail}.",
        format_utc(from)
    );
    Finding { at: Some(from), ..Finding::new(Kind::SourcesDisagree, about, message, effect) }
}

/// `facts` are sorted, with the one that counts first.
pub fn among(facts: &[Fact<'_>]) -> impl Iterator<Item = Finding> {
    let claims = facts.iter().filter_map(|&(from, source, subject)| {
        let (about, value) = claim(subject).filter(|(_, value)| !value.is_empty())?;
        Some(((from, source, about), value.to_owned()))
    });
    claims.into_group_map().into_iter().sorted().filter_map(|((from, _, about), values)| {
        let values = values.into_iter().unique().collect_vec();
        (values.len() > 1).then(|| {
            conflict(&about, from, &values.join(" or "), format!("{} is used.", values[0]))
        })
    })
}

pub fn on_nodes(inventory: &Inventory) -> impl Iterator<Item = Finding> {
    const NODES_NAMED: usize = 10;
    inventory.disputes().into_group_map().into_iter().sorted().map(|(from, nodes)| {
        let more = if nodes.len() > NODES_NAMED { " and more" } else { "" };
        let named = format!("{}{more}", nodes.iter().take(NODES_NAMED).join(", "));
        conflict(
            "the GRES of nodes",
            from,
            &named,
            "Neither description can overrule a record or prove an overallocation.".into(),
        )
    })
}
