//! Real jobs on Slurm 26.05, by each way into a ledger.

use std::fs;

use crate::daemon::{Daemon, settles_at};
use crate::kafka::Kafka;
use crate::lab::{Lab, NEWEST};
use crate::pipeline::Host;
use crate::support::{Ran, assert_has};

/// Those that do not move with the clock while a job runs or waits.
pub const STILL_FIELDS: &str = "JobID,JobIDRaw,JobName,User,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End,\
    Timelimit,NodeList,ReqTRES,AllocTRES,TotalCPU,MaxRSS,Comment,TRESUsageInTot";

#[test]
fn the_agent_collect_and_slurms_own_plugin_all_bring_the_workload() {
    let (kafka, lab) = (Kafka::start(1), Lab::new());
    ["started", "ended"].into_iter().for_each(|topic| kafka.create(topic, 1));
    fs::write(lab.path("rdkafka.conf"), format!("bootstrap.servers={}\n", kafka.brokers()))
        .unwrap();
    lab.up(
        NEWEST,
        &[
            "JobCompType=jobcomp/kafka",
            &format!("JobCompLoc={}", lab.path("rdkafka.conf").display()),
            "JobCompParams=topic=ended,enable_job_start,topic_job_start=started",
        ],
    );
    let plugin_topics = ["started", "ended"]
        .map(|name| format!("[[server.topic]]\nname = '{name}'\nclusters = ['lab']\n"))
        .concat();
    let host = Host::new(&kafka.brokers(), &lab.collect_table());
    let (server, agent) = (host.serve(), Daemon::start(&mut host.agent("poll --spool spool")));
    let both = Host::new(&kafka.brokers(), &plugin_topics);
    let _second_server = both.serve();

    lab.run_workload();

    lab.assert_sacct_is_equalled(&host, STILL_FIELDS);
    lab.end_all_jobs();
    lab.assert_sacct_is_equalled(&host, &lab.all_fields());
    assert_has(&host.ok("verify --against-slurm now-1day..now --dry-run"), "The ledger has all");

    // Slurm gives this step a model of the job's other node.
    let wrong_step = "SELECT tres, count FROM step_tres JOIN steps USING (job_key, run, step) \
        WHERE name = 'second-node' AND tres LIKE 'gres/gpu:%'";
    assert_eq!(host.ledger.sql(wrong_step), ["gres/gpu:rtx2080ti,4"]);

    // The plugin's records and the agent's are one, and nothing is charged twice.
    settles_at(host.ledger.records(), || both.ledger.records());
    assert_eq!(both.ledger.seconds("cpu"), host.ledger.seconds("cpu"));
    assert_eq!(both.ledger.findings(), host.ledger.findings());
    let job = &both.ledger.sql("SELECT job FROM jobs WHERE name = 'typed-gpu'")[0];
    let story = both.ok(&format!("explain {job}"));
    assert!(story.matches("jobcomp").count() >= 2 && story.contains("sacct"), "{story}");
    assert_eq!(both.ledger.rows("quarantine list"), [""; 0]);

    // With no options and no configuration, `collect` is the whole set-up.
    let small = Host::new("", "");
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    Ran::from(
        small.sledger("collect").env_remove("SLEDGER_CONFIG").env("PATH", path).output().unwrap(),
    )
    .succeeded();
    lab.assert_sacct_is_equalled(&small, &lab.all_fields());

    agent.stop();
    server.stop();
    host.ledger.assert_equals_replay();
}
