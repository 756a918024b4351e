//! sacct's columns, from 18.08 to 26.05.

use crate::release::Release;

/// What a column's values look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Whatever a user typed, the delimiter and line breaks included.
    Text,
    /// A name or a keyword.
    Word,
    /// Words with commas between them.
    List,
    /// Digits, perhaps with a unit.
    Number,
    Id,
    Time,
    Duration,
    State,
    ExitCode,
    Tres,
}

macro_rules! fields {
    ($($variant:ident $name:literal $width:literal $shape:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Field { $($variant,)* }

        impl Field {
            /// In sacct's order, which decides what a shortened name means.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The default width. A negative one aligns left.
            pub fn width(self) -> i32 {
                match self { $(Self::$variant => $width,)* }
            }

            #[inline]
            pub fn shape(self) -> Shape {
                match self { $(Self::$variant => Shape::$shape,)* }
            }
        }
    };
}

fields! {
    Account "Account" 10 Word,
    AdminComment "AdminComment" 15 Text,
    AllocCpus "AllocCPUS" 10 Number,
    AllocNodes "AllocNodes" 10 Number,
    AllocTres "AllocTRES" 10 Tres,
    AssocId "AssocID" 7 Number,
    AveCpu "AveCPU" 10 Duration,
    AveCpuFreq "AveCPUFreq" 10 Number,
    AveDiskRead "AveDiskRead" 14 Number,
    AveDiskWrite "AveDiskWrite" 14 Number,
    AvePages "AvePages" 10 Number,
    AveRss "AveRSS" 10 Number,
    AveVmSize "AveVMSize" 10 Number,
    BlockId "BlockID" 16 Word,
    Cluster "Cluster" 10 Word,
    Comment "Comment" 14 Text,
    Constraints "Constraints" 19 Text,
    ConsumedEnergy "ConsumedEnergy" 14 Number,
    ConsumedEnergyRaw "ConsumedEnergyRaw" 17 Number,
    Container "Container" 19 Text,
    CpuTime "CPUTime" 10 Duration,
    CpuTimeRaw "CPUTimeRAW" 10 Number,
    DbIndex "DBIndex" -21 Number,
    DerivedExitCode "DerivedExitCode" 15 ExitCode,
    Elapsed "Elapsed" 10 Duration,
    ElapsedRaw "ElapsedRaw" 10 Number,
    Eligible "Eligible" 19 Time,
    End "End" 19 Time,
    Exclusive "Exclusive" 14 Word,
    ExitCode "ExitCode" 8 ExitCode,
    Extra "Extra" 14 Text,
    FailedNode "FailedNode" 8 Word,
    Flags "Flags" 19 List,
    Gid "GID" 6 Number,
    Group "Group" 9 Word,
    JobId "JobID" -12 Id,
    JobIdRaw "JobIDRaw" -12 Id,
    JobName "JobName" 10 Text,
    Layout "Layout" 9 Word,
    Licenses "Licenses" 10 Text,
    MaxDiskRead "MaxDiskRead" 12 Number,
    MaxDiskReadNode "MaxDiskReadNode" 15 Word,
    MaxDiskReadTask "MaxDiskReadTask" 15 Number,
    MaxDiskWrite "MaxDiskWrite" 12 Number,
    MaxDiskWriteNode "MaxDiskWriteNode" 16 Word,
    MaxDiskWriteTask "MaxDiskWriteTask" 16 Number,
    MaxPages "MaxPages" 8 Number,
    MaxPagesNode "MaxPagesNode" 12 Word,
    MaxPagesTask "MaxPagesTask" 14 Number,
    MaxRss "MaxRSS" 10 Number,
    MaxRssNode "MaxRSSNode" 10 Word,
    MaxRssTask "MaxRSSTask" 10 Number,
    MaxVmSize "MaxVMSize" 10 Number,
    MaxVmSizeNode "MaxVMSizeNode" 14 Word,
    MaxVmSizeTask "MaxVMSizeTask" 14 Number,
    McsLabel "McsLabel" 12 Word,
    MinCpu "MinCPU" 10 Duration,
    MinCpuNode "MinCPUNode" 10 Word,
    MinCpuTask "MinCPUTask" 10 Number,
    NCpus "NCPUS" 10 Number,
    NNodes "NNodes" 8 Number,
    NodeList "NodeList" 15 List,
    NTasks "NTasks" 8 Number,
    OriginalSluid "OriginalSLUID" 14 Word,
    OverSubscribe "OverSubscribe" 14 Word,
    Partition "Partition" 10 List,
    Planned "Planned" 10 Duration,
    PlannedCpu "PlannedCPU" 10 Duration,
    PlannedCpuRaw "PlannedCPURAW" 13 Number,
    Priority "Priority" 10 Number,
    Qos "QOS" 10 Word,
    QosRaw "QOSRAW" 6 Number,
    QosReq "QOSREQ" 10 List,
    Reason "Reason" 22 Word,
    ReqCpuFreq "ReqCPUFreq" 10 Word,
    ReqCpuFreqGov "ReqCPUFreqGov" 13 Word,
    ReqCpuFreqMax "ReqCPUFreqMax" 13 Word,
    ReqCpuFreqMin "ReqCPUFreqMin" 13 Word,
    ReqCpus "ReqCPUS" 8 Number,
    ReqMem "ReqMem" 10 Number,
    ReqNodes "ReqNodes" 8 Number,
    ReqTres "ReqTRES" 10 Tres,
    Reservation "Reservation" 20 Word,
    ReservationId "ReservationId" 8 Number,
    ReqReservation "ReqReservation" 20 List,
    Restarts "Restarts" 8 Number,
    SegmentSize "SegmentSize" 11 Number,
    Sluid "SLUID" 14 Word,
    Start "Start" 19 Time,
    State "State" 10 State,
    StdErr "StdErr" 20 Text,
    StdIn "StdIn" 20 Text,
    StdOut "StdOut" 20 Text,
    Submit "Submit" 19 Time,
    SubmitLine "SubmitLine" 20 Text,
    Suspended "Suspended" 10 Duration,
    SystemComment "SystemComment" 15 Text,
    SystemCpu "SystemCPU" 10 Duration,
    Timelimit "Timelimit" 10 Word,
    TimelimitRaw "TimelimitRaw" 10 Word,
    TotalCpu "TotalCPU" 10 Duration,
    TresUsageInAve "TRESUsageInAve" 14 List,
    TresUsageInMax "TRESUsageInMax" 14 List,
    TresUsageInMaxNode "TRESUsageInMaxNode" 18 List,
    TresUsageInMaxTask "TRESUsageInMaxTask" 18 List,
    TresUsageInMin "TRESUsageInMin" 14 List,
    TresUsageInMinNode "TRESUsageInMinNode" 18 List,
    TresUsageInMinTask "TRESUsageInMinTask" 18 List,
    TresUsageInTot "TRESUsageInTot" 14 List,
    TresUsageOutAve "TRESUsageOutAve" 15 List,
    TresUsageOutMax "TRESUsageOutMax" 15 List,
    TresUsageOutMaxNode "TRESUsageOutMaxNode" 19 List,
    TresUsageOutMaxTask "TRESUsageOutMaxTask" 19 List,
    TresUsageOutMin "TRESUsageOutMin" 15 List,
    TresUsageOutMinNode "TRESUsageOutMinNode" 19 List,
    TresUsageOutMinTask "TRESUsageOutMinTask" 19 List,
    TresUsageOutTot "TRESUsageOutTot" 15 List,
    Uid "UID" 6 Number,
    User "User" 9 Word,
    UserCpu "UserCPU" 10 Duration,
    WcKey "WCKey" 10 Text,
    WcKeyId "WCKeyID" 10 Number,
    WorkDir "WorkDir" 20 Text,
    AllocGres "AllocGRES" 12 List,
    ReqGres "ReqGRES" 12 List,

    // slurmdbd has these, and sacct shows them only in JSON.
    ArrayMaxTasks "ArrayMaxTasks" 13 Number,
    DerivedWaitStatus "DerivedWaitStatus" 17 Number,
    KilledBy "KilledBy" 9 Word,
    ReqMemPerCpu "ReqMemPerCPU" 12 Number,
    ReqMemPerNode "ReqMemPerNode" 13 Number,
    WaitStatus "WaitStatus" 10 Number,
}

/// The names that three columns had before 23.02.
pub const FORMER_NAMES: [(&str, Field); 3] = [
    ("Reserved", Field::Planned),
    ("ResvCPU", Field::PlannedCpu),
    ("ResvCPURAW", Field::PlannedCpuRaw),
];

impl Field {
    /// sacct leaves these empty for a step.
    pub const ONLY_OF_JOBS: [Self; 6] =
        [Self::User, Self::Uid, Self::Group, Self::Gid, Self::Partition, Self::Qos];

    /// Every name that has been used, current ones first.
    fn names() -> impl Iterator<Item = (&'static str, Self)> {
        Self::ALL.iter().map(|&field| (field.name(), field)).chain(FORMER_NAMES)
    }

    /// Whether a release prints this field under this name.
    pub fn is_in(self, release: Release) -> bool {
        use Field::*;
        let since = match self {
            AllocGres | ReqGres => return release < Release(20, 11),
            ArrayMaxTasks | DerivedWaitStatus | KilledBy | ReqMemPerCpu | ReqMemPerNode
            | WaitStatus => return false,
            Container | SubmitLine => Release(21, 8),
            Extra | FailedNode | Licenses | Planned | PlannedCpu | PlannedCpuRaw => Release(23, 2),
            StdErr | StdIn | StdOut => Release(24, 5),
            QosReq | Restarts | Sluid => Release(24, 11),
            ReqReservation | SegmentSize => Release(25, 5),
            Exclusive | OriginalSluid | OverSubscribe => Release(26, 5),
            _ => return true,
        };
        release >= since
    }

    /// By its whole name, present or former, in any letter case.
    pub fn find(text: &str) -> Option<Self> {
        Self::names().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, field)| field)
    }

    /// As `sacct -o` finds it: the first name that begins with `text`. Gives that name too.
    pub fn find_by_prefix(text: &str) -> Option<(&'static str, Self)> {
        let begins_so = |name: &str| {
            name.get(..text.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(text))
        };
        Self::names().find(|(name, _)| !text.is_empty() && begins_so(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_name_is_never_taken_for_a_prefix_of_another() {
        for (name, field) in Field::names() {
            assert_eq!(Field::find_by_prefix(&name.to_lowercase()), Some((name, field)));
        }
    }

    #[test]
    fn the_first_name_with_a_prefix_wins() {
        assert_eq!(Field::find_by_prefix("job"), Some(("JobID", Field::JobId)));
        assert_eq!(Field::find_by_prefix("time"), Some(("Timelimit", Field::Timelimit)));
    }
}
