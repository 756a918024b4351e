//! `sshare --json`.

use serde_json::{Value, json};
use sledger_fairshare::{Algorithm, NodeId, Shares, truncated};
use sledger_slurm::NO_VAL;
use sledger_slurm::release::Release;

use super::{Row, Sheet};
use crate::json::{Envelope, Layout};

/// The number that stands for `Shares::Parent`.
const USE_PARENT: u32 = i32::MAX.cast_unsigned();

fn number(value: impl Into<Value>) -> Value {
    json!({"set": true, "infinite": false, "number": value.into()})
}

fn unset(zero: impl Into<Value>, is_infinite: bool) -> Value {
    json!({"set": false, "infinite": is_infinite, "number": zero.into()})
}

fn by_name<'a>(values: impl Iterator<Item = (&'a str, Value)>) -> Value {
    values.map(|(name, value)| json!({"name": name, "value": value})).collect()
}

fn association(sheet: &Sheet, id: NodeId, envelope: &Envelope) -> Value {
    let (nodes, standing) = (&sheet.book.tree.nodes, &sheet.standings[id]);
    let (node, fact) = (&nodes[id], &nodes[id].fact);
    let is_fair_tree = sheet.book.settings().algorithm == Algorithm::FairTree;
    let has_no_level =
        is_fair_tree && (id == 0 || node.shares == Shares::Parent && !node.is_user());
    let promised = sheet.amounts(&sheet.tres_promised, id);
    let limit = |limit: Option<u64>| limit.map_or_else(|| unset(0, true), number);
    // Before v0.0.42, three of the figures are bare numbers.
    let is_bare = envelope.layout < Layout::V42;
    let figure = |value: f64| if is_bare { value.into() } else { number(value) };
    json!({
        "id": fact.id.unwrap_or(0),
        "cluster": sheet.cluster,
        "name": fact.user.as_ref().unwrap_or(&fact.account),
        "parent": node.parent.map_or("", |parent| &nodes[parent].fact.account),
        "partition": fact.partition.as_deref().unwrap_or_default(),
        "shares_normalized": number(standing.norm_shares),
        "shares": match node.shares {
            _ if id == 0 => unset(0, false),
            Shares::Own(shares) => number(shares),
            Shares::Parent => number(USE_PARENT),
        },
        "tres": {
            "run_seconds": by_name(promised.map(|(name, seconds)| (name, number(truncated(seconds))))),
            "group_minutes": by_name(sheet.limits(id).map(|(name, minutes)| (name, limit(minutes)))),
            "usage": by_name(sheet.amounts(&sheet.tres_usage, id).map(|(name, used)| (name, used.into()))),
        },
        "effective_usage": figure(standing.effective_usage),
        "usage_normalized": if id == 0 { unset(0.0, false) } else { number(standing.norm_usage) },
        "usage": truncated(standing.raw_usage),
        "fairshare": {
            "factor": figure(if id > 0 || sheet.has_factor(node) { standing.factor } else { 0.0 }),
            "level": match standing.level_fs {
                _ if has_no_level && is_bare => figure(NO_VAL.into()),
                _ if has_no_level => unset(0.0, false),
                f64::INFINITY if !is_bare && envelope.release < Release(26, 5) => unset(0.0, true),
                // 26.05 writes this number. Where it is bare, Slurm's `Infinity` is not JSON.
                f64::INFINITY => figure(u64::MAX as f64),
                level => figure(level),
            },
        },
        "type": [if node.is_user() { "USER" } else { "ASSOCIATION" }],
    })
}

/// The members that come before the envelope's.
pub fn document(sheet: &Sheet, rows: &[Row], envelope: &Envelope) -> Value {
    let shares: Value = rows.iter().map(|row| association(sheet, row.id, envelope)).collect();
    json!({"shares": {"shares": shares, "total_shares": 0}})
}
