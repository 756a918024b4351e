//! The organisation in the store: attributes, who was below whom, renames, and the centre.

use itertools::Itertools;
use sledger_events::{Action, Owner, Renamed};
use sledger_normalizer::{Corrections, Renames, Site, Sites};
use sledger_organisation::{Centre, ROOT, Spell, Statements, Tree};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sites::accounts_of;
use crate::{Cluster, Result, Store};

fn bound(at: UnixSeconds) -> Option<UnixSeconds> {
    Some(at).filter(|at| ![UnixSeconds::MIN, UnixSeconds::MAX].contains(at))
}

impl Store {
    /// Call it once the clusters are up to date, since days begin by their clocks.
    pub fn set_organisation(&self, corrections: &Corrections, sites: &Sites) -> Result<()> {
        ["placed_attributes", "lineage", "renames", "centre"]
            .into_iter()
            .try_for_each(|table| self.clear(table))?;
        for cluster in self.clusters()? {
            self.add_organisation(&cluster, sites.get(&cluster.name), corrections)?;
        }
        let centre = Centre::of(corrections.in_force().map(|issued| &issued.correction.action));
        let details = centre.0.iter().collect_vec();
        let rows =
            Columns::of(&details).text("key", |it| it.0.as_str()).text("value", |it| it.1.as_str());
        self.append("centre", &rows.finish())
    }

    fn add_organisation(
        &self,
        cluster: &Cluster,
        site: &Site,
        corrections: &Corrections,
    ) -> Result<()> {
        let (name, calendar, renames) = (cluster.name.as_str(), cluster.calendar(), &site.renames);
        let parents = accounts_of(site)
            .map(|it| (&*it.fact.account, it.valid_from, it.fact.parent.as_deref()));
        let tree = Tree::new(parents, &calendar);
        let values_of = |owner: Owner| {
            let own = corrections.in_force().filter(|issued| issued.applies_on(name));
            own.flat_map(move |issued| match &issued.correction.action {
                Action::SetAttributes(set) if set.of == owner => &set.values[..],
                _ => &[],
            })
        };
        let accounts =
            Statements::of(values_of(Owner::Account), &renames.accounts, renames, &calendar);
        let users = Statements::of(values_of(Owner::User), &renames.users, renames, &calendar);
        self.add_attributes(name, Owner::Account, &accounts.spells_in(&tree))?;
        self.add_attributes(name, Owner::User, &users.spells())?;
        self.add_lineage(name, &tree)?;
        self.add_renames(name, renames)
    }

    fn add_attributes(&self, cluster: &str, owner: Owner, spells: &[Spell<'_>]) -> Result<()> {
        let rows = Columns::of(spells)
            .constant("cluster", cluster)
            .constant("owner", owner.name())
            .text("name", |it| it.name)
            .text("key", |it| it.key)
            .text("value", |it| it.value)
            .text("set_on", |it| it.set_on)
            .int("valid_from", |it| it.period.start)
            .int("valid_until", |it| bound(it.period.end));
        self.append("placed_attributes", &rows.finish())
    }

    fn add_lineage(&self, cluster: &str, tree: &Tree<'_>) -> Result<()> {
        let paths =
            tree.accounts().sorted().dedup().flat_map(|account| tree.paths(account)).collect_vec();
        let pairs = paths.iter().flat_map(|(period, path)| {
            path[1..]
                .iter()
                .filter(|&&above| above != ROOT)
                .map(move |&above| (path[0], above, period))
        });
        let pairs = pairs.collect_vec();
        let rows = Columns::of(&pairs)
            .constant("cluster", cluster)
            .text("account", |it| it.0)
            .text("ancestor", |it| it.1)
            .int("valid_from", |it| bound(it.2.start))
            .int("valid_until", |it| bound(it.2.end));
        self.append("lineage", &rows.finish())
    }

    fn add_renames(&self, cluster: &str, renames: &Renames) -> Result<()> {
        let kinds = [(Renamed::Account, &renames.accounts), (Renamed::User, &renames.users)];
        let all = kinds
            .into_iter()
            .flat_map(|(kind, names)| names.iter().map(move |it| (kind, it)))
            .collect_vec();
        let rows = Columns::of(&all)
            .constant("cluster", cluster)
            .text("kind", |(kind, _)| kind.name())
            .text("former", |(_, (former, _))| *former)
            .text("name", |(_, (_, name))| *name);
        self.append("renames", &rows.finish())
    }
}
