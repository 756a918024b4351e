//! A cluster's small tables: as site facts, and as the names of the ids in its jobs.

use std::collections::HashMap;

use itertools::Itertools;
use mysql::Conn;
use mysql::prelude::{FromRow, Queryable};
use sledger_events::{
    AssociationFact, NodeEventFact, QosFact, ReservationFact, Source, Subject, Text, TresFact,
    setting,
};
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_slurm::{split_at_byte, tres, usage};
use sledger_sources::{Batch, Facts, codes, site};

use crate::Result;
use crate::host::Host;
use crate::table::of_cluster;

/// The reason that sacctmgr shows for a cluster's event that has a state.
const OUTAGE: &str = "slurmctld disconnect";

#[derive(Default)]
pub struct Lookups {
    pub cluster: Text,
    /// The cluster's name as its tables have it.
    pub table_prefix: String,
    /// The last time that any of its jobs changed. Jobs with no end are taken to have been running
    /// then.
    pub last_active_at: UnixSeconds,
    pub qos: HashMap<u32, Text>,
    /// The account and the user.
    pub associations: HashMap<u32, (Text, Option<Text>)>,
    pub reservations: HashMap<u32, Text>,
    pub wckeys: HashMap<u32, Text>,
    pub host: Host,
    tres: HashMap<u32, String>,
    /// A cache for `named`, since most jobs ask for the same few TRES lists.
    named_lists: foldhash::HashMap<String, Text>,
}

impl Lookups {
    fn tres_name(&self, id: u32) -> Option<&str> {
        self.tres.get(&id).map(String::as_str)
    }

    /// An allocation or a request by name, in slurmdbd's order. An unknown id stays an id.
    pub fn named(&mut self, list: &str) -> std::result::Result<Text, String> {
        const REMEMBERED: usize = 100_000;
        if let Some(named) = self.named_lists.get(list) {
            return Ok(named.clone());
        }
        let named =
            tres::named(list, |id| self.tres_name(id)).map_err(|error| error.to_string())?;
        let named = Text::from(named);
        if self.named_lists.len() < REMEMBERED {
            self.named_lists.insert(list.to_owned(), named.clone());
        }
        Ok(named)
    }

    /// A step's usage lists, with the site's own ids replaced by names.
    pub fn named_usage(&self, lists: &str) -> Text {
        usage::named(usage::join(split_at_byte(lists, b'|')), |id| self.tres_name(id)).into()
    }
}

/// Each fact is dated by its row's own time, so a second import adds only the facts that have
/// changed, and those supersede the old ones.
pub fn read(
    connection: &mut Conn,
    cluster: &str,
    (protocol, registered_at): (u32, UnixSeconds),
    now: UnixSeconds,
    batch: &mut Batch,
) -> Result<Lookups> {
    let last_active = connection.query_first(of_cluster("last_active", cluster, "job"))?;
    let lookups = Lookups {
        cluster: Text::from_str_to_lowercase(cluster),
        table_prefix: cluster.into(),
        last_active_at: last_active.and_then(time).unwrap_or(0),
        ..Lookups::default()
    };
    let mut tables =
        Tables { connection, lookups, facts: Facts::new(Source::Database, registered_at, now) };
    tables.facts.setting("ClusterName", cluster);
    if let Some(release) = codes::release(protocol) {
        tables.facts.setting(setting::SLURM_VERSION, &release.to_string());
    }
    tables.tres()?;
    tables.qos()?;
    tables.associations()?;
    tables.events()?;
    tables.reservations(now)?;
    let wckeys: Vec<(u32, String)> = tables.rows("wckeys", "wckey")?;
    tables.lookups.wckeys = wckeys.into_iter().map(|(id, name)| (id, name.into())).collect();

    let Batch { events, rejected, .. } = tables.facts.finish();
    batch.events.extend(events);
    batch.rejected.extend(rejected);
    Ok(tables.lookups)
}

fn some(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn time(at: u64) -> Option<UnixSeconds> {
    Some(at.cast_signed()).filter(|at| (1..=LATEST).contains(at))
}

struct Tables<'a> {
    connection: &'a mut Conn,
    lookups: Lookups,
    facts: Facts,
}

impl Tables<'_> {
    fn rows<T: FromRow>(&mut self, query: &str, table: &str) -> Result<Vec<T>> {
        let rows =
            self.connection.query_opt(of_cluster(query, &self.lookups.table_prefix, table))?;
        Ok(rows.into_iter().try_collect().map_err(mysql::Error::from)?)
    }

    fn add(&mut self, valid_from: u64, subject: std::result::Result<Subject, String>) {
        match subject {
            Ok(subject) => self.facts.push_dated("", subject, time(valid_from).unwrap_or(0)),
            Err(reason) => self.facts.batch.reject(
                0,
                &format!("a site fact of {}", self.lookups.cluster),
                reason,
            ),
        }
    }

    fn tres(&mut self) -> Result<()> {
        for (created_at, id, kind, name) in self.rows("tres", "")? {
            let name = [Some(kind), some(name)].into_iter().flatten().join("/");
            self.lookups.tres.insert(id, name.clone());
            self.add(created_at, Ok(Subject::Tres(TresFact { id, name })));
        }
        Ok(())
    }

    fn qos(&mut self) -> Result<()> {
        for (modified_at, id, name, factor, flags) in
            self.rows::<(_, _, String, f64, _)>("qos", "")?
        {
            self.lookups.qos.insert(id, name.as_str().into());
            let (usage_factor, flags) =
                (Some(format!("{factor:.6}")), Some(codes::qos_flags(flags)));
            self.add(modified_at, site::qos(QosFact { name, id: Some(id), usage_factor, flags }));
        }
        Ok(())
    }

    fn associations(&mut self) -> Result<()> {
        for (modified_at, id, account, user, partition, parent, shares, qos, limit, is_deleted) in
            self.rows("associations", "assoc")?
        {
            let fact = AssociationFact {
                account,
                user: some(user),
                partition: some(partition),
                id: Some(id),
                parent: some(parent),
                shares: Some(u32::to_string(&shares)),
                default_qos: Option::and_then(qos, |id: u32| self.lookups.qos.get(&id))
                    .map(Text::to_string),
                grp_tres_mins: self.lookups.named(String::as_str(&limit)).ok().map(Into::into),
                is_deleted,
            };
            self.lookups
                .associations
                .insert(id, (fact.account.as_str().into(), fact.user.as_deref().map(Text::from)));
            self.add(modified_at, site::association(fact));
        }
        Ok(())
    }

    fn events(&mut self) -> Result<()> {
        for (node, from, until, state, reason, list) in
            self.rows::<(_, _, _, _, _, String)>("events", "event")?
        {
            let (Some(started_at), node) = (time(from), some(node)) else { continue };
            let fact = self.lookups.named(&list).map(|tres| NodeEventFact {
                reason: if node.is_none() && state != 0 {
                    Some(OUTAGE.into())
                } else {
                    some(reason)
                },
                state: node.as_ref().map(|_| codes::node_state(state)),
                node,
                started_at,
                ended_at: time(until),
                tres: tres.into(),
            });
            self.add(from, fact.map(Subject::NodeEvent));
        }
        Ok(())
    }

    fn reservations(&mut self, now: UnixSeconds) -> Result<()> {
        for (id, name, from, until, list, nodes, flags, holders) in
            self.rows::<(_, String, _, _, String, _, _, _)>("reservations", "resv")?
        {
            self.lookups.reservations.insert(id, name.as_str().into());
            let Some(started_at) = time(from) else { continue };
            let fact = self.lookups.named(&list).map(|tres| ReservationFact {
                name,
                id: Some(id),
                started_at,
                ended_at: time(until).unwrap_or(LATEST),
                tres: tres.into(),
                nodes: Some(nodes),
                flags: Some(codes::reservation_flags(flags)),
                association_ids: Some(holders),
                ..ReservationFact::default()
            });
            self.add(now.cast_unsigned(), fact.and_then(site::reservation));
        }
        Ok(())
    }
}
