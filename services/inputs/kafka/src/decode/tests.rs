use sledger_daemon::config::Topic;
use sledger_events::{Action, Correction, JobEvent, JobRef, Undo};

use super::*;

const NOW: UnixSeconds = 1_800_000_000;

fn decoder(taken: &[&str]) -> Decoder {
    let mut config = Config::default();
    config.server.clusters = taken.iter().map(ToString::to_string).collect();
    config.server.topics.push(Topic { name: "shared".into(), clusters: Vec::new() });
    Decoder::new(&config).expect("it has no file to read")
}

fn message(change: impl FnOnce(&mut Event)) -> Vec<u8> {
    let job =
        JobEvent { job: JobRef { job_id: Some(7), ..JobRef::default() }, ..JobEvent::default() };
    let body = Body::Job(Box::new(job));
    let mut event = Event { cluster: "West".into(), source: Source::Sacct, as_of: Some(NOW), body };
    change(&mut event);
    let mut payload = Vec::new();
    wire::encode(&event, &mut payload);
    payload
}

fn clusters(decoder: &Decoder, topic: &str, payload: &[u8]) -> Vec<String> {
    let events = decoder.decode(topic, payload, NOW).expect("it is taken");
    events.iter().map(|event| event.cluster.to_string()).collect()
}

#[test]
fn a_topic_names_the_cluster_of_a_record_that_names_none() {
    for payload in
        [&message(|event| event.cluster.clear())[..], br#"{"jobid": 7, "state": "FAILED"}"#]
    {
        assert_eq!(clusters(&decoder(&[]), "sledger.west", payload), ["west"]);
    }
}

#[test]
fn a_server_for_some_clusters_passes_over_the_others() {
    let (east, payload) = (decoder(&["east"]), message(|_| {}));

    assert_eq!(clusters(&decoder(&[]), "shared", &payload), ["west"]);
    assert_eq!(clusters(&east, "shared", &payload), [""; 0]);
    let taken = ["sledger.east", "sledger.west", "shared", "other"]
        .map(|topic| east.topics.taken_from(topic));
    assert_eq!(taken, [Some("east".into()), None, Some("east".into()), None]);
}

#[test]
fn what_cannot_be_taken_is_refused_with_its_reason() {
    let action = Action::Undo(Undo { correction: "c".into() });
    let correction = Correction {
        kept_id: None,
        author: "a".into(),
        reason: "r".into(),
        sequence: 0,
        action,
        recorded_at: None,
    };
    let whole = message(|_| {});
    for (payload, reason) in [
        (message(|event| event.cluster = "east".into()), "bound to west"),
        (
            message(|event| event.body = Body::Correction(Box::new(correction))),
            "corrections are never",
        ),
        (message(|event| event.source = Source::Operator), "an operator's word"),
        (message(|event| event.as_of = Some(NOW * 1000)), "speaks of the future"),
        (message(|event| event.body = Body::Job(Box::default())), "no job id"),
        ([&whole[..], b"xy"].concat(), "2 bytes follow"),
        (whole[..whole.len() - 1].to_vec(), "not what its schema describes"),
        (b"\xc3\x01\x01\0\0\0\0\0\0\0".to_vec(), "the fingerprint 0000000000000001"),
        (b"\0\0\0\0\x01".to_vec(), "kafka.registry is not configured"),
        (b"\0\x80\0\0\0".to_vec(), "no registry can have a schema 2147483648"),
        (b"{\"jobid\": ".to_vec(), "it is not JSON"),
        (Vec::new(), "it is not Avro"),
    ] {
        let refusal = decoder(&[]).decode("sledger.west", &payload, NOW);
        assert!(matches!(&refusal, Err(Refusal::Bad(why)) if why.contains(reason)), "{refusal:?}");
    }
}

#[test]
fn a_script_is_never_kept() {
    assert_eq!(
        &*without_script(br#"{"jobid":7,"script":"x","qos":"a"}"#),
        br#"{"jobid":7,"qos":"a"}"#
    );
    assert_eq!(&*without_script(br#"{"jobid":7,"script":"x"#), br#"{"jobid":7,"#);
}
