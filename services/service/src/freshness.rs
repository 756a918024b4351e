//! A scheduler is given nothing from a ledger that is behind.

use sledger_api::{Error, Result};
use sledger_billing::MOST_LAG_MESSAGES;
use sledger_slurm::names::ClusterName;

/// `age_s` is that of the cluster's newest record.
pub fn check_fresh(
    cluster: &ClusterName,
    age_s: Option<i64>,
    max_age_s: u32,
    lag_messages: u64,
) -> Result<()> {
    let is_recent = age_s.is_some_and(|age_s| age_s <= max_age_s.into());
    if is_recent && lag_messages <= MOST_LAG_MESSAGES {
        return Ok(());
    }
    Err(Error::TooStaleToFeed {
        cluster: cluster.clone(),
        age_s,
        lag_messages: is_recent.then_some(lag_messages),
    })
}
