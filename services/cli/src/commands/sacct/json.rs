//! `sledger sacct --json`.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use sledger_reports::sacct::Style;
use sledger_reports::sacct::json::{ClusterFacts, Json, Layout};
use sledger_store::{Cluster, SacctRequest, Store};

use crate::accounts;
use crate::caller::Caller;
use crate::context::{Context, usage};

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
    let version = newest.and_then(|cluster| cluster.version.clone());
    let json = Json {
        layout: self::layout(layout, style)?,
        version: version.unwrap_or_else(|| style.release.to_string()),
        local_cluster: newest.map(|cluster| cluster.name.clone()).unwrap_or_default(),
        command: command(caller),
        caller: (caller.login(), accounts::group(caller.gid)),
        clusters: clusters.iter().map(|cluster| facts(store, cluster)).collect::<Result<_>>()?,
        login_of: &accounts::login,
        now: style.now.timestamp().as_second(),
        truncate_to: style.truncate_to,
    };
    let mut writer = json.writer();
    let is_unsorted = json.layout == Layout::V38;
    let request =
        SacctRequest { is_unsorted, texts: Json::texts(), numbers: Json::numbers(), ..request };
    store.sacct(&request, &mut |page| writer.write_page(&page, out))?;
    Ok(writer.finish(out)?)
}

fn layout(named: Option<&str>, style: &Style) -> Result<Layout> {
    let names = Layout::ALL.map(Layout::name).join(", ");
    let Some(name) = named else {
        let nearest = Layout::nearest(style.release);
        if nearest.release() != style.release {
            tracing::warn!(
                "this is the JSON of Slurm {}, not of {}. --json= chooses among {names}",
                nearest.release(),
                style.release
            );
        }
        return Ok(nearest);
    };
    let found = Layout::ALL.into_iter().find(|layout| name.ends_with(layout.name()));
    found.ok_or_else(|| {
        usage(format!("sacct --json={name} is not supported. The layouts are {names}"))
    })
}

/// The command line, as it would have been for Slurm's own sacct.
fn command(caller: &Caller) -> Vec<String> {
    let words = caller.arguments.iter().map(|word| word.to_string_lossy().into_owned());
    words.skip_while(|word| word != "sacct").filter(|word| word != "--as-recorded").collect()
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
