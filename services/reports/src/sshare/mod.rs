//! sshare's table.

pub mod drift;
pub mod json;

use std::io::{self, Write};

use itertools::Itertools;
use sledger_fairshare::{Algorithm, Book, Node, NodeId, Shares, Standing, Tree, truncated};
use sledger_query::{ByTres, Viewer};
use sledger_slurm::release::Release;
use sledger_slurm::sacctmgr::PARENT_SHARES;
use sledger_slurm::tres;
use sledger_store::{Columns, RecordBatch};

use crate::grid::{Grid, Overflow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Account,
    Cluster,
    EffectvUsage,
    FairShare,
    GrpTresMins,
    GrpTresRaw,
    Id,
    LevelFs,
    NormShares,
    NormUsage,
    Partition,
    RawShares,
    RawUsage,
    TresRunMins,
    User,
}

/// In the order in which an abbreviation is tried.
const FIELDS: [(Field, &str, i32); 15] = [
    (Field::Account, "Account", -20),
    (Field::Cluster, "Cluster", 10),
    (Field::EffectvUsage, "EffectvUsage", 13),
    (Field::FairShare, "FairShare", 10),
    (Field::GrpTresMins, "GrpTRESMins", 30),
    (Field::GrpTresRaw, "GrpTRESRaw", 30),
    (Field::Id, "ID", 6),
    (Field::LevelFs, "LevelFS", 10),
    (Field::NormShares, "NormShares", 11),
    (Field::NormUsage, "NormUsage", 11),
    (Field::Partition, "Partition", 12),
    (Field::RawShares, "RawShares", 10),
    (Field::RawUsage, "RawUsage", 11),
    (Field::TresRunMins, "TRESRunMins", 30),
    (Field::User, "User", 10),
];

impl Field {
    /// Whether a what-if can change it.
    pub fn is_figure(self) -> bool {
        use Field::*;
        !matches!(self, Account | Cluster | GrpTresMins | Id | Partition | TresRunMins | User)
    }
}

#[derive(Clone)]
pub struct Column {
    pub field: Field,
    pub title: String,
    pub width: i32,
}

impl Column {
    pub fn of(field: Field) -> Self {
        let (_, title, width) = FIELDS[field as usize];
        Self { field, title: title.into(), width }
    }

    /// Reads one item of `-o`, such as `acc%30`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, width) = text.trim().split_once('%').unwrap_or((text.trim(), "0"));
        let is_named = |title: &str| title.to_lowercase().starts_with(&name.to_lowercase());
        let (field, ..) = FIELDS
            .iter()
            .find(|(_, title, _)| is_named(title))
            .ok_or_else(|| format!("{name:?} is not a field of sshare. `sshare -e` lists them"))?;
        match width.parse::<i16>().map_err(|_| format!("{width:?} is not a width"))? {
            0 => Ok(Self::of(*field)),
            width => Ok(Self { width: width.into(), ..Self::of(*field) }),
        }
    }

    /// A second column for the same field, such as the controller's value, with `prefix` before its
    /// title.
    pub fn twin(&self, prefix: &str) -> Self {
        let title = format!("{prefix}{}", self.title);
        let width = self.width.abs().max(title.len() as i32) * self.width.signum();
        Self { field: self.field, title, width }
    }
}

pub fn write_field_names(out: &mut dyn Write) -> io::Result<()> {
    let line = |fields: &[(_, &str, _)]| fields.iter().map(|it| format!("{:17}", it.1)).join(" ");
    FIELDS.chunks(4).try_for_each(|fields| writeln!(out, "{}", line(fields)))
}

/// Which rows to show. An empty list matches all.
#[derive(Default)]
pub struct Selection {
    pub accounts: Vec<String>,
    pub users: Vec<String>,
    pub only_users: bool,
    /// Set, with the cluster, if only some rows may be seen.
    pub viewer: Option<(Viewer, String)>,
}

impl Selection {
    fn has(&self, node: &Node) -> bool {
        let among = |names: &[String], name: &str| {
            names.is_empty() || names.iter().any(|other| other.eq_ignore_ascii_case(name))
        };
        let (account, user) = (Some(&*node.fact.account), node.fact.user.as_deref());
        self.viewer.as_ref().is_none_or(|(viewer, cluster)| viewer.sees(cluster, account, user))
            && among(&self.accounts, &node.fact.account)
            && node.fact.user.as_ref().map_or(!self.only_users, |user| among(&self.users, user))
    }

    /// The selected rows. Their indentation counts only the accounts that are shown.
    pub fn rows(&self, tree: &Tree) -> Vec<Row> {
        let mut indents: Vec<Option<usize>> = Vec::new();
        for node in &tree.nodes {
            let indent =
                node.parent.and_then(|parent| indents[parent]).map_or(0, |above| above + 1);
            indents.push(self.has(node).then_some(indent));
        }
        let rows = indents.into_iter().enumerate();
        rows.filter_map(|(id, indent)| Some(Row { id, indent: indent? })).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    pub id: NodeId,
    indent: usize,
}

/// The data behind sshare's output, for one cluster at one moment.
pub struct Sheet {
    pub cluster: String,
    pub release: Release,
    pub book: Book,
    pub standings: Vec<Standing>,
    /// These three are filled only if they are to be shown.
    pub tres: Vec<String>,
    pub tres_usage: ByTres,
    pub tres_promised: ByTres,
}

pub enum Cell {
    Text(String),
    Count(u64),
    Difference(i128),
    Ratio(f64),
    Blank,
}

impl Sheet {
    fn amounts<'a>(&'a self, of: &'a ByTres, id: NodeId) -> impl Iterator<Item = (&'a str, f64)> {
        self.tres.iter().map(move |name| (&**name, of.get(name).map_or(0.0, |sums| sums[id])))
    }

    fn limits(&self, id: NodeId) -> impl Iterator<Item = (&str, Option<u64>)> {
        let limits = self.book.tree.nodes[id].fact.grp_tres_mins.as_deref().unwrap_or_default();
        self.tres.iter().map(|name| (&**name, tres::count(limits, name)))
    }

    fn has_factor(&self, node: &Node) -> bool {
        let is_classic = self.book.settings().algorithm != Algorithm::FairTree;
        node.is_user() || is_classic && self.release < Release(25, 11)
    }

    /// The rows as a typed table, for programs.
    pub fn table(&self, rows: &[Row]) -> RecordBatch {
        let nodes = &self.book.tree.nodes;
        let ratio = |field| {
            move |row: &Row| match self.cell(*row, field) {
                Cell::Ratio(ratio) => Some(ratio),
                _ => None,
            }
        };
        Columns::of(rows)
            .constant("cluster", &self.cluster)
            .text("account", |row| &*nodes[row.id].fact.account)
            .text("user_name", |row| nodes[row.id].fact.user.as_deref())
            .text("partition", |row| nodes[row.id].fact.partition.as_deref())
            .int("depth", |row| row.indent as i64)
            .int("raw_shares", |row| match self.cell(*row, Field::RawShares) {
                Cell::Count(shares) => Some(shares.cast_signed()),
                _ => None,
            })
            .float("norm_shares", ratio(Field::NormShares))
            .count("raw_usage", |row| Some(truncated(self.standings[row.id].raw_usage)))
            .float("norm_usage", ratio(Field::NormUsage))
            .float("effective_usage", ratio(Field::EffectvUsage))
            .float("fair_share", ratio(Field::FairShare))
            .finish()
    }

    pub fn cell(&self, Row { id, indent }: Row, field: Field) -> Cell {
        let (node, standing) = (&self.book.tree.nodes[id], &self.standings[id]);
        let text = |text: &Option<String>| text.clone().map_or(Cell::Blank, Cell::Text);
        let list = |entries: &mut dyn Iterator<Item = (&str, u64)>| {
            Cell::Text(entries.map(|(name, count)| format!("{name}={count}")).join(","))
        };
        let minutes =
            |of| list(&mut self.amounts(of, id).map(|(name, s)| (name, truncated(s) / 60)));
        let is_fair_tree = self.book.settings().algorithm == Algorithm::FairTree;
        match (field, node.shares) {
            (Field::RawShares | Field::NormUsage, _) if id == 0 => Cell::Blank,
            (Field::LevelFs, _) if id == 0 && is_fair_tree => Cell::Blank,
            (Field::FairShare, _) if !self.has_factor(node) => Cell::Blank,
            (Field::LevelFs, Shares::Parent) => Cell::Blank,
            (Field::RawShares, Shares::Parent) => Cell::Text(PARENT_SHARES.into()),
            (Field::RawShares, Shares::Own(shares)) => Cell::Count(shares.into()),
            (Field::Account, _) => Cell::Text(format!("{:indent$}{}", "", node.fact.account)),
            (Field::Cluster, _) => Cell::Text(self.cluster.clone()),
            (Field::User, _) => text(&node.fact.user),
            (Field::Partition, _) => text(&node.fact.partition),
            (Field::Id, _) => node.fact.id.map_or(Cell::Blank, |id| Cell::Count(id.into())),
            (Field::RawUsage, _) => Cell::Count(truncated(standing.raw_usage)),
            (Field::NormShares, _) => Cell::Ratio(standing.norm_shares),
            (Field::NormUsage, _) => Cell::Ratio(standing.norm_usage),
            (Field::EffectvUsage, _) => Cell::Ratio(standing.effective_usage),
            (Field::FairShare, _) => Cell::Ratio(standing.factor),
            (Field::LevelFs, _) => Cell::Ratio(standing.level_fs),
            (Field::GrpTresRaw, _) => minutes(&self.tres_usage),
            (Field::TresRunMins, _) => minutes(&self.tres_promised),
            (Field::GrpTresMins, _) => {
                list(&mut self.limits(id).filter_map(|(name, limit)| Some((name, limit?))))
            }
        }
    }
}

/// Formats a number like C's `%e`, in `width` characters if possible.
fn scientific(value: f64, width: usize) -> String {
    let text = format!("{value:.*e}", width.checked_sub(6).unwrap_or(6));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

pub fn write_header(grid: &Grid, columns: &[Column], out: &mut dyn Write) -> io::Result<()> {
    grid.write_header(columns.iter().map(|column| (&*column.title, column.width)), out)
}

/// `cells` has one for each column.
pub fn write_row(
    grid: &Grid,
    columns: &[Column],
    cells: impl IntoIterator<Item = Cell>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut line = Vec::new();
    for (at, (column, cell)) in columns.iter().zip(cells).enumerate() {
        let room = column.width.unsigned_abs() as usize;
        let (text, overflow) = match cell {
            Cell::Blank => (String::new(), Overflow::Mark),
            Cell::Text(text) => (text, Overflow::Mark),
            Cell::Count(count) => (count.to_string(), Overflow::Spill),
            Cell::Difference(count) => (count.to_string(), Overflow::Spill),
            Cell::Ratio(ratio) => {
                let plain = format!("{ratio:.6}");
                let fits = plain.len() <= room || grid.parsable.is_some() || ratio.is_infinite();
                (if fits { plain } else { scientific(ratio, room) }, Overflow::Spill)
            }
        };
        grid.push_cell(&mut line, &text, column.width, || overflow, at + 1 == columns.len());
    }
    out.write_all(&line)
}
