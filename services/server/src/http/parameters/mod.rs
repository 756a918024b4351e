//! What routes take in their paths and query strings. OpenAPI describes them from these types.

mod bills;
mod usage;

use std::fmt::Display;
use std::str::FromStr;

pub use bills::*;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sledger_api::{Clock, Error, Result, TimeRange};
use sledger_slurm::names::ClusterName;
pub use usage::*;
use utoipa::IntoParams;
use utoipa::openapi::Required;
use utoipa::openapi::path::{Parameter, ParameterIn};

pub type Pairs = Vec<(String, String)>;

pub fn read<P: DeserializeOwned + IntoParams>(pairs: &[(String, String)]) -> Result<P> {
    let parameters = P::into_params(|| Some(ParameterIn::Query));
    let known = parameters.iter().map(|it| it.name.clone()).collect_vec();
    for (name, value) in pairs {
        if !known.contains(name) {
            let all = known.iter().map(String::as_str).chain(Common::NAMES).join(", ");
            return Err(Error::invalid(
                name,
                format!("there is no such parameter. This route takes {all}"),
            ));
        }
        // A script's variable is unset. Without the filter, the answer would be about everything.
        if value.trim().is_empty() {
            return Err(Error::invalid(name, "it is empty. Give it a value, or leave it out"));
        }
    }
    let is_absent = |it: &&Parameter| {
        it.required == Required::True && pairs.iter().all(|(name, _)| *name != it.name)
    };
    if let Some(absent) = parameters.iter().find(is_absent) {
        return Err(Error::invalid(&absent.name, "this route needs it"));
    }
    let text = serde_html_form::to_string(pairs).map_err(Error::failed)?;
    let form = serde_html_form::Deserializer::from_bytes(text.as_bytes());
    // Each is text or a list of texts, so only a text that is repeated can fail.
    serde_path_to_error::deserialize(form)
        .map_err(|error| Error::invalid(&error.path().to_string(), "give it only once"))
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|error| Error::invalid(name, error))
}

/// A parameter may be repeated, and each may be a list with commas.
fn items(lists: &[String]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| list.split(','))
}

fn each_parsed<T: FromStr<Err: Display>>(name: &str, lists: &[String]) -> Result<Vec<T>> {
    items(lists).map(|text| parsed(name, text)).collect()
}

fn period(from: Option<String>, to: Option<String>, clock: &Clock) -> Result<TimeRange> {
    Ok(TimeRange {
        from: clock.parse_optional("from", from.as_deref())?,
        to: clock.parse_optional("to", to.as_deref())?,
    })
}

/// Every route takes these.
#[derive(Deserialize, IntoParams)]
pub struct Common {
    /// Of a table: json, csv, arrow, parquet or table. By default as the Accept header says, or else json.
    pub format: Option<String>,
    /// The time zone of times, days and months, such as Europe/Berlin. By default UTC.
    pub tz: Option<String>,
    /// Answer as if it were this time.
    pub now: Option<String>,
}

impl Common {
    pub const NAMES: [&str; 3] = ["format", "tz", "now"];
}

#[derive(Deserialize, IntoParams)]
pub struct Nothing {}

#[derive(Deserialize, IntoParams)]
pub struct OfCluster {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    pub cluster: Option<ClusterName>,
}

#[derive(Deserialize, IntoParams)]
pub struct OfClusters {
    /// Only these clusters.
    #[serde(default)]
    cluster: Vec<String>,
}

impl OfClusters {
    /// Empty for all.
    pub fn names(&self) -> Vec<ClusterName> {
        let names: Vec<_> = items(&self.cluster).map(ClusterName::new).collect();
        if names.contains(&ClusterName::new("all")) { Vec::new() } else { names }
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfTopic {
    /// Only this topic of Kafka's.
    pub topic: Option<String>,
}
