//! Whether a job ever started. A job that did not has no usage, so a missing column is never taken
//! as evidence of that.

use sledger_events::Execution;
use sledger_slurm::field::Field;

use super::{count, cpu_seconds};
use crate::merge::Progress;

/// What sacct prints as the node list of a job that has none.
const NO_NODES: &str = "None assigned";
/// A job can reach these states only after it has started.
const STATES_AFTER_A_START: [&str; 5] =
    ["COMPLETED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED"];

/// True unless the record shows that the job never started. `lacks_start` means that its source had
/// no Start column.
pub fn has_started(execution: &Execution, progress: Progress, lacks_start: bool) -> bool {
    let Execution { started_at, ended_at, elapsed_s, .. } = *execution;
    let state = execution.state.as_deref();
    let has_lasted = elapsed_s > Some(0)
        || cpu_seconds(execution).is_some()
        || (started_at.is_some() && started_at != ended_at);
    let has_no_tres = execution.alloc_tres.as_ref().map(|tres| tres.is_empty());
    let has_no_nodes = execution.node_list.as_ref().map(|list| list.eq_ignore_ascii_case(NO_NODES));
    // A federation revokes the copies of a job that starts elsewhere.
    if state == Some("REVOKED") || (has_no_nodes == Some(true) && has_no_tres != Some(false)) {
        return false;
    }
    // A table made from a completion log has StartTime in place of Start, so an empty Start proves
    // nothing there.
    let lacks_start = lacks_start || execution.other_fields.contains_key("StartTime");
    match progress {
        Progress::Waiting if state.is_some() => return false,
        Progress::Waiting if !has_lasted && !lacks_start => return false,
        _ if has_lasted => return true,
        Progress::Ended if started_at.is_none() && !lacks_start && elapsed_s == Some(0) => {
            return false;
        }
        _ => {}
    }
    // Before 22.05, a job that was cancelled while it waited got its end as its start.
    let has_no_count = count(execution, Field::AllocNodes).map(|nodes| nodes == 0);
    match has_no_nodes.or(has_no_tres).or(has_no_count) {
        Some(had_nothing) => !had_nothing,
        None if started_at.is_some() || progress == Progress::Running => true,
        None if elapsed_s == Some(0) => false,
        None => {
            lacks_start
                || ended_at.is_none()
                || state.is_some_and(|state| STATES_AFTER_A_START.contains(&state))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_start_shows_that_a_job_never_started_and_a_missing_one_does_not() {
        let ended = |state: &str| Execution {
            state: Some(state.into()),
            ended_at: Some(60),
            ..Execution::default()
        };

        assert!(!has_started(&ended("CANCELLED"), Progress::Ended, false));
        assert!(has_started(&ended("CANCELLED"), Progress::Ended, true));
        assert!(has_started(&ended("TIMEOUT"), Progress::Ended, false));
        let on_no_node = Execution { node_list: Some(NO_NODES.into()), ..ended("CANCELLED") };
        assert!(!has_started(&on_no_node, Progress::Ended, true));
    }
}
