//! Standing rules, which also hold for records that arrive later.

use anyhow::{Result, bail};
use sledger_events::{Action, GresAlias, SetNodeGres};
use sledger_slurm::billing::Weights;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{digits, gres, hostlist, tres};
use sledger_store::{RunFilter, Store};

use super::{Addressed, Signature};
use crate::context::{Context, Period, known_cluster, usage};

#[derive(clap::Args)]
struct Cluster {
    /// The cluster, if the ledger has several
    #[arg(long)]
    cluster: Option<String>,
}

impl Cluster {
    fn name(&self, store: &Store) -> Result<String> {
        match (known_cluster(store, self.cluster.as_deref())?, &store.cluster_names()?[..]) {
            (Some(name), _) => Ok(name),
            (None, [only]) => Ok(only.clone()),
            (None, []) => bail!("the ledger is empty. Import something first"),
            (None, all) => {
                Err(usage(format!("choose a cluster with --cluster: {}", all.join(", "))))
            }
        }
    }
}

/// A rule may be for records that are yet to come, but a slip in a name is likelier.
fn warn_if_idle(filter: RunFilter, name: &str, store: &Store) -> Result<()> {
    if !store.has_runs(&filter)? {
        tracing::warn!("no job in the ledger has run on {name}");
    }
    Ok(())
}

/// A rule that reaches back for ever is rarely meant, so its start must be given.
fn starting_period(
    period: &Period,
    context: &Context,
) -> Result<(UnixSeconds, Option<UnixSeconds>)> {
    let (from, to) = period.read(context)?;
    Ok((from.ok_or_else(|| usage("say with --from when this began"))?, to))
}

#[derive(clap::Args)]
pub struct Alias {
    /// What records say: a name, a hash, a TRES id, or name:type
    alias: String,

    /// What it stands for, such as gpu or gpu:v100
    name: String,

    #[command(flatten)]
    cluster: Cluster,

    #[command(flatten)]
    pub signature: Signature,
}

impl Alias {
    pub fn action(&self, store: &Store) -> Result<Addressed> {
        let [alias, name] = [&self.alias, &self.name].map(|text| {
            let text = text.strip_prefix("gres/").unwrap_or(text).to_lowercase();
            let is_word = |word: &str| {
                !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_.-+".contains(c))
            };
            match text.split(':').count() <= 2 && text.split(':').all(is_word) {
                true => Ok(text),
                false => Err(usage(format!("{text:?} is not a GRES such as gpu or gpu:v100"))),
            }
        });
        let (alias, name) = (alias?, name?);
        // A total already includes its types, so turning one into the other would count them twice.
        if alias.contains(':') != name.contains(':') && digits::<u32>(&alias).is_none() {
            return Err(usage(
                "give a type on both sides or on neither. To say which model nodes had, use `sledger correct node`",
            ));
        }
        Ok((self.cluster.name(store)?, Action::GresAlias(GresAlias { alias, name })))
    }
}

#[derive(clap::Args)]
pub struct Node {
    /// A host list, such as gpu[01-04]
    nodes: String,

    /// All that each of them had, such as gpu:v100:4; or none
    #[arg(long)]
    gres: String,

    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    cluster: Cluster,

    #[command(flatten)]
    pub signature: Signature,
}

impl Node {
    pub fn action(&self, store: &Store, context: &Context) -> Result<Addressed> {
        let nodes = hostlist::expand(&self.nodes).map_err(usage)?;
        let list = gres::parse(&self.gres).map_err(usage)?;
        if let Some(first) = list.first().filter(|_| list.iter().all(|gres| gres.name != "gpu")) {
            tracing::warn!(
                "this says that the nodes had no GPU. If {0} is a GPU model, write gpu:{0}",
                first.name
            );
        }
        warn_if_idle(
            RunFilter { nodes: Some(nodes.into_iter().collect()), ..RunFilter::default() },
            &self.nodes,
            store,
        )?;
        let (valid_from, valid_until) = starting_period(&self.period, context)?;
        let set = SetNodeGres {
            nodes: self.nodes.clone(),
            gres: self.gres.clone(),
            valid_from,
            valid_until,
        };
        Ok((self.cluster.name(store)?, Action::SetNodeGres(set)))
    }
}

#[derive(clap::Args)]
pub struct Rebill {
    /// Only this partition
    #[arg(long)]
    partition: Option<String>,

    /// TRESBillingWeights, such as CPU=1,Mem=0.25G,GRES/gpu=8 [default: each partition's own]
    #[arg(long)]
    weights: Option<String>,

    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    cluster: Cluster,

    #[command(flatten)]
    pub signature: Signature,
}

impl Rebill {
    pub fn action(&self, store: &Store, context: &Context) -> Result<Addressed> {
        let weights: Weights =
            self.weights.as_deref().unwrap_or_default().parse().map_err(usage)?;
        if let Some(name) = weights.names().find(|name| !tres::is_allocated(name)) {
            return Err(usage(format!("{name} is not a TRES such as cpu, mem, node or gres/gpu")));
        }
        if let Some(partition) = &self.partition {
            warn_if_idle(
                RunFilter { partitions: vec![partition.clone()], ..RunFilter::default() },
                partition,
                store,
            )?;
        }
        let (valid_from, valid_until) = starting_period(&self.period, context)?;
        let rebill = sledger_events::Rebill {
            partition: self.partition.clone(),
            tres_billing_weights: self.weights.clone(),
            valid_from,
            valid_until,
        };
        Ok((self.cluster.name(store)?, Action::Rebill(rebill)))
    }
}
