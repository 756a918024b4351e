//! What has been done about budgets: notices, and changes of limits.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_billing::budget::Grant;
use sledger_billing::budget::limits::Recorded;
use sledger_events::avro::Avro;
use sledger_events::{AssociationRef, LimitChange, Notice, Owner};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::StoreError;
use sledger_store::sql::{params, statement};

use super::SQL;
use crate::{Query, Result};

pub struct RaisedNotice {
    pub notice: Notice,
    pub raised_at: UnixSeconds,
    /// For each destination that is done with: when, and why it failed if it did.
    pub outcomes: HashMap<String, (UnixSeconds, Option<String>)>,
}

impl RaisedNotice {
    pub fn waiting(&self) -> impl Iterator<Item = &String> {
        self.notice.destinations.iter().filter(|it| !self.outcomes.contains_key(*it))
    }
}

impl Query<'_> {
    /// Oldest first.
    pub fn notices(&self) -> Result<Vec<RaisedNotice>> {
        let deliveries: Vec<(String, String, UnixSeconds, Option<String>)> =
            self.rows(statement(SQL, "deliveries"), &[])?;
        let outcomes = deliveries
            .into_iter()
            .map(|(id, destination, at, refusal)| (id, (destination, (at, refusal))));
        let mut outcomes = outcomes.into_group_map();
        let raised = |(raised_at, bytes): (UnixSeconds, Vec<u8>)| {
            let notice = Notice::decode(&mut &bytes[..])
                .map_err(|error| StoreError::Damaged(error.to_string()))?;
            let outcomes = outcomes.remove(&notice.id).into_iter().flatten().collect();
            Ok(RaisedNotice { notice, raised_at, outcomes })
        };
        self.rows(statement(SQL, "notices"), &[])?.into_iter().map(raised).collect()
    }

    /// Gives those who are to hear of a grant: by the attribute `email` of its account, of that
    /// account's PI, and of the user that it is for.
    pub fn addresses(
        &self,
        now: UnixSeconds,
    ) -> Result<impl Fn(&Grant) -> BTreeSet<String> + use<>> {
        let rows: Vec<(String, String, String, String)> =
            self.rows(statement(SQL, "addresses"), &params!["now" => now])?;
        let by_owner = rows
            .into_iter()
            .map(|(cluster, owner, name, value)| ((owner, name), (cluster, value)))
            .into_group_map();
        Ok(move |grant: &Grant| {
            let users = grant.terms.user.iter().map(|user| (Owner::User, user));
            let owners = users.chain([(Owner::Account, &grant.terms.account)]);
            let values = owners
                .filter_map(|(owner, name)| by_owner.get(&(owner.name().into(), name.clone())))
                .flatten();
            let lists = values.filter(|(cluster, _)| grant.is_on(cluster));
            // A value with no address in it is kept whole, so that its failure is on record.
            let addresses = lists.flat_map(|(_, list)| {
                let words =
                    list.split([',', ';', ' ', '\n', '<', '>']).filter(|it| it.contains('@'));
                words.chain(
                    (!list.contains('@') && list != Notice::WEBHOOK).then_some(list.as_str()),
                )
            });
            addresses.map(String::from).collect()
        })
    }

    /// The latest change of each limit.
    pub fn recorded_limits(&self, cluster: &ClusterName) -> Result<Vec<Recorded>> {
        self.map_rows(
            statement(SQL, "latest_limits"),
            &params!["cluster" => cluster.as_str()],
            |row| {
                let (
                    account,
                    user,
                    partition,
                    tres,
                    before_minutes,
                    after_minutes,
                    original_minutes,
                    is_release,
                    is_complete,
                ) = row.try_into()?;
                let association = AssociationRef { account, user, partition };
                let change = LimitChange {
                    association,
                    tres,
                    before_minutes,
                    after_minutes,
                    original_minutes,
                    is_release,
                };
                Ok(Recorded { change, is_complete })
            },
        )
    }

    /// 0 if no limit has been changed.
    pub fn last_limit_sequence(&self, cluster: &ClusterName) -> Result<u32> {
        Ok(self
            .one::<(_,)>(
                statement(SQL, "last_limit_sequence"),
                &params!["cluster" => cluster.as_str()],
            )?
            .0)
    }
}
