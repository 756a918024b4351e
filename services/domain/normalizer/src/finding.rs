//! What is wrong in the data.

use sledger_events::JobRef;
use sledger_slurm::time::UnixSeconds;

use crate::cause::Cause;

macro_rules! kinds {
    ($($variant:ident $name:literal $remedy:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum Kind { $(#[serde(rename = $name)] $variant,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn find(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|kind| kind.name().eq_ignore_ascii_case(name))
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What an administrator can do about it.
            pub fn remedy(self) -> &'static str {
                match self { $(Self::$variant => $remedy,)* }
            }
        }
    };
}

kinds! {
    BillingMismatch "billing-mismatch"
        "Billing stays as Slurm recorded it. To charge by the weights, use `sledger correct rebill`.",
    CorrectionUnmatched "correction-unmatched"
        "Undo the correction with `sledger correct undo`, and issue it again for the right run. `sledger explain JOB` lists the job's runs.",
    GresIdResolved "gres-id-resolved"
        "Nothing: this is repaired, and so is every such row that arrives later. Slurm 18.08.5 fixed the cause.",
    GresNameMismatch "gres-name-mismatch"
        "Use the same name for the GRES in slurm.conf (Gres and GresTypes) and in gres.conf.",
    GresTypeMismatch "gres-type-mismatch"
        "Nothing, if the inventory is right. If the node had other cards then, say so with `sledger correct node`.",
    GresUnknown "gres-unknown"
        "Import slurm.conf or the output of `sacctmgr -P show tres`, or name the GRES yourself with `sledger correct alias`.",
    GresUntracked "gres-untracked"
        "Add gres/gpu to AccountingStorageTRES in slurm.conf. Past use cannot be recovered.",
    ImpossibleValue "impossible-value"
        "If the times are at fault, check the import's --timezone. Otherwise set the right value with `sledger correct job`.",
    JobDiffers "job-differs"
        "Fetch the job again: run `sledger verify --against-slurm DAY` if the ledger's host has Slurm's commands, or else `sledger-agent prove DAY --resend JOB_ID,...` on the controller. If it still differs, `sledger explain JOB` shows each record.",
    JobMissing "job-missing"
        "Fetch the job: run `sledger verify --against-slurm DAY` if the ledger's host has Slurm's commands, or else `sledger-agent prove DAY --resend JOB_ID,...` on the controller.",
    NoConsumeDropped "no-consume-dropped"
        "Upgrade Slurm: 20.02.4 fixed this, and 21.08.3 and 21.08.6 fixed it again. Until then, do not allocate whole nodes (exclusive) with such a GRES, or start steps with `srun --gres=none`.",
    NodeOverallocated "node-overallocated"
        "Check the node's gres.conf and the controller's log. If the node did have more of this GRES at the time, record that with `sledger correct node`. To waive the charge, use `sledger correct refund`.",
    RebillImpossible "rebill-impossible"
        "Import slurm.conf or the list of nodes with an earlier --valid-from, give the rebill --weights, or set the job's TRES with `sledger correct job`.",
    RowAmbiguous "row-ambiguous"
        "Dump these jobs again with `SLURM_TIME_FORMAT=%s sacct --delimiter=$'\\x1f'`, which leaves nothing in doubt.",
    RowRejected "row-rejected"
        "Import those jobs from a readable file, which clears this finding. `sledger sql 'FROM rejected_rows'` lists the rows. If none is a job that should be charged, dismiss the finding with `sledger findings --kind row-rejected --acknowledge --reason TEXT`.",
    RowSetAside "row-set-aside"
        "Check the period against slurmdbd, which fetches any missing job: run `sledger verify --against-slurm PERIOD`, or `sledger-agent prove PERIOD` on the controller. Then dismiss the finding with `sledger findings --kind row-set-aside --acknowledge --reason TEXT`.",
    RunAmbiguous "run-ambiguous"
        "Dump the job again with the Submit, Start and End columns, import that, and retract the import that lacks those columns.",
    RunawayJob "runaway-job"
        "Collect or import the record of the job's end, or set the end yourself with `sledger correct job JOB --set end=TIME`. `sacctmgr show runawayjobs` offers to fix the job in slurmdbd, by setting its end to its start.",
    SourcesDisagree "sources-disagree"
        "For a job, `sledger explain` shows each record, and `sledger correct job` can settle it. If an import is wrong, retract it; `sledger status` lists the imports.",
    StepExceedsJob "step-exceeds-job"
        "If the job held more than its record says, set that with `sledger correct job JOB --set tres=...`.",
    StepWithoutJob "step-without-job"
        "Import the rows of the jobs that these steps belong to. If pandas has written job 501 as 501.0, read the dump with dtype=str, or keep its User column.",
    StreamGap "stream-gap"
        "On the controller, run `sledger-agent poll --once --since TIME` with an empty folder as --spool, which sends the jobs and site facts again. Then dismiss the finding with `sledger findings --kind stream-gap --acknowledge --reason TEXT`.",
    TotalsDiffer "totals-differ"
        "If slurmdbd has purged the day's jobs, import them from its archive. If its rollup is out of date, run `sacctmgr rollup DAY`, and check the day again with `sledger verify --against-slurm DAY` or `sledger-agent prove DAY`.",
    UsageNotCharged "usage-not-charged"
        "`sledger sshare --compare live` names the jobs, and the setting to change. `sledger feed` makes the missing usage count towards fair-share.",
}

impl std::str::FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Self::ALL.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
        Self::find(name).ok_or_else(|| format!("the kinds are {}", names()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    pub job: Option<String>,
    pub job_id: Option<u32>,
    pub step: Option<String>,
    pub node: Option<String>,
    pub at: Option<UnixSeconds>,
    /// Shared by findings with the same origin, so that they can be listed as one group.
    pub cause: Cause,
    /// The evidence.
    pub message: String,
    /// How the problem affects usage.
    pub effect: String,
    /// Whether a charge may be wrong or missing because of it.
    pub casts_doubt: bool,
    /// The end of the time that is in doubt, if that is after `at`.
    pub until: Option<UnixSeconds>,
}

impl Finding {
    pub fn new(
        kind: Kind,
        cause: impl Into<Cause>,
        message: String,
        effect: impl Into<String>,
    ) -> Self {
        let (cause, effect) = (cause.into(), effect.into());
        Self {
            kind,
            job: None,
            job_id: None,
            step: None,
            node: None,
            at: None,
            cause,
            message,
            effect,
            casts_doubt: false,
            until: None,
        }
    }

    pub fn casting_doubt(self, casts_doubt: bool) -> Self {
        Self { casts_doubt, ..self }
    }

    pub fn on_nodes(self, nodes: &str) -> Self {
        Self { node: Some(nodes.to_owned()), ..self }
    }
}

/// Marks `findings` as being about this job or step.
pub fn attribute(
    findings: &mut [Finding],
    job: &JobRef,
    step: Option<&str>,
    at: Option<UnixSeconds>,
) {
    for finding in findings {
        (finding.job, finding.job_id) = (Some(job.label()), job.raw_id());
        (finding.step, finding.at) = (step.map(str::to_owned), at);
    }
}
