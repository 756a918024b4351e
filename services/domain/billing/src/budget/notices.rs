//! When people are told about a grant.

use foldhash::HashMap;
use sledger_events::Notice;
use sledger_slurm::time::UnixSeconds;

use super::{Amount, Balance, Standing};

const DAY_S: i64 = 86_400;
/// A share that was reached longer ago is no news. It is found only by a backfill, or when
/// notices are first turned on.
pub const NEWS_S: i64 = 3 * DAY_S;

pub struct Occasions<'a> {
    pub used_percent: &'a [u32],
    pub days_before_end: &'a [u32],
}

/// The notices that the balances call for, with no destinations yet. Of several occasions of one
/// kind, only the most urgent counts. `earlier` are the balances of `NEWS_S` ago.
pub fn due(
    occasions: &Occasions<'_>,
    balances: &[Balance],
    earlier: &[Balance],
    now: UnixSeconds,
) -> Vec<Notice> {
    let earlier: HashMap<_, _> = earlier.iter().filter_map(|it| Some((term_of(it)?, it))).collect();
    let mut notices = Vec::new();
    for balance in balances.iter().filter(|it| it.standing == Standing::Active) {
        let Some((grant, period)) = balance.grant.as_ref().zip(balance.period.as_ref()) else {
            continue;
        };
        let terms = &grant.terms;
        // New terms are a new occasion, so that a grant that was raised or extended is told of again.
        let notice = |occasion: String| Notice {
            id: format!("{}-{}-{occasion}", grant.id, period.start),
            grant: grant.id.clone(),
            account: terms.account.clone(),
            name: terms.name.clone(),
            unit: terms.unit.clone(),
            used_percent: None,
            days_left: None,
            granted_millionths: balance.granted.millionths(),
            used_millionths: balance.used.millionths(),
            ends_at: period.end,
            timezone: terms.timezone.clone(),
            destinations: Vec::new(),
        };

        let reached = |balance: &Balance| {
            let has_reached =
                |&percent: &u32| balance.used.0 * 100 >= balance.granted.0 * i128::from(percent);
            occasions
                .used_percent
                .iter()
                .copied()
                .filter(has_reached)
                .max()
                .filter(|_| balance.used > Amount::ZERO)
        };
        let before = term_of(balance).and_then(|term| reached(earlier.get(&term)?));
        if let Some(percent) = reached(balance).filter(|&percent| Some(percent) > before) {
            let occasion = format!("{percent}pc-of-{}", Amount::from(terms.amount_millionths));
            notices.push(Notice { used_percent: Some(percent), ..notice(occasion) });
        }

        let kept = if period.end < terms.ends_at { terms.carry_over_millionths } else { 0 };
        let is_near = |&days: &u32| {
            (period.start + 1..=now).contains(&(period.end - i64::from(days) * DAY_S))
        };
        let nearest = occasions.days_before_end.iter().copied().filter(is_near).min();
        if let Some(days) = nearest.filter(|_| balance.remaining() > kept.into()) {
            let days_left = ((period.end - now + DAY_S - 1) / DAY_S) as u32;
            let occasion = format!("{days}d-to-{}", period.end);
            notices.push(Notice { days_left: Some(days_left), ..notice(occasion) });
        }
    }
    notices
}

fn term_of(balance: &Balance) -> Option<(&str, UnixSeconds)> {
    Some((&balance.grant.as_ref()?.id, balance.period.as_ref()?.start))
}
