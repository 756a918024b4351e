//! GPU models: checked against the nodes that a run or step had, and filled in from them.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_events::NodeGres;
use sledger_slurm::hostlist;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::GPU;

use crate::allocation::Basis;
use crate::site::{Reliability, Site};
use crate::{Allocation, CauseCode, Finding, Kind, Origin};

/// What a job held on each of its nodes, where `scontrol -d show job` said.
#[derive(Debug, Default, PartialEq, Hash)]
pub struct NodeDetail(BTreeMap<String, Allocation>);

impl NodeDetail {
    /// If the GPUs on the nodes do not add up to the job's total, the detail dates from another
    /// time and is ignored.
    pub fn read(detail: &[NodeGres], job: &Allocation, site: &Site) -> Self {
        let mut by_node = BTreeMap::new();
        for NodeGres { nodes, gres } in detail {
            let held = Allocation::from_gres(gres, site, &mut Vec::new());
            by_node.extend(
                hostlist::expand(nodes).into_iter().flatten().map(|node| (node, held.clone())),
            );
        }
        let gpus: u64 = by_node.values().filter_map(|held| held.get(GPU)).sum();
        Self(if gpus == job.get(GPU).unwrap_or(0) { by_node } else { BTreeMap::new() })
    }

    pub fn is_known(&self) -> bool {
        !self.0.is_empty()
    }

    /// How much of a TRES the job held on a node, if there is detail at all.
    pub fn count(&self, node: &str, tres: &str) -> Option<u64> {
        self.is_known().then(|| self.0.get(node).and_then(|held| held.get(tres)).unwrap_or(0))
    }
}

/// The GPUs that a run or step can have had, by model.
pub struct GpuPool {
    models: BTreeMap<String, u64>,
    reliability: Reliability,
    from_detail: bool,
}

/// The result of checking a record's GPU models against its nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelCheck {
    /// Set if the nodes had only one model. It says how directly that is known.
    pub proof: Option<Origin>,
    /// The inventory contradicts the record, but is not dated back far enough to overrule it.
    pub awaits_dated_inventory: bool,
}

impl GpuPool {
    /// `None` unless the model of every GPU on every node is known.
    pub fn of(
        node_list: &str,
        detail: &NodeDetail,
        site: &Site,
        at: Option<UnixSeconds>,
    ) -> Option<Self> {
        if !site.inventory.is_known() && !detail.is_known() {
            return None;
        }
        let mut pool = Self {
            models: BTreeMap::new(),
            reliability: Reliability::Dated,
            from_detail: detail.is_known(),
        };
        for name in hostlist::expand(node_list).ok()? {
            let held = detail.0.get(&name);
            if detail.is_known() && held.is_none_or(|held| held.untyped_gpus() == 0) {
                let models = held.into_iter().flat_map(Allocation::gpu_models);
                models.for_each(|(model, entry)| pool.add(model, entry.count));
                continue;
            }
            let node = site.inventory.node(&name, at)?;
            let (models, reliability) = node.gpu_models()?;
            pool.reliability = pool.reliability.and(reliability);
            let at_most = detail.count(&name, GPU).unwrap_or(u64::MAX);
            models.for_each(|(model, count)| pool.add(model, count.min(at_most)));
        }
        (!pool.models.is_empty()).then_some(pool)
    }

    fn add(&mut self, model: &str, count: u64) {
        let total = self.models.entry(model.to_owned()).or_default();
        *total = total.saturating_add(count);
    }

    fn count(&self, model: &str) -> u64 {
        self.models.get(model).copied().unwrap_or(0)
    }

    fn basis(&self) -> Basis {
        match (self.reliability, self.models.len()) {
            (Reliability::Corrected, _) => {
                (Origin::Corrected, "a correction states what its nodes had")
            }
            (Reliability::Assumed, _) => (
                Origin::Inferred,
                "its nodes had this model according to an inventory of another date",
            ),
            _ if self.from_detail => {
                (Origin::Resolved, "scontrol shows what the job held on each node")
            }
            (Reliability::Dated, 1) => (Origin::Resolved, "its nodes have no other model"),
            (Reliability::Dated, _) => (Origin::Resolved, "its nodes have too few of other models"),
        }
    }

    /// Drops the models that the nodes cannot have supplied, and fills in those that they must have.
    pub fn apply(
        &self,
        allocation: &mut Allocation,
        node_list: &str,
        findings: &mut Vec<Finding>,
    ) -> ModelCheck {
        // Too many GPUs of the nodes' only model is an overallocation, not a wrong model.
        let is_possible =
            |model: &str, count| count <= self.count(model) || self.models.keys().eq([model]);
        let wrong: Vec<(String, u64)> = allocation
            .gpu_models()
            .filter(|(model, entry)| {
                entry.origin != Origin::Corrected && !is_possible(model, entry.count)
            })
            .map(|(model, entry)| (model.to_owned(), entry.count))
            .collect();
        if !wrong.is_empty() && self.reliability == Reliability::Assumed {
            return ModelCheck { proof: None, awaits_dated_inventory: true };
        }
        for (model, _) in &wrong {
            allocation.remove(|entry| entry.name == format!("{GPU}:{model}"));
        }
        let total = allocation.get(GPU).unwrap_or(0);
        let in_pool = self.models.values().fold(0_u64, |sum, count| sum.saturating_add(*count));
        if total <= in_pool || self.models.len() == 1 {
            for (model, count) in &self.models {
                raise_model(allocation, model, total.saturating_sub(in_pool - count), self.basis());
            }
        }
        for (model, count) in wrong {
            let had =
                self.models.iter().map(|(model, count)| format!("{count} × {model}")).join(" and ");
            let message = format!("Slurm recorded {count} × {model}, but {node_list} had {had}.");
            let cause = CauseCode::WrongGpuModel.of(&[&model, &self.models.keys().join(" and ")]);
            let effect = format!(
                "Counted as {}; the number of GPUs is unchanged.",
                allocation.describe_gpus()
            );
            findings.push(
                Finding::new(Kind::GresTypeMismatch, cause, message, effect).on_nodes(node_list),
            );
        }
        ModelCheck {
            proof: (self.models.len() == 1).then(|| self.basis().0),
            awaits_dated_inventory: false,
        }
    }
}

/// Gives untyped GPUs a model, until at least `count` have it.
pub fn raise_model(allocation: &mut Allocation, model: &str, count: u64, basis: Basis) {
    let name = format!("{GPU}:{model}");
    let known = allocation.get(&name).unwrap_or(0);
    if count > known && count - known <= allocation.untyped_gpus() {
        allocation.set(&name, count, basis);
    }
}

impl Allocation {
    /// Such as `4 × rtx2080ti and 4 of unknown model`.
    pub fn describe_gpus(&self) -> String {
        let untyped = Some(self.untyped_gpus()).filter(|&count| count > 0);
        let typed = self.gpu_models().map(|(model, entry)| format!("{} × {model}", entry.count));
        typed.chain(untyped.map(|count| format!("{count} of unknown model"))).join(" and ")
    }
}
