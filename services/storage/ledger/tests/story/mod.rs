//! Random histories of a small cluster. Ids, nodes and times are few, so that they collide.

pub mod long;

use fastrand::Rng;
use sledger_events::*;
use sledger_slurm::job_id;

/// Two hours before the end of a month, in UTC.
const EPOCH: i64 = 1_740_780_000;

fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

fn moment(random: &mut Rng) -> i64 {
    EPOCH + 600 * random.i64(0..30)
}

fn event(source: Source, as_of: Option<i64>, body: Body) -> Event {
    Event { cluster: "lab".into(), source, as_of, body }
}

pub fn correction(sequence: u32, action: Action) -> Event {
    let correction = Correction {
        kept_id: None,
        author: "ana".into(),
        reason: "test".into(),
        sequence,
        action,
        recorded_at: None,
    };
    event(Source::Operator, Some(EPOCH), Body::Correction(Box::new(correction)))
}

pub fn tell(random: &mut Rng) -> Vec<Event> {
    let (mut events, mut runs) = (Vec::new(), Vec::new());
    for (label, raw) in [
        ("1", 1),
        ("2", 2),
        ("3_0", 4),
        ("3_1", 5),
        ("3_2", 3),
        ("6+0", 6),
        ("6+1", 7),
        ("8", 8),
        ("4", 4),
    ] {
        let mut at = moment(random);
        for run in (0..random.u8(0..4)).rev() {
            let mut job = JobRef { job_id: Some(raw), submitted_at: Some(at), ..JobRef::default() };
            job.learn(job_id::parse(label).unwrap());
            let start = at + 600 * random.i64(0..2);
            at = start + 600 * random.i64(0..9);
            let state =
                if run == 0 { "COMPLETED" } else { pick(random, &["REQUEUED", "RESIZING"]) };
            events.extend(sightings(random, &job, start..at, state));
            runs.push(RunRef { job, started_at: Some(start) });
        }
    }
    for tasks in ["0-5%2", "2-5%2", "2"].iter().filter(|_| random.bool()) {
        let job = JobRef {
            array_job_id: Some(3),
            array_tasks: Some((*tasks).into()),
            submitted_at: Some(EPOCH - 1),
            ..JobRef::default()
        };
        events.push(event(
            Source::Sacct,
            Some(EPOCH - 1),
            Body::Job(Box::new(JobEvent { job, ..JobEvent::default() })),
        ));
    }
    events.extend((0..random.u8(4..20)).map(|_| fact(random)));
    for _ in 0..random.u8(..4) {
        let job_ids = (1..9).filter(|_| random.bool()).collect();
        let beat = Body::Heartbeat(Heartbeat { job_ids });
        events.push(event(Source::Sacct, Some(moment(random)), beat));
    }
    events.extend(fair_share(random));
    let mut ids: Vec<String> = Vec::new();
    for sequence in 0..random.u32(0..8) {
        let issued = correction(sequence, action(random, &runs, &ids));
        ids.push(issued.short_id());
        events.push(issued);
    }
    events
}

fn execution(random: &mut Rng) -> Execution {
    let tres = [
        "billing=2,cpu=2",
        "billing=1,cpu=1,gres/gpu=2",
        "cpu=1,gres/gpu:t4=1,gres/gpu=1",
        "cpu=4,gres/gpu:l4=3",
        "1=2,1001=1",
    ];
    Execution {
        account: Some(pick(random, &["physics", "biology"]).into()),
        node_list: Some(pick(random, &["g1", "g1", "g2", "g[1-2]"]).into()),
        alloc_tres: Some(pick(random, &tres).into()),
        alloc_gres: pick(
            random,
            &[None, None, None, Some("7696487:1".into()), Some("1634168983:1".into())],
        ),
        other_fields: (random.u8(..4) == 0)
            .then(|| ("Reservation".into(), "course".into()))
            .into_iter()
            .collect(),
        ..Execution::default()
    }
}

/// What different sources, with different columns, saw of one run and its steps.
fn sightings(
    random: &mut Rng,
    job: &JobRef,
    held: std::ops::Range<i64>,
    state: &str,
) -> Vec<Event> {
    let (usual, mut events) = (execution(random), Vec::new());
    for _ in 0..random.u8(1..8) {
        let mut job = job.clone();
        match random.u8(..6) {
            0 => job.submitted_at = None,
            1 if job.alias().is_some() => job.job_id = None,
            2 => {
                job = JobRef {
                    job_id: job.job_id,
                    submitted_at: job.submitted_at,
                    ..JobRef::default()
                }
            }
            _ => {}
        }
        use JobPhase::*;
        let phase = pick(random, &[Submitted, Started, Suspended, Resumed, Ended, Ended, Ended]);
        let mut execution = if random.u8(..6) == 0 { execution(random) } else { usual.clone() };
        let has_times = random.u8(..10) > 0;
        execution.started_at = Some(held.start).filter(|_| has_times && phase != Submitted);
        execution.ended_at = Some(held.end).filter(|_| has_times && phase == Ended);
        execution.state = (phase == Ended).then(|| state.into());
        let as_of = execution
            .ended_at
            .or(execution.started_at.map(|_| random.i64(held.start..=held.end)))
            .or(job.submitted_at);
        let body = if random.u8(..3) == 0 {
            let phase = if phase == Ended { StepPhase::Ended } else { StepPhase::Started };
            let step = pick(random, &["batch", "extern", "0", "1"]).into();
            Body::Step(Box::new(StepEvent {
                phase,
                job: JobRef { submitted_at: None, ..job },
                step,
                execution,
                tasks: Some(1),
                modified_at_us: None,
            }))
        } else {
            Body::Job(Box::new(JobEvent {
                phase,
                eligible_at: job.submitted_at,
                req_tres: Some("cpu=2".into()),
                job,
                execution,
                partition: Some("main".into()),
                user_name: Some("ana".into()),
                ..JobEvent::default()
            }))
        };
        events.push(event(
            pick(random, &[Source::Controller, Source::Sacct, Source::Jobcomp]),
            as_of,
            body,
        ));
    }
    events
}

fn node_gres(random: &mut Rng) -> (String, String) {
    let gres = ["gpu:t4:2", "gpu:l4:2", "gpu:2", "gpus:2", "gpu:t4:1,gpu:l4:1", ""];
    (pick(random, &["g1", "g2", "g[1-2]"]).into(), pick(random, &gres).into())
}

fn fact(random: &mut Rng) -> Event {
    let setting = |key: &str, value: &str| {
        Subject::Setting(SettingFact { key: key.into(), value: value.into() })
    };
    let started_at = moment(random);
    let subject = match random.u8(..18) {
        0 => setting(setting::GRES_TYPES, pick(random, &["gpu", "gpu,fpga1", "gpga0"])),
        1 => setting(
            setting::ACCOUNTING_STORAGE_TRES,
            pick(random, &["", "gres/gpu", "gres/gpu:t4"]),
        ),
        2 => Subject::Tres(TresFact {
            id: 1001,
            name: pick(random, &["gres/gpu", "gres/gpu:t4"]).into(),
        }),
        3 | 4 => {
            let tres_billing_weights = pick(random, &["", "CPU=2", "CPU=1,GRES/gpu=4"]).into();
            Subject::Partition(PartitionFact {
                name: "main".into(),
                nodes: None,
                tres_billing_weights,
                max_time: None,
            })
        }
        5 => Subject::Device(DeviceFact {
            nodes: Some("g1".into()),
            name: "gpu".into(),
            model: Some("t4".into()),
            count: Some("2".into()),
            file: None,
            flags: None,
        }),
        6 => setting(setting::TIME_ZONE, pick(random, &["Europe/Berlin", "Asia/Kolkata"])),
        7..=10 => {
            let node = pick(random, &[None, None, Some("g1".into())]);
            Subject::NodeEvent(NodeEventFact {
                state: node.as_ref().map(|_| "DOWN".into()),
                tres: if node.is_some() { "cpu=2" } else { pick(random, &["cpu=4", "cpu=8"]) }
                    .into(),
                node,
                started_at,
                ended_at: random.bool().then(|| started_at + 600 * random.i64(1..9)),
                reason: None,
            })
        }
        11 | 12 => Subject::Reservation(ReservationFact {
            name: "course".into(),
            started_at,
            ended_at: started_at + 600 * random.i64(1..20),
            tres: "cpu=2".into(),
            nodes: Some("g1".into()),
            association_ids: Some("7".into()),
            ..ReservationFact::default()
        }),
        13 => Subject::Association(AssociationFact {
            account: pick(random, &["physics", "biology"]).into(),
            id: Some(7),
            ..AssociationFact::default()
        }),
        _ => {
            let (nodes, gres) = node_gres(random);
            Subject::Node(NodeFact { nodes, gres })
        }
    };
    let valid_from = if random.bool() { 0 } else { moment(random) };
    event(
        pick(random, &[Source::Config, Source::Scontrol]),
        Some(valid_from),
        Body::Fact(Box::new(SiteFact { subject })),
    )
}

/// A tree, what decays its usage, and what the controller listed.
fn fair_share(random: &mut Rng) -> Vec<Event> {
    let (mut subjects, mut listings) = (Vec::new(), Vec::new());
    for account in ["physics", "biology"] {
        let fact = AssociationFact {
            account: account.into(),
            shares: Some("1".into()),
            ..Default::default()
        };
        let user = AssociationFact { user: Some("ana".into()), ..fact.clone() };
        let above = AssociationFact { parent: Some("root".into()), ..fact };
        subjects.extend([above, user].map(|fact| (1, Subject::Association(fact))));
        let (account, user) = (account.into(), Some("ana".into()));
        let rows =
            vec![ListedUsage { account, user, partition: None, raw_usage: random.u64(..2000) }];
        listings.push(event(
            Source::Sshare,
            Some(moment(random)),
            Body::Usage(UsageListing { rows }),
        ));
    }
    for _ in 0..random.u8(..3) {
        let (key, value) = (setting::HALF_LIFE.into(), pick(random, &["0", "60", "1-0"]).into());
        subjects.push((moment(random), Subject::Setting(SettingFact { key, value })));
    }
    let fact = |(from, subject)| {
        event(Source::Sacctmgr, Some(from), Body::Fact(Box::new(SiteFact { subject })))
    };
    subjects.into_iter().map(fact).chain(listings).collect()
}

fn action(random: &mut Rng, runs: &[RunRef], earlier: &[String]) -> Action {
    let (valid_from, valid_until) = (moment(random), random.bool().then_some(EPOCH + 20_000));
    match random.u8(..8) {
        0 | 1 if !earlier.is_empty() => Action::Undo(Undo { correction: pick(random, earlier) }),
        2 if !runs.is_empty() => {
            Action::Refund(Refund { runs: vec![pick(random, runs), pick(random, runs)] })
        }
        0 | 3 if !runs.is_empty() => Action::SetJob(SetJob {
            run: pick(random, runs),
            account: random.bool().then(|| "chemistry".into()),
            tres: random
                .bool()
                .then(|| pick(random, &["gres/gpu=1", "cpu=3", "gres/gpu:a100=2"]).into()),
            ended_at: random.bool().then(|| moment(random)),
            was_unended: random.bool(),
        }),
        4 => Action::GresAlias(GresAlias {
            alias: pick(random, &["gpu:l4", "1634168983"]).into(),
            name: "gpu:t4".into(),
        }),
        5 => {
            let (nodes, gres) = node_gres(random);
            Action::SetNodeGres(SetNodeGres { nodes, gres, valid_from, valid_until })
        }
        6 => Action::Acknowledge(Acknowledge {
            kind: "gres-id-resolved".into(),
            cause: "7696487 is gpu".into(),
            since: Some(EPOCH),
            through: Some(valid_from),
        }),
        _ => Action::Rebill(Rebill {
            partition: None,
            tres_billing_weights: random.bool().then(|| "CPU=7".into()),
            valid_from,
            valid_until,
        }),
    }
}
