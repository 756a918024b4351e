//! `sledger sacct --json`.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use sledger_query::{Query, SacctRequest};
use sledger_reports::json::Layout;
use sledger_reports::sacct::Style;
use sledger_reports::sacct::json::{ClusterFacts, Json};
use sledger_store::Cluster;

use crate::logins;
use crate::slurm::context::Context;
use crate::slurm::options;

pub fn print(
    query: Query<'_>,
    request: SacctRequest,
    layout: Option<&str>,
    style: &Style,
    context: &mut Context<'_>,
) -> Result<()> {
    let clusters = &request.selection.clusters;
    let newest = options::newest(clusters);
    let json = Json {
        envelope: options::envelope("sacct", layout, style.release, newest, context)?,
        clusters: clusters
            .iter()
            .map(|cluster| facts(query, cluster, context))
            .collect::<Result<_>>()?,
        login_of: &|uid| logins::login(uid).to_string(),
        now: style.now.timestamp().as_second(),
        truncate_to: style.truncate_to,
    };
    let mut writer = json.writer();
    let is_unsorted = json.envelope.layout == Layout::V38;
    let mut request =
        SacctRequest { is_unsorted, texts: Json::texts(), numbers: Json::numbers(), ..request };
    // 22.05 always asks slurmdbd for every run.
    request.selection.duplicates |= json.envelope.layout == Layout::V38;
    query.sacct(&request, &mut |page| writer.write_page(&page, &mut context.out))?;
    Ok(writer.finish(&mut context.out)?)
}

fn facts(
    query: Query<'_>,
    cluster: &Cluster,
    context: &Context<'_>,
) -> Result<(String, ClusterFacts)> {
    let table = query.tres_table(&cluster.name)?.into_iter();
    let tres_ids: HashMap<String, u32> =
        table.map(|(id, name)| (name.to_lowercase(), id)).collect();
    let unnumbered = query
        .tres_names(&cluster.name)?
        .into_iter()
        .filter(|name| name.contains('/') && !tres_ids.contains_key(name))
        .join(", ");
    if !unnumbered.is_empty() {
        context.warn(format!("the id of {unnumbered} is unknown, and given as 0. Import the output of: sacctmgr -P show tres"));
    }
    let associations = query.associations(&cluster.name)?.into_iter();
    let partitions =
        associations.filter_map(|association| association.id.zip(association.partition)).collect();
    Ok((cluster.name.to_string(), ClusterFacts { tres_ids, partitions }))
}
