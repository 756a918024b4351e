//! Finding where a controller's fair-share usage differs from the ledger's, and why.
//!
//! Some difference is normal. Let P be the controller's calculation period, and d the decay factor
//! per second. The controller decays each second of usage as if it were between P younger and 2P
//! older than it is, and has not yet charged up to P of each running job. So if the ledger's usage
//! is U, of which R is from the last P of running jobs, the controller's lies between (U − R)·d^2P
//! and U·d^−P.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_events::ListedUsage;
use sledger_rollup::{Payer, Period};
use sledger_slurm::time::UnixSeconds;

use crate::{Book, NodeId, Tree, truncated};

/// The allowance for a recalculation that comes late, or a listing that is older than its
/// timestamp.
pub const SLACK_S: i64 = 5;
/// The relative tolerance, since a billing's fraction may be computed from a rounded amount of
/// memory.
const ROUNDING: f64 = 1e-3;

/// The fields of a run that are needed to explain a difference.
pub struct Charge {
    pub job: String,
    pub payer: Payer,
    pub association: Option<u32>,
    pub held: Period,
    pub has_ended: bool,
    pub billing_rate: f64,
    pub is_refunded: bool,
    pub is_corrected: bool,
    /// The account that the controller charged, if a correction has moved it.
    pub recorded_account: Option<String>,
}

impl Charge {
    fn place(&self, tree: &Tree) -> NodeId {
        tree.place_run(&self.payer, self.association, self.held.start)
    }
}

/// One row of a controller's listing, beside the ledger's.
pub struct Pair {
    /// Several, if the listing does not tell a user's partitions apart.
    pub nodes: Vec<NodeId>,
    /// Its position in the listing.
    pub listed_at: usize,
    pub ledger: f64,
    pub controller: u64,
    /// The lowest and highest usage that the controller can have and still agree with the ledger.
    pub expected: (f64, f64),
}

impl Pair {
    pub fn differs(&self) -> bool {
        !(self.expected.0..=self.expected.1).contains(&(self.controller as f64))
    }

    /// What the controller lacks; negative if it has more.
    pub fn missing(&self) -> i128 {
        i128::from(truncated(self.ledger)) - i128::from(self.controller)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Corrected,
    NoMultifactor,
    NoLimits,
    UnknownUsageFactor,
    Forgotten,
    NotInLedger,
}

impl Cause {
    pub fn summary(self) -> &'static str {
        match self {
            Self::Corrected => "jobs were corrected in the ledger",
            Self::NoMultifactor => "PriorityType is priority/basic",
            Self::NoLimits => "AccountingStorageEnforce lacks limits",
            Self::UnknownUsageFactor => "a QOS's UsageFactor is unknown",
            Self::Forgotten => "the controller's usage was reset or lost",
            Self::NotInLedger => "the ledger lacks jobs, or facts that weigh them",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Corrected => {
                "Corrections do not change the controller's usage. Use `sledger feed` to make job priorities follow the ledger."
            }
            Self::NoMultifactor => {
                "The controller then keeps no usage. Set PriorityType=priority/multifactor in slurm.conf."
            }
            Self::NoLimits => {
                "The controller then never charges what a job ran after the last recalculation, so a short job can be free. Add limits to AccountingStorageEnforce in slurm.conf, and restart slurmctld."
            }
            Self::UnknownUsageFactor => "Import the output of `sacctmgr -P show qos`.",
            Self::Forgotten => {
                "This happens after `sacctmgr modify ... set RawUsage=0`, `slurmctld -c` or the loss of StateSaveLocation. Slurm cannot load usage back into the controller. Use `sledger feed` to make job priorities follow the ledger."
            }
            Self::NotInLedger => {
                "Run `sledger collect`, and `sledger verify --against-slurm PERIOD` for the time since usage was last reset."
            }
        }
    }
}

/// A difference that is not explained by a difference in an association further down the tree.
pub struct Difference<'a> {
    pub pair: &'a Pair,
    pub cause: Cause,
    /// The runs that may account for it, each with the most usage that it can explain, largest
    /// first.
    pub jobs: Vec<(&'a Charge, f64)>,
}

impl Difference<'_> {
    /// Whether it raises `usage-not-charged`.
    pub fn is_uncharged(&self) -> bool {
        self.pair.missing() > 0 && self.cause != Cause::Corrected
    }
}

pub struct Drift<'a> {
    book: &'a Book,
    /// In the tree's order.
    pub pairs: Vec<Pair>,
    /// The listed associations that the ledger does not have.
    pub unknown: Vec<String>,
}

/// The controller may not have fully charged, at `at`, a run that ended after this time.
pub fn running_since(at: UnixSeconds) -> UnixSeconds {
    at - SLACK_S
}

impl<'a> Drift<'a> {
    /// `charges` has at least the runs that have not ended, ended after `running_since`, or ran in
    /// the policy's `doubtful_span`.
    pub fn new(book: &'a Book, listing: &[ListedUsage], charges: &[Charge]) -> Self {
        let (tree, policy, at) = (&book.tree, &book.policy, book.at);
        let period_s = book.settings().calc_period_s + SLACK_S;
        let (last_period, remembered) = (at - period_s..at, policy.remembered(at));
        let running = charges.iter().filter(|run| {
            !run.is_refunded && (!run.has_ended || run.held.end >= running_since(at))
        });
        let sum = |usage: &dyn Fn(&Charge) -> f64| {
            tree.sum(running.clone().map(|run| (run.place(tree), usage(run))))
        };
        let unticked = sum(&|run| book.usage_of(run, &run.held, &last_period));
        // A run may have gone on after its last sign of life.
        let unseen = sum(&|run| match run.has_ended {
            true => 0.0,
            false => book.usage_of(run, &(run.held.end..at), &remembered),
        });
        let doubt = |run: &Charge| {
            run.billing_rate * policy.doubt(run.payer.qos.as_deref(), &run.held, &remembered)
        };
        let doubtful = tree.sum(charges.iter().map(|run| (run.place(tree), doubt(run))));
        // The controller applies a reset only at its next recalculation, so just after one it may
        // still have any amount.
        let is_just_reset = remembered.start > at - period_s;
        let aged = policy.remaining(&last_period);

        let (rows, unknown) = rows_by_nodes(book, listing);
        let pairs = rows.into_iter().map(|(nodes, listed_at)| {
            let controller = listing[listed_at].raw_usage;
            let of = |amounts: &[f64]| nodes.iter().map(|&id| amounts[id]).sum::<f64>();
            let ledger = of(&book.raw_usage);
            let least = (ledger - of(&unticked) - of(&doubtful)) * aged * aged * (1.0 - ROUNDING);
            let most = (ledger + of(&unseen) + of(&doubtful)) / aged * (1.0 + ROUNDING);
            let expected =
                (least - nodes.len() as f64, if is_just_reset { f64::MAX } else { most + 1.0 });
            Pair { nodes, listed_at, ledger, controller, expected }
        });
        Self { book, pairs: pairs.collect(), unknown }
    }

    /// The pairs that differ, except for accounts that have a differing association below them.
    pub fn deepest(&self) -> Vec<&Pair> {
        let (tree, differing) = (&self.book.tree, self.pairs.iter().filter(|pair| pair.differs()));
        let above: BTreeSet<NodeId> =
            differing.clone().flat_map(|pair| tree.ancestors(pair.nodes[0])).collect();
        differing.filter(|pair| !above.contains(&pair.nodes[0])).collect()
    }

    /// Finds the likely cause of each difference. `charges` must include the corrected runs of the
    /// `deepest` pairs. `has_all` is true if it includes all their other runs too.
    pub fn explain<'b>(&'b self, charges: &'b [Charge], has_all: bool) -> Vec<Difference<'b>> {
        let (tree, pairs) = (&self.book.tree, self.deepest());
        let mut runs: BTreeMap<NodeId, Vec<&Charge>> =
            pairs.iter().flat_map(|pair| &pair.nodes).map(|&id| (id, Vec::new())).collect();
        for run in charges {
            let moved_from = run.recorded_account.as_deref().map(|account| {
                tree.place(&Payer { account: Some(account.into()), ..run.payer.clone() })
            });
            let places = [run.place(tree)].into_iter().chain(moved_from);
            for id in places.flat_map(|id| tree.ancestors(id).chain([id])).unique() {
                runs.entry(id).and_modify(|runs| runs.push(run));
            }
        }
        let explain = |pair: &'b Pair| {
            let own = pair.nodes.iter().flat_map(|id| &runs[id]).copied().collect_vec();
            let (cause, mut jobs) = self.diagnose(pair, &own, has_all);
            jobs.retain(|(_, usage)| *usage >= 0.5);
            jobs.sort_by(|a, b| b.1.total_cmp(&a.1));
            Difference { pair, cause, jobs }
        };
        pairs.into_iter().map(explain).collect()
    }

    fn diagnose<'b>(
        &self,
        pair: &Pair,
        runs: &[&'b Charge],
        has_all: bool,
    ) -> (Cause, Vec<(&'b Charge, f64)>) {
        let (book, policy) = (self.book, &self.book.policy);
        let remembered = policy.remembered(book.at);
        let whole = |run: &&'b Charge| (*run, book.usage_of(run, &run.held, &remembered));
        let total = |jobs: &[(&Charge, f64)]| jobs.iter().map(|(_, usage)| usage).sum::<f64>();
        let charged = runs.iter().filter(|run| !run.is_refunded);
        let corrected = runs.iter().filter(|run| run.is_corrected).map(whole);
        if pair.missing() < 0 {
            let jobs = corrected.filter(|(_, usage)| *usage > 0.0).collect_vec();
            // We know how much usage a refund or a move removed, but not how much any other
            // correction did.
            let is_exact =
                jobs.iter().all(|(run, _)| run.is_refunded || run.recorded_account.is_some());
            let reach = (pair.expected.1 + total(&jobs)) * (1.0 + ROUNDING)
                / policy.remaining(&(book.at - book.settings().calc_period_s..book.at));
            return match is_exact && reach < pair.controller as f64 || jobs.is_empty() {
                true => (Cause::NotInLedger, Vec::new()),
                false => (Cause::Corrected, jobs),
            };
        }
        let unexplained = pair.expected.0 - pair.controller as f64;
        let corrected = corrected.filter(|(run, _)| !run.is_refunded).collect_vec();
        if !book.settings().is_multifactor {
            return (Cause::NoMultifactor, charged.map(whole).collect());
        }
        if total(&corrected) >= unexplained {
            return (Cause::Corrected, corrected);
        }
        let last_slices = charged
            .clone()
            .filter(|run| run.has_ended && run.held.end <= book.at)
            .filter_map(|run| {
                let settings = Some(policy.at(run.held.end)).filter(|it| !it.enforces_limits)?;
                let start = run.held.start.max(run.held.end - settings.calc_period_s - SLACK_S);
                Some((*run, book.usage_of(run, &(start..run.held.end), &remembered)))
            });
        let last_slices = last_slices.collect_vec();
        let is_possible = match has_all {
            true => total(&last_slices) + total(&corrected) >= unexplained,
            false => policy.settings_in(&remembered).any(|settings| !settings.enforces_limits),
        };
        if is_possible {
            return (Cause::NoLimits, last_slices);
        }
        let has_unknown_qos =
            |run: &&&Charge| policy.unknown_qos(run.payer.qos.as_deref()).is_some();
        let unweighed = charged.clone().filter(has_unknown_qos).map(whole).collect_vec();
        if total(&unweighed) >= unexplained {
            return (Cause::UnknownUsageFactor, unweighed);
        }
        let mut left = unexplained;
        let oldest = charged.sorted_by_key(|run| run.held.start).map(whole);
        let forgotten = oldest.take_while_inclusive(|(_, usage)| {
            left -= usage;
            left > 0.0
        });
        (Cause::Forgotten, forgotten.collect())
    }
}

impl Book {
    fn usage_of(&self, run: &Charge, part: &Period, window: &Period) -> f64 {
        run.billing_rate * self.policy.accrued(run.payer.qos.as_deref(), part, window)
    }
}

/// Maps each listed row's associations to the row's position. Also returns the names of the rows
/// that match no association.
fn rows_by_nodes(
    book: &Book,
    listing: &[ListedUsage],
) -> (BTreeMap<Vec<NodeId>, usize>, Vec<String>) {
    let users = book.tree.nodes.iter().enumerate().filter_map(|(id, node)| {
        Some(((node.fact.account.to_lowercase(), node.fact.user.as_ref()?.to_lowercase()), id))
    });
    let (users, mut rows, mut unknown) = (users.into_group_map(), BTreeMap::new(), Vec::new());
    for (at, ListedUsage { account, user, partition, .. }) in listing.iter().enumerate() {
        let nodes = match (user, partition) {
            (Some(user), None) => {
                users.get(&(account.to_lowercase(), user.to_lowercase())).cloned()
            }
            _ => book.tree.find(account, user.as_deref(), partition.as_deref()).map(|id| vec![id]),
        };
        match nodes {
            Some(nodes) => _ = rows.insert(nodes, at),
            None => unknown.push([Some(account), user.as_ref()].iter().flatten().join("/")),
        }
    }
    (rows, unknown)
}
