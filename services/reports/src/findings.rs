//! Findings, grouped by cause so that years of them stay readable.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use jiff::tz::TimeZone;
use sledger_normalizer::Kind;
use sledger_normalizer::finding_groups::FindingGroup;
use sledger_slurm::time;
use sledger_words::{counted, printable};

fn remedy(kind: &str) -> Option<&'static str> {
    Kind::find(kind).map(Kind::remedy)
}

pub fn write_groups(
    groups: &[FindingGroup],
    zone: &TimeZone,
    out: &mut dyn Write,
) -> io::Result<()> {
    if groups.is_empty() {
        return writeln!(out, "No findings.");
    }
    for (index, group) in groups.iter().enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(
            out,
            "{gap}{} on {}: {}",
            group.kind,
            printable(&group.cluster),
            printable(&group.cause)
        )?;
        write!(out, "  {}", counted(group.count, "finding"))?;
        if group.acknowledged > 0 {
            write!(out, " ({} acknowledged)", group.acknowledged)?;
        }
        match (group.first_at, group.last_at) {
            (Some(first), Some(last)) if first < last => {
                writeln!(
                    out,
                    ", from {} to {}",
                    time::format(first, zone),
                    time::format(last, zone)
                )?;
            }
            (Some(at), _) => writeln!(out, ", at {}", time::format(at, zone))?,
            _ => writeln!(out)?,
        }
        let common_effect = group.examples.first().map(|first| &first.effect);
        let common_effect = common_effect
            .filter(|effect| group.examples.iter().all(|example| example.effect == **effect));
        for example in &group.examples {
            let subject = if example.subject.is_empty() {
                String::new()
            } else {
                format!("{}: ", example.subject)
            };
            let effect = if common_effect.is_some() {
                String::new()
            } else {
                format!(" {}", example.effect)
            };
            writeln!(out, "  - {}", printable(&format!("{subject}{}{effect}", example.message)))?;
        }
        if group.count > group.examples.len() as u64 {
            writeln!(
                out,
                "  - and {} more; --each lists them",
                group.count - group.examples.len() as u64
            )?;
        }
        if let Some(effect) = common_effect {
            writeln!(out, "  Effect on usage: {}", printable(effect))?;
        }
        writeln!(out, "  What to do: {}", remedy(&group.kind).unwrap_or_default())?;
    }
    Ok(())
}

/// Adds what to do to a batch of findings, whose first column is their kind.
pub fn with_remedies(batch: &RecordBatch) -> io::Result<RecordBatch> {
    let remedies: StringArray =
        batch.column(0).as_string::<i32>().iter().map(|kind| remedy(kind?)).collect();
    let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
    let columns = names
        .zip(batch.columns().iter().cloned())
        .chain([("remedy", Arc::new(remedies) as ArrayRef)]);
    RecordBatch::try_from_iter(columns).map_err(io::Error::other)
}
