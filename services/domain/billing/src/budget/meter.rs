//! Turning usage into amounts of each unit, sorted by the grants that may pay for it.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;
use sledger_events::GrantTerms;
use sledger_organisation::{ROOT, Tree};
use sledger_rollup::{Calendar, Period, intersection};
use sledger_slurm::time::UnixSeconds;

use super::curve::{Curve, Spell};
use super::tariff::{self, Tariffs};
use super::unit::Parts;
use super::{Grant, Unit};
use crate::prices::{Offer, Usage};

/// Keeps the sums of absurd records from overflowing. It is far above any grant.
const MOST_PARTS: Parts = 10_i128.pow(31);

/// What decides a cluster's days and its accounts' places.
pub struct Site<'a> {
    pub cluster: &'a str,
    pub calendar: Calendar,
    pub tree: Tree<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Payer {
    /// An index into the meter's sites.
    pub site: usize,
    pub account: Option<String>,
    pub user: Option<String>,
    pub partition: Option<String>,
    /// In lower case.
    pub qos: Option<String>,
    /// Set for a reservation's idle time, which only a grant of cost pays for.
    pub reservation: Option<String>,
}

pub type PayerId = usize;

/// All usage of one unit that has the same grants to draw on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Route {
    /// Indexes into the grants, the narrowest first.
    pub grants: Vec<usize>,
    pub debtor: Debtor,
    /// When the first grant of the unit began, for the account or one above it.
    pub budgeted_from: UnixSeconds,
}

/// Whose overdraft it is: that of the nearest account that has a grant of the unit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Debtor {
    pub account: String,
    pub unit: Unit,
    /// Set unless the account has such a grant for all clusters.
    pub cluster: Option<String>,
}

/// Usage that has been measured, by route.
#[derive(Clone, Default)]
pub struct Reading(Vec<Vec<Spell>>);

impl Reading {
    pub(super) fn curves(self) -> Vec<Curve> {
        self.0.into_iter().map(Curve::new).collect()
    }

    fn add(&mut self, route: usize, spell: Spell) {
        if self.0.len() <= route {
            self.0.resize_with(route + 1, Vec::new);
        }
        self.0[route].push(spell);
    }
}

/// A time in which a payer's place in the tree and its prices stay the same.
struct Stretch<'a> {
    period: Period,
    /// From the top of the tree down.
    path: Vec<&'a str>,
    offers: Vec<Offer<'a>>,
    routes: Vec<usize>,
    /// What a second of each TRES adds to which routes, once that has been needed.
    charges: Vec<(String, Vec<(usize, Parts)>)>,
    is_unpriced: Option<bool>,
}

pub struct Meter<'a> {
    pub(super) grants: &'a [Grant],
    pub(super) sites: &'a [Site<'a>],
    pub(super) routes: Vec<Route>,
    tariffs: &'a Tariffs<'a>,
    grants_of: HashMap<&'a str, Vec<usize>>,
    route_ids: HashMap<Route, usize>,
    payer_ids: HashMap<&'a Payer, PayerId>,
    payers: Vec<(&'a Payer, Vec<Stretch<'a>>)>,
    /// For each site, the time in which a grant of cost has met usage that has no price at all.
    pub unpriced: HashMap<usize, Period>,
}

impl<'a> Meter<'a> {
    pub fn new(grants: &'a [Grant], sites: &'a [Site<'a>], tariffs: &'a Tariffs<'a>) -> Self {
        let by_account =
            (0..grants.len()).into_group_map_by(|&at| grants[at].terms.account.as_str());
        Self {
            grants,
            sites,
            tariffs,
            grants_of: by_account.into_iter().collect(),
            routes: Vec::new(),
            route_ids: HashMap::default(),
            payer_ids: HashMap::default(),
            payers: Vec::new(),
            unpriced: HashMap::default(),
        }
    }

    pub fn payer(&mut self, payer: &'a Payer) -> PayerId {
        if let Some(&known) = self.payer_ids.get(payer) {
            return known;
        }
        let site = &self.sites[payer.site];
        let mut stretches = Vec::new();
        for (period, mut path) in site.tree.paths(payer.account.as_deref().unwrap_or(ROOT)) {
            let routes = self.routes_of(payer, &path);
            let has_cost = routes.iter().any(|&it| self.routes[it].debtor.unit == Unit::Cost);
            let offers = if has_cost { self.tariffs.for_path(&path) } else { Vec::new() };
            let changes = tariff::changes(&offers).map(|day| site.calendar.day_of(day).start);
            let edges = changes.filter(|at| period.contains(at)).chain([period.start, period.end]);
            path.reverse();
            stretches.extend(edges.sorted().dedup().tuple_windows().map(|(start, end)| Stretch {
                period: start..end,
                path: path.clone(),
                offers: offers.clone(),
                routes: routes.clone(),
                charges: Vec::new(),
                is_unpriced: None,
            }));
        }
        self.payers.push((payer, stretches));
        *self.payer_ids.entry(payer).or_insert(self.payers.len() - 1)
    }

    /// One for each unit in which an account on `path`, which goes upwards, has a grant.
    fn routes_of(&mut self, payer: &Payer, path: &[&str]) -> Vec<usize> {
        let (grants, cluster) = (self.grants, self.sites[payer.site].cluster);
        let on_path = path.iter().zip(0..).flat_map(|(account, height)| {
            let own = self.grants_of.get(account).into_iter().flatten();
            own.map(move |&at| (at, &grants[at].terms, height))
        });
        let by_unit = on_path
            .filter(|&(at, ..)| grants[at].is_on(cluster))
            .into_group_map_by(|(_, terms, _)| &terms.unit);
        let routes = by_unit.into_iter().sorted_by_key(|(unit, _)| *unit).map(|(unit, of_unit)| {
            let nearest = &of_unit[0].1.account;
            let is_everywhere =
                of_unit.iter().any(|(_, it, _)| it.account == *nearest && it.cluster.is_none());
            let covering = of_unit.iter().filter(|(_, terms, _)| covers(terms, payer));
            let in_order = covering.sorted_by_key(|&&(at, terms, height)| {
                let narrowed = [&terms.user, &terms.qos, &terms.partition, &terms.cluster];
                (
                    height,
                    Reverse(narrowed.map(Option::is_some)),
                    terms.starts_at,
                    &terms.name,
                    &grants[at].id,
                )
            });
            Route {
                grants: in_order.map(|&(at, ..)| at).collect(),
                debtor: Debtor {
                    account: nearest.clone(),
                    unit: Unit::named(unit),
                    cluster: (!is_everywhere).then(|| cluster.into()),
                },
                budgeted_from: of_unit
                    .iter()
                    .map(|(_, terms, _)| terms.starts_at)
                    .min()
                    .unwrap_or(0),
            }
        });
        let routes = routes.collect_vec().into_iter();
        let known_as = |route: Route| {
            *self.route_ids.entry(route).or_insert_with_key(|route| {
                self.routes.push(route.clone());
                self.routes.len() - 1
            })
        };
        routes.map(known_as).collect()
    }

    /// Adds TRES-seconds that were used evenly over `period`, which is not empty.
    pub fn measure(
        &mut self,
        payer: PayerId,
        tres: &str,
        period: Period,
        seconds: i128,
        into: &mut Reading,
    ) {
        let (payer, stretches) = &mut self.payers[payer];
        let (site, whole) = (&self.sites[payer.site], Spell { period, parts: seconds });
        let first = stretches.partition_point(|it| it.period.end <= whole.period.start);
        for stretch in
            stretches[first..].iter_mut().take_while(|it| it.period.start < whole.period.end)
        {
            let period = intersection(&stretch.period, &whole.period);
            let seconds = match period == whole.period {
                true => seconds,
                false => whole.before(period.end) - whole.before(period.start),
            };
            let day = || site.calendar.date(period.start);
            let known = stretch.charges.iter().position(|(name, _)| name == tres);
            let at = known.unwrap_or_else(|| stretch.learn(payer, site, tres, day(), &self.routes));
            for &(route, per_second) in &stretch.charges[at].1 {
                let parts = seconds.saturating_mul(per_second).clamp(-MOST_PARTS, MOST_PARTS);
                into.add(route, Spell { period: period.clone(), parts });
            }
            let is_budgeted = |&route: &usize| {
                let Route { debtor, budgeted_from, .. } = &self.routes[route];
                debtor.unit == Unit::Cost && *budgeted_from < period.end
            };
            if stretch.is_unpriced == Some(true) && stretch.routes.iter().any(is_budgeted) {
                let span = self.unpriced.entry(payer.site).or_insert(period.clone());
                *span = span.start.min(period.start)..span.end.max(period.end);
            }
        }
    }

    /// The moments at which it matters on which side of them each payer's usage falls, given those
    /// that matter to each route.
    pub(super) fn moments_of_payers(
        &self,
        of_routes: &[Vec<UnixSeconds>],
    ) -> impl Iterator<Item = (&'a Payer, UnixSeconds)> {
        self.payers.iter().flat_map(move |(payer, stretches)| {
            let routes = stretches.iter().flat_map(|it| &it.routes).sorted().dedup();
            let own = stretches.iter().skip(1).map(|it| it.period.start);
            routes.flat_map(|&route| &of_routes[route]).copied().chain(own).map(|at| (*payer, at))
        })
    }
}

fn covers(terms: &GrantTerms, payer: &Payer) -> bool {
    [(&terms.user, &payer.user), (&terms.partition, &payer.partition), (&terms.qos, &payer.qos)]
        .into_iter()
        .all(|(only, used)| only.is_none() || only == used)
}

impl Stretch<'_> {
    /// Works out what a second of `tres` is charged, and gives its place in `charges`.
    fn learn(
        &mut self,
        payer: &Payer,
        site: &Site<'_>,
        tres: &str,
        day: Date,
        routes: &[Route],
    ) -> usize {
        let usage = Usage {
            tres,
            cluster: site.cluster,
            partition: payer.partition.as_deref(),
            qos: payer.qos.as_deref(),
            accounts: &self.path,
            reservation: payer.reservation.as_deref(),
            day,
        };
        let is_job = payer.reservation.is_none();
        let charges = self.routes.iter().map(|&route| match &routes[route].debtor.unit {
            Unit::Cost => (route, tariff::parts_per_second(&self.offers, &usage)),
            Unit::Tres(name) if name == tres && is_job => (route, Unit::PARTS_PER_SECOND),
            Unit::Tres(_) => (route, 0),
        });
        self.charges.push((tres.into(), charges.filter(|&(_, parts)| parts != 0).collect()));
        self.is_unpriced.get_or_insert_with(|| {
            let has_price = |tres| tariff::price(&self.offers, &Usage { tres, ..usage }).is_some();
            is_job && !tariff::priced_tres(&self.offers).any(has_price)
        });
        self.charges.len() - 1
    }
}
