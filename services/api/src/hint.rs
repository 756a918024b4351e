//! What to do about each error.

use itertools::Itertools;
use sledger_rollup::reports::ReportName;
use sledger_words::with_hint;
use strum::VariantArray;

use crate::error::Error::{self, *};
use crate::error::ServerFeature;

impl Error {
    /// What is wrong, and what to do about it.
    pub fn sentence(&self) -> String {
        with_hint(self, self.hint())
    }

    /// `None` where the message itself says all that there is to say.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            MixedGresTypes => {
                "To say which model some nodes had, use `sledger correct node`".into()
            }
            StepNotJob { .. } => "Name its job".into(),
            UnsupportedDimension { report, .. } => {
                format!("It can be by {}, or an attribute", report.dimensions().iter().join(", "))
            }
            UnknownDimension { known, .. } => format!("The report can be by {}", known.join(", ")),
            AlreadyRenamed { name, .. } => {
                format!("Use {name}, or withdraw the rename with `sledger correct undo`")
            }
            NotLatestClosing { latest, .. } => format!("Reopen {latest} first"),
            ReopeningOvertaken { .. } => "Close the month again instead".into(),
            ClosedSinceRename { month, .. } => format!("Reopen {month} and any later months first"),
            AttributesDiffer { name, key, .. } => {
                format!(
                    "Say which holds first, with `sledger account set {name} {key}=VALUE --from DATE`"
                )
            }
            OtherCurrency { invoiced } => {
                format!("The centre must have currency={invoiced}, unless you reopen those months")
            }
            UnknownGrant { account, .. } => {
                format!("`sledger budget list --account {account}` shows its grants")
            }
            GrantExists { .. } => {
                "Give this one another name, or change that one's terms with --replace".into()
            }
            AmbiguousGrant { .. } => {
                "Choose one by its id: as --grant in a transfer, or as --name with --replace".into()
            }
            TransferStands { .. } => {
                "Withdraw that transfer first, with `sledger correct undo`".into()
            }
            TransferNotReplaced { .. } => {
                "Withdraw it with `sledger correct undo`, or transfer some of it back".into()
            }
            GrantInUse { by, .. } => format!("Undo {by} first"),
            UnsafeToEnforce { setting, needed, .. } => {
                format!("Set {setting}={needed} in slurm.conf, and restart slurmctld")
            }
            LimitsChangedMeanwhile { .. } => {
                "Run only one `budget enforce` for each cluster".into()
            }
            ClusterNeeded { clusters } => {
                format!("Choose one with --cluster: {}", clusters.iter().join(", "))
            }
            ClientTooOld => "Upgrade sledger on this host to the server's release".into(),
            ServerTooOld => "Upgrade the server to this release, and restart it".into(),
            FairShareUnavailable { obstacle, .. } => obstacle.hint(),
            NotSignedIn => {
                "`sledger login` gives a token, for SLEDGER_TOKEN or as a password".into()
            }
            UnknownToken => "If it has expired, `sledger login` gives another".into(),
            Forbidden { .. } => {
                "The server's administrator gives roles, in [access] of its configuration".into()
            }
            TokenForToken => {
                "Unset SLEDGER_TOKEN, and log in by MUNGE or the server's socket".into()
            }
            SharedJobId { .. } => "sacct shows yours".into(),
            NoLedger { .. } => {
                "Start one with `sledger import`, or name another with --data".into()
            }
            EmptyLedger => "Start with `sledger import` or `sledger collect`".into(),
            UnknownCluster { clusters, .. } if clusters.is_empty() => {
                "Start with `sledger import` or `sledger collect`".into()
            }
            UnknownCluster { clusters, .. } => format!("It has: {}", clusters.iter().join(", ")),
            UnknownJob { .. } => "Give its id as sacct prints it, or its raw id".into(),
            NoMatchingRun { number, .. } => {
                format!("`sledger sacct -a -j {number}` shows those with that number")
            }
            UnknownName { nearest, may_be_new, .. } => {
                let nearest = (!nearest.is_empty())
                    .then(|| format!("The nearest are: {}", nearest.join(", ")));
                let if_new = may_be_new.then(|| "If it is new, add --new".to_owned());
                return nearest
                    .into_iter()
                    .chain(if_new)
                    .reduce(|first, second| format!("{first}. {second}"));
            }
            UnknownNodes { .. } => "If they are new, add --new".into(),
            UnknownImport { .. } => "`sledger status` lists them".into(),
            UnknownCorrection { .. } => "`sledger correct list` lists them".into(),
            UnknownReport { .. } => {
                format!("The reports are {}", ReportName::VARIANTS.iter().join(", "))
            }
            UnknownRoute | WrongMethod => "/openapi.json lists the routes".into(),
            AmbiguousRun { on_one_cluster: true, .. } => {
                "Choose one with --run, or all with --all-runs".into()
            }
            AmbiguousRun { .. } => "Choose one with --run, or a cluster with --cluster".into(),
            TooManyParts { example, .. } => format!("Name one, such as {example}"),
            AmbiguousCorrection { .. } => "Give more of the id".into(),
            UndoOfUndo { .. } => "Issue the original correction again".into(),
            AlreadyClosed { month } => {
                format!("`sledger statement {month}` shows what has changed since")
            }
            MonthInDoubt { codes, .. } => format!(
                "Mend this, or close it with `--waive {} --reason TEXT`",
                codes.iter().join(",")
            ),
            NeedsServer { feature: ServerFeature::Tokens } => "Name one with --server".into(),
            NeedsServer { .. } => "Start `sledger serve` first".into(),
            QueryTimedOut { .. } | QueryOutOfMemory { .. } => {
                "Narrow it, or run it on the files of `sledger export`".into()
            }
            TooManyRows { .. } | TooManyPeriods { .. } => {
                "Shorten it with --from and --to, or give fewer --by".into()
            }
            TooManyCalls { .. } | TooManySessions { .. } => "Wait for one to end".into(),
            ServerFull { .. } => "Try again later".into(),
            StoreDamaged { .. } | StoreUnreadable | StoreDiffers { .. } => {
                "`sledger replay` builds it anew".into()
            }
            Interrupted => "Run it again".into(),
            DiskFull { .. } => {
                "Free some space, and run it again. All that was acknowledged is safe".into()
            }
            _ => return None,
        })
    }
}
