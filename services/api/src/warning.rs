//! What a caller should know beside an answer: what it leaves out, and what it rests on.
//!
//! As with errors, the kinds and values are for programs, and the sentences may change.

use std::fmt;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sledger_billing::budget::limits::Unenforced;
use sledger_billing::{Doubt, Quantity};
use sledger_events::{Evidence, EvidenceKind};
use sledger_fairshare::Assumption;
use sledger_fairshare::drift::Cause;
use sledger_normalizer::Kind;
use sledger_rollup::Month;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_slurm::time;
use sledger_words::{counted, with_hint};

use crate::moment::{Moment, Zone};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Warning {
    // About figures.
    Doubt(ClusterDoubt),
    StatementBasis(StatementBasis),
    OnlyOwnJobs {
        login: UserName,
    },
    UsageLeftOut {
        cluster: ClusterName,
        quantity: Quantity,
        runs: u64,
    },
    /// Between these two days, some usage had no price at all.
    CostLeftOut {
        cluster: ClusterName,
        first_day: String,
        last_day: String,
    },
    /// Utilization has nothing of a cluster whose capacity in the period is unknown.
    CapacityUnknown {
        cluster: ClusterName,
    },
    /// These accounts have running jobs with no time limit, of which nothing is shown as held.
    HoldsLeftOut {
        accounts: u64,
        example: String,
    },
    /// Something else has set these limits, so they enforce no budget.
    LimitsLeftAlone {
        limits: u64,
        example: String,
    },
    /// A grant has a limit, which some jobs get past.
    Loophole {
        grant: Unenforced,
    },
    /// This partition, and perhaps others, has a billing weight for a type of GRES.
    BilledByType {
        partition: String,
    },
    /// What a grant's terms were, in words.
    TermsReplaced {
        former: String,
    },
    /// A QOS changes how Slurm applies an association's GrpTRESMins.
    QosWeakensLimits {
        qos: String,
        effect: QosEffect,
    },
    /// The period that a report is compared with.
    ComparedWith {
        from: Moment,
        to: Moment,
    },
    /// The list goes on, on a page that begins `after` this.
    MoreRuns {
        after: String,
    },
    /// The invoices lack what the centre has not said of itself.
    CentreUndescribed {
        lacks: Vec<String>,
    },
    /// One invoice is for more than one charge code.
    CodeChanged {
        account: String,
        month: Month,
    },
    /// The folder has these files too, which are not among the invoices just written.
    OtherFiles {
        folder: String,
        count: u64,
        example: String,
    },
    AccountHasNoJobs {
        account: AccountName,
        only_visible: bool,
    },
    /// Some runs lack the `columns` that the checks for these findings need.
    NotChecked {
        findings: Vec<Kind>,
        runs: u64,
        columns: String,
    },
    FairShareAssumption {
        cluster: ClusterName,
        assumption: Assumption,
    },
    RunsLeftOutOfShares {
        cluster: ClusterName,
        runs: u64,
    },

    // About decisions.
    AttributeInClosedMonth {
        cluster: ClusterName,
        month: Month,
    },
    UnknownPis {
        count: u64,
        example: String,
    },
    InvoicesVoided {
        count: u64,
        first: String,
        last: String,
    },
    PriceInClosedMonth {
        cluster: ClusterName,
        month: Month,
    },
    NodesWithoutGpus {
        gres: String,
    },

    // About imports. A line of 0 is not known.
    RowRejected {
        file: String,
        line: u64,
        reason: String,
    },
    RejectedRowsKept {
        import: u32,
    },
    EndsInMidLine {
        file: String,
    },
    RequeuesMissing {
        file: String,
        jobs: u64,
        example: u32,
    },
    ShortJobsAreFree {
        file: String,
    },
    OwnClusterKept {
        clusters: Vec<ClusterName>,
    },
    ClusterUnnamed {
        cluster: ClusterName,
    },
    UnnamedClusterExists {
        cluster: ClusterName,
    },
    RowsWithoutTimes {
        rows: u64,
    },
    ValuesCut {
        columns: Vec<String>,
    },
    RowsAmbiguous {
        rows: u64,
    },
    /// The ledger in `file` has retracted records that these earlier imports of it may have brought.
    CopiesRetracted {
        file: String,
        imports: Vec<u32>,
    },
    InventoryTooLate {
        records: u64,
    },

    // About feeding.
    FairShareCountsTwice {
        weight: u32,
    },
    SiteFactorPlugin {
        plugin: String,
    },
    JobsNotFed {
        obstacle: FeedObstacle,
        jobs: u64,
        example: u32,
    },

    StoreRebuilt {
        cause: String,
    },
    /// What sacct, sreport or sshare says on standard error, which is text by their contract.
    SlurmCommand {
        severity: Severity,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Nothing is wrong.
    Note,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterDoubt {
    pub cluster: ClusterName,
    pub timezone: Zone,
    #[serde(flatten)]
    pub doubt: Doubt,
}

/// Whether a cluster's month is closed, and how far it is known to be complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StatementBasis {
    pub cluster: ClusterName,
    pub month: Month,
    pub timezone: Zone,
    /// When and by whom, if it is closed.
    pub closed: Option<(Moment, String)>,
    pub closing_reason: Option<String>,
    /// `None` if its closing does not say.
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeedObstacle {
    UnknownAssociation,
    SiteFactorHidden,
    SetByOther,
    /// The same, in an undo, which has no way to overrule it.
    ChangedByOther,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum QosEffect {
    #[strum(to_string = "has its own GrpTRESMins, which overrules an association's for those TRES")]
    OwnLimit,
    #[strum(
        to_string = "has a UsageFactor below 1, so Slurm sets aside too little for its running jobs"
    )]
    LowUsageFactor,
    #[strum(
        to_string = "has DenyOnLimit, so a job that does not fit is rejected, and one with no time limit is given one that does"
    )]
    DenyOnLimit,
}

impl Warning {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Doubt(about) => about.doubt.code().name(),
            other => other.into(),
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::SlurmCommand { severity, .. } => *severity,
            Self::StatementBasis(_)
            | Self::OnlyOwnJobs { .. }
            | Self::ComparedWith { .. }
            | Self::MoreRuns { .. }
            | Self::TermsReplaced { .. }
            | Self::NotChecked { .. }
            | Self::ClusterUnnamed { .. }
            | Self::CopiesRetracted { .. }
            | Self::InventoryTooLate { .. } => Severity::Note,
            _ => Severity::Warning,
        }
    }

    /// What is the matter, and what to do about it.
    pub fn sentence(&self) -> String {
        with_hint(self.message(), self.hint())
    }

    pub fn message(&self) -> String {
        match self {
            Self::Doubt(ClusterDoubt { cluster, timezone, doubt }) => {
                format!("{cluster}: {}", doubt.message(&or_utc(timezone)))
            }
            Self::StatementBasis(basis) => basis.lines().join("\n"),
            Self::OnlyOwnJobs { login } => format!(
                "this covers only the jobs of {login}, and the accounts that they coordinate or are the PI of"
            ),
            Self::UsageLeftOut { cluster, quantity, runs } => {
                format!("{cluster}: {}", quantity.left_out(*runs))
            }
            Self::CostLeftOut { cluster, first_day, last_day } => {
                format!(
                    "{cluster}: cost leaves out usage that has no price, between {first_day} and {last_day}"
                )
            }
            Self::CapacityUnknown { cluster } => {
                format!(
                    "{cluster}: utilization leaves it out, since its capacity in the period is unknown"
                )
            }
            Self::HoldsLeftOut { accounts, example } => format!(
                "held leaves out running jobs that have no time limit, in {}, such as {example}",
                counted(*accounts, "account")
            ),
            Self::LimitsLeftAlone { limits, example } => format!(
                "left alone {} that something else has set, such as {example}",
                counted(*limits, "limit")
            ),
            Self::Loophole { grant: Unenforced { account, unit, obstacle } } => {
                format!("{unit} of {account}: {obstacle}")
            }
            Self::BilledByType { partition } => format!(
                "the partition {partition} bills a GRES by its type. A job that names no type is checked against a limit on billing as if that GRES were free"
            ),
            Self::TermsReplaced { former } => format!("these terms take the place of: {former}"),
            Self::QosWeakensLimits { qos, effect } => format!("the QOS {qos} {effect}"),
            Self::ComparedWith { from, to } => format!("the earlier period is from {from} to {to}"),
            Self::MoreRuns { .. } => "there are more runs".into(),
            Self::CentreUndescribed { lacks } => {
                format!("the centre has no {}", lacks.join(" and no "))
            }
            Self::CodeChanged { account, month } => format!(
                "the charge code of {account} changed during {month}. Its invoice has the last one, and total_by_code has each one's part"
            ),
            Self::OtherFiles { folder, count, example } => {
                format!(
                    "{folder} also has {} from before, such as {example}",
                    counted(*count, "file")
                )
            }
            Self::AccountHasNoJobs { account, only_visible: true } => {
                format!("no job that you may see is charged to {account} itself")
            }
            Self::AccountHasNoJobs { account, .. } => {
                format!("no job in the ledger is charged to {account} itself")
            }
            Self::NotChecked { findings, runs, columns } => {
                let names: Vec<&str> = findings.iter().map(|kind| kind.name()).collect();
                format!(
                    "not checked for {}: {} without {columns}",
                    names.join(", "),
                    counted(*runs, "run")
                )
            }
            Self::FairShareAssumption { cluster, assumption } => format!("{cluster}: {assumption}"),
            Self::RunsLeftOutOfShares { cluster, runs } => {
                format!(
                    "{cluster}: usage leaves out {} with no times or no allocation",
                    counted(*runs, "run")
                )
            }
            Self::AttributeInClosedMonth { cluster, month } => format!(
                "{month} is closed for {cluster}. Its reports follow this change, but its invoices stay as they were issued"
            ),
            Self::UnknownPis { count, example } => format!(
                "the ledger has never seen {} named as PI, such as {example}. Only a user of exactly that name can see the account",
                counted(*count, "login")
            ),
            Self::InvoicesVoided { count, first, last } => {
                let numbers =
                    if first == last { first.clone() } else { format!("{first} to {last}") };
                format!(
                    "this voids {}, {numbers}. Tell your finance office",
                    counted(*count, "invoice")
                )
            }
            Self::PriceInClosedMonth { cluster, month } => {
                format!(
                    "{month} is closed for {cluster}. It stays as billed, and the next statement settles any difference"
                )
            }
            Self::NodesWithoutGpus { .. } => "this says that the nodes had no GPU".into(),
            Self::RowRejected { file, line: 0, reason } => format!("{file}: {reason}"),
            Self::RowRejected { file, line, reason } => format!("{file}, line {line}: {reason}"),
            Self::RejectedRowsKept { .. } => "rejected rows are kept".into(),
            Self::EndsInMidLine { file } => {
                format!(
                    "{file} ends in the middle of a line. If it was cut short, its last value may be too"
                )
            }
            Self::RequeuesMissing { file, jobs, example } => format!(
                "{file} seems to have been made without `sacct -D`: it has only the last run of {}, such as {example}",
                counted(*jobs, "requeued job")
            ),
            Self::ShortJobsAreFree { file } => format!("{file}: {}", Cause::NoLimits.summary()),
            Self::OwnClusterKept { clusters } => {
                format!(
                    "records that name their own cluster ({}) went there, and not to --cluster",
                    clusters.join(", ")
                )
            }
            Self::ClusterUnnamed { cluster } => {
                format!("the records name no cluster, so theirs is called \"{cluster}\"")
            }
            Self::UnnamedClusterExists { cluster } => {
                format!("the ledger also has a cluster \"{cluster}\"")
            }
            Self::RowsWithoutTimes { rows } => format!(
                "{} had no times: their usage is in no month, and counts only in a report with no period",
                counted(*rows, "job row")
            ),
            Self::ValuesCut { columns } => format!(
                "sacct cut values of {} to fit their columns, so those are unknown",
                columns.join(", ")
            ),
            Self::RowsAmbiguous { rows } => {
                format!("{} could be read in more than one way", counted(*rows, "row"))
            }
            Self::CopiesRetracted { file, imports } => format!(
                "{file} has retracted other imports than before, so this import replaces {} of it",
                counted(imports.len() as u64, "earlier import")
            ),
            Self::InventoryTooLate { records } => format!(
                "the inventory contradicts the GPU model of {}, but is valid only from a later time",
                counted(*records, "earlier record")
            ),
            Self::FairShareCountsTwice { weight } => {
                format!("PriorityWeightFairshare is {weight}, so fair-share would count twice")
            }
            Self::SiteFactorPlugin { plugin } => {
                format!("PrioritySiteFactorPlugin is {plugin}, which may overwrite what is fed")
            }
            Self::JobsNotFed { obstacle, jobs, example } => {
                let reason = match obstacle {
                    FeedObstacle::UnknownAssociation => "whose association the ledger lacks",
                    FeedObstacle::SiteFactorHidden => {
                        "whose SiteFactor shows only while it is pending and not held"
                    }
                    FeedObstacle::SetByOther | FeedObstacle::ChangedByOther => {
                        "whose SiteFactor something else has set"
                    }
                };
                format!("left alone {}, such as {example}, {reason}", counted(*jobs, "job"))
            }
            Self::StoreRebuilt { cause } => {
                format!("the store is damaged ({cause}), so it will be rebuilt from the journal")
            }
            Self::SlurmCommand { text, .. } => text.clone(),
        }
    }

    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Doubt(about) => about.doubt.hint()?,
            Self::UsageLeftOut { quantity, .. } => quantity.remedy(),
            Self::CapacityUnknown { .. } => {
                "Run `sledger collect`, or import the output of `sacctmgr show event`".into()
            }
            Self::CentreUndescribed { .. } => {
                "Give it with `sledger centre set`. An invoice keeps what was known when its month was closed".into()
            }
            Self::LimitsLeftAlone { .. } => "--overwrite takes such a limit over, and --undo puts it back".into(),
            Self::MoreRuns { after } => format!("Give --limit all, or for the next page --after {after}"),
            Self::BilledByType { .. } => "If you grant cost or billing, have a job_submit plugin require the type".into(),
            Self::OtherFiles { .. } => "Send only those that invoices.csv lists".into(),
            Self::FairShareAssumption { assumption, .. } => assumption.hint()?,
            Self::NodesWithoutGpus { gres } => {
                format!("If {gres} is a GPU model, write gpu:{gres}")
            }
            Self::RejectedRowsKept { import } => format!(
                "To see them: sledger sql 'FROM rejected_rows WHERE import_number = {import}'"
            ),
            Self::RequeuesMissing { .. } => {
                "Dump it again with -D, or their earlier runs are not charged".into()
            }
            Self::ShortJobsAreFree { .. } => Cause::NoLimits.remedy().into(),
            Self::ClusterUnnamed { .. } => "--cluster gives a name".into(),
            Self::UnnamedClusterExists { .. } => {
                "If that is the same one, retract its imports, or its jobs may count twice".into()
            }
            Self::RowsWithoutTimes { .. } => "Import a dump with Start and End".into(),
            Self::ValuesCut { .. } => "Import a dump made with `sacct -P`".into(),
            Self::RowsAmbiguous { .. } => "See `sledger findings --kind row-ambiguous`".into(),
            Self::InventoryTooLate { records } => format!(
                "If the nodes had these GPUs then, import it again with an earlier --valid-from to allow {}",
                counted(*records, "repair")
            ),
            Self::FairShareCountsTwice { weight } => {
                format!("Set it to 0 in slurm.conf, and give --weight {weight}")
            }
            Self::JobsNotFed { obstacle: FeedObstacle::SiteFactorHidden, .. } => {
                "Undo again then".into()
            }
            Self::JobsNotFed { obstacle: FeedObstacle::SetByOther, .. } => {
                "--overwrite replaces it".into()
            }
            _ => return None,
        })
    }
}

fn or_utc(zone: &Zone) -> TimeZone {
    zone.load().unwrap_or(TimeZone::UTC)
}

impl fmt::Display for ClusterDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.doubt.sentence(&self.cluster, &or_utc(&self.timezone)).fmt(f)
    }
}

impl StatementBasis {
    /// The heading of a cluster's statement.
    pub fn lines(&self) -> Vec<String> {
        let (Self { cluster, month, .. }, zone) = (self, or_utc(&self.timezone));
        let state = match (&self.closed, &self.closing_reason) {
            (None, _) => "not closed, so it may still change".into(),
            (Some((at, author)), None) => format!("closed on {at} by {author}"),
            (Some((at, author)), Some(reason)) => format!("closed on {at} by {author} ({reason})"),
        };
        let title = format!(
            "{cluster}, {month} in {}: {state}",
            zone.iana_name().unwrap_or("its own time zone")
        );
        let basis =
            self.evidence.map(|evidence| format!("It rests on {}.", describe(&evidence, &zone)));
        [title].into_iter().chain(basis).collect()
    }
}

fn describe(evidence: &Evidence, zone: &TimeZone) -> String {
    match (evidence.kind, evidence.proved_at.map(|at| time::format(at, zone))) {
        (EvidenceKind::Files, _) => {
            "imported files alone, which have not been proved complete".into()
        }
        (EvidenceKind::Unproved, None) => {
            "collected records, which have not been proved complete".into()
        }
        (EvidenceKind::Unproved, Some(_)) => {
            "collected records, of which only some days have been proved complete".into()
        }
        (EvidenceKind::Proved, gathered) => format!(
            "a proof against slurmdbd, gathered from {} on, of every day and of the {} that started",
            gathered.unwrap_or_default(),
            counted(evidence.runs, "run")
        ),
    }
}
