//! A job's flags, which say how it was scheduled.

/// For each flag: its bit in slurmdbd's table, its name in sacct's text, and its name in JSON.
pub const JOB_FLAGS: [(u32, &str, &str); 5] = [
    (1, "SchedNotSet", "NOT_SET"),
    (2, "SchedSubmit", "STARTED_ON_SUBMIT"),
    (4, "SchedMain", "STARTED_ON_SCHEDULE"),
    (8, "SchedBackfill", "STARTED_ON_BACKFILL"),
    (16, "StartReceived", "START_RECEIVED"),
];
