//! The rows that a report reads: runs or totals, filtered, with their attributes and their cost.

use itertools::Itertools;
use sledger_events::Owner;
use sledger_rollup::Period;
use sledger_rollup::reports::{Dimension, ReportFilter};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Cluster;
use sledger_store::sql::{list, literal, params, statement};

use super::SQL;
use crate::periods::moments;
use crate::{Query, Result};

/// An attribute that a report is by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AttributeColumn {
    pub owner: Owner,
    /// One that `sledger_organisation::key::check` accepts.
    pub key: String,
}

impl AttributeColumn {
    /// No other column has a name like it.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.owner.name(), self.key)
    }

    fn value_at(&self, moment: &str) -> String {
        let name = if self.owner == Owner::User { "user_name" } else { "account" };
        let sql = part("attribute").replace("{moment}", moment).replace("{name}", name);
        sql.replace("{owner}", &literal(self.owner.name())).replace("{key}", &literal(&self.key))
    }
}

/// What a `Condition` is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// Any but a length of time.
    Dimension(Dimension),
    Attribute(AttributeColumn),
    /// One of the report's own `keys`, which only its finished rows have.
    Key(&'static str),
}

/// The values that a subject may have. `None` is for the usage that has no value.
pub type Choice = (Subject, Vec<Option<String>>);

pub(super) fn is_among(expression: &str, values: &[Option<String>]) -> String {
    let values = values.iter().map(|value| literal(value.as_deref().unwrap_or_default()));
    fill(
        part("among"),
        &[("{expression}", expression), ("{values}", &values.format(", ").to_string())],
    )
}

pub(crate) struct Source<'a> {
    pub cluster: Option<&'a ClusterName>,
    pub filter: &'a ReportFilter,
    pub choices: &'a [Choice],
    pub attributes: Vec<&'a AttributeColumn>,
    /// For each cluster, the edges between its prices and the query for them. Empty if no cost is wanted.
    pub priced: Vec<(Vec<UnixSeconds>, String)>,
}

fn part(name: &str) -> &'static str {
    statement(SQL, name).trim()
}

pub(super) fn literals<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", names.into_iter().map(literal).format(", "))
}

impl Query<'_> {
    /// The edges between a cluster's prices, from the start of the hour in which `period` begins.
    pub(crate) fn tariff_edges(
        &self,
        cluster: &Cluster,
        period: &Period,
    ) -> Result<Vec<UnixSeconds>> {
        self.price_edges(cluster, &(cluster.calendar().hour(period.start).start..period.end))
    }
}

impl Source<'_> {
    /// Where periods must be cut, so that each run has one value of every column in each of them.
    pub fn changes(&self, query: Query<'_>) -> Result<Vec<UnixSeconds>> {
        let (cluster, mut changes) =
            (self.cluster.map(ClusterName::as_str), Vec::<(Option<i64>,)>::new());
        let chosen = self.chosen_attributes().map(|(attribute, _)| attribute);
        for AttributeColumn { owner, key } in self.attributes.iter().copied().chain(chosen) {
            let params = params!["cluster" => cluster, "owner" => owner.name(), "key" => key];
            changes.extend(query.shared_rows::<(_,)>(part("attribute_changes"), &params)?);
        }
        if !self.filter.accounts.is_empty() {
            let params = params!["cluster" => cluster, "accounts" => list(&self.filter.accounts)];
            changes.extend(query.shared_rows::<(_,)>(part("lineage_changes"), &params)?);
        }
        let of_prices = self.priced.iter().flat_map(|(edges, _)| edges.iter().copied());
        Ok(changes.into_iter().filter_map(|(at,)| at).chain(of_prices).collect())
    }

    /// `table` has the rows of each period. `cuts` are the edges at which no new row of the report
    /// begins. Users' names go in last, so that none is taken for a placeholder.
    pub fn sql(&self, table: &str, cuts: &[UnixSeconds]) -> String {
        let (now, before) = (part("moment"), part("moment_before"));
        let mut columns = self
            .attributes
            .iter()
            .map(|it| format!("{} AS \"{}\",", it.value_at(now), it.full_name()));
        let costs = if self.priced.is_empty() { "" } else { part("costs") };
        let unchanged = self
            .attributes
            .iter()
            .map(|it| format!("{} IS NOT DISTINCT FROM {}", it.value_at(now), it.value_at(before)));
        let is_as_before = all_of(unchanged.chain(self.dated_conditions(before)));
        let continued = match cuts {
            [] => "0".into(),
            _ => part("continued")
                .replace("{cuts}", &moments(cuts))
                .replace("{is_as_before}", &is_as_before),
        };
        let sql = part("source")
            .replace("{columns}", &(columns.join(" ") + costs))
            .replace("{table}", table);
        fill(
            &sql,
            &[
                ("{continued}", &continued),
                ("{conditions}", &self.conditions()),
                ("{tariffs}", &self.tariffs()),
            ],
        )
    }

    fn chosen_attributes(&self) -> impl Iterator<Item = (&AttributeColumn, &[Option<String>])> {
        self.choices.iter().filter_map(|(subject, values)| match subject {
            Subject::Attribute(attribute) => Some((attribute, &values[..])),
            _ => None,
        })
    }

    /// Those that a run may meet for only a part of its time.
    fn dated_conditions(&self, moment: &str) -> impl Iterator<Item = String> {
        let attributes = self.chosen_attributes();
        let attributes = attributes.map(move |(it, values)| is_among(&it.value_at(moment), values));
        attributes.chain(self.is_within(moment))
    }

    fn is_within(&self, moment: &str) -> Option<String> {
        let accounts = Some(&self.filter.accounts).filter(|it| !it.is_empty())?;
        let sql = part("within").replace("{moment}", moment);
        Some(sql.replace("{accounts}", &literals(accounts.iter().map(|it| it.as_str()))))
    }

    fn conditions(&self) -> String {
        let ReportFilter { users, partitions, qos, .. } = self.filter;
        let lists = [
            ("cluster", self.cluster.iter().map(|it| it.as_str()).collect_vec()),
            ("user_name", users.iter().map(|it| it.as_str()).collect()),
            ("partition", partitions.iter().map(String::as_str).collect()),
            ("lower(qos)", qos.iter().map(String::as_str).collect()),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let conditions = lists.map(|(column, names)| format!("{column} IN {}", literals(names)));
        let chosen = self.choices.iter().filter_map(|(subject, values)| match subject {
            Subject::Dimension(it) => Some(is_among(&format!("\"{it}\""), values)),
            _ => None,
        });
        all_of(conditions.chain(chosen).chain(self.dated_conditions(part("moment"))))
    }

    fn tariffs(&self) -> String {
        match self.priced.iter().map(|(_, tariffs)| tariffs).join(" UNION ALL ") {
            none if none.is_empty() => none,
            tariffs => part("tariffs").replace("{tariffs}", &tariffs),
        }
    }
}

pub(super) fn all_of(mut conditions: impl Iterator<Item = String>) -> String {
    Some(conditions.join(" AND ")).filter(|it| !it.is_empty()).unwrap_or("true".into())
}

/// Fills each placeholder once, without looking for one in what another was filled with. They are
/// given in the order in which `sql` has them.
pub(crate) fn fill(sql: &str, values: &[(&str, &str)]) -> String {
    let (mut filled, mut rest) = (String::new(), sql);
    for (placeholder, value) in values {
        if let Some((before, after)) = rest.split_once(placeholder) {
            filled.extend([before, value]);
            rest = after;
        }
    }
    filled + rest
}
