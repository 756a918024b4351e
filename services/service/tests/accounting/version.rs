//! `--version` of sacct, sreport and sshare.

use sledger_api::requests::RunSlurmCommand;
use sledger_collector::saved::ReadOptions;
use sledger_slurm::names::ClusterName;
use sledger_slurm::release::Release;

use crate::support::{Ledger, assert_has, on_lab_since, slurm_command};

const JOB: &str = "JobID|Start|End\n1|1746000000|1746000060\n";

fn add_cluster(ledger: &Ledger, name: &str, version: &str) {
    let config = format!(
        "Configuration data as of 2025-01-01T00:00:00\nClusterName = {name}\nSLURM_VERSION = {version}\n"
    );
    ledger.add(&config, ReadOptions::default());
}

/// A ledger whose only cluster, `lab`, runs this version.
pub fn on_release(version: &str) -> Ledger {
    let ledger = Ledger::new();
    add_cluster(&ledger, "lab", version);
    ledger
}

#[test]
fn the_version_is_the_clusters() {
    let ledger = Ledger::of_capture("24.11.5", &["scontrol-config.txt"]);
    for command in RunSlurmCommand::NAMES {
        for option in ["-V", "--version"] {
            let reply = ledger.slurm(&format!("{command} {option}"));

            assert_eq!(reply.said(), "");
            assert_eq!(reply.printed(), "slurm 24.11.5\n");
        }
    }
}

#[test]
fn of_several_clusters_the_version_is_the_named_ones_this_hosts_or_the_newest() {
    let ledger = on_release("23.02.6");
    add_cluster(&ledger, "west", "25.05.0-0rc1");
    let on_lab = |line: &str| {
        let local_cluster = Some(ClusterName::new("lab"));
        ledger.ask(&RunSlurmCommand { local_cluster, ..slurm_command(line) }).printed()
    };

    for command in RunSlurmCommand::NAMES {
        assert_eq!(ledger.printed(&format!("{command} -V")), "slurm 25.05.0-0rc1\n");
        assert_eq!(ledger.printed(&format!("{command} -V -M lab")), "slurm 23.02.6\n");
        assert_eq!(on_lab(&format!("{command} -V")), "slurm 23.02.6\n");
        assert_eq!(on_lab(&format!("{command} -V -M all")), "slurm 25.05.0-0rc1\n");
        let unknown = ledger.slurm(&format!("{command} -V -M east")).error();
        assert_has(&unknown.sentence(), "no cluster east");
    }
}

#[test]
fn a_version_has_three_numbers_however_little_is_known() {
    let ledger = Ledger::with(JOB);
    assert_eq!(ledger.printed("sacct -V"), "slurm 26.05.0\n");

    let slurm_version = Some(Release(23, 11));
    ledger.add(JOB, ReadOptions { slurm_version, ..on_lab_since("2024-01-01") });
    assert_eq!(ledger.printed("sacct -V"), "slurm 23.11.0\n");
}

#[test]
fn without_a_ledger_the_version_is_the_newest_with_a_warning() {
    let ledger = Ledger::new();

    let reply = ledger.slurm("sacct --version");

    assert_has(&reply.said(), "there is no ledger");
    assert_eq!(reply.printed(), "slurm 26.05.0\n");
    assert!(!ledger.path("ledger").exists());
}
