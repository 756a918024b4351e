//! Why a request was not answered.
//!
//! Each variant's name, in kebab-case, is its `kind`. Programs rely on the kinds and their values.
//! The sentences are for people, and may change.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_billing::budget::limits::Unenforced;
use sledger_billing::{Code, NameKind};
use sledger_fairshare::Obstacle;
use sledger_rollup::Month;
use sledger_rollup::reports::{Dimension, ReportName};
use sledger_slurm::duration::format_seconds;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_words::counted;

use crate::moment::Moment;
use crate::role::Role;
use crate::warning::ClusterDoubt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, strum::IntoStaticStr,
)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Error {
    // The request is wrong, whatever the ledger holds.
    #[error("{argument}: {problem}")]
    InvalidArgument { argument: String, problem: String },
    /// From Slurm's commands and from the readers of users' files, which word their own.
    #[error("{message}")]
    WrongUsage { message: String },
    #[error("the period is empty: its start must be before its end, which is not part of it")]
    EmptyPeriod,
    #[error("--reason must say why")]
    BlankReason,
    #[error("the query is empty")]
    EmptyQuery,
    #[error("{name} is not a TRES such as cpu, mem, node, billing or gres/gpu")]
    NotATres { name: String },
    #[error("{tres} is given twice")]
    DuplicateTres { tres: String },
    #[error("no job has held {count} of {tres}")]
    ImpossibleCount { tres: String, count: u64 },
    #[error("the types of {tres} add up to more than its total")]
    TypesExceedTotal { tres: String },
    #[error("{text:?} is not a GRES such as gpu or gpu:v100")]
    NotAGres { text: String },
    #[error(
        "an alias needs a type on both sides or on neither, since a GRES's total already includes its types"
    )]
    MixedGresTypes,
    #[error("{step} is a step, and only jobs are charged")]
    StepNotJob { step: String },
    #[error("the report {report} cannot be by {by}")]
    UnsupportedDimension { report: ReportName, by: Dimension },
    #[error("no account or user has the attribute {by}")]
    UnknownDimension { by: String, known: Vec<String> },
    /// Line 0 is the whole file. `faults` are the first of `count`.
    #[error("nothing was recorded, since {file} has {}:\n{}", counted(*.count, "fault"), by_line(.faults))]
    BadFile { file: String, faults: Vec<(u64, String)>, count: u64 },
    #[error("the ledger has several clusters")]
    ClusterNeeded { clusters: Vec<ClusterName> },
    #[error("this sledger is older than its server")]
    ClientTooOld,
    #[error("this sledger is newer than its server")]
    ServerTooOld,

    // The caller.
    #[error("the server must know who you are")]
    NotSignedIn,
    #[error("the server does not know this token")]
    UnknownToken,
    #[error("the proxy's header {header} does not name one login of this site")]
    ProxyNamesNoLogin { header: String },
    #[error("{reason}")]
    MungeRefused { reason: String },
    #[error("this needs the role {needed}, and {login} has the role {role}")]
    Forbidden { login: UserName, role: Role, needed: Role },
    #[error("a token cannot be traded for another")]
    TokenForToken,
    #[error("a web page may only read")]
    PostFromWebPage,
    #[error("job {job} shares its id with one that you may not see")]
    SharedJobId { job: String },

    // What is named does not exist.
    #[error("there is no ledger in {folder}")]
    NoLedger { folder: String },
    #[error("the ledger has no cluster yet")]
    EmptyLedger,
    #[error("the ledger has no cluster {cluster}")]
    UnknownCluster { cluster: ClusterName, clusters: Vec<ClusterName> },
    #[error("the ledger has no job {job}{}", if *.only_visible { " that you may see" } else { "" })]
    UnknownJob { job: String, only_visible: bool },
    #[error("no job {job} in the ledger matches")]
    NoMatchingRun { job: String, number: u32 },
    #[error("the ledger has never seen the {of} {name}{}", .cluster.iter().map(|it| format!(" on {it}")).join(""))]
    UnknownName {
        of: NameKind,
        name: String,
        cluster: Option<ClusterName>,
        nearest: Vec<String>,
        may_be_new: bool,
    },
    #[error("the ledger has never seen the nodes {nodes}")]
    UnknownNodes { nodes: String },
    #[error("there is no import {import}")]
    UnknownImport { import: u32 },
    #[error("there is no correction {id}")]
    UnknownCorrection { id: String },
    #[error("there is no report {name}")]
    UnknownReport { name: String },
    #[error("{account} has no invoice for {month}{}", if *.only_visible { " that you may see" } else { "" })]
    UnknownInvoice { account: String, month: Month, only_visible: bool },
    #[error("{account} has no {}grant of {unit}{}", if *.only_active { "active " } else { "" }, .name.iter().map(|it| format!(" named {it}")).join(""))]
    UnknownGrant { account: String, unit: String, name: Option<String>, only_active: bool },
    #[error("there is no such route")]
    UnknownRoute,
    #[error("this route does not take that method")]
    WrongMethod,

    // The request does not fit what the ledger holds.
    #[error("job {job} has {runs} runs:\n{}", .candidates.iter().zip(1..).map(|(run, number)| format!("  --run {number}: {run}")).join("\n"))]
    AmbiguousRun { job: String, runs: usize, on_one_cluster: bool, candidates: Vec<Candidate> },
    #[error("{job} has {parts} parts, which is too many to explain at once")]
    TooManyParts { job: String, parts: usize, example: String },
    #[error("{id} could be {}", .candidates.join(" or "))]
    AmbiguousCorrection { id: String, candidates: Vec<String> },
    #[error("import {import} is retracted already")]
    AlreadyRetracted { import: u32 },
    #[error("correction {id} is undone already")]
    AlreadyUndone { id: String },
    #[error("{id} is itself an undo")]
    UndoOfUndo { id: String },
    #[error("job {job} has not run, so it holds no TRES")]
    NeverRan { job: String },
    #[error("job {job} cannot end before {earliest}")]
    EndBeforeStart { job: String, earliest: Moment },
    #[error("job {job} cannot end in the future")]
    EndInFuture { job: String },
    #[error("no charged run matches, so there is nothing to refund")]
    NothingToRefund,
    #[error("no run in another account matches, so there is nothing to move")]
    NothingToMove,
    #[error("{former} is already read as {name}")]
    AlreadyRenamed { former: String, name: String },
    #[error("{month} is not closed")]
    NotClosed { month: Month },
    #[error("{month} is not the latest closed month of {cluster}")]
    NotLatestClosing { month: Month, cluster: ClusterName, latest: Month },
    #[error(
        "the closing that {id} voided cannot stand again, since a later closing, reopening or split of its cluster has overtaken it"
    )]
    ReopeningOvertaken { id: String },
    #[error(
        "{month} was closed for {cluster} after that rename, and without it would be billed again"
    )]
    ClosedSinceRename { cluster: ClusterName, month: Month },
    #[error(
        "{name} inherits {key}={inherited}, which would give way to {former}'s own {key}={own}"
    )]
    AttributesDiffer { former: String, name: String, key: String, own: String, inherited: String },
    #[error(
        "closed months were invoiced in {invoiced}, and what is settled of them must be in that currency too"
    )]
    OtherCurrency { invoiced: String },
    #[error("{account} already has a grant of {unit} named {name}")]
    GrantExists { account: String, unit: String, name: String },
    #[error("{account} has several such grants of {unit}: {}", .candidates.join(", "))]
    AmbiguousGrant { account: String, unit: String, candidates: Vec<String> },
    #[error("{name} of {account} has made a transfer that it could not have made with this change")]
    TransferStands { account: String, name: String },
    /// `free` is what remains, less what running jobs hold.
    #[error("{name} of {account} has only {free} left that running jobs do not hold")]
    BalanceTooLow { account: String, name: String, free: String },
    #[error("{name} is a transfer, whose terms follow from the grant that gave it")]
    TransferNotReplaced { name: String },
    #[error("correction {by} replaces a grant that {id} made, or transfers from it")]
    GrantInUse { id: String, by: String },
    #[error("{setting} is {value}, {consequence}. No limit was changed")]
    UnsafeToEnforce { setting: String, value: String, consequence: String, needed: String },
    #[error("something else changed the limits of {cluster} meanwhile")]
    LimitsChangedMeanwhile { cluster: ClusterName },
    #[error("some grants are not enforced:\n{}", .grants.iter().map(|it| format!("  {} of {}: {}", it.unit, it.account, it.obstacle)).join("\n"))]
    NotEnforced { grants: Vec<Unenforced> },
    #[error("no unacknowledged finding matches")]
    NothingToAcknowledge,
    #[error("{month} has not ended on {cluster}, by this host's clock or by --now")]
    MonthNotEnded { month: Month, cluster: ClusterName },
    #[error("{month} is closed already")]
    AlreadyClosed { month: Month },
    /// `doubts` are those that were not waived, and `codes` those of all.
    #[error("{month} may be incomplete, and stays open:\n{}", .doubts.iter().map(|it| format!("  [{}] {it}", it.doubt.code())).join("\n"))]
    MonthInDoubt { month: Month, doubts: Vec<ClusterDoubt>, codes: Vec<Code> },
    #[error("{period} is not proved complete:\n  {}", .faults.iter().join("\n  "))]
    NotProved { period: String, faults: Vec<ProofFault> },
    #[error("the ledger is stale: {}. Nothing was changed", staleness(.cluster, *.age_s, *.lag_messages))]
    TooStaleToFeed { cluster: ClusterName, age_s: Option<i64>, lag_messages: Option<u64> },
    #[error("fair-share cannot be worked out for cluster {cluster}: {obstacle}")]
    FairShareUnavailable { cluster: ClusterName, obstacle: Obstacle },
    #[error("only a server can {feature}, and this ledger has none running")]
    NeedsServer { feature: ServerFeature },
    #[error("a server has the ledger in {folder}")]
    LedgerIsServed { folder: String },

    // A limit.
    #[error("{message}")]
    QueryFailed { message: String },
    #[error("the query took longer than the server's limit of {limit_s} s")]
    QueryTimedOut { limit_s: u32 },
    #[error(
        "the query's process ended ({ending}), most likely at the server's limit of {limit_mib} MiB of memory"
    )]
    QueryOutOfMemory { ending: String, limit_mib: u32 },
    #[error("a report has room for {most} rows")]
    TooManyRows { most: usize },
    #[error("a report has room for {most} periods")]
    TooManyPeriods { most: usize },
    #[error("{login} has {most} commands running")]
    TooManyCalls { login: UserName, most: usize },
    #[error("{login} has {most} sessions open")]
    TooManySessions { login: UserName, most: usize },
    #[error("the server has {most} connections in use")]
    ServerFull { most: usize },
    #[error("a request has room for {most_bytes} bytes")]
    RequestTooLarge { most_bytes: usize },
    #[error("a message of {bytes} bytes is over the limit of {most_bytes}")]
    MessageTooLarge { bytes: usize, most_bytes: usize },
    #[error("the request did not arrive in time")]
    RequestTimedOut,

    // Something has failed.
    #[error("the store is damaged ({cause})")]
    StoreDamaged { cause: String },
    #[error("the store cannot be read")]
    StoreUnreadable,
    #[error("the store differs from the journal in: {}", .tables.join(", "))]
    StoreDiffers { tables: Vec<String> },
    #[error("the server stopped before the command had finished")]
    CutOff,
    #[error("the command did not finish")]
    Interrupted,
    #[error("{message}")]
    DiskFull { message: String },
    /// Whoever was reading the answer has stopped, as `head` does.
    #[error("the answer is no longer being read")]
    OutputClosed,
    #[error("{message}")]
    Failed { message: String },
}

/// Decides an error's HTTP status and exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    WrongRequest,
    NotSignedIn,
    Forbidden,
    NotFound,
    /// The request is sound, but not for the ledger as it is.
    Conflict,
    /// The request is well formed, and cannot be carried out as it is.
    Unanswerable,
    /// It may work later.
    Busy,
    Failure,
}

/// One of several runs that a job's id could mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub job: String,
    pub cluster: ClusterName,
    pub submitted_at: Option<Moment>,
    pub started_at: Option<Moment>,
    pub state: Option<String>,
    pub user: Option<UserName>,
    pub account: Option<AccountName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum ServerFeature {
    #[strum(to_string = "give tokens")]
    Tokens,
    #[strum(to_string = "read Kafka's messages again")]
    Kafka,
    #[strum(to_string = "answer PostgreSQL's clients")]
    Postgres,
}

/// Why a period could not be proved complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "fault", rename_all = "kebab-case")]
pub enum ProofFault {
    #[error("without --dry-run, this fetches {}", counted(*.runs, "run"))]
    NotFetched { runs: u64 },
    #[error("job {job}, even after fetching: {difference}")]
    StillDiffers { job: String, difference: String },
    #[error("{runs} more runs differ, which `sledger findings` lists")]
    MoreDiffer { runs: u64 },
    #[error("{} of sacct could not be read", counted(*.rows, "row"))]
    UnreadableRows { rows: u64 },
    #[error("sreport has usage that no run explains, on {}", some_days(.days))]
    UnexplainedUsage { days: Vec<String> },
    #[error("slurmdbd may have purged its jobs, and has no total, for {}", some_days(.days))]
    Purged { days: Vec<String> },
}

impl Error {
    pub fn invalid(argument: &str, problem: impl fmt::Display) -> Self {
        Self::InvalidArgument { argument: argument.into(), problem: problem.to_string() }
    }

    pub fn bad_file(file: &str, mut faults: Vec<(u64, String)>) -> Self {
        const MOST_LISTED: usize = 50;
        let count = faults.len() as u64;
        faults.truncate(MOST_LISTED);
        Self::BadFile { file: file.into(), faults, count }
    }

    pub fn wrong_usage(message: impl fmt::Display) -> Self {
        Self::WrongUsage { message: message.to_string() }
    }

    /// An `anyhow::Error` is given with its causes.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::Failed { message: format!("{message:#}") }
    }

    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn class(&self) -> ErrorClass {
        use Error::*;
        match self {
            InvalidArgument { .. }
            | WrongUsage { .. }
            | EmptyPeriod
            | BlankReason
            | EmptyQuery
            | NotATres { .. }
            | DuplicateTres { .. }
            | ImpossibleCount { .. }
            | TypesExceedTotal { .. }
            | NotAGres { .. }
            | MixedGresTypes
            | StepNotJob { .. }
            | UnsupportedDimension { .. }
            | UnknownDimension { .. }
            | BadFile { .. }
            | ClusterNeeded { .. }
            | WrongMethod => ErrorClass::WrongRequest,
            NotSignedIn | UnknownToken | ProxyNamesNoLogin { .. } | MungeRefused { .. } => {
                ErrorClass::NotSignedIn
            }
            Forbidden { .. } | TokenForToken | PostFromWebPage => ErrorClass::Forbidden,
            NoLedger { .. }
            | EmptyLedger
            | UnknownCluster { .. }
            | UnknownJob { .. }
            | NoMatchingRun { .. }
            | UnknownName { .. }
            | UnknownNodes { .. }
            | UnknownImport { .. }
            | UnknownCorrection { .. }
            | UnknownReport { .. }
            | UnknownInvoice { .. }
            | UnknownGrant { .. }
            | UnknownRoute => ErrorClass::NotFound,
            SharedJobId { .. }
            | AlreadyRetracted { .. }
            | AlreadyUndone { .. }
            | NothingToRefund
            | NothingToMove
            | AlreadyRenamed { .. }
            | NotClosed { .. }
            | NotLatestClosing { .. }
            | ReopeningOvertaken { .. }
            | ClosedSinceRename { .. }
            | AttributesDiffer { .. }
            | OtherCurrency { .. }
            | GrantExists { .. }
            | BalanceTooLow { .. }
            | TransferNotReplaced { .. }
            | GrantInUse { .. }
            | UnsafeToEnforce { .. }
            | LimitsChangedMeanwhile { .. }
            | NotEnforced { .. }
            | TransferStands { .. }
            | NothingToAcknowledge
            | MonthNotEnded { .. }
            | AlreadyClosed { .. }
            | MonthInDoubt { .. }
            | NotProved { .. }
            | TooStaleToFeed { .. }
            | NeedsServer { .. }
            | LedgerIsServed { .. }
            | ClientTooOld
            | ServerTooOld
            | FairShareUnavailable { .. } => ErrorClass::Conflict,
            AmbiguousRun { .. }
            | TooManyParts { .. }
            | AmbiguousCorrection { .. }
            | AmbiguousGrant { .. }
            | UndoOfUndo { .. }
            | NeverRan { .. }
            | EndBeforeStart { .. }
            | EndInFuture { .. }
            | QueryFailed { .. }
            | QueryTimedOut { .. }
            | QueryOutOfMemory { .. }
            | TooManyRows { .. }
            | TooManyPeriods { .. }
            | RequestTooLarge { .. }
            | MessageTooLarge { .. }
            | RequestTimedOut => ErrorClass::Unanswerable,
            TooManyCalls { .. } | TooManySessions { .. } | ServerFull { .. } => ErrorClass::Busy,
            StoreDamaged { .. }
            | StoreUnreadable
            | StoreDiffers { .. }
            | CutOff
            | Interrupted
            | DiskFull { .. }
            | OutputClosed
            | Failed { .. } => ErrorClass::Failure,
        }
    }
}

/// A failure to write an answer out.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{BrokenPipe, QuotaExceeded, StorageFull};
        match error.kind() {
            BrokenPipe => Self::OutputClosed,
            StorageFull | QuotaExceeded => Self::DiskFull { message: error.to_string() },
            _ => Self::failed(error),
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, cluster, submitted_at, started_at, state, user, account } = self;
        let [submitted, started] = [submitted_at, started_at]
            .map(|at| at.map_or_else(|| "unknown".into(), |at| at.to_string()));
        let who = [state.as_deref(), user.as_deref(), account.as_deref()]
            .into_iter()
            .flatten()
            .join(", ");
        write!(f, "{job} on {cluster}, submitted {submitted}, started {started}; {who}")
    }
}

fn by_line(faults: &[(u64, String)]) -> String {
    let mut lines = faults.iter().map(|(line, fault)| match line {
        0 => format!("  {fault}"),
        _ => format!("  line {line}: {fault}"),
    });
    lines.join("\n")
}

fn staleness(cluster: &ClusterName, age_s: Option<i64>, lag_messages: Option<u64>) -> String {
    match (lag_messages, age_s) {
        (Some(count), _) => format!("its server has {count} messages left to read"),
        (None, Some(age_s)) => format!(
            "its newest record from {cluster} is {} old, which is more than --max-age",
            format_seconds(age_s)
        ),
        (None, None) => format!("no records have arrived from {cluster}"),
    }
}

fn some_days(days: &[String]) -> String {
    match days {
        [first, .., last] if days.len() > 5 => {
            format!("{} days from {first} to {last}", days.len())
        }
        few => few.join(", "),
    }
}
