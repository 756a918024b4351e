//! What must hold for any input to any parser: no panic, and events that the journal can keep and
//! the normalizer can take. The fuzzer and the property tests share this.

use std::io::Cursor;
use std::path::Path;

use jiff::tz::TimeZone;
use sledger_events::avro::Avro;
use sledger_events::{Content, Event, JournalEntry};
use sledger_normalizer::{Corrections, Sites};
use sledger_slurm::*;
use sledger_sources::{Input, Options, marked, sshare};
use sledger_tap::{Budget, Conversation, Decoder};

/// Gives whether the input reached `parser`, which is the name of a folder of seeds.
pub fn exercise(parser: &str, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let is_in_columns = || text.lines().any(|line| line.starts_with("--"));
    match parser {
        "notations" => notations(&text),
        "journal-entry" => entry(bytes),
        "sacct-marked" => marked_rows(&text),
        "sshare" => shares(bytes),
        "tap" => overhear(bytes),
        // It would read whichever of this machine's files it named.
        _ if text.replace('\0', "").to_lowercase().contains("include") => false,
        "sacct" => !is_in_columns() && file(bytes, &["sacct"]),
        "sacct-fixed-width" => is_in_columns() && file(bytes, &["sacct"]),
        "json" => file(bytes, &["JSON"]),
        "jobcomp" => file(bytes, &["jobcomp"]),
        "scontrol" => file(bytes, &["scontrol"]),
        "listings" => file(bytes, &["sacctmgr show", "sinfo"]),
        "sacctmgr-dump" => file(bytes, &["sacctmgr dump"]),
        "configuration" => file(bytes, &["configuration"]),
        other => panic!("there is no parser {other}"),
    }
}

fn zone() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("this is Berlin's rule")
}

fn notations(text: &str) -> bool {
    let now = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(zone());
    let _ = text.parse::<billing::Weights>();
    let _ = (duration::parse_ms(text), duration::parse_limit_minutes(text));
    let _ = (exit::Exit::parse(text), state::State::parse(text));
    let _ = (gres::parse(text), tres::parse(text).count());
    let _ = hostlist::expand(text);
    let _ = (job_id::parse(text), sluid::parse(text));
    let _ = text.parse::<release::Release>();
    let _ = task_set::from_text_or_mask(text);
    let _ = (time::Stamp::parse(text), time::parse_argument(text, &now));
    let _ = text.parse::<units::MemoryRequest>();
    if let Ok(tasks) = text.parse::<task_set::TaskSet>() {
        assert_eq!(tasks.to_string().parse(), Ok(tasks));
    }
    true
}

/// An entry in Avro's binary form, as in a journal or another producer's file.
fn entry(mut bytes: &[u8]) -> bool {
    let Ok(entry) = JournalEntry::decode(&mut bytes) else { return false };
    if let Content::Event(mut event) = entry.content
        && sledger_sources::check_foreign(&mut event).is_ok()
    {
        take(&[event]);
    }
    true
}

/// The high byte of a protocol version, and then a frame without its length.
fn overhear(bytes: &[u8]) -> bool {
    const GREETING: &[u8] = b"\x19\x64\0\0\0\0\0\0\0\0\0\x0e\0\0\0\0\0\x04lab\0\0\0\0\0";
    let Some((&version, message)) = bytes.split_first() else { return false };
    let framed = |body: &[u8]| [&(body.len() as u32).to_be_bytes(), body].concat();
    let accepted = framed(&[&[0x05, 0x99], &[0; 10][..], &[version, 0]].concat());
    let greeted = || {
        let mut conversation = Conversation::new(Budget::default());
        assert_eq!(conversation.hear_client(&framed(GREETING)), Ok(()));
        assert!(conversation.hear_slurmdbd(&accepted).is_ok());
        conversation
    };
    for mut conversation in [Conversation::new(Budget::default()), greeted()] {
        let _ = (conversation.hear_client(message), conversation.hear_slurmdbd(message));
    }
    let (mut conversation, mut events) = (greeted(), Vec::new());
    framed(message).chunks(5).for_each(|part| drop(conversation.hear_client(part)));
    if let Ok(Some(accepted)) = conversation.hear_slurmdbd(&accepted) {
        Decoder::default().decode(&accepted, 1 << 51, &mut |event| events.extend(event));
    }
    take(&events);
    !events.is_empty()
}

/// The columns' names on a line, and then rows in which a bar ends each cell.
fn marked_rows(text: &str) -> bool {
    let Some((header, rows)) = text.split_once('\n') else { return false };
    let columns: Vec<String> = header.split('|').map(String::from).collect();
    marked::read(rows, &columns, "|").map(|batch| take(&batch.events)).is_ok()
}

fn shares(bytes: &[u8]) -> bool {
    let rows = sshare::read(Cursor::new(bytes.to_vec()));
    rows.map(|rows| take(&sshare::events(&rows, "lab", 0))).is_ok()
}

fn file(bytes: &[u8], kinds: &[&str]) -> bool {
    let options = Options {
        zone: zone(),
        fields: Vec::new(),
        delimiter: None,
        time_format: None,
        valid_from: 0,
        now: 1 << 31,
    };
    let input = Input::open(Cursor::new(bytes.to_vec()), Path::new("-"), &options).ok();
    let Some(input) = input.filter(|input| kinds.iter().any(|kind| input.kind().starts_with(kind)))
    else {
        return false;
    };
    take(&input.map_while(Result::ok).flat_map(|batch| batch.events).collect::<Vec<_>>());
    true
}

fn take(events: &[Event]) {
    for event in events {
        let content = Content::Event(event.clone());
        let entry = JournalEntry { received_at: 0, import_number: Some(1), content };
        let mut bytes = Vec::new();
        entry.encode(&mut bytes);
        assert_eq!(JournalEntry::decode(&mut &bytes[..]).ok(), Some(entry));
    }
    let sites = Sites::new(events, &Corrections::new(events));
    let key = |event: &Event| event.job().and_then(|job| job.keys().next());
    for family in events.chunk_by(|a, b| key(a) == key(b)) {
        sledger_normalizer::normalize(family, sites.get(&family[0].cluster));
    }
}
