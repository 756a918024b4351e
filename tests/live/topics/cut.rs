//! A log that was cut, and has grown past the server's offset before the server looks again.
//!
//! One broker that loses the end of a file does to a log what an unclean election does: the same
//! offsets are given out again, under a later leader epoch.

use std::fs::File;

use nix::sys::signal::Signal;

use super::gaps;
use crate::daemon::settles_at;
use crate::kafka::Kafka;
use crate::pipeline::Host;
use crate::support::{assert_has, jobs};

#[test]
fn a_log_that_was_cut_and_has_grown_again_is_a_gap_and_is_read() {
    let kafka = Kafka::start_with(
        1,
        &["broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=500"],
    );
    kafka.create("sledger.west", 1);
    let [running, restarted] = [(); 2].map(|()| Host::new(&kafka.brokers(), ""));
    let [paused, stopped] = [&running, &restarted].map(Host::serve);
    running.publish("west", &jobs(1..11));
    let log = File::options().write(true).open(kafka.first_segment("sledger.west")).unwrap();
    let bytes_of_ten = log.metadata().unwrap().len();
    running.publish("west", &jobs(11..31));
    // east's leader will change too, but its log stays whole.
    running.publish("east", &jobs(1..31));
    for host in [&running, &restarted] {
        settles_at(["east 30", "west 30"], || host.runs());
    }

    stopped.stop();
    paused.signal(Signal::SIGSTOP);
    kafka.lab("kill");
    log.set_len(bytes_of_ten).unwrap();
    kafka.lab("start");
    running.publish("west", &jobs(31..71));
    running.publish("east", &jobs(31..41));
    paused.signal(Signal::SIGCONT);
    let servers = [paused, restarted.serve()];

    for (host, server) in [&running, &restarted].into_iter().zip(&servers) {
        settles_at(["east 40", "west 70"], || host.runs());
        let gaps = gaps(host);
        assert_eq!(gaps.len(), 1, "{gaps:?}");
        assert_has(
            &gaps[0],
            "sledger.west, partition 0, had been read up to offset 30 and now holds other",
        );
        settles_at(200, || server.get("/healthz").0);
    }
}
