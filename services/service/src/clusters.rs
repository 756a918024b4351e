//! Which clusters a request is about. A name is checked against the ledger, so that a slip does
//! not read as a cluster with no usage.

use anyhow::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_api::Error;
use sledger_query::Query;
use sledger_slurm::names::ClusterName;
use sledger_store::Cluster;

/// Those that are named, or all if none is.
pub fn among<'a>(
    query: Query<'_>,
    named: impl IntoIterator<Item = &'a ClusterName>,
) -> Result<Vec<Cluster>> {
    let (mut clusters, named): (_, Vec<_>) = (query.clusters()?, named.into_iter().collect());
    if let Some(&unknown) = named.iter().find(|&&name| clusters.iter().all(|it| it.name != *name)) {
        let clusters = clusters.into_iter().map(|cluster| cluster.name).collect();
        return Err(Error::UnknownCluster { cluster: unknown.clone(), clusters }.into());
    }
    clusters.retain(|cluster| named.is_empty() || named.contains(&&cluster.name));
    Ok(clusters)
}

/// As `among`, for a request that has no answer without one.
pub fn at_least_one<'a>(
    query: Query<'_>,
    named: impl IntoIterator<Item = &'a ClusterName>,
) -> Result<Vec<Cluster>> {
    let clusters = among(query, named)?;
    if clusters.is_empty() { Err(Error::EmptyLedger.into()) } else { Ok(clusters) }
}

pub fn checked(query: Query<'_>, named: &Option<ClusterName>) -> Result<Option<ClusterName>> {
    named.as_ref().map(|name| among(query, [name]).map(|_| name.clone())).transpose()
}

/// The zone in which days begin for something on one cluster, or on all. If those differ, it is `own`.
pub fn timezone(clusters: &[Cluster], only: Option<&ClusterName>, own: &TimeZone) -> String {
    let meant = clusters.iter().filter(|it| only.is_none_or(|name| it.name == *name));
    let shared = meant.map(|it| it.timezone.as_str()).all_equal_value().ok();
    shared.or(own.iana_name()).unwrap_or("UTC").into()
}

/// The one that is named, or else the ledger's only one.
pub fn exactly_one(query: Query<'_>, named: &Option<ClusterName>) -> Result<Cluster> {
    match <[Cluster; 1]>::try_from(at_least_one(query, named)?) {
        Ok([only]) => Ok(only),
        Err(all) => {
            Err(Error::ClusterNeeded { clusters: all.into_iter().map(|it| it.name).collect() }
                .into())
        }
    }
}
