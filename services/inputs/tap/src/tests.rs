//! Messages that are made from their layouts, with the worst that a user can type in them.

use sledger_events::{Event, wire};
use sledger_slurm::release::Release;

use crate::layouts::{self, NEWEST, Name, OLDEST};
use crate::wire::{Kind, Message, Part, Reader, Result};
use crate::{job, step};

/// Kafka's default for `message.max.bytes`.
const KAFKA_LIMIT_BYTES: usize = 1_000_000;

/// A message about job 7, with `text` in every field that is a user's.
fn message(layout: &[Part], release: Release, text: &[u8]) -> Vec<u8> {
    use Name::*;
    let counted = |text: &[u8]| [&(text.len() as u32 + 1).to_be_bytes(), text, &[0]].concat();
    let field = |part: &Part| match (part.kind, part.name) {
        (Kind::U32, Id) => 7_u32.to_be_bytes().to_vec(),
        (Kind::U32, Status) => 1_u32.to_be_bytes().to_vec(),
        (Kind::Text, Nodes) => counted(b"n1"),
        (Kind::Text, AllocTres) => counted(b"1=4"),
        (Kind::Text, Title | Comment | Extra | SubmitLine | WorkDir | StdOut | Wckey) => {
            counted(text)
        }
        (Kind::U8 | Kind::Optional(_), _) => vec![0],
        (Kind::U16, _) => vec![0; 2],
        (Kind::U64, _) => vec![0; 8],
        _ => vec![0; 4],
    };
    layout.iter().filter(|part| part.since <= release).flat_map(field).collect()
}

#[test]
fn a_users_text_costs_at_most_itself() {
    type Convert = fn(&Message<'_>) -> Result<Event>;
    let kinds: [(_, Convert); 3] = [
        (layouts::JOB_START, job::start),
        (layouts::JOB_COMPLETE, job::end),
        (layouts::STEP_START, step::start),
    ];
    let every_byte: Vec<u8> = (0..=u8::MAX).collect();
    for (layout, convert) in kinds {
        for release in [OLDEST, NEWEST] {
            for text in [&every_byte[..], b"\xf0\x9f", &vec![0xff; 1 << 20]] {
                let bytes = message(layout, release, text);

                let mut event =
                    convert(&Reader(&bytes).only_message(layout, release).unwrap()).unwrap();

                sledger_sources::check_foreign(&mut event).unwrap();
                let execution = match &event.body {
                    sledger_events::Body::Job(job) => &job.execution,
                    sledger_events::Body::Step(step) => &step.execution,
                    other => panic!("{other:?}"),
                };
                assert_eq!(event.job().unwrap().job_id, Some(7));
                assert_eq!(execution.alloc_tres.as_deref(), Some("1=4"));
                let mut encoded = Vec::new();
                wire::encode(&event, &mut encoded);
                assert!(encoded.len() < KAFKA_LIMIT_BYTES, "{} bytes", encoded.len());
            }
        }
    }
}
