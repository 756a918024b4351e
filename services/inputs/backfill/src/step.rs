//! A row of the step table.

use compact_str::format_compact;
use sledger_events::{Event, Source, Text};
use sledger_slurm::field::Field;
use sledger_sources::{Record, codes};

use crate::facts::Lookups;
use crate::job::{self, Parent};
use crate::table::{Row, columns};

columns! {
    DbIndex "!job_db_inx", Id "!id_step", Component "step_het_comp", Name "!step_name",
    Status "!state", ExitCode "exit_code", KilledBy "kill_requid",
    Start "!time_start", End "!time_end", Suspended "!time_suspended", TimeLimit "timelimit",
    Nodes "!nodelist", Tasks "task_cnt", Distribution "task_dist", AllocTres "!tres_alloc",
    UserS "user_sec", UserUs "user_usec", SystemS "sys_sec", SystemUs "sys_usec",
    Energy "consumed_energy", Frequency "act_cpufreq",
    LeastFrequency "req_cpufreq_min", MostFrequency "req_cpufreq", Governor "req_cpufreq_gov",
    Container "container", SubmitLine "submit_line", StdErr "std_err", StdIn "std_in", StdOut "std_out",
}

/// The row's place in the table.
pub fn key(row: &Row<Column>) -> (u64, i64, u32) {
    let number = |column| row.number(column).unwrap_or(0);
    (
        number(Column::DbIndex),
        (number(Column::Id) as u32).cast_signed().into(),
        number(Column::Component) as u32,
    )
}

pub fn read(
    row: &Row<Column>,
    job: &Parent,
    has_components: bool,
    lookups: &mut Lookups,
) -> Result<Event, String> {
    let mut state = codes::state(row.number(Column::Status).unwrap_or(0) as u32)?;
    let mut record = Record {
        cluster: job.cluster.clone(),
        step: Some(codes::step(
            key(row).1 as u32,
            row.u32_value(Column::Component),
            has_components,
        )?),
        ..Record::default()
    };
    (record.job.job, record.tasks) = (job.job.clone(), row.u32_value(Column::Tasks));
    let mut times = [Column::Start, Column::End, Column::Suspended].map(|column| row.time(column));
    // The end of a step that outlives a resize never reaches its row. sacct shows the resize.
    if let (None, Some((resizing, at))) = (times[1], job.resize) {
        (state, times[1]) = (resizing, Some(at));
    }
    job::set_times(
        &mut record,
        state,
        times,
        Some(lookups.last_active_at).filter(|_| !job.has_ended),
    );
    record.set_outcome(
        row.number(Column::ExitCode).map(|status| status as u32),
        row.u32_value(Column::KilledBy),
    );
    let microseconds = |seconds, rest| {
        i64::try_from(row.number(seconds)?)
            .ok()?
            .checked_mul(1_000_000)?
            .checked_add(row.u32_value(rest)?.into())
    };

    let execution = record.execution();
    execution.name = row.text(Column::Name).map(Text::from);
    execution.account.clone_from(&job.account);
    execution.node_list = row.text(Column::Nodes).map(Text::from);
    execution.alloc_tres = Some(lookups.named(&row.text(Column::AllocTres).unwrap_or_default())?);
    execution.usage.user_cpu_us = microseconds(Column::UserS, Column::UserUs);
    execution.usage.system_cpu_us = microseconds(Column::SystemS, Column::SystemUs);
    execution.usage.energy_joules =
        row.number(Column::Energy).and_then(|joules| joules.try_into().ok());
    record.set_usage(lookups.named_usage(&row.last().unwrap_or_default()));

    record.keep(Field::AveCpuFreq, row.id(Column::Frequency).map(|khz| format_compact!("{khz}K")));
    let frequencies = [Column::LeastFrequency, Column::MostFrequency, Column::Governor];
    record.keep_launch(
        row.u32_value(Column::Distribution),
        row.id(Column::TimeLimit),
        frequencies.map(|column| row.number(column)),
    );
    for (field, column) in [
        (Field::Container, Column::Container),
        (Field::StdErr, Column::StdErr),
        (Field::StdIn, Column::StdIn),
        (Field::StdOut, Column::StdOut),
        (Field::SubmitLine, Column::SubmitLine),
    ] {
        record.keep(field, row.text(column));
    }
    record.finish(Source::Database)
}
