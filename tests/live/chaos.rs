//! kill -9 at seeded moments, and Kafka down for a minute. `SLEDGER_SEED` chooses other moments.

use std::thread::{self, sleep};
use std::time::Duration;

use crate::daemon::{Daemon, settles_at};
use crate::kafka::{Kafka, output_of};
use crate::lab::{Lab, OLDEST};
use crate::pipeline::Host;
use crate::support::{Ledger, jobs};

/// Saved history of a second cluster, so that the kills also fall amid large batches.
const HISTORY: std::ops::Range<u32> = 1..40_001;

#[test]
fn a_disturbed_ledger_and_its_replica_equal_an_undisturbed_one() {
    let seed = std::env::var("SLEDGER_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let (kafka, lab) = (Kafka::start(3), Lab::new());
    lab.up(OLDEST, &[]);
    let [host, calm, replica] = [(); 3].map(|()| Host::new(&kafka.brokers(), &lab.collect_table()));
    calm.ledger.write("sledger.toml", lab.collect_table());
    let _calm_server = Daemon::server(&mut calm.sledger("serve --collect"));
    [&host, &calm].iter().for_each(|host| host.ledger.write("history", jobs(HISTORY)));
    calm.ok("import history --cluster old");

    // Site facts hold from when they are first seen, which for both must be before the jobs.
    output_of(&mut host.agent("poll --once --spool spool"));
    settles_at(2, || calm.runs().len());

    let lines = ["poll --spool spool", "publish history --cluster old --spool other"];
    let mut commands =
        [host.agent(lines[0]), host.sledger("serve --listen 127.0.0.1:0"), host.agent(lines[1])];
    let mut daemons = commands.each_mut().map(Daemon::start);
    thread::scope(|scope| {
        let workload = scope.spawn(|| lab.run_workload());
        let mut broker_random = random.fork();
        let kafka = &kafka;
        let brokers = scope.spawn(move || {
            for _ in 0..2 {
                sleep(Duration::from_millis(broker_random.u64(4000..10_000)));
                kafka.lab(&format!("kill {}", broker_random.u8(0..3)));
                sleep(Duration::from_millis(broker_random.u64(4000..12_000)));
                kafka.lab("start");
            }
            kafka.lab("kill");
            sleep(Duration::from_secs(60));
            kafka.lab("start");
            sleep(Duration::from_secs(15));
        });
        // Each round kills the agent, the server and the publisher of history, in some order.
        while !(workload.is_finished() && brokers.is_finished()) {
            let mut victims = [0, 1, 2];
            random.shuffle(&mut victims);
            for victim in victims {
                sleep(Duration::from_millis(random.u64(200..6000)));
                daemons[victim].kill();
                daemons[victim] = Daemon::start(&mut commands[victim]);
            }
        }
    });
    assert_eq!(daemons[2].wait(), Some(0));
    lab.end_all_jobs();

    let _replica_server = replica.serve();
    for host in [&calm, &host, &replica] {
        settles_at(true, || host.runs().len() == 2 && host.runs()[1] == "old 40000");
        lab.assert_sacct_is_equalled(host, &lab.all_fields());
    }
    daemons.into_iter().take(2).for_each(Daemon::stop);
    let expected = charges(&calm.ledger);
    assert!(
        charges(&host.ledger) == expected,
        "{:?}",
        difference(&charges(&host.ledger), &expected)
    );
    assert_eq!(
        host.ledger.sql(
            "SELECT sum(tres_seconds) FROM usage_hourly WHERE cluster = 'old' AND tres = 'cpu'"
        ),
        [(40_000 * 3600).to_string()]
    );
    assert_eq!(host.ledger.findings(), calm.ledger.findings());
    host.ledger.assert_equals_replay();
    let _server = host.serve();
    settles_at(Vec::<String>::new(), || {
        difference(&replica.ledger.contents(), &host.ledger.contents())
    });
}

/// All but what depends on the moments at which each collector happened to look.
fn charges(ledger: &Ledger) -> Vec<String> {
    [ledger.records(), ledger.sql("SELECT usage_hourly::VARCHAR FROM usage_hourly ORDER BY ALL")]
        .concat()
}

fn difference(these: &[String], those: &[String]) -> Vec<String> {
    let [these, those] = [these, those].map(std::collections::BTreeSet::from_iter);
    these.symmetric_difference(&those).take(10).map(|&row| row.clone()).collect()
}
