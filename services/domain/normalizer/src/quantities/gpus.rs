//! The GPUs of a run whose allocation lists none. That means zero only if the cluster would have
//! recorded them.

use sledger_events::JobEvent;
use sledger_slurm::hostlist;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{GPU, NODE};

use crate::{Allocation, Site};

pub enum UnlistedGpus {
    None,
    /// Only the request was recorded. This is the number of GPUs in it.
    Requested(u64),
    Unknown,
    /// It ran on GPU nodes at a site that does not record their use.
    Untracked,
}

pub fn unlisted_gpus(
    record: &JobEvent,
    allocation: &Allocation,
    site: &Site,
    at: Option<UnixSeconds>,
) -> UnlistedGpus {
    let execution = &record.execution;
    if execution.alloc_gres.is_some() {
        return UnlistedGpus::None;
    }
    let request = record.req_gres.as_deref().unwrap_or_default();
    if let Some(count) = Allocation::from_gres(request, site, &mut Vec::new()).get(GPU) {
        let listed = record.req_tres.as_deref().unwrap_or_default();
        let total = Allocation::from_tres(listed, site, at, &mut Vec::new()).get(GPU);
        let nodes = allocation
            .get(NODE)
            .or_else(|| Some(hostlist::count(execution.node_list.as_deref()?).ok()? as u64));
        let total = total.or_else(|| requested_in_all(request, count, nodes));
        return total.map_or(UnlistedGpus::Unknown, UnlistedGpus::Requested);
    }
    let tracking = site.gpu_tracking(at);
    let has_tres = execution.alloc_tres.as_ref().is_some_and(|tres| !tres.is_empty());
    if has_tres && tracking.covers(None) {
        return UnlistedGpus::None;
    }
    let names = hostlist::expand(execution.node_list.as_deref().unwrap_or_default());
    let nodes: Vec<_> =
        names.unwrap_or_default().iter().map(|name| site.inventory.node(name, at)).collect();
    let mut their_gpus = nodes.iter().flatten().flat_map(|node| node.gpus()).peekable();
    let had_none =
        !nodes.is_empty() && nodes.iter().all(Option::is_some) && their_gpus.peek().is_none();
    if their_gpus.any(|gpu| !tracking.covers(gpu.model.as_deref())) {
        UnlistedGpus::Untracked
    } else if had_none || has_tres {
        UnlistedGpus::None
    } else {
        UnlistedGpus::Unknown
    }
}

/// The job's total from ReqGRES, where Slurm 19.05 and 20.02 say whether the count is per job,
/// node, socket or task.
fn requested_in_all(request: &str, count: u64, nodes: Option<u64>) -> Option<u64> {
    let scopes = ["PER_JOB:", "PER_NODE:", "PER_SOCKET:", "PER_TASK:"];
    match scopes.map(|scope| request.contains(scope)) {
        [true, false, false, false] => Some(count),
        [false, true, false, false] => count.checked_mul(nodes?),
        // Whether a bare count is for each node or for the job differs between releases.
        [false, false, false, false] => (nodes == Some(1)).then_some(count),
        _ => None,
    }
}
