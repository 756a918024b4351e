//! Messages about steps.

use std::fmt::Write;

use compact_str::format_compact;
use sledger_events::{Event, Source};
use sledger_slurm::field::Field;
use sledger_slurm::state::Stage;
use sledger_slurm::{INFINITE64, usage};
use sledger_sources::{Record, codes};

use crate::job::{self, BASE_STATE};
use crate::layouts::Name::{self, *};
use crate::wire::{Message, Result};

const RUNNING: u32 = 1;
const COMPLETED: u32 = 3;
const CANCELLED: u32 = 4;
const FAILED: u32 = 5;
const OUT_OF_MEMORY: u32 = 11;

fn record(message: &Message<'_>, state: u32) -> Result<Record> {
    let mut record = job::record(message, state)?;
    let number = message.number(Step).unwrap_or(0) as u32;
    record.step = Some(codes::step(number, message.u32_value(Component), true)?);
    record.execution().started_at = message.time(Start);
    measure(message, &mut record);
    Ok(record)
}

pub fn start(message: &Message<'_>) -> Result<Event> {
    let mut record =
        record(message, message.u32_value(Status).map_or(RUNNING, |it| it & BASE_STATE))?;
    (record.stage, record.tasks) = (Some(Stage::Running), message.u32_value(Tasks));
    let execution = record.execution();
    execution.started_at.take_if(|_| execution.state.as_deref() == Some("PENDING"));
    (execution.name, execution.node_list) = (message.free_text(Title), message.text(Nodes));
    execution.alloc_tres = job::tres_list(message, AllocTres)?;
    record.set_outcome(Some(0), None);
    let frequencies = [LeastFrequency, MostFrequency, Governor].map(|name| message.number(name));
    record.keep_launch(message.u32_value(Distribution), message.id(TimeLimit), frequencies);
    record.keep(Field::Container, message.stored_text(Container));
    for (field, name) in [
        (Field::StdErr, StdErr),
        (Field::StdIn, StdIn),
        (Field::StdOut, StdOut),
        (Field::SubmitLine, SubmitLine),
    ] {
        record.keep(field, message.free_text(name));
    }
    record.finish(Source::Controller)
}

/// A step's end message usually has the state from before it ended, so the final state is derived
/// from the wait status.
fn final_state(state: u32, wait_status: u32) -> u32 {
    const KILLED_FOR_MEMORY: u32 = 253;
    match (state & BASE_STATE, wait_status) {
        (ended @ COMPLETED.., _) => ended,
        (_, 0) => COMPLETED,
        (_, KILLED_FOR_MEMORY) => OUT_OF_MEMORY,
        _ if (1..0x7f).contains(&(wait_status & 0x7f)) => CANCELLED,
        _ => FAILED,
    }
}

pub fn end(message: &Message<'_>) -> Result<Event> {
    let wait_status = message.number(Exit).unwrap_or(0) as u32;
    let mut record = record(message, final_state(job::status(message), wait_status))?;
    record.set_outcome(Some(wait_status), message.u32_value(KilledBy));
    record.execution().ended_at = message.time(End);
    record.finish(Source::Controller)
}

/// As in slurmdbd, what was not measured is zero.
fn measure(message: &Message<'_>, record: &mut Record) {
    let microseconds = |seconds, rest| {
        let seconds = i64::try_from(message.number(seconds).unwrap_or(0)).ok()?;
        seconds.checked_mul(1_000_000)?.checked_add(message.u32_value(rest).unwrap_or(0).into())
    };
    let execution = record.execution();
    execution.usage.user_cpu_us = microseconds(UserS, UserUs);
    execution.usage.system_cpu_us = microseconds(SystemS, SystemUs);
    execution.usage.energy_joules = message.number(Energy).unwrap_or(0).try_into().ok();
    record.keep(Field::AveCpuFreq, message.id(Frequency).map(|khz| format_compact!("{khz}K")));
    record.set_usage(usage_lists(message).into());
}

/// In the order of `sledger_slurm::usage`. An average is the total over the tasks.
fn usage_lists(message: &Message<'_>) -> String {
    let tasks = message.u32_value(Tasks).unwrap_or(0).into();
    let list = |(name, divisor): (Name, u64)| {
        let mut list = String::new();
        for (id, amount) in message.numbers(TresIds, 4).zip(message.numbers(name, 8)) {
            if let Some(amount) = amount.checked_div(divisor).filter(|_| amount != INFINITE64) {
                let _ = write!(list, "{}{id}={amount}", if list.is_empty() { "" } else { "," });
            }
        }
        list
    };
    let lists = [
        [InTotal, InMax, InMaxTask, InMaxNode, InMin, InMinTask, InMinNode, InTotal],
        [OutTotal, OutMax, OutMaxTask, OutMaxNode, OutMin, OutMinTask, OutMinNode, OutTotal],
    ];
    let lists = lists.map(|names| {
        std::array::from_fn::<_, 8, _>(|at| list((names[at], if at == 0 { tasks } else { 1 })))
    });
    usage::join(lists.as_flattened().iter().map(String::as_str))
}
