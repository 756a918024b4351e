//! Job completion records: what their formats have in common, and the text one (jobcomp/filetxt).

use jiff::tz::TimeZone;
use sledger_events::{Event, Source};
use sledger_slurm::digits;
use sledger_slurm::field::Field;
use sledger_slurm::state::{PENDING, REQUEUED, RESIZING};
use sledger_slurm::time::UnixSeconds;

use crate::sacct::row::Row;
use crate::site::unless_null;
use crate::text::{Text, opening_lines};
use crate::{Batch, Options, Result, with_checked_times};

/// A record's values, in sacct's notations.
#[derive(Default)]
pub struct Completion {
    cells: Vec<(Field, String)>,
    /// Whether the record shows that the job took some time.
    pub has_lasted: bool,
    pub first_start: Option<UnixSeconds>,
}

impl Completion {
    pub fn set(&mut self, field: Field, value: Option<impl ToString>) {
        self.cells.retain(|(other, _)| *other != field);
        self.cells.extend(
            value.map(|value| (field, value.to_string())).filter(|(_, text)| !text.is_empty()),
        );
    }

    fn get(&self, field: Field) -> Option<&str> {
        self.cells.iter().find(|(other, _)| *other == field).map(|(_, text)| text.as_str())
    }

    pub fn set_task(&mut self, task: Option<(u32, u32)>) {
        task.into_iter()
            .for_each(|(array, task)| self.set(Field::JobId, Some(format!("{array}_{task}"))));
    }

    pub fn set_component(&mut self, component: Option<(u32, u32)>) {
        component.into_iter().for_each(|(leader, offset)| {
            self.set(Field::JobId, Some(format!("{leader}+{offset}")))
        });
    }

    /// Puts right what the controller's record says differently from slurmdbd's.
    pub fn finish(mut self, zone: &TimeZone) -> std::result::Result<Event, String> {
        match self.get(Field::State) {
            // A requeued run is logged as PENDING, without the flag that marks the requeue.
            Some(PENDING) => self.set(Field::State, Some(REQUEUED)),
            // At a resize, the logged start is already that of the next run.
            Some(RESIZING) => self.set(Field::Start, self.first_start),
            _ => {}
        }
        // The controller logs `unknown` as the cluster of a job that has no association.
        if self.get(Field::Cluster) == Some("unknown") {
            self.set(Field::Cluster, None::<&str>);
        }
        // A job that never ran is given its end as its start.
        if self.get(Field::NodeList).is_none() && !self.has_lasted {
            [Field::Start, Field::NCpus, Field::NNodes]
                .into_iter()
                .for_each(|field| self.set(field, None::<&str>));
            self.set(Field::NodeList, Some("None assigned"));
        }
        let mut row = Row::new();
        self.cells.iter().try_for_each(|(field, text)| row.set(*field, text))?;
        row.finish(Source::Jobcomp, zone)
    }
}

/// In the order in which Slurm writes them. Older releases stop after WorkDir.
const KEYS: [(&str, Option<Field>); 28] = [
    ("JobId", Some(Field::JobIdRaw)),
    ("UserId", None),
    ("GroupId", None),
    ("Name", Some(Field::JobName)),
    ("JobState", Some(Field::State)),
    ("Partition", Some(Field::Partition)),
    ("TimeLimit", Some(Field::TimelimitRaw)),
    ("StartTime", Some(Field::Start)),
    ("EndTime", Some(Field::End)),
    ("NodeList", Some(Field::NodeList)),
    ("NodeCnt", Some(Field::NNodes)),
    ("ProcCnt", Some(Field::NCpus)),
    ("WorkDir", Some(Field::WorkDir)),
    ("ReservationName", Some(Field::Reservation)),
    ("Gres", Some(Field::ReqGres)),
    ("Tres", Some(Field::ReqTres)),
    ("Account", Some(Field::Account)),
    ("QOS", Some(Field::Qos)),
    ("WcKey", Some(Field::WcKey)),
    ("Cluster", Some(Field::Cluster)),
    ("SubmitTime", Some(Field::Submit)),
    ("EligibleTime", Some(Field::Eligible)),
    ("ArrayJobId", None),
    ("ArrayTaskId", None),
    ("HetJobId", None),
    ("HetJobOffset", None),
    ("DerivedExitCode", Some(Field::DerivedExitCode)),
    ("ExitCode", Some(Field::ExitCode)),
];

fn begins_record(line: &str) -> bool {
    line.strip_prefix("JobId=")
        .and_then(|rest| rest.split_once(" UserId="))
        .is_some_and(|(id, _)| digits::<u32>(id).is_some())
}

pub fn recognises(head: &str) -> bool {
    opening_lines(head).any(begins_record)
}

/// The next batch of a jobcomp/filetxt log. A name or directory may hold line breaks.
pub fn next_batch(text: &mut Text, options: &Options) -> Result<Option<Batch>> {
    text.read_more()?;
    let (lines, first_line) = text.lines();
    let mut records: Vec<(u64, usize)> = Vec::new();
    let (mut line_count, mut is_after_a_record) = (0, true);
    for (number, line) in (first_line..).zip(lines.split_inclusive('\n')) {
        let offset = line.as_ptr().addr() - lines.as_ptr().addr();
        // A crash leaves zeros in place of what was being written.
        let text = line.trim_start_matches('\0');
        if text.len() < line.len() {
            records.push((number, offset));
        }
        if begins_record(text) || is_after_a_record {
            records.push((number, offset + line.len() - text.len()));
        }
        is_after_a_record = line.contains(" EligibleTime=") && line.contains(" ExitCode=");
        line_count += 1;
    }
    // The last record may go on in the next chunk.
    if text.at_end() || records.len() < 2 {
        records.push((first_line + line_count, lines.len()));
    }
    let mut batch = Batch::default();
    for pair in records.windows(2) {
        let text = &lines[pair[0].1..pair[1].1];
        let record = text.trim_end().replace("\r\n", "\n");
        let is_whole = text.ends_with('\n') || text.contains(" ExitCode=");
        match read(&record, &options.zone).and_then(|event| with_checked_times(event, options)) {
            Ok(_) if !is_whole => {
                batch.reject(pair[0].0, &record, "the file ends before this record does")
            }
            Ok(event) => batch.events.push(event),
            Err(_) if record.is_empty() => {}
            Err(reason) => batch.reject(pair[0].0, &record, reason),
        }
    }
    let (is_over, (next_line, bytes)) = (lines.is_empty(), records[records.len() - 1]);
    text.consume((next_line - first_line) as usize, bytes);
    Ok((!is_over).then_some(batch))
}

fn read(record: &str, zone: &TimeZone) -> std::result::Result<Event, String> {
    let record = format!(" {record}").replace(" PackJob", " HetJob");
    // Nothing is escaped, so a key that comes twice has been imitated by a user's text.
    let mut found = Vec::new();
    for (key, _) in KEYS {
        let marker = format!(" {key}=");
        match record.match_indices(&marker).map(|(at, _)| at).collect::<Vec<_>>()[..] {
            [] => {}
            [at] => found.push((at, at + marker.len(), key)),
            _ => {
                return Err(format!(
                    "it has {key}= twice: two records are on one line, or its name or directory imitates the log's own fields"
                ));
            }
        }
    }
    let is_cut_short = found.len() < 13 || found.last().is_some_and(|(.., key)| *key == "Tres");
    if !found.is_sorted_by_key(|(at, ..)| *at) || is_cut_short || found[0].0 != 0 {
        return Err("it is not a whole job completion record".into());
    }
    let ends = found.iter().skip(1).map(|(at, ..)| *at).chain([record.len()]);
    let values: Vec<_> =
        found.iter().zip(ends).map(|(&(_, from, key), to)| (key, &record[from..to])).collect();
    from_values(&|wanted| values.iter().find(|(key, _)| *key == wanted).map(|pair| pair.1), zone)
}

/// The record whose keys have these values. `get` gives `None` for a key that it does not have.
pub fn from_values<'a>(
    get: &dyn Fn(&str) -> Option<&'a str>,
    zone: &TimeZone,
) -> std::result::Result<Event, String> {
    let get = |key| get(key).map(unless_null);
    let mut completion = Completion::default();
    for (key, field) in KEYS {
        field.into_iter().for_each(|field| completion.set(field, get(key)));
    }
    for (key, name, id) in
        [("UserId", Field::User, Field::Uid), ("GroupId", Field::Group, Field::Gid)]
    {
        let (own_name, own_id) =
            get(key).and_then(|text| text.strip_suffix(')')?.rsplit_once('(')).unzip();
        completion.set(name, own_name.or(get(key)));
        completion.set(id, own_id);
    }
    let pair = |a, b| {
        let number = |key| get(key).and_then(|text| digits(text.trim_end_matches(".0")));
        number(a).zip(number(b))
    };
    completion.set_task(pair("ArrayJobId", "ArrayTaskId"));
    completion.set_component(pair("HetJobId", "HetJobOffset"));
    // A table of these records may leave out the nodes.
    completion.has_lasted = get("NodeList").is_none() && get("StartTime") != get("EndTime");
    completion.finish(zone)
}
