//! What each attribute was at any time.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use crate::Tree;
use crate::tree::ALL_TIME;

/// A time in which an attribute had one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Spell<'a> {
    pub name: &'a str,
    pub key: &'a str,
    pub value: &'a str,
    /// The account that it is inherited from, or else `name`.
    pub set_on: &'a str,
    /// It ends at `UnixSeconds::MAX` if the value still holds.
    pub period: Period,
}

type Timeline<'a> = BTreeMap<UnixSeconds, Option<&'a str>>;

/// What was said of the accounts of one cluster, or of its users: by name, key and time.
#[derive(Default)]
pub struct Statements<'a>(BTreeMap<&'a str, BTreeMap<&'a str, Timeline<'a>>>);

impl<'a> Statements<'a> {
    /// It holds until the next statement in time. Of two for the same time, the last added counts.
    pub fn add(&mut self, name: &'a str, key: &'a str, from: UnixSeconds, value: Option<&'a str>) {
        self.0.entry(name).or_default().entry(key).or_default().insert(from, value);
    }

    /// For users, who inherit nothing.
    pub fn spells(&self) -> Vec<Spell<'a>> {
        self.0.keys().flat_map(|&name| self.along(name, &[(ALL_TIME, vec![name])])).collect()
    }

    /// For accounts. One that has no value of its own has that of the nearest above it.
    pub fn spells_in(&self, tree: &Tree<'a>) -> Vec<Spell<'a>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let accounts = self.0.keys().copied().chain(tree.accounts()).sorted().dedup();
        accounts.flat_map(|account| self.along(account, &tree.paths(account))).collect()
    }

    fn along(&self, name: &'a str, paths: &[(Period, Vec<&'a str>)]) -> Vec<Spell<'a>> {
        let above = paths.iter().flat_map(|(_, path)| path).filter_map(|name| self.0.get(name));
        let keys = above.flat_map(BTreeMap::keys).copied().sorted().dedup();
        let spells = keys.cartesian_product(paths).flat_map(|(key, (period, path))| {
            let timeline_of = |&above: &&'a str| Some((above, self.0.get(above)?.get(key)?));
            let timelines = path.iter().filter_map(timeline_of).collect_vec();
            let changes =
                timelines.iter().flat_map(|(_, it)| it.range(period.clone()).map(|(&at, _)| at));
            let edges = changes.chain([period.start, period.end]).sorted().dedup();
            edges.tuple_windows().filter_map(move |(from, until)| {
                let (set_on, value) = timelines.iter().find_map(|&(above, timeline)| {
                    Some((above, (*timeline.range(..=from).next_back()?.1)?))
                })?;
                Some(Spell { name, key, value, set_on, period: from..until })
            })
        });
        let mut joined: Vec<Spell> = Vec::new();
        for spell in spells {
            match joined.last_mut() {
                Some(last)
                    if (last.key, last.value, last.set_on, last.period.end)
                        == (spell.key, spell.value, spell.set_on, spell.period.start) =>
                {
                    last.period.end = spell.period.end;
                }
                _ => joined.push(spell),
            }
        }
        joined
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;
    use sledger_rollup::Calendar;

    use super::*;

    const HOUR_S: i64 = 3600;

    /// The PIs of optics, each with its first hour. Optics moves from chemistry to physics just
    /// before hour 10.
    fn pis_of_optics(
        statements: &[(&'static str, i64, Option<&'static str>)],
    ) -> Vec<(i64, &'static str)> {
        let parents = [
            ("optics", 5 * HOUR_S, Some("chemistry")),
            ("optics", 10 * HOUR_S - 9, Some("physics")),
        ];
        let tree = Tree::new(parents, &Calendar(TimeZone::UTC));
        let mut all = Statements::default();
        statements
            .iter()
            .for_each(|&(name, hour, value)| all.add(name, "pi", hour * HOUR_S, value));
        let own = all.spells_in(&tree).into_iter().filter(|it| it.name == "optics");
        own.map(|it| (it.period.start / HOUR_S, it.value)).collect()
    }

    #[test]
    fn an_account_inherits_from_the_parent_that_it_had_at_the_time() {
        let statements =
            [("root", 1, Some("ada")), ("chemistry", 2, Some("bo")), ("physics", 12, Some("cy"))];

        assert_eq!(pis_of_optics(&statements), [(1, "ada"), (2, "bo"), (10, "ada"), (12, "cy")]);
    }

    #[test]
    fn a_value_of_its_own_wins_until_it_is_ended() {
        let statements =
            [("root", 1, Some("ada")), ("optics", 20, None), ("optics", 3, Some("bo"))];

        assert_eq!(pis_of_optics(&statements), [(1, "ada"), (3, "bo"), (20, "ada")]);
    }

    #[test]
    fn a_circle_of_parents_ends_at_the_root() {
        let tree = Tree::new([("a", 0, Some("b")), ("b", 0, Some("a"))], &Calendar(TimeZone::UTC));

        assert_eq!(tree.paths("a"), [(ALL_TIME, vec!["a", "b", "root"])]);
    }
}
