//! `sledger sacct --json`.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use sledger_reports::json::Layout;
use sledger_reports::sacct::Style;
use sledger_reports::sacct::json::{ClusterFacts, Json};
use sledger_store::{Cluster, SacctRequest, Store};

use crate::accounts;
use crate::commands::slurm;
use crate::context::Context;

pub fn print(
    store: &Store,
    request: SacctRequest,
    layout: Option<&str>,
    style: &Style,
    context: &mut Context,
) -> Result<()> {
    let Context { caller, out, .. } = context;
    let clusters = &request.selection.clusters;
    let newest = clusters.iter().max_by_key(|cluster| cluster.release());
    let json = Json {
        envelope: slurm::envelope("sacct", layout, style.release, newest, caller)?,
        clusters: clusters.iter().map(|cluster| facts(store, cluster)).collect::<Result<_>>()?,
        login_of: &accounts::login,
        now: style.now.timestamp().as_second(),
        truncate_to: style.truncate_to,
    };
    let mut writer = json.writer();
    let is_unsorted = json.envelope.layout == Layout::V38;
    let mut request =
        SacctRequest { is_unsorted, texts: Json::texts(), numbers: Json::numbers(), ..request };
    // 22.05 always asks slurmdbd for every run.
    request.selection.duplicates |= json.envelope.layout == Layout::V38;
    store.sacct(&request, &mut |page| writer.write_page(&page, out))?;
    Ok(writer.finish(out)?)
}

fn facts(store: &Store, cluster: &Cluster) -> Result<(String, ClusterFacts)> {
    let table = store.tres_table(&cluster.name)?.into_iter();
    let tres_ids: HashMap<String, u32> =
        table.map(|(id, name)| (name.to_lowercase(), id)).collect();
    let unnumbered = store
        .tres_names(&cluster.name)?
        .into_iter()
        .filter(|name| name.contains('/') && !tres_ids.contains_key(name))
        .join(", ");
    if !unnumbered.is_empty() {
        tracing::warn!(
            "the id of {unnumbered} is unknown, and given as 0. Import the output of: sacctmgr -P show tres"
        );
    }
    let associations = store.associations(&cluster.name)?.into_iter();
    let partitions =
        associations.filter_map(|association| association.id.zip(association.partition)).collect();
    Ok((cluster.name.clone(), ClusterFacts { tres_ids, partitions }))
}
