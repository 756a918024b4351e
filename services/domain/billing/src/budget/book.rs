//! Drawing usage from grants, in order of time.
//!
//! Usage is drawn from the grant that expires first. Between two moments at which a grant begins or
//! ends, the order of usage matters only if a grant runs out. The time is then halved, again and
//! again, down to the second in which it does.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_rollup::Period;
use sledger_slurm::time::{LATEST, UnixSeconds};

use super::curve::Curve;
use super::links::Links;
use super::meter::{Debtor, Meter, Payer, Reading, Route};
use super::unit::Parts;
use super::{Amount, Grant, Unit};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Drawn {
    pub used: Parts,
    /// What refunded runs would have added.
    pub refunded: Parts,
}

/// One period of a grant.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub grant: usize,
    pub period: Period,
    pub has_begun: bool,
    pub has_ended: bool,
    /// What it was handed from the period before, less what it has handed on.
    pub carried: Amount,
    pub given_away: Amount,
    pub lapsed: Amount,
    pub drawn: Drawn,
    pub ran_out_at: Option<UnixSeconds>,
    /// What can still be drawn. It is negative if usage from before a transfer was recorded after it.
    left: Parts,
}

/// In the order in which they happen within one second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    End,
    Begin,
    GiveAway(Amount),
}

/// Grants and routes that are linked to each other, and to no others.
#[derive(Clone, Default)]
struct Pool {
    routes: Vec<usize>,
    /// What is still to happen to which term, the latest first.
    changes: Vec<(UnixSeconds, Change, usize)>,
}

/// What is to be drawn, by route.
#[derive(Clone, Copy)]
pub(super) struct Flows<'a> {
    pub used: &'a [Curve],
    pub refunded: &'a [Curve],
}

#[derive(Clone)]
pub struct Book<'a> {
    pub(super) grants: &'a [Grant],
    pub(super) routes: &'a [Route],
    pub(super) units: Vec<Unit>,
    pub(super) terms: Vec<Term>,
    /// Each grant's places in `terms`.
    pub(super) terms_of: Vec<Range<usize>>,
    /// By route.
    overdrafts: Vec<Drawn>,
    /// Each grant's term that has begun and not ended.
    open_terms: Vec<Option<usize>>,
    pools: Vec<Pool>,
    /// All usage before it has been drawn.
    pub(super) at: UnixSeconds,
}

impl<'a> Book<'a> {
    /// Nothing has begun yet. A grant that renews has its periods up to the one that `until` is in.
    pub(super) fn new(meter: &'a Meter<'_>, until: UnixSeconds) -> Self {
        let (grants, routes) = (meter.grants, &meter.routes[..]);
        let (mut terms, mut terms_of) = (Vec::new(), Vec::new());
        for (number, grant) in grants.iter().enumerate() {
            let first = terms.len();
            let periods = grant.periods().take_while_inclusive(|period| period.end <= until);
            terms.extend(periods.map(|period| Term::new(number, period)));
            terms_of.push(first..terms.len());
        }
        let mut book = Self {
            grants,
            routes,
            units: grants.iter().map(|grant| Unit::named(&grant.terms.unit)).collect(),
            terms,
            terms_of,
            overdrafts: vec![Drawn::default(); routes.len()],
            open_terms: vec![None; grants.len()],
            pools: Vec::new(),
            at: 0,
        };
        book.pools = book.make_pools();
        book
    }

    fn make_pools(&self) -> Vec<Pool> {
        let route_number = |route: usize| self.grants.len() + route;
        let mut links = Links::among(route_number(self.routes.len()));
        for (number, route) in self.routes.iter().enumerate() {
            links.join(route.grants.iter().copied().chain([route_number(number)]));
        }
        let mut pools = BTreeMap::<usize, Pool>::new();
        for route in 0..self.routes.len() {
            pools.entry(links.group_of(route_number(route))).or_default().routes.push(route);
        }
        let edges = self.terms.iter().zip(0..).flat_map(|(term, number)| {
            [(term.period.start, Change::Begin, number), (term.period.end, Change::End, number)]
        });
        for change in edges.chain(self.transfers()).sorted_unstable().rev() {
            pools
                .entry(links.group_of(self.terms[change.2].grant))
                .or_default()
                .changes
                .push(change);
        }
        pools.into_values().collect()
    }

    /// If the giver's period has been changed since, it gives at the nearest moment that it has.
    fn transfers(&self) -> impl Iterator<Item = (UnixSeconds, Change, usize)> {
        let number_of: HashMap<&str, usize> =
            self.grants.iter().map(|it| it.id.as_str()).zip(0..).collect();
        self.grants.iter().filter_map(move |Grant { terms: given, .. }| {
            let giver = *number_of.get(given.taken_from.as_deref()?)?;
            let mut own = self.terms_of[giver].clone();
            let term = own.clone().find(|&it| given.starts_at < self.terms[it].period.end);
            let renews_later =
                |&last: &usize| self.terms[last].period.end < self.grants[giver].terms.ends_at;
            let term = term.or_else(|| own.next_back().filter(|last| !renews_later(last)))?;
            let Period { start, end } = self.terms[term].period;
            Some((
                given.starts_at.clamp(start, end - 1),
                Change::GiveAway(given.amount_millionths.into()),
                term,
            ))
        })
    }

    /// Draws the usage up to `to`. What ends at that moment has then ended, and what begins at it
    /// has not yet begun.
    pub(super) fn advance(&mut self, to: UnixSeconds, flows: Flows<'_>) {
        self.advance_through((to, Change::End), flows);
    }

    /// As `advance`, and what begins at `to` has begun.
    pub(super) fn advance_into(&mut self, to: UnixSeconds, flows: Flows<'_>) {
        self.advance_through((to, Change::GiveAway(Amount::LIMIT)), flows);
    }

    fn advance_through(&mut self, last: (UnixSeconds, Change), flows: Flows<'_>) {
        let mut pools = std::mem::take(&mut self.pools);
        for Pool { routes, changes } in &mut pools {
            let mut drawn_to = self.at;
            while let Some((at, change, term)) =
                changes.pop_if(|&mut (at, change, _)| (at, change) <= last)
            {
                self.draw(drawn_to..at, routes, flows);
                self.apply(at, change, term);
                drawn_to = at;
            }
            self.draw(drawn_to..last.0, routes, flows);
        }
        (self.pools, self.at) = (pools, last.0);
    }

    fn apply(&mut self, at: UnixSeconds, change: Change, number: usize) {
        let grant = self.terms[number].grant;
        let (unit, terms, granted) =
            (&self.units[grant], &self.grants[grant].terms, self.granted(number));
        let term = &mut self.terms[number];
        match change {
            Change::Begin => {
                (term.has_begun, term.left) = (true, unit.parts(granted));
                self.open_terms[grant] = Some(number);
            }
            Change::GiveAway(amount) => {
                term.given_away += amount;
                term.left -= unit.parts(amount);
                term.ran_out_at = term.ran_out_at.or((term.left <= 0).then_some(at));
            }
            Change::End => {
                let unused = (granted - unit.amount(term.drawn.used)).max(Amount::ZERO);
                let renews = term.period.end < terms.ends_at;
                let carried = if renews {
                    unused.min(terms.carry_over_millionths.into())
                } else {
                    Amount::ZERO
                };
                (term.has_ended, term.lapsed) = (true, unused - carried);
                term.carried -= carried;
                self.open_terms[grant] = None;
                if let Some(next) =
                    self.terms.get_mut(number + 1).filter(|next| next.grant == grant)
                {
                    next.carried += carried;
                }
            }
        }
    }

    /// A term's own amount, with all that has been moved into it or out of it.
    pub(super) fn granted(&self, term: usize) -> Amount {
        let Term { grant, carried, given_away, .. } = self.terms[term];
        Amount::from(self.grants[grant].terms.amount_millionths) + carried - given_away
    }

    /// The terms that a route draws on now, in the order in which it does.
    fn queue(&self, route: usize) -> Vec<usize> {
        let open = self.routes[route].grants.iter().filter_map(|&grant| self.open_terms[grant]);
        let mut queue = open.filter(|&term| self.terms[term].left > 0).collect_vec();
        queue.sort_by_key(|&term| self.terms[term].period.end);
        queue
    }

    /// No term begins or ends within `period`.
    fn draw(&mut self, period: Period, routes: &[usize], flows: Flows<'_>) {
        if period.is_empty() {
            return;
        }
        let demands = routes.iter().filter_map(|&route| {
            let budgeted = period.start.max(self.routes[route].budgeted_from)..period.end;
            let of = |curves: &[Curve]| curves.get(route).map_or(0, |it| it.during(&budgeted));
            let asked = Drawn { used: of(flows.used), refunded: of(flows.refunded) };
            (asked.used != 0 || asked.refunded != 0).then(|| Demand {
                route,
                asked,
                queue: self.queue(route),
            })
        });
        let mut demands = demands.collect_vec();
        let middle = period.start + (period.end - period.start) / 2;
        let at_risk = self.may_run_out(&demands);
        if middle == period.start {
            // Within one second, those with fewer grants to fall back on come first.
            demands.sort_by_key(|it| {
                (it.queue.len(), &self.routes[it.route].debtor, &self.routes[it.route].grants)
            });
        }
        let mut undecided = Vec::new();
        for demand in demands {
            match demand.queue.first().is_some_and(|term| at_risk.contains(term))
                && middle > period.start
            {
                true => undecided.push(demand.route),
                false => self.take(&demand, period.start),
            }
        }
        if !undecided.is_empty() {
            self.draw(period.start..middle, &undecided, flows);
            self.draw(middle..period.end, &undecided, flows);
        }
    }

    /// The terms that would run out if each demand went on, in full, past each of them that it meets.
    fn may_run_out(&self, demands: &[Demand]) -> HashSet<usize> {
        let mut at_risk = HashSet::default();
        loop {
            let mut asked = HashMap::<usize, Parts>::default();
            for demand in demands {
                for &term in
                    demand.queue.iter().take_while_inclusive(|term| at_risk.contains(*term))
                {
                    *asked.entry(term).or_default() += demand.asked.used;
                }
            }
            let known = at_risk.len();
            at_risk.extend(
                asked
                    .into_iter()
                    .filter(|&(term, sum)| sum >= self.terms[term].left)
                    .map(|it| it.0),
            );
            if at_risk.len() == known {
                return at_risk;
            }
        }
    }

    fn take(&mut self, Demand { route, asked, queue }: &Demand, at: UnixSeconds) {
        let mut rest = *asked;
        for &term in queue {
            let term = &mut self.terms[term];
            let taken = rest.used.min(term.left);
            term.left -= taken;
            term.drawn.used += taken;
            term.drawn.refunded += std::mem::take(&mut rest.refunded);
            term.ran_out_at = term.ran_out_at.or((term.left == 0).then_some(at));
            rest.used -= taken;
        }
        self.overdrafts[*route].used += rest.used;
        self.overdrafts[*route].refunded += rest.refunded;
    }

    /// What no grant has covered since each debtor's first one began.
    pub(super) fn overdrafts(&self) -> BTreeMap<&'a Debtor, Drawn> {
        self.by_debtor(|route| self.overdrafts[route])
    }

    /// What each debtor used before that.
    pub(super) fn earlier_overdrafts(&self, flows: Flows<'_>) -> BTreeMap<&'a Debtor, Drawn> {
        self.by_debtor(|route| {
            let until = self.at.min(self.routes[route].budgeted_from);
            let of = |curves: &[Curve]| curves.get(route).map_or(0, |it| it.before(until));
            Drawn { used: of(flows.used), refunded: of(flows.refunded) }
        })
    }

    fn by_debtor(&self, of_route: impl Fn(usize) -> Drawn) -> BTreeMap<&'a Debtor, Drawn> {
        let mut sums = BTreeMap::<_, Drawn>::new();
        for (number, route) in self.routes.iter().enumerate() {
            let (sum, drawn) = (sums.entry(&route.debtor).or_default(), of_route(number));
            sum.used += drawn.used;
            sum.refunded += drawn.refunded;
        }
        sums
    }

    /// The moments at which it matters on which side of them a payer's usage falls: each of `asked`,
    /// those at which a grant begins or ends, and those at which one runs out that several routes
    /// share. Usage may be summed, and spread evenly, over any time that has none of them within it.
    pub fn decisive_moments<'p>(
        meter: &Meter<'p>,
        used: &Reading,
        asked: &[UnixSeconds],
    ) -> Vec<(&'p Payer, UnixSeconds)> {
        let until = asked.iter().copied().max().unwrap_or(LATEST);
        let mut book = Book::new(meter, until);
        let sharers = meter.routes.iter().flat_map(|route| &route.grants).counts();
        if sharers.values().any(|&count| count > 1) {
            book.advance(until, Flows { used: &used.clone().curves(), refunded: &[] });
        }
        let mut of_grants = vec![Vec::new(); meter.grants.len()];
        for (at, _, term) in book.transfers() {
            of_grants[book.terms[term].grant].push(at);
        }
        for Term { grant, period, ran_out_at, .. } in &book.terms {
            of_grants[*grant].extend([period.start, period.end]);
            if let Some(at) = ran_out_at.filter(|_| sharers.get(grant) > Some(&1)) {
                of_grants[*grant].extend([at, at + 1]);
            }
        }
        let of_routes = meter.routes.iter().map(|route| {
            let own = route.grants.iter().flat_map(|&grant| &of_grants[grant]);
            let all = own.chain(asked).chain([&route.budgeted_from]).copied();
            all.filter(|&at| at <= until).sorted_unstable().dedup().collect()
        });
        meter.moments_of_payers(&of_routes.collect_vec()).collect()
    }
}

/// What a route asks for in some period, and the terms that it can draw on.
struct Demand {
    route: usize,
    asked: Drawn,
    queue: Vec<usize>,
}

impl Term {
    fn new(grant: usize, period: Period) -> Self {
        let (has_begun, has_ended, carried, given_away, lapsed, drawn, ran_out_at, left) =
            Default::default();
        Self {
            grant,
            period,
            has_begun,
            has_ended,
            carried,
            given_away,
            lapsed,
            drawn,
            ran_out_at,
            left,
        }
    }
}
