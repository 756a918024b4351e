//! What is left of each grant, what running jobs hold of that, and when it will run out.

use itertools::Itertools;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use super::book::{Book, Drawn, Flows};
use super::curve::{Curve, Spell};
use super::meter::Debtor;
use super::{Amount, Grant, Meter, Reading, Unit};

const DAY_S: i64 = 86_400;
/// Over how many whole days, and today, the recent rate is taken.
const RECENT_DAYS: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    Ended,
    Active,
    Upcoming,
    /// Usage that no grant covered.
    Overdraft,
    /// The same, from before the account's first grant of the unit.
    #[strum(serialize = "earlier")]
    EarlierOverdraft,
}

/// One period of a grant, or an overdraft.
#[derive(Clone, Debug)]
pub struct Balance {
    pub account: String,
    pub unit: Unit,
    pub cluster: Option<String>,
    /// `None` for an overdraft.
    pub grant: Option<Grant>,
    pub period: Option<Period>,
    pub standing: Standing,
    /// With `carried` and `transferred`.
    pub granted: Amount,
    /// From the period before, less what went on to the next.
    pub carried: Amount,
    /// From another grant, less what went to others.
    pub transferred: Amount,
    pub used: Amount,
    pub held: Amount,
    pub lapsed: Amount,
    /// When it ran out, or will at the recent rate. `None` if it lasts to its end.
    pub runs_out_at: Option<UnixSeconds>,
    /// False for a period of a grant that has since been renewed.
    pub is_latest: bool,
}

impl Balance {
    pub fn name(&self) -> &str {
        match &self.grant {
            Some(grant) => &grant.terms.name,
            None => self.standing.name_of_overdraft(),
        }
    }

    /// What is held is still part of it.
    pub fn remaining(&self) -> Amount {
        self.granted - self.used - self.lapsed
    }

    fn overdraft(debtor: &Debtor, standing: Standing, drawn: Drawn, held: Drawn) -> Self {
        let (granted, carried, transferred, lapsed, grant, period, runs_out_at) =
            Default::default();
        Self {
            account: debtor.account.clone(),
            unit: debtor.unit.clone(),
            cluster: debtor.cluster.clone(),
            used: debtor.unit.amount(drawn.used),
            held: debtor.unit.amount(held.used - drawn.used),
            is_latest: true,
            standing,
            granted,
            carried,
            transferred,
            lapsed,
            grant,
            period,
            runs_out_at,
        }
    }
}

impl Standing {
    pub(super) fn name_of_overdraft(self) -> &'static str {
        if self == Self::EarlierOverdraft { "overdraft before first grant" } else { "overdraft" }
    }
}

/// Each period that has begun by `now`, and each later one that is a grant's first or is held. All
/// that `held` has lies after `now`.
pub fn balances(meter: &Meter<'_>, used: Reading, held: Reading, now: UnixSeconds) -> Vec<Balance> {
    let (used, held) = (used.curves(), held.curves());
    let only = |used| Flows { used, refunded: &[] };
    let held_until = held.iter().filter_map(Curve::end).fold(now, i64::max);
    let ends = meter.grants.iter().filter_map(|it| it.periods().find(|period| period.end > now));
    let horizon = ends.map(|period| period.end).fold(now, i64::max);

    let mut book = Book::new(meter, held_until.max(horizon - 1));
    book.advance_into(now, only(&used));
    let (mut with_holds, mut forecast) = (book.clone(), book.clone());
    with_holds.advance(held_until, only(&held));
    let expected = (0..used.len())
        .map(|route| at_recent_rate(&book, route, &used[route], horizon))
        .collect_vec();
    forecast.advance(horizon, only(&expected));

    let of_terms = book.terms.iter().enumerate().filter_map(|(number, term)| {
        let (grant, unit, own) =
            (&book.grants[term.grant], &book.units[term.grant], &book.terms_of[term.grant]);
        let held = unit.amount(with_holds.terms[number].drawn.used - term.drawn.used);
        let received = grant.terms.taken_from.as_ref().map_or(0, |_| grant.terms.amount_millionths);
        (term.has_begun || number == own.start || held > Amount::ZERO).then(|| Balance {
            account: grant.terms.account.clone(),
            unit: unit.clone(),
            cluster: grant.terms.cluster.clone(),
            grant: Some(grant.clone()),
            period: Some(term.period.clone()),
            standing: match (term.has_begun, term.has_ended) {
                (false, _) => Standing::Upcoming,
                (true, false) => Standing::Active,
                (true, true) => Standing::Ended,
            },
            // A transfer out of a grant that has not begun shows at once, as it does in its recipient.
            granted: book.granted(number) - promised(&book, &forecast, number),
            carried: term.carried,
            transferred: Amount::from(received)
                - term.given_away
                - promised(&book, &forecast, number),
            used: unit.amount(term.drawn.used),
            held,
            lapsed: term.lapsed,
            runs_out_at: forecast.terms[number].ran_out_at,
            is_latest: !term.has_ended || term.period.end == grant.terms.ends_at,
        })
    });
    let held_overdrafts = with_holds.overdrafts();
    let overdrafts = book.overdrafts().into_iter();
    let overdrafts = overdrafts.map(|(debtor, drawn)| {
        Balance::overdraft(debtor, Standing::Overdraft, drawn, held_overdrafts[debtor])
    });
    let earlier = book.earlier_overdrafts(only(&used)).into_iter();
    let earlier = earlier.map(|(debtor, drawn)| {
        Balance::overdraft(debtor, Standing::EarlierOverdraft, drawn, drawn)
    });
    let overdrafts = overdrafts.chain(earlier).filter(|it| it.used + it.held != Amount::ZERO);

    let mut all = of_terms.chain(overdrafts).collect_vec();
    all.sort_by(|a, b| a.place().cmp(&b.place()));
    all
}

impl Balance {
    fn place(&self) -> impl Ord {
        let end = self.period.as_ref().map_or(UnixSeconds::MAX, |period| period.end);
        (&self.account, self.unit.name(), end, self.name(), &self.cluster)
    }
}

/// What a term that has not begun will give away.
fn promised(book: &Book<'_>, forecast: &Book<'_>, term: usize) -> Amount {
    if book.terms[term].has_begun { Amount::ZERO } else { forecast.terms[term].given_away }
}

/// A route's usage from now up to `horizon`, if it goes on as it lately has. The rate of a new budget is
/// that since it began, but is taken over a day at least.
fn at_recent_rate(book: &Book<'_>, route: usize, used: &Curve, horizon: UnixSeconds) -> Curve {
    let (now, route) = (book.at, &book.routes[route]);
    let Some(&first) = route.grants.first().filter(|_| horizon > now) else {
        return Curve::default();
    };
    let month_ago = book.grants[first].calendar().day(now - RECENT_DAYS * DAY_S).start;
    let since =
        if route.budgeted_from < now { month_ago.max(route.budgeted_from) } else { month_ago };
    let per_second = used.during(&(since..now)) as f64 / (now - since).max(DAY_S) as f64;
    // Far above any grant, and far below an overflow.
    let parts = (per_second * (horizon - now) as f64).min(1e34) as i128;
    Curve::new(vec![Spell { period: now..horizon, parts }])
}
