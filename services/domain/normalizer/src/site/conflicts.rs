//! Site facts that contradict each other for one date.
//!
//! This is what comes of editing a file and importing it again with the same `--valid-from`. The
//! order of arrival cannot settle it, so the operator must.

use itertools::Itertools;
use sledger_events::Subject;
use sledger_events::setting::{BOOT_TIME, NODE_GPU_TRES};
use sledger_slurm::time::{UnixSeconds, format_utc};

use super::Fact;
use super::inventory::Inventory;
use crate::{Cause, CauseCode, Finding, Kind};

/// What a fact is about, and what it says. Nodes are compared one by one, in the inventory.
fn claims(subject: &Subject) -> Vec<(Cause, &str)> {
    match subject {
        // Listings from before and after a restart may well be imported with one date.
        Subject::Setting(setting) if setting.key == BOOT_TIME => Vec::new(),
        // Each listing may be of other nodes.
        Subject::Setting(setting) if setting.key == NODE_GPU_TRES => Vec::new(),
        Subject::Setting(setting) => vec![(Cause::named(&setting.key), &setting.value)],
        Subject::Tres(tres) => vec![(CauseCode::DisputedTresId.of(&[&tres.id]), &tres.name)],
        Subject::Partition(partition) => vec![(
            CauseCode::DisputedWeights.of(&[&partition.name]),
            &partition.tres_billing_weights,
        )],
        Subject::Association(fact) => {
            let names = [Some(&fact.account), fact.user.as_ref(), fact.partition.as_ref()];
            let name = names.into_iter().flatten().join("/");
            let fields = [("parent", &fact.parent), ("shares", &fact.shares)].into_iter();
            fields
                .filter_map(|(field, value)| {
                    Some((CauseCode::DisputedAssociation.of(&[&field, &name]), value.as_deref()?))
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Whether a fact leaves something at its default.
pub fn is_blank(subject: &Subject) -> bool {
    matches!(subject, Subject::Setting(_) | Subject::Partition(_))
        && claims(subject).iter().any(|(_, value)| value.is_empty())
}

fn conflict(about: Cause, from: UnixSeconds, detail: &str, effect: String) -> Finding {
    let message = format!(
        "Two imports that are both valid from {} differ on {about}: {detail}.",
        format_utc(from)
    );
    Finding { at: Some(from), ..Finding::new(Kind::SourcesDisagree, about, message, effect) }
}

/// `facts` are sorted so that, of two for the same time, the one that takes precedence comes first.
pub fn among(facts: &[Fact<'_>]) -> impl Iterator<Item = Finding> {
    let claims = facts.iter().flat_map(|&(from, source, subject)| {
        let stated = claims(subject).into_iter().filter(|(_, value)| !value.is_empty());
        stated.map(move |(about, value)| ((from, source, about), value.to_owned()))
    });
    claims.into_group_map().into_iter().sorted().filter_map(|((from, _, about), values)| {
        let values = values.into_iter().unique().collect_vec();
        (values.len() > 1)
            .then(|| conflict(about, from, &values.join(" or "), format!("{} is used.", values[0])))
    })
}

pub fn on_nodes(inventory: &Inventory) -> impl Iterator<Item = Finding> {
    const NODES_NAMED: usize = 10;
    inventory.disputes().into_group_map().into_iter().sorted().map(|(from, nodes)| {
        let more = if nodes.len() > NODES_NAMED { " and more" } else { "" };
        let named = format!("{}{more}", nodes.iter().take(NODES_NAMED).join(", "));
        conflict(
            CauseCode::DisputedNodeGres.into(),
            from,
            &named,
            "Neither import is used to correct a job's GPU model or to detect overallocation on these nodes.".into(),
        )
    })
}
