//! `scontrol show job`, `node`, `partition`, `reservation` and `config`, alone or one after another.

use itertools::Itertools;
use sledger_events::{Event, NodeGres, PartitionFact, ReservationFact, Source, Subject, setting};
use sledger_slurm::field::Field;
use sledger_slurm::state::{Stage, State};
use sledger_slurm::{digits, gres, hostlist, tres};

use crate::sacct::row::Row;
use crate::site::{self, Facts};
use crate::text::opening_lines;
use crate::{Batch, Options, clock, with_checked_times};

const RECORD_KEYS: [&str; 4] = ["JobId=", "NodeName=", "PartitionName=", "ReservationName="];

pub fn recognises(head: &str) -> bool {
    // slurm.conf has NodeName and PartitionName lines too, but never these keys.
    const MARKS: [&str; 5] =
        [" JobState=", " CPUAlloc=", " TotalCPUs=", "Configuration data as of", "\nSLURM_VERSION "];
    opening_lines(head).any(|line| {
        line.starts_with(RECORD_KEYS[3])
            || (!line.starts_with('#') && MARKS.iter().any(|mark| line.contains(mark)))
    }) || head.contains(MARKS[4])
}

pub fn read(text: &str, options: &Options) -> Batch {
    let mut facts = Facts::new(Source::Scontrol, options.valid_from, options.now);
    let mut records: Vec<(u64, String)> = Vec::new();
    let mut in_record = false;
    for (number, line) in (1..).zip(text.lines()) {
        let begins_headless_job = |(_, record): &(u64, String)| {
            record.ends_with('\n')
                && ["   SLUID=", "   UserId="].iter().any(|key| line.starts_with(key))
                && record.contains(" JobState=")
        };
        if RECORD_KEYS.iter().any(|key| line.starts_with(key))
            || records.last().is_some_and(begins_headless_job)
        {
            records.push((number, line.to_owned()));
            in_record = true;
        } else if line.starts_with("Configuration data as of") {
            in_record = false;
        } else if let Some((_, record)) = records.last_mut().filter(|_| in_record) {
            record.extend(["\n", line]);
        } else if let Some((key, value)) = line.split_once(" =") {
            facts.setting(key.trim(), value.trim());
            if key.trim() == "BOOT_TIME"
                && let Ok((booted_at, _)) = clock::period(value.trim(), "", options)
            {
                facts.setting(setting::BOOT_TIME, &booted_at.to_string());
            }
        }
    }
    for (number, record) in &records {
        let outcome = if record.starts_with("JobId=") {
            read_job(record, options)
                .and_then(|event| with_checked_times(event, options))
                .map(|event| facts.batch.events.push(event))
        } else if record.starts_with(' ') {
            Err("it is a job that has lost its first line".into())
        } else if record.starts_with("ReservationName=") {
            read_reservation(record, options).map(|subject| facts.push(subject))
        } else {
            read_node_or_partition(record).map(|subject| facts.push(subject))
        };
        if let Err(reason) = outcome {
            facts.batch.reject(*number, record.trim_end(), reason);
        }
    }
    if let Some(tracked) = tracked_gpus(records.iter().map(|(_, record)| record.as_str())) {
        facts.setting(setting::NODE_GPU_TRES, &tracked);
    }
    facts.finish()
}

/// The TRES under which nodes count their GPUs. CfgTRES has only those that the cluster accounts.
/// `None` if no node has a GPU.
fn tracked_gpus<'a>(records: impl Iterator<Item = &'a str>) -> Option<String> {
    let has_gpus = |node: &&str| {
        let list = value(node, "Gres").and_then(|text| gres::parse(text).ok());
        list.is_some_and(|list| list.iter().any(|gres| gres.name == "gpu"))
    };
    let nodes = records.filter(|record| record.starts_with("NodeName=")).filter(has_gpus);
    let lists = nodes.filter_map(|node| value(node, "CfgTRES")).collect_vec();
    let names = lists.iter().flat_map(|list| tres::parse(list).flatten()).map(|(name, _)| name);
    let is_of_gpus = |name: &&str| *name == tres::GPU || tres::gpu_model(name).is_some();
    (!lists.is_empty()).then(|| names.filter(is_of_gpus).sorted().dedup().join(","))
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_whitespace().filter_map(|word| word.split_once('='))
}

fn value<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    pairs(record).find(|pair| pair.0 == key).map(|pair| site::unless_null(pair.1))
}

fn read_reservation(record: &str, options: &Options) -> Result<Subject, String> {
    let get = |key| value(record, key).unwrap_or_default();
    let (started_at, ended_at) = clock::period(get("StartTime"), get("EndTime"), options)?;
    let text = |key| value(record, key).map(str::to_owned);
    site::reservation(ReservationFact {
        name: get("ReservationName").to_owned(),
        started_at,
        ended_at: ended_at.ok_or("it has no end")?,
        tres: get("TRES").to_owned(),
        nodes: text("Nodes"),
        flags: text("Flags"),
        users: text("Users"),
        accounts: text("Accounts"),
        ..ReservationFact::default()
    })
}

fn read_node_or_partition(record: &str) -> Result<Subject, String> {
    let get = |key| value(record, key);
    match get("NodeName").filter(|_| record.starts_with("NodeName=")) {
        Some(node) => site::node(node, get("Gres").ok_or("it has no Gres")?),
        None => site::partition(PartitionFact {
            name: get("PartitionName").unwrap_or_default().to_owned(),
            nodes: get("Nodes").map(str::to_owned),
            max_time: get("MaxTime").map(str::to_owned),
            tres_billing_weights: get("TRESBillingWeights").unwrap_or_default().to_owned(),
        }),
    }
}

/// Splits a job into its ids, its name, and the pairs that Slurm wrote before more free text.
fn split_job(record: &str) -> Option<(&str, &str, &str)> {
    let first_of = |text: &str, keys: &[&str]| keys.iter().filter_map(|key| text.find(key)).min();
    let (ids, rest) = record.split_once(" JobName=")?;
    let (name, rest) = rest.split_at(first_of(rest, &[" SLUID=", " UserId="])?);
    let free_text = first_of(rest, &[" Command=", " WorkDir=", " Comment="]).unwrap_or(rest.len());
    Some((ids, name.strip_suffix("\n  ").unwrap_or(name), &rest[..free_text]))
}

fn read_job(record: &str, options: &Options) -> Result<Event, String> {
    let (ids, name, rest) = split_job(record).ok_or("it has no JobName or no UserId")?;
    let all: Vec<(&str, &str)> = pairs(ids).chain(pairs(rest)).collect();
    if all.iter().filter(|pair| pair.0 == "UserId").count() > 1 {
        return Err("the job's name imitates scontrol's own fields".into());
    }
    let get = |key: &str| match key {
        "JobName" => Some(name),
        _ => all.iter().find(|pair| pair.0 == key).map(|pair| pair.1),
    };
    if all.last().is_some_and(|(key, list)| key.ends_with("TRES") && !list.contains("node="))
        && get("NumNodes").is_some()
    {
        return Err("it is cut short, in the middle of its TRES".into());
    }
    job_from_values(&get, read_node_gres(&all)?, options)
}

/// The job whose keys have these values. `value` gives `None` for a key that it does not have.
pub fn job_from_values<'a>(
    value: &dyn Fn(&str) -> Option<&'a str>,
    node_gres: Vec<NodeGres>,
    options: &Options,
) -> Result<Event, String> {
    let get = |key| value(key).map_or("", site::unless_null);
    let label = match (get("ArrayTaskId"), get("HetJobOffset")) {
        ("", "") => String::new(),
        ("", offset) => format!("{}+{offset}", get("HetJobId")),
        (task, _) if digits::<u32>(task).is_some() => format!("{}_{task}", get("ArrayJobId")),
        (tasks, _) => format!("{}_[{tasks}]", get("ArrayJobId")),
    };
    let (user, uid) = get("UserId").trim_end_matches(')').split_once('(').unwrap_or_default();
    let (state, _) = State::parse(get("JobState")).map_err(|error| format!("JobState: {error}"))?;
    // Before a job starts, its StartTime is a forecast and its TRES a request. Until it ends,
    // EndTime is its limit.
    let started = state.stage != Stage::Waiting
        && value("NodeList").is_none_or(|_| !get("NodeList").is_empty());
    let only_if = |known: bool, value| if known { value } else { "" };
    let or = |key, other| if get(key).is_empty() { get(other) } else { get(key) };
    let resized = !get("ResizeTime").is_empty();
    let tres = or("AllocTRES", "TRES");
    // A range, such as 1-4, is a request.
    let count = |key| only_if(started && tres.is_empty() && !get(key).contains('-'), get(key));

    let mut row = Row::new();
    for (field, value) in [
        (Field::JobIdRaw, get("JobId")),
        (Field::JobId, &label),
        (Field::JobName, value("JobName").unwrap_or_default()),
        (Field::User, user),
        (Field::Uid, uid),
        (Field::Account, get("Account")),
        (Field::Qos, get("QOS")),
        (Field::Partition, get("Partition")),
        (Field::Reservation, get("Reservation")),
        (Field::State, state.name),
        (Field::ExitCode, get("ExitCode")),
        (Field::Timelimit, get("TimeLimit")),
        (Field::ReqTres, get("ReqTRES")),
        // slurmdbd starts a new record at a resize.
        (Field::Submit, or("ResizeTime", "SubmitTime")),
        (Field::Start, only_if(started, or("ResizeTime", "StartTime"))),
        (Field::End, only_if(state.has_ended(), get("EndTime"))),
        (Field::Elapsed, only_if(started && !resized, get("RunTime"))),
        (Field::NodeList, only_if(started, get("NodeList"))),
        (Field::AllocTres, only_if(started, tres)),
        (Field::NCpus, count("NumCPUs")),
        (Field::NNodes, count("NumNodes")),
    ] {
        if !value.is_empty() {
            row.set(field, value)?;
        }
    }
    row.job.node_gres = node_gres;
    row.finish(Source::Scontrol, &options.zone)
}

fn read_node_gres(pairs: &[(&str, &str)]) -> Result<Vec<NodeGres>, String> {
    let (mut detail, mut nodes) = (Vec::new(), "");
    for &(key, value) in pairs {
        match key {
            "Nodes" => nodes = value,
            "GRES" | "GRES_IDX" if !value.is_empty() => {
                hostlist::expand(nodes)
                    .and(gres::parse(value))
                    .map_err(|error| error.to_string())?;
                detail.push(NodeGres { nodes: nodes.to_owned(), gres: value.to_owned() });
            }
            _ => {}
        }
    }
    Ok(detail)
}
