//! The three algorithms that turn usage and shares into factors.

use itertools::Itertools;
use sledger_slurm::NO_VAL;

use crate::{Algorithm, NodeId, Settings, Shares, Tree};

/// LevelFS values whose relative difference is below this are tied, so that the order in which
/// usage was summed does not matter.
const TIE: f64 = 1e-12;

/// An association's figures, under sshare's names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Standing {
    pub raw_usage: f64,
    pub norm_shares: f64,
    pub norm_usage: f64,
    pub effective_usage: f64,
    /// Only Fair Tree has it.
    pub level_fs: f64,
    /// From 0 to 1. Fair Tree has none for an account.
    pub factor: f64,
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Computes each association's figures. `raw_usage` and the result are indexed by `NodeId`.
pub fn standings(tree: &Tree, raw_usage: &[f64], settings: &Settings) -> Vec<Standing> {
    let start = |&usage| Standing {
        raw_usage: usage,
        norm_usage: ratio(usage, raw_usage[0]).min(1.0),
        ..Standing::default()
    };
    let mut all = raw_usage.iter().map(start).collect_vec();
    let is_fair_tree = settings.algorithm == Algorithm::FairTree;
    (all[0].norm_shares, all[0].effective_usage) = (if is_fair_tree { 0.0 } else { 1.0 }, 1.0);

    for (id, node) in tree.nodes.iter().enumerate() {
        let mut level = Level { above: all[id], is_top: id == 0, shares: 0.0, norm_usage: 0.0 };
        for &competitor in &node.competitors {
            if let Shares::Own(shares) = tree.nodes[competitor].shares {
                level.shares += f64::from(shares);
                level.norm_usage += all[competitor].norm_usage;
            }
        }
        for &competitor in &node.competitors {
            let (node, own) = (&tree.nodes[competitor], &mut all[competitor]);
            match settings.algorithm {
                Algorithm::FairTree => level.fair_tree(own, node.shares, node.is_user()),
                algorithm => level.classic(own, node.shares, algorithm),
            }
        }
    }
    if is_fair_tree {
        let users = tree.nodes.iter().filter(|node| node.is_user()).count();
        Ranking { tree, all: &mut all, users, rank: users, unranked: users }.descend(0, false);
    } else {
        for own in all.iter_mut().filter(|own| own.norm_shares > 0.0) {
            let overuse = own.effective_usage / own.norm_shares;
            own.factor = (-overuse / f64::from(settings.dampening)).exp2();
        }
    }
    all
}

/// The associations that compete with each other below one account.
struct Level {
    above: Standing,
    is_top: bool,
    /// These two are sums over those that have shares of their own.
    shares: f64,
    norm_usage: f64,
}

impl Level {
    fn fair_tree(&self, own: &mut Standing, shares: Shares, is_user: bool) {
        own.effective_usage = ratio(own.raw_usage, self.above.raw_usage);
        (own.norm_shares, own.level_fs) = match shares {
            Shares::Parent if is_user => (self.above.norm_shares, f64::INFINITY),
            Shares::Parent => (self.above.norm_shares, NO_VAL.into()),
            Shares::Own(0) => (0.0, 0.0),
            Shares::Own(shares) => {
                let part = f64::from(shares) / self.shares;
                (part, part / own.effective_usage)
            }
        };
    }

    fn classic(&self, own: &mut Standing, shares: Shares, algorithm: Algorithm) {
        let part = match shares {
            Shares::Own(shares) => ratio(shares.into(), self.shares),
            Shares::Parent => 1.0,
        };
        own.norm_shares = self.above.norm_shares * part;
        own.effective_usage = match (shares, algorithm) {
            _ if self.is_top => own.norm_usage,
            (Shares::Parent, _) => self.above.effective_usage,
            (_, Algorithm::DepthOblivious) => self.depth_oblivious(own),
            _ if self.shares == 0.0 => self.above.effective_usage,
            _ => own.norm_usage + (self.above.effective_usage - own.norm_usage) * part,
        };
    }

    fn depth_oblivious(&self, own: &Standing) -> f64 {
        let Standing { norm_shares, effective_usage, .. } = self.above;
        if [own.norm_shares, own.norm_usage, norm_shares, effective_usage].contains(&0.0) {
            return own.norm_usage;
        }
        let inherited = effective_usage / norm_shares;
        let local = (own.norm_usage / own.norm_shares) / (self.norm_usage / norm_shares);
        // The further an account's usage is from its share, the less one member's own usage can
        // offset that.
        let pulls_back = inherited.ln() * local.ln() < 0.0;
        let say = if pulls_back { 1.0 / (1.0 + (5.0 * inherited.ln()).powi(2)) } else { 1.0 };
        own.norm_shares * inherited * local.powf(say)
    }
}

/// Fair Tree's walk, which hands out ranks from the highest down.
struct Ranking<'a> {
    tree: &'a Tree,
    all: &'a mut [Standing],
    users: usize,
    rank: usize,
    unranked: usize,
}

impl Ranking<'_> {
    /// As in Slurm, tied accounts are not merged: the later one's first user shares the last rank.
    fn descend(&mut self, account: NodeId, is_tied: bool) {
        let nodes = &self.tree.nodes;
        let levels = nodes[account].competitors.iter().map(|&id| (self.all[id].level_fs, id));
        let mut order = levels.sorted_by(|a, b| b.0.total_cmp(&a.0)).collect_vec();
        let mut is_tied = is_tied;
        for equals in order.chunk_by_mut(|a, b| b.0 >= a.0 * (1.0 - TIE)) {
            equals.sort_by_key(|&(_, id)| (!nodes[id].is_user(), id));
            for &(_, id) in &*equals {
                if nodes[id].is_user() {
                    self.rank = if is_tied { self.rank } else { self.unranked };
                    self.all[id].factor = self.rank as f64 / self.users as f64;
                    self.unranked -= 1;
                } else {
                    self.descend(id, is_tied);
                }
                is_tied = true;
            }
            is_tied = false;
        }
    }
}
