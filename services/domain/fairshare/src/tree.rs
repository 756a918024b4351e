//! A cluster's associations, in the order of sshare's rows.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use sledger_events::AssociationFact;
use sledger_rollup::Payer;
use sledger_slurm::digits;
use sledger_slurm::sacctmgr::{PARENT_SHARES, ROOT};
use sledger_slurm::time::UnixSeconds;

use crate::Obstacle;
use crate::obstacle::MAX_DEPTH;

/// A position in `Tree::nodes`. The root is 0, and each comes after its parent.
pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shares {
    Own(u32),
    /// `Fairshare=parent`. A user gets their account's figures. An account's children compete as if
    /// they were its siblings.
    Parent,
}

impl Shares {
    pub fn parse(text: &str) -> Option<Self> {
        let is_parent = text.eq_ignore_ascii_case(PARENT_SHARES);
        digits(text).map(Self::Own).or(is_parent.then_some(Self::Parent))
    }
}

#[derive(Debug)]
pub struct Node {
    pub fact: AssociationFact,
    pub shares: Shares,
    pub parent: Option<NodeId>,
    /// The associations that compete at this level: its children, and the children of any child
    /// with `Shares::Parent`.
    pub(crate) competitors: Vec<NodeId>,
}

impl Node {
    pub fn is_user(&self) -> bool {
        self.fact.user.is_some()
    }
}

/// `account`, `account/user` or `account/user/partition`.
fn name(fact: &AssociationFact) -> String {
    [Some(&fact.account), fact.user.as_ref(), fact.partition.as_ref()].iter().flatten().join("/")
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&name(&self.fact))
    }
}

/// Account, user and partition, in lower case.
type Key = [String; 3];

fn key(account: &str, user: Option<&str>, partition: Option<&str>) -> Key {
    [Some(account), user, partition].map(|name| name.unwrap_or_default().to_lowercase())
}

fn key_of(fact: &AssociationFact) -> Key {
    key(&fact.account, fact.user.as_deref(), fact.partition.as_deref())
}

/// The associations that a payer's jobs can have run under, the likelier first.
fn keys_of(payer: &Payer) -> Option<[Key; 2]> {
    let (account, user) = (payer.account.as_deref()?, payer.user.as_deref()?);
    Some([payer.partition.as_deref(), None].map(|only| key(account, Some(user), only)))
}

/// The history of one association, for a user whose associations in that account have changed.
pub struct Life {
    pub account: String,
    pub user: String,
    pub partition: Option<String>,
    pub id: Option<u32>,
    /// When it was last removed. It may have been added again since.
    pub removed_at: Option<UnixSeconds>,
}

/// The account that an association is in, or below.
fn above(fact: &AssociationFact) -> Option<&str> {
    if fact.user.is_some() { Some(&fact.account) } else { fact.parent.as_deref() }
}

#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    by_key: HashMap<Key, NodeId>,
    /// For each removed association, the nearest remaining account, which keeps its usage.
    heirs: HashMap<Key, NodeId>,
    lives: HashMap<Key, Life>,
}

impl Tree {
    /// `facts` has each association once, with those that were removed.
    pub fn new(facts: Vec<AssociationFact>, shares: &[(String, Shares)]) -> Result<Self, Obstacle> {
        let (removed, mut present): (Vec<_>, Vec<_>) =
            facts.into_iter().partition(|fact| fact.is_deleted);
        if present.is_empty() {
            return Err(Obstacle::Lacking("its associations".into()));
        }
        let is_root = |fact: &mut AssociationFact| fact.account == ROOT && fact.user.is_none();
        let root = present.extract_if(.., is_root).last();
        let root = root.unwrap_or(AssociationFact { account: ROOT.into(), ..Default::default() });
        present.sort_by_cached_key(|fact| (fact.user.is_none(), key_of(fact)));
        let mut below = present.into_iter().into_group_map_by(|fact| above(fact).map(String::from));

        let mut tree = Self::default();
        let mut waiting = vec![(root, None, 0)];
        while let Some((fact, parent, depth)) = waiting.pop() {
            if depth > MAX_DEPTH {
                return Err(Obstacle::Tangled(fact.account));
            }
            if fact.user.is_none() {
                let children = below.remove(&Some(fact.account.clone())).unwrap_or_default();
                let id = Some(tree.nodes.len());
                waiting.extend(children.into_iter().rev().map(|child| (child, id, depth + 1)));
            }
            tree.push(fact, parent, shares)?;
        }
        if let Some(obstacle) =
            why_disconnected(&below.into_values().flatten().sorted().collect_vec())
        {
            return Err(obstacle);
        }
        tree.heirs = tree.heirs_of(&removed);
        Ok(tree)
    }

    fn push(
        &mut self,
        fact: AssociationFact,
        parent: Option<NodeId>,
        supposed: &[(String, Shares)],
    ) -> Result<(), Obstacle> {
        let supposed = supposed.iter().rfind(|(name, _)| is_named(&fact, name));
        let stated = || fact.shares.as_deref().and_then(Shares::parse);
        let shares = match parent {
            None => Shares::Own(1),
            Some(_) => (supposed.map(|(_, shares)| *shares).or_else(stated))
                .ok_or_else(|| Obstacle::Lacking(format!("the shares of {}", name(&fact))))?,
        };
        let id = self.nodes.len();
        self.by_key.insert(key_of(&fact), id);
        self.nodes.push(Node { fact, shares, parent, competitors: Vec::new() });
        let has_shares = |above: &NodeId| self.nodes[*above].shares != Shares::Parent;
        let arena = self.ancestors(id).find(has_shares);
        arena.into_iter().for_each(|arena| self.nodes[arena].competitors.push(id));
        Ok(())
    }

    fn heirs_of(&self, removed: &[AssociationFact]) -> HashMap<Key, NodeId> {
        let accounts = removed.iter().filter(|fact| fact.user.is_none());
        let parents: HashMap<&str, _> = accounts.map(|it| (&*it.account, above(it))).collect();
        let heir = |fact| {
            let line = std::iter::successors(above(fact), |account| *parents.get(account)?);
            line.take(MAX_DEPTH).find_map(|account| self.find(account, None, None)).unwrap_or(0)
        };
        removed.iter().map(|fact| (key_of(fact), heir(fact))).collect()
    }

    /// From its parent up to the root.
    pub fn ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.nodes[id].parent, |&above| self.nodes[above].parent)
    }

    pub fn find(
        &self,
        account: &str,
        user: Option<&str>,
        partition: Option<&str>,
    ) -> Option<NodeId> {
        self.by_key.get(&key(account, user, partition)).copied()
    }

    /// The association that a payer's jobs ran under: the one for their partition, or else the one
    /// without a partition.
    fn own_place(&self, payer: &Payer) -> Option<NodeId> {
        let keys = keys_of(payer)?;
        [&self.by_key, &self.heirs]
            .iter()
            .find_map(|places| keys.iter().find_map(|key| places.get(key)).copied())
    }

    pub(crate) fn has_known(&self, payer: &Payer) -> bool {
        self.own_place(payer).is_some()
    }

    fn nearest_account(&self, payer: &Payer) -> NodeId {
        let key = key(payer.account.as_deref().unwrap_or_default(), None, None);
        self.by_key.get(&key).or_else(|| self.heirs.get(&key)).copied().unwrap_or(0)
    }

    /// Where a payer's usage goes, unless it `is_unsettled`.
    pub fn place(&self, payer: &Payer) -> NodeId {
        self.own_place(payer).unwrap_or_else(|| self.nearest_account(payer))
    }

    pub fn learn_lives(&mut self, lives: Vec<Life>) {
        let key_of = |life: &Life| key(&life.account, Some(&life.user), life.partition.as_deref());
        self.lives = lives.into_iter().map(|life| (key_of(&life), life)).collect();
    }

    /// The users whose associations have changed, so that each of their runs must be assigned to an
    /// association separately.
    pub fn unsettled_users(&self) -> impl Iterator<Item = &str> {
        self.lives.values().map(|life| life.user.as_str()).unique()
    }

    fn lives_of(&self, payer: &Payer) -> impl Iterator<Item = (&Key, &Life)> + Clone {
        let keys = keys_of(payer).filter(|_| !self.lives.is_empty());
        keys.into_iter().flatten().filter_map(|key| self.lives.get_key_value(&key))
    }

    pub fn is_unsettled(&self, payer: &Payer) -> bool {
        self.lives_of(payer).next().is_some()
    }

    /// Where a run's usage goes: to the association that it ran under, unless that has since been
    /// removed.
    pub fn place_run(
        &self,
        payer: &Payer,
        association: Option<u32>,
        started_at: UnixSeconds,
    ) -> NodeId {
        let mut lives = self.lives_of(payer);
        let is_cut_off = |life: &Life| life.removed_at > Some(started_at);
        let by_id = lives.clone().find(|(_, life)| life.id.is_some() && life.id == association);
        match by_id.or_else(|| {
            lives.find(|(key, life)| is_cut_off(life) || self.by_key.contains_key(*key))
        }) {
            None => self.place(payer),
            Some((key, life)) => (self.by_key.get(key).copied().filter(|_| !is_cut_off(life)))
                .unwrap_or_else(|| self.nearest_account(payer)),
        }
    }

    /// Whether `name` is that of an association that has shares.
    pub fn has(&self, name: &str) -> bool {
        self.nodes[1..].iter().any(|node| is_named(&node.fact, name))
    }

    /// Sums amounts up the tree. The result is indexed by `NodeId`, and each entry includes all
    /// that is below it.
    pub fn sum(&self, amounts: impl IntoIterator<Item = (NodeId, f64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.nodes.len()];
        amounts.into_iter().for_each(|(id, amount)| sums[id] += amount);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            node.parent.into_iter().for_each(|parent| sums[parent] += sums[id]);
        }
        sums
    }
}

fn is_named(fact: &AssociationFact, text: &str) -> bool {
    name(fact).eq_ignore_ascii_case(text)
}

/// Why some associations are not connected to the root: a missing account or parent, or a loop.
fn why_disconnected(facts: &[AssociationFact]) -> Option<Obstacle> {
    let accounts: HashMap<&str, _> =
        facts.iter().filter(|fact| fact.user.is_none()).map(|it| (&*it.account, it)).collect();
    let gap = facts.iter().find_map(|fact| match above(fact) {
        None => Some(format!("the parent of account {}", fact.account)),
        Some(account) => (!accounts.contains_key(account)).then(|| format!("account {account}")),
    });
    gap.map(Obstacle::Lacking).or_else(|| Some(Obstacle::Tangled(facts.first()?.account.clone())))
}
