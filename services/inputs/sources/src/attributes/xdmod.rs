//! The files that a site gives to `xdmod-import-csv`. They have no headers and no dates.

use std::collections::HashMap;
use std::io::Read;

use itertools::Itertools;
use sledger_events::Owner;
use sledger_organisation::{Since, key};

use super::{Listed, attribute, collect};
use crate::sheet::{self, Faults, Row};

/// For each item of the hierarchy, its label and those of the items above it, from the bottom up.
pub struct Hierarchy(HashMap<String, Vec<String>>);

/// A site may have added a title, or a header that begins with one of `headings`.
fn rows_of(bytes: impl Read, headings: &[&str]) -> Result<Vec<Row>, Faults> {
    let text = sheet::text_of(bytes)?;
    let table = sheet::from_first(&text, |row| row.filled().count() > 1);
    let (first, rest) =
        table.ok_or_else(|| vec![(0, "it has no row of two or more values".to_owned())])?;
    let is_header = headings.contains(&key::spelled(&first.cells[0]).as_str());
    Ok((!is_header).then_some(first).into_iter().chain(rest).collect())
}

impl Hierarchy {
    /// Each row has an item's key, its label, and its parent's key.
    pub fn read(bytes: impl Read, most_levels: usize) -> Result<Self, Faults> {
        let rows = rows_of(bytes, &["key", "name", "id", "abbreviation"])?;
        let by_key: HashMap<_, _> =
            rows.iter().rev().map(|row| (row.cells[0].to_lowercase(), row)).collect();
        let labels = |row: &Row| -> Result<(String, Vec<String>), String> {
            row.check_quotes().and_then(|()| row.has_only(|at| at < 3))?;
            let key = row.cell(0).ok_or("it has no key")?.to_lowercase();
            if by_key[&key].filled().ne(row.filled()) {
                return Err(format!("line {} has the same key", by_key[&key].line));
            }
            let mut path = vec![row];
            while let Some(parent) = path[path.len() - 1].cell(2) {
                if path.len() == most_levels {
                    return Err(format!(
                        "it is more than {most_levels} levels deep, or below itself. --levels names the levels"
                    ));
                }
                path.push(
                    *by_key
                        .get(&parent.to_lowercase())
                        .ok_or(format!("no row has the key {parent}, which is above it"))?,
                );
            }
            Ok((key, path.iter().map(|it| it.cell(1).unwrap_or(&it.cells[0]).to_owned()).collect()))
        };
        let (items, faults): (_, Faults) = rows
            .iter()
            .map(|row| labels(row).map_err(|fault| (row.line, fault)))
            .partition_result();
        if faults.is_empty() { Ok(Self(items)) } else { Err(faults) }
    }

    /// Each row has a group, which is taken for an account, and the key of its item. `levels` are
    /// the attributes' keys from the top down. The group's own item is of the last, however deep it is.
    pub fn read_groups(
        &self,
        bytes: impl Read,
        levels: &[String],
        since: Since,
    ) -> Result<Vec<Listed>, Faults> {
        collect(&rows_of(bytes, &["group", "account", "pi"])?, |row| {
            row.has_only(|at| at < 2)?;
            let (group, item) = row
                .cell(0)
                .zip(row.cell(1))
                .ok_or("it needs a group and an item of the hierarchy")?;
            let labels = self
                .0
                .get(&item.to_lowercase())
                .ok_or(format!("the hierarchy has no item {item}"))?;
            let above = levels.iter().zip(labels.iter().skip(1).rev());
            let pairs = above.chain(levels.last().zip(labels.first()));
            pairs.map(|(key, label)| attribute(Owner::Account, group, key, label, since)).collect()
        })
    }
}

/// Each row has a login, a first name and a last name. Either name may be empty.
pub fn read_names(bytes: impl Read, since: Since) -> Result<Vec<Listed>, Faults> {
    collect(&rows_of(bytes, super::name_headings(Owner::User))?, |row| {
        row.has_only(|at| at < 3)?;
        let (login, name) = (row.cell(0).ok_or("it has no login")?, row.filled().skip(1).join(" "));
        (!name.is_empty())
            .then(|| attribute(Owner::User, login, key::NAME, &name, since))
            .into_iter()
            .collect()
    })
}
