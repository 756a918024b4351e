//! Standing rules, which also hold for records that arrive later.

use anyhow::{Result, bail, ensure};
use sledger_events::{Action, GresAlias, SetNodeGres};
use sledger_ledger::Writer;
use sledger_slurm::billing::Weights;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{digits, gres, hostlist, tres};
use sledger_store::{Named, RunFilter, Store};

use super::names::Novelty;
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
    novelty: Novelty,

    #[command(flatten)]
    pub signature: Signature,
}

impl Alias {
    pub fn action(&self, writer: &Writer) -> Result<Addressed> {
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
        let cluster = self.cluster.name(writer.store())?;
        // A hash or an id is no name.
        let named = [&alias, &name].into_iter().filter(|name| digits::<u32>(name).is_none());
        let named: Vec<String> = named.map(|name| format!("gres/{name}")).collect();
        self.novelty.check(Named::Tres, &named, Some(&cluster), writer)?;
        Ok((cluster, Action::GresAlias(GresAlias { alias, name })))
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
    novelty: Novelty,

    #[command(flatten)]
    pub signature: Signature,
}

impl Node {
    pub fn action(&self, writer: &Writer, context: &Context) -> Result<Addressed> {
        let nodes = hostlist::expand(&self.nodes).map_err(usage)?;
        let list = gres::parse(&self.gres).map_err(usage)?;
        if let Some(first) = list.first().filter(|_| list.iter().all(|gres| gres.name != "gpu")) {
            tracing::warn!(
                "this says that the nodes had no GPU. If {0} is a GPU model, write gpu:{0}",
                first.name
            );
        }
        let cluster = self.cluster.name(writer.store())?;
        let is_listed = nodes.iter().any(|node| writer.sites().get(&cluster).has_node(node));
        let on_them = RunFilter {
            cluster: Some(cluster.clone()),
            nodes: Some(nodes.into_iter().collect()),
            ..RunFilter::default()
        };
        ensure!(
            self.novelty.new || is_listed || writer.store().has_runs(&on_them)?,
            "the ledger has never seen the nodes {}. If they are new, add --new",
            self.nodes
        );
        let (valid_from, valid_until) = starting_period(&self.period, context)?;
        let set = SetNodeGres {
            nodes: self.nodes.clone(),
            gres: self.gres.clone(),
            valid_from,
            valid_until,
        };
        Ok((cluster, Action::SetNodeGres(set)))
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
    novelty: Novelty,

    #[command(flatten)]
    pub signature: Signature,
}

impl Rebill {
    pub fn action(&self, writer: &Writer, context: &Context) -> Result<Addressed> {
        let weights: Weights =
            self.weights.as_deref().unwrap_or_default().parse().map_err(usage)?;
        if let Some(name) = weights.names().find(|name| !tres::is_allocated(name)) {
            return Err(usage(format!("{name} is not a TRES such as cpu, mem, node or gres/gpu")));
        }
        let cluster = self.cluster.name(writer.store())?;
        let weighted: Vec<String> = weights.names().map(String::from).collect();
        self.novelty.check(Named::Partition, &self.partition, Some(&cluster), writer)?;
        self.novelty.check(Named::Tres, &weighted, Some(&cluster), writer)?;
        let (valid_from, valid_until) = starting_period(&self.period, context)?;
        let rebill = sledger_events::Rebill {
            partition: self.partition.clone(),
            tres_billing_weights: self.weights.clone(),
            valid_from,
            valid_until,
        };
        Ok((cluster, Action::Rebill(rebill)))
    }
}
