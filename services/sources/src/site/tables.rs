//! The small tables that describe a site: `sinfo -o %n,%G` and `sacctmgr show tres`.

use sledger_events::{Source, Subject, TresFact};
use sledger_slurm::digits;

use super::Facts;
use crate::text::opening_lines;
use crate::{Batch, Options};

fn cells(line: &str) -> Vec<&str> {
    let cells = line.split([',', '|', ';', '\t', ' ', '"']);
    cells.filter(|cell| !cell.is_empty()).collect()
}

fn is_header(line: &str, names: &[&[&str]]) -> bool {
    let cells = cells(line);
    let is_one_of =
        |cell: &str, names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(cell));
    cells.len() == names.len()
        && cells.iter().zip(names).all(|(cell, names)| is_one_of(cell, names))
}

/// Turns each row below the header, if there is one, into a fact.
fn read_rows(
    text: &str,
    header: &[&[&str]],
    mut facts: Facts,
    read: impl Fn(&str) -> Result<Subject, String>,
) -> Batch {
    let titles = text.lines().position(|line| is_header(line, header)).unwrap_or(0);
    for (number, line) in (1..).zip(text.lines()).skip(titles) {
        if line.contains(char::is_alphanumeric) && !is_header(line, header) {
            match read(line) {
                Ok(subject) => facts.push(subject),
                Err(reason) => facts.batch.reject(number, line, reason),
            }
        }
    }
    facts.finish()
}

const TRES_HEADER: &[&[&str]] = &[&["Type"], &["Name"], &["ID"]];

pub fn recognises_tres(head: &str) -> bool {
    opening_lines(head).any(|line| is_header(line, TRES_HEADER))
        || opening_lines(head).next().is_some_and(|line| cells(line) == ["cpu", "1"])
}

pub fn read_tres(text: &str, options: &Options) -> Batch {
    read_rows(text, TRES_HEADER, Facts::new(Source::Sacctmgr, options), |line| {
        let (name, id) = match cells(line)[..] {
            [_, name, _] if name.ends_with('+') => {
                return Err("its name is cut short. List it again with `sacctmgr -P`".into());
            }
            [kind, name, id] => (format!("{kind}/{name}"), id),
            [kind, id] => (kind.to_owned(), id),
            _ => return Err("it is not a type, a name and an id".into()),
        };
        let id = digits(id).ok_or_else(|| format!("{id:?} is not a TRES id"))?;
        Ok(Subject::Tres(TresFact { id, name }))
    })
}

const SINFO_HEADER: &[&[&str]] = &[&["HOSTNAMES", "NODELIST"], &["GRES"]];

pub fn recognises_sinfo(head: &str) -> bool {
    // With -h there is no header, and only the rows can tell.
    let is_row = |line| matches!(split_sinfo(line), Some((nodes, gres)) if !nodes.contains('=') && super::node(nodes, gres).is_ok() && gres.starts_with(|c: char| !c.is_ascii_digit()));
    opening_lines(head).any(|line| is_header(line, SINFO_HEADER)) || opening_lines(head).all(is_row)
}

/// Both lists may hold commas, so the GRES begin at the first cell that no host name could be.
fn split_sinfo(line: &str) -> Option<(&str, &str)> {
    const SEPARATORS: [char; 6] = [',', '|', ';', '\t', ' ', '"'];
    let mark = line.find([':', '('])?;
    let (nodes, gres) = line.split_at(line[..mark].rfind(SEPARATORS)?);
    let nodes = nodes.trim_matches(SEPARATORS);
    (!nodes.is_empty() && !nodes.contains('|')).then(|| (nodes, gres.trim_matches(SEPARATORS)))
}

pub fn read_sinfo(text: &str, options: &Options) -> Batch {
    read_rows(text, SINFO_HEADER, Facts::new(Source::Sinfo, options), |line| {
        let (nodes, gres) = split_sinfo(line).ok_or("it is not a node and its GRES")?;
        super::node(nodes, gres)
    })
}
