//! What is known about each cluster: its dated facts, and the corrections in force.

mod accounts;
mod availability;
mod conflicts;
mod corrections;
mod events;
mod holders;
mod inventory;
mod misnamed;
mod names;
mod reach;
mod renames;
mod reservations;

use std::collections::{BTreeMap, BTreeSet};

pub use accounts::Dated;
use corrections::Rules;
pub use corrections::{Corrections, Issued, RunPosition};
pub use events::{Backdated, Restated, SiteEvents};
pub use inventory::Reliability;
use inventory::{Inventory, NodeStatement};
use itertools::Itertools;
use names::Names;
pub use names::Naming;
pub use reach::Reach;
pub use renames::{NameMap, Renames};
pub use reservations::Reservation;
pub use sledger_events::Acknowledge as Acknowledgement;
use sledger_events::{
    Action, AssociationFact, Body, CoordinatorsFact, Event, NodeEventFact, QosFact,
};
use sledger_events::{Source, Subject, setting};
use sledger_slurm::billing::{Formula, Weights};
use sledger_slurm::field::Field;
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::{Known, Timeline};
use sledger_slurm::{duration, gres, tres};

use crate::Finding;

/// The settings that affect how runs are normalized. GresTypes does so only through the names and
/// the inventory.
const SETTINGS_AFFECTING_RUNS: [&str; 5] = [
    setting::ACCOUNTING_STORAGE_TRES,
    setting::NODE_GPU_TRES,
    setting::OVER_TIME_LIMIT,
    setting::PRIORITY_FLAGS,
    setting::SLURM_VERSION,
];

#[derive(Debug, Default)]
pub struct Sites {
    by_cluster: BTreeMap<String, Site>,
    unknown: Site,
}

impl Sites {
    pub fn new<'a>(events: impl IntoIterator<Item = &'a Event>, corrections: &Corrections) -> Self {
        let mut facts: BTreeMap<&str, Vec<Fact<'_>>> = BTreeMap::new();
        for event in events {
            if let Body::Fact(fact) = &event.body {
                facts.entry(corrections.cluster_names().of(&event.cluster)).or_default().push((
                    event.as_of.unwrap_or(0),
                    event.source,
                    &fact.subject,
                ));
            }
        }
        let corrected = corrections.in_force().map(|issued| issued.cluster.as_str());
        let clusters: BTreeSet<&str> =
            corrected.chain(facts.keys().copied()).filter(|name| !name.is_empty()).collect();
        let mut site = |cluster: &str| {
            let own = corrections.in_force().filter(|issued| issued.applies_on(cluster));
            Site::new(facts.remove(cluster).unwrap_or_default(), own)
        };
        let by_cluster = clusters.into_iter().map(|it| (it.to_owned(), site(it))).collect();
        Self { by_cluster, unknown: site("") }
    }

    pub fn get(&self, cluster: &str) -> &Site {
        self.by_cluster.get(cluster).unwrap_or(&self.unknown)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Site)> {
        self.by_cluster.iter().map(|(cluster, site)| (cluster.as_str(), site))
    }
}

type FieldAndId = (&'static str, u32);
type Fact<'a> = (UnixSeconds, Source, &'a Subject);

#[derive(Debug, Default)]
pub struct Site {
    pub(crate) inventory: Inventory,
    pub(crate) names: Names,
    pub(crate) rules: Rules,
    pub renames: Renames,
    pub settings: BTreeMap<String, Timeline<String>>,
    weights: BTreeMap<String, Timeline<Weights>>,
    max_time_minutes: BTreeMap<String, Timeline<Option<u32>>>,
    tres_names: BTreeMap<u32, Timeline<String>>,
    /// The name of each user, QOS and reservation, keyed by the field that holds its id, and the
    /// id.
    names_by_id: BTreeMap<FieldAndId, Timeline<String>>,
    pub associations: Vec<Dated<AssociationFact>>,
    pub qos: Vec<Dated<QosFact>>,
    /// As last known.
    pub coordinators: Vec<CoordinatorsFact>,
    pub node_events: Vec<NodeEventFact>,
    pub reservations: Vec<Reservation>,
    /// What is wrong in the facts themselves.
    pub findings: Vec<Finding>,
    pub acknowledgements: Vec<Acknowledgement>,
}

/// Which GPUs a site's job records would list, had the job held any.
pub(crate) enum GpuTracking<'a> {
    All,
    Models(Vec<&'a str>),
}

impl GpuTracking<'_> {
    /// `None` asks about GPUs of any model.
    pub fn covers(&self, model: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Models(models) => model
                .is_some_and(|model| models.iter().any(|other| other.eq_ignore_ascii_case(model))),
        }
    }
}

fn timelines<K: Ord, T: PartialEq>(
    statements: Vec<(K, (UnixSeconds, T))>,
) -> BTreeMap<K, Timeline<T>> {
    let mut by_key: BTreeMap<K, Vec<_>> = BTreeMap::new();
    statements
        .into_iter()
        .for_each(|(key, statement)| by_key.entry(key).or_default().push(statement));
    by_key.into_iter().map(|(key, statements)| (key, Timeline::new(statements))).collect()
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Site {
    fn new<'a>(mut facts: Vec<Fact<'_>>, corrections: impl Iterator<Item = &'a Issued>) -> Self {
        let mut site = Self::default();
        let (mut statements, mut devices, mut settings, mut weights, mut tres_names) =
            (vec![], vec![], vec![], vec![], vec![]);
        let mut max_times = Vec::new();
        // Of two facts for the same time the first takes precedence, so blank ones sort last.

        facts.sort_by_key(|&(valid_from, source, subject)| {
            (valid_from, source, conflicts::is_blank(subject), subject)
        });
        facts.dedup();
        for &(valid_from, source, subject) in &facts {
            match subject {
                Subject::Node(node) => {
                    let gres = gres::parse(&node.gres).unwrap_or_default();
                    statements.push(NodeStatement {
                        valid_from,
                        source,
                        nodes: node.nodes.clone(),
                        gres,
                    });
                }
                Subject::Device(device) => devices.push((valid_from, device)),
                Subject::Setting(setting) => {
                    settings.push((setting.key.clone(), (valid_from, setting.value.clone())))
                }
                Subject::Tres(tres) => tres_names.push((tres.id, (valid_from, tres.name.clone()))),
                Subject::Partition(partition) => {
                    let minutes = partition
                        .max_time
                        .as_ref()
                        .and_then(|text| duration::parse_limit_minutes(text).ok());
                    max_times.push((partition.name.clone(), (valid_from, minutes)));
                    let parsed = partition.tres_billing_weights.parse::<Weights>();
                    weights.extend(
                        parsed.map(|parsed| (partition.name.clone(), (valid_from, parsed))),
                    );
                }
                Subject::Association(_)
                | Subject::Coordinators(_)
                | Subject::Qos(_)
                | Subject::NodeEvent(_)
                | Subject::Reservation(_) => {}
            }
        }
        (site.settings, site.weights, site.tres_names) =
            (timelines(settings), timelines(weights), timelines(tres_names));

        site.max_time_minutes = timelines(max_times);

        let mut node_corrections = Vec::new();
        for issued in corrections {
            match &issued.correction.action {
                Action::GresAlias(alias) => site.names.declare_alias(&alias.alias, &alias.name),
                Action::SetNodeGres(set) => node_corrections.push(set),
                Action::Acknowledge(acknowledgement) => {
                    site.acknowledgements.push(acknowledgement.clone())
                }
                Action::Rename(rename) => site.renames.add(rename),
                _ => site.rules.add(issued),
            }
        }

        let ever = |key: &'static str| {
            let values = facts.iter().filter_map(move |(.., subject)| match subject {
                Subject::Setting(setting) if setting.key == key => Some(setting.value.as_str()),
                _ => None,
            });
            values.flat_map(list)
        };
        let gres_types: BTreeSet<&str> = ever(setting::GRES_TYPES).collect();
        let tracked = ever(setting::ACCOUNTING_STORAGE_TRES)
            .chain(site.tres_names.values().flat_map(Timeline::values).map(String::as_str));
        let spelled =
            (tracked.filter(|name| name.starts_with("gres/")).chain(gres_types.iter().copied()))
                .chain(node_corrections.iter().map(|set| set.gres.as_str()));
        let spelled: Vec<_> =
            spelled.flat_map(|text| gres::parse(text).unwrap_or_default()).collect();
        for gres in spelled.iter().chain(statements.iter().flat_map(|statement| &statement.gres)) {
            site.names.learn(&gres.name, gres.model.as_deref());
        }
        devices
            .iter()
            .for_each(|(_, device)| site.names.learn(&device.name, device.model.as_deref()));

        let device_names = devices.iter().map(|(_, device)| device.name.as_str()).collect();
        site.findings = misnamed::repair(&mut statements, &gres_types, &device_names);
        site.inventory = Inventory::new(&statements, &devices, &node_corrections, &site.names);
        site.findings.extend(conflicts::among(&facts).chain(conflicts::on_nodes(&site.inventory)));
        (site.associations, site.qos) = (accounts::associations(&facts), accounts::qos(&facts));
        site.coordinators = accounts::coordinators(&facts);
        site.node_events = availability::node_events(&facts, &site);
        let (reservations, findings) = reservations::read(&facts, &site);
        site.reservations = reservations;
        site.findings.extend(findings);
        site.names_by_id = timelines(site.named_ids());
        site.rename_facts();
        site
    }

    fn named_ids(&self) -> Vec<(FieldAndId, (UnixSeconds, String))> {
        // The id of a deleted association may have been given to another.
        let present = self.associations.iter().filter(|dated| !dated.fact.is_deleted);
        let ever_present: BTreeSet<_> = present.map(|dated| dated.fact.id).collect();
        let users = self.associations.iter().filter_map(|Dated { valid_from, fact, .. }| {
            let user = fact.user.as_ref();
            let user = user.filter(|_| !fact.is_deleted || !ever_present.contains(&fact.id))?;
            Some((*valid_from, Field::AssocId, fact.id?, user))
        });
        let qos = self
            .qos
            .iter()
            .filter_map(|it| Some((it.valid_from, Field::QosRaw, it.fact.id?, &it.fact.name)));
        let reservations = self.reservations.iter().filter_map(|Reservation { fact, .. }| {
            Some((fact.started_at, Field::ReservationId, fact.id?, &fact.name))
        });
        let all =
            users.chain(qos).chain(reservations).sorted_by_key(|&(from, .., name)| (from, name));
        all.map(|(from, field, id, name)| ((field.name(), id), (from, name.clone()))).collect()
    }

    pub(crate) fn name_of(&self, field: Field, id: u32, at: Option<UnixSeconds>) -> Option<&str> {
        Some(self.names_by_id.get(&(field.name(), id))?.at(at)?.value)
    }

    fn setting(&self, key: &str, at: Option<UnixSeconds>) -> Option<Known<&String>> {
        self.settings.get(key)?.at(at)
    }

    pub(crate) fn tres_name(&self, id: u32, at: Option<UnixSeconds>) -> Option<&str> {
        Some(self.tres_names.get(&id)?.at(at)?.value)
    }

    pub(crate) fn billing_weights(
        &self,
        partition: &str,
        at: UnixSeconds,
    ) -> Option<Known<&Weights>> {
        self.weights.get(partition)?.at(Some(at))
    }

    pub(crate) fn billing_formula(&self, at: UnixSeconds) -> Option<Formula> {
        Some(Formula::from_priority_flags(self.setting(setting::PRIORITY_FLAGS, Some(at))?.value))
    }

    pub(crate) fn max_time_minutes(&self, partition: &str, at: Option<UnixSeconds>) -> Option<u32> {
        *self.max_time_minutes.get(partition)?.at(at).filter(|known| known.is_dated)?.value
    }

    /// How long a job may outlive its limit; `None` if for ever.
    pub(crate) fn over_time_limit_s(&self, at: Option<UnixSeconds>) -> Option<i64> {
        match self
            .setting(setting::OVER_TIME_LIMIT, at)
            .and_then(|known| known.value.split(' ').next())
        {
            None | Some("") => Some(0),
            Some(minutes) => Some(i64::from(minutes.parse::<u32>().ok()?) * 60),
        }
    }

    /// The release that the cluster is known to have run at a moment.
    pub(crate) fn release(&self, at: Option<UnixSeconds>) -> Option<Release> {
        let known = self.setting(setting::SLURM_VERSION, at).filter(|known| known.is_dated)?;
        known
            .value
            .parse()
            .ok()
            .filter(|release: &Release| at.is_some_and(|at| release.existed_at(at)))
    }

    /// The version that the cluster was last known to run, such as 24.11.5.
    pub fn latest_version(&self) -> Option<&str> {
        Some(self.setting(setting::SLURM_VERSION, None)?.value)
    }

    /// The IANA name of the zone whose days and months the cluster keeps, if that is known.
    pub fn time_zone(&self) -> Option<&str> {
        let keys = [setting::TIME_ZONE, setting::HOST_TIME_ZONE];
        Some(keys.into_iter().find_map(|key| self.setting(key, None))?.value)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &str> {
        self.max_time_minutes.keys().map(String::as_str)
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.inventory.has_node(name)
    }

    /// The TRES of every GRES that a node has had, with and without its type.
    pub fn gres(&self) -> BTreeSet<String> {
        let names = |gres: &gres::Gres| {
            let typed = gres.model.as_ref().map(|model| format!("gres/{}:{model}", gres.name));
            typed.into_iter().chain([format!("gres/{}", gres.name)])
        };
        self.inventory.all_gres().flat_map(names).collect()
    }

    /// slurmdbd's TRES table, as last known.
    pub fn tres_table(&self) -> impl Iterator<Item = (u32, &str)> {
        self.tres_names.keys().filter_map(|&id| Some((id, self.tres_name(id, None)?)))
    }

    /// With nothing to say otherwise, a site is taken to track its GPUs.
    pub(crate) fn gpu_tracking(&self, at: Option<UnixSeconds>) -> GpuTracking<'_> {
        let listed = |key| self.setting(key, at).map(|known| list(known.value).collect_vec());
        let in_table = || {
            let names = self.tres_names.values().flat_map(Timeline::values).map(String::as_str);
            self.tres_names.contains_key(&1).then(|| names.collect_vec())
        };
        let tracked = listed(setting::ACCOUNTING_STORAGE_TRES)
            .or_else(in_table)
            .or_else(|| listed(setting::NODE_GPU_TRES));
        match tracked {
            Some(names) if !names.iter().any(|name| name.eq_ignore_ascii_case(tres::GPU)) => {
                GpuTracking::Models(names.into_iter().filter_map(tres::gpu_model).collect())
            }
            _ => GpuTracking::All,
        }
    }
}
