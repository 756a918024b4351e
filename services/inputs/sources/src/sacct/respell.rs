//! Cells that pandas, R or a spreadsheet has written, put back as Slurm spells them.

use std::borrow::Cow;

use sledger_slurm::digits;
use sledger_slurm::field::{Field, Shape};

use super::layout::{Column, Layout};

/// What those programs write for an empty cell. A real name could be any of these, so in a column
/// of names only R's `NA` counts as empty.
const MISSING: [&str; 6] = ["NA", "<NA>", "nan", "NaN", "NaT", "NULL"];

pub fn row<'a>(cells: &[&'a str], layout: &Layout) -> Vec<Cow<'a, str>> {
    let respell = |(column, &cell): (&Column, &&'a str)| match column {
        Column::Known(field) => self::cell(*field, cell),
        _ => cell.into(),
    };
    let mut cells: Vec<Cow<'a, str>> = layout.columns.iter().zip(cells).map(respell).collect();
    if let (Some(label), Some(raw)) =
        (layout.position(Field::JobId), layout.position(Field::JobIdRaw))
        && let Some(id) = raw_id_by_label(cells[raw].trim_ascii(), cells[label].trim_ascii())
    {
        cells[raw] = id.into();
    }
    cells
}

fn cell(field: Field, cell: &str) -> Cow<'_, str> {
    let text = cell.trim_ascii();
    let respelled = match field.shape() {
        Shape::Text => None,
        Shape::Word | Shape::List if text == MISSING[0] => Some(String::new()),
        Shape::Word if field == Field::Timelimit => duration(text),
        Shape::Word | Shape::List => None,
        _ if MISSING.contains(&text) => Some(String::new()),
        Shape::Duration => duration(text),
        Shape::Id => exponential(text),
        Shape::Number => text.strip_suffix(".0").map(String::from).or_else(|| exponential(text)),
        Shape::Time => time(text),
        Shape::State | Shape::ExitCode | Shape::Tres => None,
    };
    respelled.map_or(cell.into(), Cow::Owned)
}

/// R writes 100000 as `1e+05`, and only where that is exact. A spreadsheet's `1.2E+07` is rounded.
fn exponential(text: &str) -> Option<String> {
    let number: f64 = text.contains("e+").then(|| text.parse().ok())??;
    (number.fract() == 0.0 && (0.0..1e15).contains(&number)).then(|| format!("{number:.0}"))
}

/// From `1 days 02:00:00` of pandas, `1 day, 2:00:00` of Python, or `P1DT2H0M0S` of ISO 8601.
fn duration(text: &str) -> Option<String> {
    let span: jiff::Span = match text.split_once(" day") {
        Some((days, clock)) => {
            let clock = clock.trim_start_matches(['s', ',', ' ']);
            format!("{}d {}", digits::<u32>(days)?, if clock.is_empty() { "0s" } else { clock })
                .parse()
        }
        None => text.starts_with('P').then_some(text)?.parse(),
    }
    .ok()?;
    let ms = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_millis();
    let seconds = sledger_slurm::duration::format_seconds(i64::try_from(ms / 1000).ok()?);
    Some(if ms % 1000 == 0 { seconds } else { format!("{seconds}.{:03}", ms % 1000) })
}

/// Epoch seconds as a float, or R's mark of UTC.
fn time(text: &str) -> Option<String> {
    let epoch = text.strip_suffix(".0").filter(|number| digits::<u32>(number).is_some());
    let in_utc = || Some(format!("{}Z", text.strip_suffix(" UTC")?));
    epoch.map(String::from).or_else(|| exponential(text)).or_else(in_utc)
}

/// Repairs a JobIDRaw that was saved as a float, using the JobID beside it. With labels such as
/// `900_1`, only the raw ids become floats: `901.0` for the job, and `901.1` for step 10.
fn raw_id_by_label(raw: &str, label: &str) -> Option<String> {
    let (number, fraction) = raw.split_once('.').unwrap_or((raw, ""));
    let step = label.split_once('.').map(|(_, step)| step);
    let is_that_step =
        step.unwrap_or_default().trim_end_matches('0') == fraction.trim_end_matches('0');
    (is_that_step && !raw.is_empty() && !label.is_empty())
        .then(|| step.map_or_else(|| number.to_owned(), |step| format!("{number}.{step}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_programs_spelling_becomes_slurms() {
        for (field, theirs, slurms) in [
            (Field::Elapsed, "0 days 01:00:00", "01:00:00"),
            (Field::Elapsed, "1 day, 2:00:00", "1-02:00:00"),
            (Field::Elapsed, "3 days", "3-00:00:00"),
            (Field::Elapsed, "P1DT2H0M3S", "1-02:00:03"),
            (Field::TotalCpu, "0 days 00:00:01.250000", "00:00:01.250"),
            (Field::Timelimit, "2 days 00:00:00", "2-00:00:00"),
            (Field::End, "NaT", ""),
            (Field::End, "1740996000.0", "1740996000"),
            (Field::End, "2025-03-03 10:00:00 UTC", "2025-03-03 10:00:00Z"),
            (Field::JobId, "1e+05", "100000"),
            (Field::JobId, "1.2E+07", "1.2E+07"),
            (Field::CpuTimeRaw, "14400.0", "14400"),
            (Field::User, "nan", "nan"),
            (Field::JobName, "NA", "NA"),
        ] {
            assert_eq!(cell(field, theirs), slurms);
        }
    }

    #[test]
    fn a_label_says_what_a_float_raw_id_was() {
        assert_eq!(raw_id_by_label("901.0", "900_1").unwrap(), "901");
        assert_eq!(raw_id_by_label("901.1", "900_1.10").unwrap(), "901.10");
        assert_eq!(raw_id_by_label("901", "900_1.0").unwrap(), "901.0");
        assert_eq!(raw_id_by_label("901.1", "900_1.2"), None);
    }
}
