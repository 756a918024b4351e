//! The price of a second of each payer's usage. Working that out takes longer than the rest of most
//! reports, so it is done once for all time, and again only when something changes that it rests on.

use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_store::Cluster;
use sledger_store::sql::{literal, statement};

use super::SQL;
use crate::periods::with_periods;
use crate::{Query, Result};

/// With more, the prices of one report's period are quicker to work out than those of all time.
const MOST_EDGES: usize = 24;
/// It is 1970 in every zone.
const EARLIEST: UnixSeconds = 86_400;

/// A query that anyone can copy and run.
pub(crate) fn tariffs_during(cluster: &Cluster, edges: &[UnixSeconds]) -> String {
    with_periods(statement(SQL, "tariff").trim(), edges, &cluster.calendar())
        .replace("{cluster}", &literal(&cluster.name))
}

impl Query<'_> {
    /// A query for this connection, whose periods cover those between `edges`.
    pub(crate) fn known_tariffs(&self, cluster: &Cluster, edges: &[UnixSeconds]) -> Result<String> {
        let of_all_time = self.price_edges(cluster, &(EARLIEST..LATEST))?;
        if of_all_time.len() > MOST_EDGES || edges.first().is_some_and(|&at| at < EARLIEST) {
            return Ok(tariffs_during(cluster, edges));
        }
        let (sql, (digest,)): (_, (String,)) = (
            tariffs_during(cluster, &of_all_time),
            self.shared_one(statement(SQL, "price_inputs"), &[])?,
        );
        let tariffs =
            self.remembered(&format!("tariffs of {}", cluster.name), digest + &sql, || {
                self.table(&sql, &[])
            })?;
        let name = literal(&cluster.name);
        self.run_script(&statement(SQL, "forget_tariffs").replace("{cluster}", &name))?;
        self.append_to_temporary("known_tariffs", tariffs)?;
        Ok(statement(SQL, "known_tariffs").trim().replace("{cluster}", &name))
    }
}
