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

fn is_tres_header(line: &str) -> bool {
    cells(line).join(" ").eq_ignore_ascii_case("Type Name ID")
}

/// Turns each row below the header, if there is one, into a fact.
fn read_rows(
    text: &str,
    is_header: impl Fn(&str) -> bool,
    mut facts: Facts,
    read: impl Fn(&str) -> Result<Subject, String>,
) -> Batch {
    let titles = text.lines().position(&is_header).unwrap_or(0);
    for (number, line) in (1..).zip(text.lines()).skip(titles) {
        if line.contains(char::is_alphanumeric) && !is_header(line) {
            match read(line) {
                Ok(subject) => facts.push(subject),
                Err(reason) => facts.batch.reject(number, line, reason),
            }
        }
    }
    facts.finish()
}

pub fn recognises_tres(head: &str) -> bool {
    opening_lines(head).any(is_tres_header)
        || opening_lines(head).next().is_some_and(|line| cells(line) == ["cpu", "1"])
}

pub fn read_tres(text: &str, options: &Options) -> Batch {
    read_rows(
        text,
        is_tres_header,
        Facts::new(Source::Sacctmgr, options.valid_from, options.now),
        |line| {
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
        },
    )
}

/// Where a header has the node and its GRES, and among how many columns.
fn sinfo_columns(line: &str) -> Option<(usize, usize, usize)> {
    let cells = cells(line);
    let find = |names: &[&str]| {
        cells.iter().position(|cell| names.iter().any(|name| name.eq_ignore_ascii_case(cell)))
    };
    Some((find(&["NODELIST"]).or(find(&["HOSTNAMES"]))?, find(&["GRES"])?, cells.len()))
}

pub fn recognises_sinfo(head: &str) -> bool {
    // With -h there is no header, and only the rows can tell.
    let is_row = |line| matches!(split_sinfo(line), Some((nodes, gres)) if !nodes.contains('=') && super::node(nodes, gres).is_ok() && gres.starts_with(|c: char| !c.is_ascii_digit()));
    opening_lines(head).any(|line| sinfo_columns(line).is_some()) || opening_lines(head).all(is_row)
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
    let header = opening_lines(text).find_map(|line| Some((line, sinfo_columns(line)?)));
    let is_header = |line: &str| sinfo_columns(line).is_some();
    read_rows(text, is_header, Facts::new(Source::Sinfo, options.valid_from, options.now), |line| {
        let Some((header, (node_at, gres_at, count))) =
            header.filter(|(_, columns)| *columns != (0, 1, 2))
        else {
            let (nodes, gres) = split_sinfo(line).ok_or("it is not a node and its GRES")?;
            return super::node(nodes, gres);
        };
        let cells: Vec<&str> = match header.chars().find(|c| [',', '|', ';', '\t'].contains(c)) {
            Some(delimiter) => {
                line.split(delimiter).map(|cell| cell.trim_matches([' ', '"'])).collect()
            }
            None => line.split_whitespace().collect(),
        };
        if cells.len() != count {
            return Err(format!(
                "it has {} fields where {count} are expected. Use `sinfo -N -o '%N|%G'`",
                cells.len()
            ));
        }
        super::node(cells[node_at], cells[gres_at])
    })
}
