//! The names of the numbers in slurmdbd's tables, and in the controller's messages to it.

use std::sync::LazyLock;

use compact_str::format_compact;
use itertools::Itertools;
use sledger_events::Text;
use sledger_slurm::flags::JOB_FLAGS;
use sledger_slurm::release::Release;
use sledger_slurm::state::State;
use sledger_slurm::task_set;

/// The high byte of a cluster's protocol version, from 33 on.
const RELEASES: [Release; 13] = [
    Release(18, 8),
    Release(19, 5),
    Release(20, 2),
    Release(20, 11),
    Release(21, 8),
    Release(22, 5),
    Release(23, 2),
    Release(23, 11),
    Release(24, 5),
    Release(24, 11),
    Release(25, 5),
    Release(25, 11),
    Release(26, 5),
];

pub fn release(protocol: u32) -> Option<Release> {
    RELEASES.get((protocol as usize >> 8).checked_sub(33)?).copied()
}

pub fn state(number: u32) -> Result<State, String> {
    const BASES: [&str; 12] =
        ["PD", "R", "S", "CD", "CA", "F", "TO", "NF", "PR", "BF", "DL", "OOM"];
    const FLAGS: [(u32, &str); 3] =
        [(1 << 13, "RESIZING"), (1 << 10, "REQUEUED"), (1 << 19, "REVOKED")];
    let flagged = FLAGS.iter().find(|(bit, _)| number & bit != 0).map(|(_, name)| name);
    let name = flagged.or(BASES.get(number as usize & 0xff));
    name.and_then(|name| State::find(name))
        .ok_or_else(|| format!("{number} is not a state of Slurm's"))
}

/// A step's id. Slurm's own steps got new numbers in 20.11, when steps got components.
pub fn step(number: u32, component: Option<u32>, has_components: bool) -> Result<Text, String> {
    let step = match (number.cast_signed(), has_components) {
        (number @ 0.., _) => format_compact!("{number}"),
        (-6, true) => "interactive".into(),
        (-5, true) | (-2, false) => "batch".into(),
        (-4, true) | (-1, false) => "extern".into(),
        (-3, _) => "TBD".into(),
        (number, _) => return Err(format!("{number} is not a step's id")),
    };
    match component.map(u8::try_from) {
        None => Ok(step),
        Some(Ok(component)) => Ok(format_compact!("{step}+{component}")),
        Some(Err(_)) => Err("it has more components than Slurm allows".into()),
    }
}

/// The tasks of an array that have not split from it, and how many may run at once.
pub fn array_tasks(mask: &str, most_at_once: Option<u32>) -> Result<Option<String>, String> {
    let tasks = task_set::from_text_or_mask(mask).map_err(|error| error.to_string())?;
    let throttle = most_at_once.map(|most| format!("%{most}")).unwrap_or_default();
    Ok((!tasks.is_empty()).then(|| tasks + &throttle))
}

fn of_bits<'a>(bits: u64, names: impl IntoIterator<Item = (u32, &'a str)>) -> String {
    names.into_iter().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, name)| name).join(",")
}

pub fn job_flags(bits: u64) -> String {
    let names = of_bits(bits, JOB_FLAGS.map(|(mask, name, _)| (mask.ilog2(), name)));
    if bits == 0 { "None".into() } else { names }
}

pub fn reservation_flags(bits: u64) -> String {
    of_bits(
        bits,
        [
            (0, "MAINT"),
            (25, "FLEX"),
            (14, "OVERLAP"),
            (6, "IGNORE_JOBS"),
            (35, "HOURLY"),
            (2, "DAILY"),
            (21, "WEEKDAY"),
            (23, "WEEKEND"),
            (4, "WEEKLY"),
            (15, "SPEC_NODES"),
            (19, "ALL_NODES"),
            (8, "ANY_NODES"),
            (10, "STATIC"),
            (12, "PART_NODES"),
            (17, "TIME_FLOAT"),
            (18, "REPLACE"),
            (30, "REPLACE_DOWN"),
            (20, "PURGE_COMP"),
            (29, "NO_HOLD_JOBS_AFTER_END"),
            (32, "MAGNETIC"),
            (39, "USER_DELETE"),
            (42, "FORCE_START"),
        ],
    )
}

pub fn qos_flags(bits: u64) -> String {
    of_bits(
        bits,
        [
            (6, "DenyOnLimit"),
            (3, "EnforceUsageThreshold"),
            (8, "NoDecay"),
            (4, "NoReserve"),
            (7, "OverPartQOS"),
            (1, "PartitionMaxNodes"),
            (0, "PartitionMinNodes"),
            (2, "PartitionTimeLimit"),
            (5, "RequiresReservation"),
            (9, "UsageFactorSafe"),
        ],
    )
}

/// As sacctmgr prints it, as far as it bears on down time.
pub fn node_state(bits: u64) -> String {
    const BASES: [&str; 7] = ["UNK", "DOWN", "IDLE", "ALLOC", "ERR", "MIX", "FUTR"];
    let has = |bit: u32| bits >> bit & 1 == 1;
    let base = BASES.get(bits as usize & 0xf).unwrap_or(&BASES[0]);
    let base = [(9, "DRAIN"), (13, "FAIL")]
        .iter()
        .find(|(bit, _)| has(*bit))
        .map_or(base, |(_, name)| name);
    let mark = [(15, "$"), (12, "~"), (11, "*")]
        .iter()
        .find(|(bit, _)| has(*bit))
        .map_or("", |(_, mark)| mark);
    format!("{base}{mark}")
}

/// How a step's tasks were spread over nodes and then sockets.
pub fn layout(distribution: u32) -> &'static str {
    match distribution & 0xff {
        0x01 => "Cyclic",
        0x02 => "Block",
        0x03 => "Arbitrary",
        0x04 => "Plane",
        0x11 => "CCyclic",
        0x21 => "CBlock",
        0x31 => "CFCyclic",
        0x12 => "BCyclic",
        0x22 => "BBlock",
        0x32 => "BFCyclic",
        _ => "Unknown",
    }
}

/// A requested frequency in kHz, or a governor.
pub fn frequency(number: u32) -> Text {
    const NAMED: [(u32, &str); 10] = [
        (0x8000_0001, "Low"),
        (0x8000_0002, "Medium"),
        (0x8000_0003, "High"),
        (0x8000_0004, "Highm1"),
        (0x8800_0000, "Conservative"),
        (0x8400_0000, "OnDemand"),
        (0x8200_0000, "Performance"),
        (0x8100_0000, "PowerSave"),
        (0x8080_0000, "UserSpace"),
        (0x8040_0000, "SchedUtil"),
    ];
    match NAMED.iter().find(|(other, _)| *other == number) {
        Some((_, name)) => Text::const_new(name),
        None if number < 0x8000_0000 => format_compact!("{number}"),
        None => Text::const_new("Unknown"),
    }
}

/// Why a job last waited. A dash is a number that has had no meaning, or more than one.
pub fn reason(number: u32) -> Option<&'static str> {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| REASONS.split(' ').collect());
    NAMES.get(number as usize).copied().filter(|&name| name != "-")
}

const REASONS: &str = "\
    None Priority Dependency Resources PartitionNodeLimit PartitionTimeLimit PartitionDown \
    PartitionInactive JobHeldAdmin BeginTime Licenses AssociationJobLimit \
    AssociationResourceLimit AssociationTimeLimit Reservation ReqNodeNotAvail JobHeldUser - \
    SchedDefer PartitionDown NodeDown BadConstraints SystemFailure JobLaunchFailure \
    NonZeroExitCode TimeLimit InactiveLimit InvalidAccount InvalidQOS QOSUsageThreshold \
    QOSJobLimit QOSResourceLimit QOSTimeLimit RaisedSignal - Cleaning Prolog QOSNotAllowed \
    AccountNotAllowed DependencyNeverSatisfied QOSGrpCpuLimit QOSGrpCPUMinutesLimit \
    QOSGrpCPURunMinutesLimit QOSGrpJobsLimit QOSGrpMemLimit QOSGrpNodeLimit \
    QOSGrpSubmitJobsLimit QOSGrpWallLimit QOSMaxCpuPerJobLimit QOSMaxCpuMinutesPerJobLimit \
    QOSMaxNodePerJobLimit QOSMaxWallDurationPerJobLimit QOSMaxCpuPerUserLimit \
    QOSMaxJobsPerUserLimit QOSMaxNodePerUserLimit QOSMaxSubmitJobPerUserLimit \
    QOSMinCpuNotSatisfied AssocGrpCpuLimit AssocGrpCPUMinutesLimit AssocGrpCPURunMinutesLimit \
    AssocGrpJobsLimit AssocGrpMemLimit AssocGrpNodeLimit AssocGrpSubmitJobsLimit \
    AssocGrpWallLimit AssocMaxJobsLimit AssocMaxCpuPerJobLimit AssocMaxCpuMinutesPerJobLimit \
    AssocMaxNodePerJobLimit AssocMaxWallDurationPerJobLimit AssocMaxSubmitJobLimit \
    JobHoldMaxRequeue JobArrayTaskLimit BurstBufferResources BurstBufferStageIn \
    BurstBufferOperation - - AssocGrpUnknown AssocGrpUnknownMinutes AssocGrpUnknownRunMinutes \
    AssocMaxUnknownPerJob AssocMaxUnknownPerNode AssocMaxUnknownMinutesPerJob AssocMaxCpuPerNode \
    AssocGrpMemMinutes AssocGrpMemRunMinutes AssocMaxMemPerJob AssocMaxMemPerNode \
    AssocMaxMemMinutesPerJob AssocGrpNodeMinutes AssocGrpNodeRunMinutes \
    AssocMaxNodeMinutesPerJob AssocGrpEnergy AssocGrpEnergyMinutes AssocGrpEnergyRunMinutes \
    AssocMaxEnergyPerJob AssocMaxEnergyPerNode AssocMaxEnergyMinutesPerJob AssocGrpGRES \
    AssocGrpGRESMinutes AssocGrpGRESRunMinutes AssocMaxGRESPerJob AssocMaxGRESPerNode \
    AssocMaxGRESMinutesPerJob AssocGrpLicense AssocGrpLicenseMinutes AssocGrpLicenseRunMinutes \
    AssocMaxLicensePerJob AssocMaxLicenseMinutesPerJob AssocGrpBB AssocGrpBBMinutes \
    AssocGrpBBRunMinutes AssocMaxBBPerJob AssocMaxBBPerNode AssocMaxBBMinutesPerJob \
    QOSGrpUnknown QOSGrpUnknownMinutes QOSGrpUnknownRunMinutes QOSMaxUnknownPerJob \
    QOSMaxUnknownPerNode QOSMaxUnknownPerUser QOSMaxUnknownMinutesPerJob QOSMinUnknown \
    QOSMaxCpuPerNode QOSGrpMemoryMinutes QOSGrpMemoryRunMinutes QOSMaxMemoryMinutesPerJob \
    QOSMaxMemoryPerJob QOSMaxMemoryPerNode QOSMaxMemoryPerUser QOSMinMemory QOSGrpEnergy \
    QOSGrpEnergyMinutes QOSGrpEnergyRunMinutes QOSMaxEnergyPerJob QOSMaxEnergyPerNode \
    QOSMaxEnergyPerUser QOSMaxEnergyMinutesPerJob QOSMinEnergy QOSGrpNodeMinutes \
    QOSGrpNodeRunMinutes QOSMaxNodeMinutesPerJob QOSMinNode QOSGrpGRES QOSGrpGRESMinutes \
    QOSGrpGRESRunMinutes QOSMaxGRESPerJob QOSMaxGRESPerNode QOSMaxGRESPerUser \
    QOSMaxGRESMinutesPerJob QOSMinGRES QOSGrpLicense QOSGrpLicenseMinutes \
    QOSGrpLicenseRunMinutes QOSMaxLicensePerJob QOSMaxLicensePerUser QOSMaxLicenseMinutesPerJob \
    QOSMinLicense QOSGrpBB QOSGrpBBMinutes QOSGrpBBRunMinutes QOSMaxBBPerJob QOSMaxBBPerNode \
    QOSMaxBBPerUser AssocMaxBBMinutesPerJob QOSMinBB DeadLine MaxBBPerAccount MaxCpuPerAccount \
    MaxEnergyPerAccount MaxGRESPerAccount MaxNodePerAccount MaxLicensePerAccount \
    MaxMemoryPerAccount MaxUnknownPerAccount MaxJobsPerAccount MaxSubmitJobsPerAccount \
    PartitionConfig AccountingPolicy FedJobLock OutOfMemory MaxMemPerLimit AssocGrpBilling \
    AssocGrpBillingMinutes AssocGrpBillingRunMinutes AssocMaxBillingPerJob \
    AssocMaxBillingPerNode AssocMaxBillingMinutesPerJob QOSGrpBilling QOSGrpBillingMinutes \
    QOSGrpBillingRunMinutes QOSMaxBillingPerJob QOSMaxBillingPerNode QOSMaxBillingPerUser \
    QOSMaxBillingMinutesPerJob MaxBillingPerAccount QOSMinBilling ReservationDeleted \
    ReservationInvalid Constraints MaxBBRunMinsPerAccount MaxBillingRunMinsPerAccount \
    MaxCpuRunMinsPerAccount MaxEnergyRunMinsPerAccount MaxGRESRunMinsPerAccount \
    MaxNodeRunMinsPerAccount MaxLicenseRunMinsPerAccount MaxMemoryRunMinsPerAccount \
    MaxUnknownRunMinsPerAccount MaxBBRunMinsPerUser MaxBillingRunMinsPerUser \
    MaxCpuRunMinsPerUser MaxEnergyRunMinsPerUser MaxGRESRunMinsPerUser MaxNodeRunMinsPerUser \
    MaxLicenseRunMinsPerUser MaxMemoryRunMinsPerUser MaxUnknownRunMinsPerUser MaxPoweredUpNodes \
    MpiPortsBusy -";
