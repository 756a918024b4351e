//! A cluster's small tables: as site facts, and as the names of the ids in its jobs.

use std::collections::HashMap;

use itertools::Itertools;
use mysql::Conn;
use mysql::prelude::Queryable;
use sledger_events::{
    AssociationFact, NodeEventFact, QosFact, ReservationFact, Source, Subject, Text, TresFact,
    setting,
};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::units::Scaling;
use sledger_slurm::{digits, split_at_byte, tres, usage};
use sledger_sources::{Batch, Facts, site};

use crate::host::Host;
use crate::table::{of_cluster, sql};
use crate::{Result, names};

/// The reason that sacctmgr shows for a cluster's event that has a state.
const OUTAGE: &str = "slurmctld disconnect";

#[derive(Default)]
pub struct Lookups {
    pub cluster: Text,
    /// The cluster's name as its tables have it.
    pub table_prefix: String,
    pub qos: HashMap<u32, Text>,
    /// The account and the user.
    pub associations: HashMap<u32, (Text, Text)>,
    pub reservations: HashMap<u32, Text>,
    pub wckeys: HashMap<u32, Text>,
    pub host: Host,
    tres: HashMap<u32, String>,
    /// Jobs mostly ask for the same few things.
    named_lists: foldhash::HashMap<String, Text>,
}

impl Lookups {
    fn tres_name<'a>(&'a self, id: &'a str) -> &'a str {
        digits(id).and_then(|id| self.tres.get(&id)).map_or(id, String::as_str)
    }

    /// An allocation or a request by name, in slurmdbd's order. An unknown id stays an id.
    pub fn named(&mut self, list: &str) -> std::result::Result<Text, String> {
        const REMEMBERED: usize = 100_000;
        if let Some(named) = self.named_lists.get(list) {
            return Ok(named.clone());
        }
        let entries: Vec<_> = tres::parse(list).try_collect().map_err(|error| error.to_string())?;
        let entries = entries.into_iter().map(|(id, count)| (self.tres_name(id), count));
        let named = Text::from(tres::format_in_order(entries, Scaling::Exact));
        if self.named_lists.len() < REMEMBERED {
            self.named_lists.insert(list.to_owned(), named.clone());
        }
        Ok(named)
    }

    /// A step's usage lists, with the site's own ids replaced by names.
    pub fn named_usage(&self, lists: &str) -> Text {
        let lists = usage::join(split_at_byte(lists, b'|'));
        let is_site_id = |text: &[u8]| {
            matches!(text, [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'='])
        };
        if !lists.as_bytes().windows(5).any(is_site_id) {
            return lists.into();
        }
        let name = |entry: &str| match entry.split_once('=') {
            Some((id, rest)) if id.len() > 3 => format!("{}={rest}", self.tres_name(id)),
            _ => entry.to_owned(),
        };
        lists.split_inclusive([',', '|']).map(name).collect()
    }
}

pub fn read(
    connection: &mut Conn,
    cluster: &str,
    protocol: u32,
    valid_from: UnixSeconds,
    batch: &mut Batch,
) -> Result<Lookups> {
    let mut lookups = Lookups {
        cluster: Text::from_str_to_lowercase(cluster),
        table_prefix: cluster.into(),
        ..Lookups::default()
    };
    let mut subjects = Vec::new();
    let some = |text: String| Some(text).filter(|text| !text.is_empty());
    let time = |at: u64| {
        Some(at.cast_signed()).filter(|at| (1..=sledger_slurm::time::LATEST).contains(at))
    };

    for (id, kind, name) in connection.query::<(u32, String, String), _>(sql("tres"))? {
        let name = [Some(kind), some(name)].into_iter().flatten().join("/");
        lookups.tres.insert(id, name.clone());
        subjects.push(Ok(Subject::Tres(TresFact { id, name })));
    }
    for (id, name, factor, flags) in connection.query::<(u32, String, f64, u64), _>(sql("qos"))? {
        lookups.qos.insert(id, name.as_str().into());
        let (usage_factor, flags) = (Some(format!("{factor:.6}")), Some(names::qos_flags(flags)));
        subjects.push(site::qos(QosFact { name, id: Some(id), usage_factor, flags }));
    }
    type Association = (u32, String, String, String, String, u32, Option<u32>);
    for (id, account, user, partition, parent, shares, qos) in
        connection.query::<Association, _>(of_cluster("associations", cluster, "assoc"))?
    {
        lookups.associations.insert(id, (account.as_str().into(), user.as_str().into()));
        subjects.push(site::association(AssociationFact {
            account,
            user: some(user),
            partition: some(partition),
            id: Some(id),
            parent: some(parent),
            shares: Some(shares.to_string()),
            default_qos: qos.and_then(|id| lookups.qos.get(&id)).map(Text::to_string),
        }));
    }
    for (node, from, until, state, reason, list) in
        connection.query::<(String, u64, u64, u64, String, String), _>(of_cluster(
            "events", cluster, "event",
        ))?
    {
        let (node, tres) = (some(node), lookups.named(&list));
        let reason = if node.is_none() && state != 0 { Some(OUTAGE.into()) } else { some(reason) };
        let state = node.as_ref().map(|_| names::node_state(state));
        subjects.extend(time(from).map(|started_at| {
            Ok(Subject::NodeEvent(NodeEventFact {
                node,
                started_at,
                ended_at: time(until),
                state,
                reason,
                tres: tres?.into(),
            }))
        }));
    }
    type Reservation = (u32, String, u64, u64, String, String, u64, String);
    for (id, name, from, until, list, nodes, flags, holders) in
        connection.query::<Reservation, _>(of_cluster("reservations", cluster, "resv"))?
    {
        lookups.reservations.insert(id, name.as_str().into());
        let tres = lookups.named(&list);
        subjects.extend(time(from).map(|started_at| {
            site::reservation(ReservationFact {
                name,
                id: Some(id),
                started_at,
                ended_at: time(until).unwrap_or(sledger_slurm::time::LATEST),
                tres: tres?.into(),
                nodes: Some(nodes),
                flags: Some(names::reservation_flags(flags)),
                association_ids: Some(holders),
                ..ReservationFact::default()
            })
        }));
    }
    let wckeys = connection.query::<(u32, String), _>(of_cluster("wckeys", cluster, "wckey"))?;
    lookups.wckeys = wckeys.into_iter().map(|(id, name)| (id, name.into())).collect();

    let mut facts = Facts::new(Source::Database, valid_from);
    facts.setting("ClusterName", cluster);
    names::release(protocol)
        .into_iter()
        .for_each(|release| facts.setting(setting::SLURM_VERSION, &release.to_string()));
    for subject in subjects {
        match subject {
            Ok(subject) => facts.push(subject),
            Err(reason) => facts.batch.reject(0, &format!("a site fact of {cluster}"), reason),
        }
    }
    let Batch { events, rejected, .. } = facts.finish();
    batch.events.extend(events);
    batch.rejected.extend(rejected);
    Ok(lookups)
}
