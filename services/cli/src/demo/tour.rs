//! A real capture, the main reports, and a repair.

use std::fs;

use sledger_api::Result;

use super::perform::perform;
use crate::printer::print_line;
use crate::shell::Shell;

macro_rules! fixture {
    ($path:literal) => {
        include_bytes!(concat!("../../../../tests/fixtures/", $path))
    };
}

const FILES: [(&str, &[u8]); 7] = [
    ("lab-sacct.txt", fixture!("captures/26.05.5/sacct-by-id.txt")),
    ("slurm.conf", fixture!("captures/26.05.5/slurm.conf")),
    ("gres.conf", fixture!("captures/26.05.5/gres.conf")),
    ("lab-events.txt", fixture!("captures/26.05.5/sacctmgr-event.txt")),
    ("lab-associations.txt", fixture!("captures/26.05.5/sacctmgr-assoc-ids.txt")),
    ("west-sacct.txt", fixture!("cases/wrong-step-gpu/jobs.psv")),
    ("west-sinfo.txt", fixture!("cases/wrong-step-gpu/sinfo.txt")),
];

/// What each step is for, and its command line, with `|` between the words.
const TOUR: [(&str, &str); 10] = [
    (
        "Import what a real Slurm 26.05 cluster printed, and its configuration.",
        "import|lab-sacct.txt|lab-events.txt|lab-associations.txt|slurm.conf|gres.conf|--timezone|UTC|--valid-from|2026-01-01",
    ),
    ("Usage by account.", "report|usage|--by|account"),
    (
        "sacct's own options and output: a heterogeneous job, and one that was requeued.",
        "sacct|-X|-D|-j|33,35|-o|JobID,JobName,State,Elapsed,AllocTRES%50",
    ),
    (
        "SQL on the same records.",
        "sql|SELECT user_name, count(*) AS runs, max(gpus) AS most_gpus FROM jobs GROUP BY ALL ORDER BY ALL",
    ),
    ("Slurm got two things wrong in that capture.", "findings"),
    (
        "A second cluster, where Slurm gave a step a GPU model that its node does not have.",
        "import|west-sacct.txt|--cluster|west|--timezone|UTC",
    ),
    (
        "Importing the nodes' inventory repairs the past.",
        "import|west-sinfo.txt|--cluster|west|--valid-from|2020-01-01",
    ),
    ("The repair, and why it is right.", "explain|10342997"),
    (
        "Billing is the site's decision, so that takes a correction.",
        "correct|rebill|--cluster|lab|--from|2026-01-01|--reason|bill heterogeneous jobs by the weights",
    ),
    ("Everything above can be rebuilt from the journal.", "replay"),
];

/// 2026-12-25T12:02:30Z, after the capture's last job.
const CAPTURED_AT: i64 = 1_798_200_150;

pub fn run(shell: &mut Shell) -> Result<()> {
    FILES.iter().try_for_each(|(name, bytes)| fs::write(name, bytes))?;
    // sacct lists nothing that was submitted after now, whatever this machine's clock says.
    shell.clock = shell.clock.fixed_at(shell.clock.now_s().max(CAPTURED_AT))?;
    for (purpose, command) in TOUR {
        print_line(format!("# {purpose}"))?;
        perform(command, shell)?;
        print_line("")?;
    }
    Ok(())
}
