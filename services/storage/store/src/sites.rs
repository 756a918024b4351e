//! Site facts in the store: replacing them, and reading them back.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_events::{AssociationFact, JobKey, Text};
use sledger_normalizer::{Cause, Dated, Site, Sites};
use sledger_rollup::{Availability, Catalog, NodeEvent, Payer, Period, Reservation, Use};
use sledger_slurm::sacctmgr::DEFAULT_QOS;
use sledger_slurm::{hostlist, tres};

use crate::charges::ReservationNames;
use crate::columns::Columns;
use crate::rows::finding_rows;
use crate::sql::{list, params, statement};
use crate::{Changes, Result, Store};

const SQL: &str = include_str!("../../../../queries/store/sites.sql");

/// An association as it is now.
#[derive(Clone, Debug)]
pub struct Association {
    pub account: String,
    pub user: Option<String>,
    pub partition: Option<String>,
    pub id: Option<u32>,
    pub parent: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ReservationRecord {
    pub name: String,
    pub id: Option<u32>,
    pub tres: String,
    pub nodes: Option<String>,
    pub flags: Option<String>,
    pub association_ids: Option<String>,
    pub period: Period,
}

/// The history of the tree of accounts, without its users.
pub(crate) fn accounts_of(site: &Site) -> impl Iterator<Item = &Dated<AssociationFact>> {
    site.associations.iter().filter(|dated| dated.fact.user.is_none())
}

impl Store {
    /// Replaces what the store shows of site facts, where `now` differs from `before`.
    pub fn set_sites(
        &self,
        [before, now]: [&Sites; 2],
        retracted: &BTreeSet<u32>,
        changes: &mut Changes,
    ) -> Result<()> {
        let clusters =
            before.iter().chain(now.iter()).map(|(cluster, _)| cluster).unique().collect_vec();
        let any = |differ: fn(&Site, &Site) -> bool| {
            clusters.iter().any(|cluster| differ(before.get(cluster), now.get(cluster)))
        };
        self.execute(statement(SQL, "mark_retracted"), &params!["numbers" => list(retracted)])?;
        self.run_script(statement(SQL, "clear_findings"))?;
        self.refill(
            &["sites", "tres_table", "coordinators", "acknowledgements"],
            now,
            Self::add_description,
        )?;
        if any(|a, b| a.associations != b.associations) {
            self.refill(&["associations"], now, Self::add_associations)?;
            let has_other_tree = any(|a, b| !accounts_of(a).eq(accounts_of(b)));
            changes.may_reprice |= has_other_tree;
            changes.may_reorganise |= has_other_tree;
        }
        if any(|a, b| (&a.settings, &a.qos) != (&b.settings, &b.qos)) {
            self.noting_periods("timed_policy", changes, || {
                self.refill(&["settings", "qos"], now, Self::add_policy)
            })?;
        }
        if any(|a, b| (&a.node_events, &a.reservations) != (&b.node_events, &b.reservations)) {
            let names: Vec<_> =
                clusters.iter().map(|it| ReservationNames::of(self, it)).try_collect()?;
            self.noting_periods("timed_availability", changes, || {
                self.refill(
                    &["node_events", "reservations", "holders"],
                    now,
                    Self::add_availability,
                )
            })?;
            for (cluster, names) in clusters.iter().zip(names) {
                if let Some(stored) = self.catalogs.borrow_mut().get_mut(*cluster) {
                    stored.reservations = ReservationNames::of(self, cluster)?;
                }
                changes.of(cluster).stale.extend(self.renamed_runs(cluster, &names)?);
            }
        }
        Ok(())
    }

    pub(crate) fn clear(&self, table: &str) -> Result<()> {
        self.run_script(&statement(SQL, "clear").replace("{table}", table))
    }

    fn refill(
        &self,
        tables: &[&str],
        sites: &Sites,
        add: fn(&Self, &str, &Site) -> Result<()>,
    ) -> Result<()> {
        tables.iter().try_for_each(|table| self.clear(table))?;
        sites.iter().try_for_each(|(cluster, site)| add(self, cluster, site))
    }

    /// Notes the periods in which `change` alters the facts that the statement `timed` lists.
    fn noting_periods(
        &self,
        timed: &str,
        changes: &mut Changes,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let sql = |name| statement(SQL, name).replace("{timed}", statement(SQL, timed));
        self.run_script(&sql("keep_timed"))?;
        change()?;
        for (cluster, from, to) in
            self.rows::<(String, i64, Option<i64>)>(&sql("changed_periods"), &[])?
        {
            changes.of(&cluster).stale.push(from..to.unwrap_or(i64::MAX));
        }
        Ok(())
    }

    /// The time of the runs whose reservation is now known by another name. They are summed under
    /// that name even outside the reservation's own time.
    fn renamed_runs(&self, cluster: &str, before: &ReservationNames) -> Result<Option<Period>> {
        let now = ReservationNames::of(self, cluster)?;
        let (names, any_id) = now.differences(before);
        if names.is_empty() && !any_id {
            return Ok(None);
        }
        let params = params!["cluster" => cluster, "names" => list(names), "any_id" => any_id];
        let (from, to): (Option<i64>, Option<i64>) =
            self.one(statement(SQL, "runs_in_reservations"), &params)?;
        Ok(from.zip(to).map(|(from, to)| from..to))
    }

    fn add_description(&self, cluster: &str, site: &Site) -> Result<()> {
        let params = params!["cluster" => cluster, "version" => site.latest_version(), "timezone" => site.time_zone()];
        self.execute(statement(SQL, "add_site"), &params)?;
        let tres = site.tres_table().collect_vec();
        let tres = Columns::of(&tres)
            .constant("cluster", cluster)
            .uint("id", |row| row.0)
            .text("tres", |row| row.1);
        self.append("tres_table", &tres.finish())?;
        let coordinators = site
            .coordinators
            .iter()
            .flat_map(|fact| fact.users.iter().map(move |user| (fact, user)));
        let coordinators = coordinators.collect_vec();
        let coordinators = Columns::of(&coordinators)
            .constant("cluster", cluster)
            .text("account", |(fact, _)| fact.account.as_str())
            .text("user_name", |(_, user)| user.as_str());
        self.append("coordinators", &coordinators.finish())?;
        self.add_findings(cluster, site)
    }

    fn add_policy(&self, cluster: &str, site: &Site) -> Result<()> {
        let settings = site
            .settings
            .iter()
            .flat_map(|(key, values)| values.changes().map(move |it| (key, it)));
        let settings = settings.collect_vec();
        let settings = Columns::of(&settings)
            .constant("cluster", cluster)
            .text("key", |(key, _)| key.as_str())
            .text("value", |(_, (_, value))| value.as_str())
            .int("valid_from", |(_, (from, _))| *from);
        self.append("settings", &settings.finish())?;
        let qos = Columns::of(&site.qos)
            .constant("cluster", cluster)
            .text("name", |row| row.fact.name.as_str())
            .uint("id", |row| row.fact.id)
            .text("usage_factor", |row| row.fact.usage_factor.as_deref())
            .text("flags", |row| row.fact.flags.as_deref())
            .int("valid_from", |row| row.valid_from)
            .int("valid_until", |row| row.valid_until);
        self.append("qos", &qos.finish())
    }

    fn add_findings(&self, cluster: &str, site: &Site) -> Result<()> {
        let findings = site.findings.iter().map(|finding| (JobKey::SITE, finding)).collect_vec();
        self.append("open_findings", &finding_rows(cluster, &findings))?;
        let acknowledgements = Columns::of(&site.acknowledgements)
            .constant("cluster", cluster)
            .text("kind", |seen| seen.kind.as_str())
            .owned_text("cause", |seen| {
                Some(Cause::as_acknowledged(&seen.kind, &seen.cause).key().into())
            })
            .int("since", |seen| seen.since)
            .int("through", |seen| seen.through);
        self.append("acknowledgements", &acknowledgements.finish())
    }

    fn add_associations(&self, cluster: &str, site: &Site) -> Result<()> {
        let associations = Columns::of(&site.associations)
            .constant("cluster", cluster)
            .text("account", |row| row.fact.account.as_str())
            .text("user_name", |row| row.fact.user.as_deref())
            .text("partition", |row| row.fact.partition.as_deref())
            .uint("id", |row| row.fact.id)
            .text("parent", |row| row.fact.parent.as_deref())
            .text("shares", |row| row.fact.shares.as_deref())
            .text("default_qos", |row| row.fact.default_qos.as_deref())
            .text("grp_tres_mins", |row| row.fact.grp_tres_mins.as_deref())
            .flag("is_deleted", |row| row.fact.is_deleted)
            .int("valid_from", |row| row.valid_from)
            .int("valid_until", |row| row.valid_until);
        self.append("associations", &associations.finish())
    }

    fn add_availability(&self, cluster: &str, site: &Site) -> Result<()> {
        let events = Columns::of(&site.node_events)
            .constant("cluster", cluster)
            .text("node", |event| event.node.as_deref())
            .text("kind", |event| {
                let [state, reason] =
                    [&event.state, &event.reason].map(|text| text.as_deref().unwrap_or_default());
                Availability::of(event.node.as_deref(), state, reason).name()
            })
            .text("state", |event| event.state.as_deref())
            .text("reason", |event| event.reason.as_deref())
            .text("tres", |event| event.tres.as_str())
            .int("started_at", |event| event.started_at)
            .int("ended_at", |event| event.ended_at);
        self.append("node_events", &events.finish())?;
        let reservations = Columns::of(&site.reservations)
            .constant("cluster", cluster)
            .text("name", |row| row.fact.name.as_str())
            .uint("id", |row| row.fact.id)
            .text("tres", |row| row.fact.tres.as_str())
            .text("node_list", |row| row.fact.nodes.as_deref())
            .text("flags", |row| row.fact.flags.as_deref())
            .text("association_ids", |row| row.fact.association_ids.as_deref())
            .int("started_at", |row| row.fact.started_at)
            .int("ended_at", |row| row.fact.ended_at);
        self.append("reservations", &reservations.finish())?;
        let holders = site.reservations.iter().flat_map(|row| {
            row.holders
                .iter()
                .zip(0..)
                .map(|(holder, position)| (&row.fact, holder.as_ref(), position))
        });
        let holders = holders.collect_vec();
        let holders = Columns::of(&holders)
            .constant("cluster", cluster)
            .text("reservation", |(of, ..)| of.name.as_str())
            .uint("position", |(.., position)| *position)
            .text("account", |(_, holder, _)| holder.map(|holder| holder.account.as_str()))
            .text("user_name", |(_, holder, _)| holder.and_then(|holder| holder.user.as_deref()))
            .text("partition", |(_, holder, _)| {
                holder.and_then(|holder| holder.partition.as_deref())
            })
            .text("qos", |(_, holder, _)| {
                holder.map(|holder| holder.default_qos.as_deref().unwrap_or(DEFAULT_QOS))
            })
            .int("started_at", |(of, ..)| of.started_at)
            .int("ended_at", |(of, ..)| of.ended_at);
        self.append("holders", &holders.finish())
    }

    pub fn associations(&self, cluster: &str) -> Result<Vec<Association>> {
        self.map_rows(statement(SQL, "associations"), &params!["cluster" => cluster], |row| {
            let (account, user, partition, id, parent) = row.try_into()?;
            Ok(Association { account, user, partition, id, parent })
        })
    }

    /// slurmdbd's TRES by id. Empty unless `sacctmgr show tres` was imported.
    pub fn tres_table(&self, cluster: &str) -> Result<Vec<(u32, String)>> {
        self.rows(statement(SQL, "tres_table"), &params!["cluster" => cluster])
    }

    pub fn qos_ids(&self, cluster: &str) -> Result<BTreeMap<String, u32>> {
        Ok(self
            .rows(statement(SQL, "qos_ids"), &params!["cluster" => cluster])?
            .into_iter()
            .collect())
    }

    pub fn reservations(&self, cluster: &str, period: &Period) -> Result<Vec<ReservationRecord>> {
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        self.map_rows(statement(SQL, "reservations"), &params, |row| {
            let (name, id, tres, nodes, flags, association_ids, from, to) = row.try_into()?;
            Ok(ReservationRecord {
                name,
                id,
                tres,
                nodes,
                flags,
                association_ids,
                period: from..to,
            })
        })
    }

    /// What a rollup of `period` needs beside the runs.
    pub(crate) fn site_in(
        &self,
        cluster: &str,
        period: &Period,
        catalog: &mut Catalog,
    ) -> Result<sledger_rollup::Site> {
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        // Jobs share nodes, so a cluster has no capacity of them to use up.
        let node_id = catalog.tres_id(tres::NODE);
        let mut counts =
            |list: &str| catalog.counts(list).filter(|(id, _)| *id != node_id).collect_vec();
        let events = self.map_rows(statement(SQL, "node_events"), &params, |row| {
            let (node, kind, tres, from, to): (_, String, String, _, _) = row.try_into()?;
            let kind = Availability::ALL.into_iter().find(|known| known.name() == kind);
            Ok(NodeEvent {
                node,
                kind: kind.expect("we wrote it"),
                period: from..to,
                tres: counts(&tres),
            })
        })?;
        let records = self.reservations(cluster, period)?;
        let holders = self.map_rows(statement(SQL, "holders"), &params, |row| {
            let text = |at| row.get_ref(at).map(|cell| cell.as_str().ok().map(Text::from));
            let payer = Payer {
                kind: Use::IdleReservation,
                reservation: text(0)?,
                account: text(2)?,
                user: text(3)?,
                partition: text(4)?,
                qos: text(5)?,
                wckey: None,
            };
            Ok(((row.get::<_, String>(0)?, row.get::<_, i64>(1)?), payer))
        })?;
        let mut holders = holders.into_iter().into_group_map();
        let reservations = records.into_iter().map(|record| Reservation {
            holders: holders
                .remove(&(record.name.clone(), record.period.start))
                .unwrap_or_default(),
            nodes: hostlist::expand(&record.nodes.unwrap_or_default())
                .into_iter()
                .flatten()
                .collect(),
            tres: counts(&record.tres),
            flags: record.flags.unwrap_or_default(),
            name: record.name,
            period: record.period,
        });
        Ok(sledger_rollup::Site { events, reservations: reservations.collect() })
    }
}
