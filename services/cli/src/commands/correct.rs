//! `sledger correct`.

use sledger_api::requests::{
    AliasGres, CorrectJob, ListCorrections, MergeNames, MoveRuns, RebillRuns, RefundRuns,
    RetractImport, RunChoice, StateNodeGres, UndoCorrection, WhichRuns,
};
use sledger_api::{Clock, Error, Result};
use sledger_events::Renamed;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_slurm::state::State;
use sledger_slurm::tres;

use super::decision;
use crate::options::{NewNames, Output, Period, SignatureArgs};
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set a job's account, TRES or end
    Job(Job),
    /// Take a job, or a selection of jobs, out of usage
    Refund {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        signature: SignatureArgs,
    },
    /// Charge a job, or a selection of jobs, to another account
    Move {
        /// The account to charge
        #[arg(long, value_name = "ACCOUNT")]
        into: AccountName,
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        names: NewNames,
        #[command(flatten)]
        signature: SignatureArgs,
    },
    /// Read one name as another, in past and future records, so that the two become one
    Rename {
        /// What the names are of
        of: Named,
        /// The name that disappears
        old: String,
        /// The name to read it as
        #[arg(value_name = "NEW")]
        new_name: String,
        /// Rename a user or an account only on this cluster
        #[arg(long)]
        cluster: Option<ClusterName>,
        #[command(flatten)]
        names: NewNames,
        #[command(flatten)]
        signature: SignatureArgs,
    },
    /// Read one GRES name as another, in past and future records
    Alias {
        /// What records say: a name, a hash, a TRES id, or name:type
        alias: String,
        /// What it stands for, such as gpu or gpu:v100
        name: String,
        #[command(flatten)]
        rule: Rule,
    },
    /// State which GRES nodes had during a period
    Node {
        /// A host list, such as gpu[01-04]
        nodes: String,
        /// All that each of them had, such as gpu:v100:4; or none
        #[arg(long)]
        gres: String,
        #[command(flatten)]
        period: Period,
        #[command(flatten)]
        rule: Rule,
    },
    /// Compute billing anew for the runs that start in a period
    Rebill {
        /// Only this partition
        #[arg(long)]
        partition: Option<String>,
        /// TRESBillingWeights, such as CPU=1,Mem=0.25G,GRES/gpu=8 [default: each partition's own]
        #[arg(long)]
        weights: Option<String>,
        #[command(flatten)]
        period: Period,
        #[command(flatten)]
        rule: Rule,
    },
    /// Withdraw a whole import
    Retract {
        /// Its number, as `sledger status` shows it
        import: u32,
        #[command(flatten)]
        signature: SignatureArgs,
    },
    /// Cancel a correction
    Undo {
        /// Its id, or the start of that, as `sledger correct list` shows it
        id: String,
        #[command(flatten)]
        signature: SignatureArgs,
    },
    /// List all corrections
    List(Output),
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Named {
    User,
    Account,
    Cluster,
}

#[derive(clap::Args)]
pub struct Rule {
    /// The cluster, if the ledger has several
    #[arg(long)]
    cluster: Option<ClusterName>,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

impl Command {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let decision = match self {
            Self::List(output) => return shell.list(&ListCorrections, output.format),
            Self::Job(job) => shell.ask(&job.request(&shell.clock)?),
            Self::Refund { selection, signature } => shell.ask(&RefundRuns {
                which: selection.which(&shell.clock)?,
                signature: signature.read(),
            }),
            Self::Move { into, selection, names, signature } => shell.ask(&MoveRuns {
                which: selection.which(&shell.clock)?,
                into: into.clone(),
                allows_new_names: names.new,
                signature: signature.read(),
            }),
            Self::Rename { of, old, new_name, cluster, names, signature } => {
                shell.ask(&MergeNames {
                    of: match of {
                        Named::User => Renamed::User,
                        Named::Account => Renamed::Account,
                        Named::Cluster => Renamed::Cluster,
                    },
                    former: old.clone(),
                    name: new_name.clone(),
                    cluster: cluster.clone(),
                    allows_new_names: names.new,
                    signature: signature.read(),
                })
            }
            Self::Alias { alias, name, rule } => shell.ask(&AliasGres {
                alias: alias.clone(),
                name: name.clone(),
                cluster: rule.cluster.clone(),
                allows_new_names: rule.names.new,
                signature: rule.signature.read(),
            }),
            Self::Node { nodes, gres, period, rule } => shell.ask(&StateNodeGres {
                nodes: nodes.clone(),
                gres: gres.clone(),
                period: period.read(&shell.clock)?,
                cluster: rule.cluster.clone(),
                allows_new_names: rule.names.new,
                signature: rule.signature.read(),
            }),
            Self::Rebill { partition, weights, period, rule } => shell.ask(&RebillRuns {
                partition: partition.clone(),
                weights: weights.clone(),
                period: period.read(&shell.clock)?,
                cluster: rule.cluster.clone(),
                allows_new_names: rule.names.new,
                signature: rule.signature.read(),
            }),
            Self::Retract { import, signature } => {
                shell.ask(&RetractImport { import: *import, signature: signature.read() })
            }
            Self::Undo { id, signature } => {
                shell.ask(&UndoCorrection { id: id.clone(), signature: signature.read() })
            }
        };
        decision::print(&decision?, shell)
    }
}

#[derive(clap::Args)]
struct Choice {
    /// The job's cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Which run, if the id has several: its number among the candidates that are shown
    #[arg(long, value_name = "N")]
    run: Option<usize>,

    /// Every run that has the id: each requeue, array task and component
    #[arg(long, conflicts_with = "run")]
    all_runs: bool,
}

impl Choice {
    fn runs(&self) -> RunChoice {
        match self.run {
            Some(number) => RunChoice::Numbered(number),
            None if self.all_runs => RunChoice::All,
            None => RunChoice::TheOnlyOne,
        }
    }
}

#[derive(clap::Args)]
pub struct Job {
    /// The job as sacct prints it, or its raw id
    job: String,

    /// account=NAME, end=TIME, or tres=LIST such as tres=cpu=4,gres/gpu:a100=2
    #[arg(long, required = true, value_name = "FIELD=VALUE")]
    set: Vec<String>,

    #[command(flatten)]
    choice: Choice,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

impl Job {
    fn request(&self, clock: &Clock) -> Result<CorrectJob> {
        let (mut account, mut tres, mut ended_at) = (None, Vec::new(), None);
        for item in &self.set {
            let pair = item.split_once('=').filter(|(_, value)| !value.trim().is_empty());
            let (field, value) = pair
                .ok_or_else(|| Error::invalid(&format!("--set {item}"), "expected FIELD=VALUE"))?;
            match (field.trim().to_lowercase().as_str(), value.trim()) {
                ("account", value) => account = Some(AccountName::new(value)),
                ("end" | "ended_at", value) => ended_at = Some(clock.parse("--set end", value)?),
                ("tres" | "alloctres" | "alloc_tres", value) => tres.push(value),
                (field, _) if tres::is_allocated(field) => tres.push(item),
                (field, _) => {
                    return Err(Error::invalid(
                        &format!("--set {field}"),
                        "only account, tres and end can be set",
                    ));
                }
            }
        }
        Ok(CorrectJob {
            job: self.job.clone(),
            cluster: self.choice.cluster.clone(),
            runs: self.choice.runs(),
            account,
            tres: (!tres.is_empty()).then(|| tres.join(",")),
            ended_at,
            allows_new_names: self.names.new,
            signature: self.signature.read(),
        })
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("conditions").required(true).multiple(true).args(["jobs", "account", "user", "partition", "qos", "state", "node", "from", "to"]))]
pub struct Selection {
    /// Jobs as sacct prints them, or raw ids
    #[arg(value_name = "JOB")]
    jobs: Vec<String>,

    /// Only runs of these accounts
    #[arg(long, value_delimiter = ',')]
    account: Vec<AccountName>,

    /// Only runs of these users
    #[arg(long, value_delimiter = ',')]
    user: Vec<UserName>,

    /// Only runs in these partitions
    #[arg(long, value_delimiter = ',')]
    partition: Vec<String>,

    /// Only runs with these QOS
    #[arg(long, value_delimiter = ',')]
    qos: Vec<String>,

    /// Only runs in these states, such as NODE_FAIL
    #[arg(long, value_delimiter = ',')]
    state: Vec<State>,

    /// Only runs that had any of these nodes
    #[arg(long, value_name = "HOSTLIST")]
    node: Option<String>,

    /// A run that was running at any time in the period is meant whole.
    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    choice: Choice,
}

impl Selection {
    fn which(&self, clock: &Clock) -> Result<WhichRuns> {
        Ok(WhichRuns {
            jobs: self.jobs.clone(),
            runs: self.choice.runs(),
            cluster: self.choice.cluster.clone(),
            accounts: self.account.clone(),
            users: self.user.clone(),
            partitions: self.partition.clone(),
            qos: self.qos.clone(),
            states: self.state.clone(),
            nodes: self.node.clone(),
            period: self.period.read(clock)?,
        })
    }
}
