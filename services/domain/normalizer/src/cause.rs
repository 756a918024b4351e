//! Why a finding was raised. Findings that have the same cause are listed, and acknowledged, as one.
//!
//! The journal and the store hold a cause's key: its code, and then its values, with `SEPARATOR`
//! between them. Its words are only for showing, and can be improved at any time.

use std::fmt;

use strum::{EnumMessage, EnumString, IntoStaticStr, VariantArray};

pub const SEPARATOR: &str = "\x1f";

/// Each variant's name, in kebab-case, is its code, and never changes. `{}` stands for a value.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, EnumMessage, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum CauseCode {
    #[strum(message = "only slurmdbd has it")]
    OnlyInSlurmdbd,
    #[strum(message = "slurmdbd's record differs")]
    DiffersFromSlurmdbd,
    #[strum(message = "CPU time")]
    ImpossibleCpuTime,
    #[strum(message = "the job's own row is missing")]
    OnlySteps,
    #[strum(message = "running long past its time limit")]
    PastTimeLimit,
    #[strum(message = "unknown to the controller")]
    UnknownToController,
    #[strum(message = "a record that fits several runs")]
    FitsSeveralRuns,
    #[strum(message = "a resized job's first record")]
    ResizedRecord,
    #[strum(message = "time zone")]
    TimeZone,
    #[strum(message = "overlapping runs")]
    OverlappingRuns,
    #[strum(message = "several records with no times")]
    SeveralUndated,
    #[strum(message = "TRES id {}")]
    UnknownTresId,
    #[strum(message = "{} is {}")]
    HashResolved,
    #[strum(message = "hash {}")]
    UnknownHash,
    #[strum(message = "the weights of its partition on its day are unknown")]
    WeightsUnknown,
    #[strum(message = "its {} is unknown")]
    WeightedTresUnknown,
    #[strum(message = "heterogeneous jobs in partition {}")]
    HetjobWeights,
    #[strum(message = "partition {}")]
    PartitionWeights,
    #[strum(message = "{} on {}")]
    Overallocated,
    #[strum(message = "no CPUs")]
    NoCpus,
    #[strum(message = "NCPUS does not fit AllocTRES")]
    CpusMismatch,
    #[strum(message = "CPUTime does not fit the CPUs and Elapsed")]
    CpuTimeMismatch,
    #[strum(message = "a waiting job that ran")]
    PendingButRan,
    #[strum(message = "an allocation with no start")]
    AllocationWithoutStart,
    #[strum(message = "count of {}")]
    ImpossibleCount,
    #[strum(message = "types of {}")]
    ImpossibleTypes,
    #[strum(message = "AllocTRES and AllocGRES")]
    TresAgainstGres,
    #[strum(message = "unreadable {}")]
    Unreadable,
    #[strum(message = "a step with no times")]
    UndatedStep,
    #[strum(message = "{} recorded on {} nodes")]
    WrongGpuModel,
    #[strum(message = "a run of over 400 days")]
    RunTooLong,
    #[strum(message = "End before Start")]
    EndBeforeStart,
    #[strum(message = "a suspension of over 30 days")]
    SuspensionTooLong,
    #[strum(message = "Elapsed does not fit Start and End")]
    ElapsedMismatch,
    #[strum(message = "TRES id {}")]
    DisputedTresId,
    #[strum(message = "the weights of partition {}")]
    DisputedWeights,
    #[strum(message = "the GRES of nodes")]
    DisputedNodeGres,
    #[strum(message = "the {} of {}")]
    DisputedAssociation,
    #[strum(message = "reservation {}")]
    DisputedReservation,
    #[strum(message = "GPUs are not in AccountingStorageTRES")]
    GpusUntracked,
    #[strum(message = "messages of {} were lost")]
    MessagesLost,
    #[strum(message = "import {}, {}")]
    RejectedInImport,
    #[strum(message = "the same runs as on {}")]
    TwinCluster,
    #[strum(message = "a label and a raw id")]
    LabelAndRawId,
    #[strum(message = "slurmdbd's rollup has more than any run explains")]
    UnexplainedRollup,
    #[strum(message = "PriorityType is priority/basic")]
    NoMultifactor,
    #[strum(message = "AccountingStorageEnforce lacks limits")]
    NoLimits,
    #[strum(message = "a QOS's UsageFactor is unknown")]
    UnknownUsageFactor,
    #[strum(message = "the controller's usage was reset or lost")]
    Forgotten,
    #[strum(message = "the ledger lacks jobs, or facts that weigh them")]
    NotInLedger,
}

impl CauseCode {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn words(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }

    pub fn of(self, values: &[&dyn fmt::Display]) -> Cause {
        let values = values.iter().map(|value| format!("{SEPARATOR}{value}"));
        Cause(values.fold(self.name().to_owned(), |key, value| key + &value))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause(String);

impl Cause {
    /// For one that is only the name of something, such as a TRES or a field. It needs no words.
    pub fn named(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// Reads what an acknowledgement holds. Those of schema 1 hold words.
    pub fn as_acknowledged(kind: &str, cause: &str) -> Self {
        let mut of_kind = WORDS_OF_SCHEMA_1.iter().filter(|(own_kind, ..)| *own_kind == kind);
        let from_words = of_kind.find_map(|&(_, code, words)| {
            let values = values_in(cause, words)?;
            Some(
                code.of(&values.iter().map(|value| value as &dyn fmt::Display).collect::<Vec<_>>()),
            )
        });
        from_words.filter(|_| !cause.contains(SEPARATOR)).unwrap_or_else(|| Self::named(cause))
    }

    pub fn key(&self) -> &str {
        &self.0
    }
}

impl From<CauseCode> for Cause {
    fn from(code: CauseCode) -> Self {
        code.of(&[])
    }
}

/// `internal.worded_findings` does the same in SQL.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.0.split(SEPARATOR);
        let Some(code) = parts.next().and_then(|code| code.parse::<CauseCode>().ok()) else {
            return f.write_str(&self.0);
        };
        code.words()
            .split("{}")
            .try_for_each(|words| write!(f, "{words}{}", parts.next().unwrap_or_default()))
    }
}

/// What stands in `text` where `words` has `{}`, if the rest is the same.
fn values_in<'a>(text: &'a str, words: &str) -> Option<Vec<&'a str>> {
    let mut fixed = words.split("{}");
    let (mut rest, mut values) = (text.strip_prefix(fixed.next()?)?, Vec::new());
    for after in fixed {
        let value;
        (value, rest) = if after.is_empty() { (rest, "") } else { rest.split_once(after)? };
        values.push(value);
    }
    rest.is_empty().then_some(values)
}

/// Each with the kind of finding that had it. This never changes.
#[rustfmt::skip]
const WORDS_OF_SCHEMA_1: &[(&str, CauseCode, &str)] = &[
    ("impossible-value", CauseCode::ImpossibleCpuTime, "CPU time"),
    ("runaway-job", CauseCode::PastTimeLimit, "running long past its time limit"),
    ("run-ambiguous", CauseCode::FitsSeveralRuns, "a record that fits several runs"),
    ("step-exceeds-job", CauseCode::ResizedRecord, "a resized job's first record"),
    ("sources-disagree", CauseCode::TimeZone, "time zone"),
    ("sources-disagree", CauseCode::OverlappingRuns, "overlapping runs"),
    ("gres-unknown", CauseCode::UnknownTresId, "TRES id {}"),
    ("gres-id-resolved", CauseCode::HashResolved, "{} is {}"),
    ("gres-unknown", CauseCode::UnknownHash, "hash {}"),
    ("rebill-impossible", CauseCode::WeightsUnknown, "the weights of its partition on its day are unknown"),
    ("rebill-impossible", CauseCode::WeightedTresUnknown, "its {} is unknown"),
    ("billing-mismatch", CauseCode::HetjobWeights, "heterogeneous jobs in partition {}"),
    ("billing-mismatch", CauseCode::PartitionWeights, "partition {}"),
    ("node-overallocated", CauseCode::Overallocated, "{} on {}"),
    ("impossible-value", CauseCode::ImpossibleCount, "count of {}"),
    ("impossible-value", CauseCode::ImpossibleTypes, "types of {}"),
    ("sources-disagree", CauseCode::TresAgainstGres, "AllocTRES and AllocGRES"),
    ("impossible-value", CauseCode::Unreadable, "unreadable {}"),
    ("run-ambiguous", CauseCode::UndatedStep, "a step with no times"),
    ("gres-type-mismatch", CauseCode::WrongGpuModel, "{} recorded on {} nodes"),
    ("impossible-value", CauseCode::RunTooLong, "a run of over 400 days"),
    ("impossible-value", CauseCode::EndBeforeStart, "End before Start"),
    ("impossible-value", CauseCode::ElapsedMismatch, "Elapsed does not fit Start and End"),
    ("sources-disagree", CauseCode::DisputedTresId, "TRES id {}"),
    ("sources-disagree", CauseCode::DisputedWeights, "the weights of partition {}"),
    ("sources-disagree", CauseCode::DisputedNodeGres, "the GRES of nodes"),
    ("sources-disagree", CauseCode::DisputedAssociation, "the {} of {}"),
    ("gres-untracked", CauseCode::GpusUntracked, "GPUs are not in AccountingStorageTRES"),
    ("stream-gap", CauseCode::MessagesLost, "messages of {} were lost"),
    ("usage-not-charged", CauseCode::NoMultifactor, "PriorityType is priority/basic"),
    ("usage-not-charged", CauseCode::NoLimits, "AccountingStorageEnforce lacks limits"),
    ("usage-not-charged", CauseCode::UnknownUsageFactor, "a QOS's UsageFactor is unknown"),
    ("usage-not-charged", CauseCode::Forgotten, "the controller's usage was reset or lost"),
    ("usage-not-charged", CauseCode::NotInLedger, "the ledger lacks jobs, or facts that weigh them"),
];

#[cfg(test)]
mod tests {
    use super::CauseCode::*;
    use super::*;

    #[test]
    fn a_cause_is_shown_in_words_and_kept_as_its_code() {
        let cause = WrongGpuModel.of(&[&"a100", &"t4 and v100"]);

        assert_eq!(cause.to_string(), "a100 recorded on t4 and v100 nodes");
        assert_eq!(cause.key(), "wrong-gpu-model\x1fa100\x1ft4 and v100");
        assert_eq!(Cause::named("gres/gpu:a100").to_string(), "gres/gpu:a100");
    }

    #[test]
    fn an_acknowledgement_of_schema_1_is_of_the_cause_that_it_was() {
        for (kind, words, cause) in [
            ("rebill-impossible", "its mem is unknown", WeightedTresUnknown.of(&[&"mem"])),
            ("gres-unknown", "TRES id 1001", UnknownTresId.of(&[&1001])),
            ("sources-disagree", "TRES id 1001", DisputedTresId.of(&[&1001])),
            ("sources-disagree", "the weights of partition gpu", DisputedWeights.of(&[&"gpu"])),
            (
                "sources-disagree",
                "the shares of physics/ana",
                DisputedAssociation.of(&[&"shares", &"physics/ana"]),
            ),
            ("billing-mismatch", "heterogeneous jobs in partition a", HetjobWeights.of(&[&"a"])),
            ("impossible-value", "End before Start", EndBeforeStart.into()),
            ("no-consume-dropped", "gres/lustre", Cause::named("gres/lustre")),
        ] {
            assert_eq!(Cause::as_acknowledged(kind, words), cause, "{words}");
            assert_eq!(Cause::as_acknowledged(kind, cause.key()), cause, "{words}");
        }
    }
}
