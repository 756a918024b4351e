//! The grants that are in force, and the periods of one that renews.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::{Span, Timestamp};
use sledger_events::{GrantTerms, SetGrants};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::UnixSeconds;

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub id: String,
    pub terms: GrantTerms,
}

/// Takes the corrections in force, oldest first, each with its id. A replacement or a transfer goes
/// with the grant that it refers to, if that has been undone.
pub fn grants_in_force<'a>(
    decisions: impl Iterator<Item = (&'a str, &'a SetGrants)>,
) -> Vec<Grant> {
    let (mut grants, mut position_of) = (Vec::<Grant>::new(), HashMap::<String, usize>::new());
    for (correction, SetGrants { grants: all }) in decisions {
        for (number, terms) in (1..).zip(all) {
            let is_orphan = terms.taken_from.iter().any(|id| !position_of.contains_key(id));
            match &terms.replaces {
                _ if is_orphan => {}
                Some(id) => {
                    if let Some(&position) = position_of.get(id) {
                        grants[position].terms = GrantTerms { replaces: None, ..terms.clone() };
                    }
                }
                None => {
                    let id = match all.len() {
                        1 => correction.to_owned(),
                        _ => format!("{correction}.{number}"),
                    };
                    position_of.insert(id.clone(), grants.len());
                    grants.push(Grant { id, terms: terms.clone() });
                }
            }
        }
    }
    grants
}

impl Grant {
    /// Whether the correction with this id made the grant with that one.
    pub fn is_made_by(id: &str, correction: &str) -> bool {
        id.split('.').next() == Some(correction)
    }

    pub fn calendar(&self) -> Calendar {
        Calendar::named(&self.terms.timezone)
    }

    pub fn is_on(&self, cluster: &str) -> bool {
        self.terms.cluster.as_deref().is_none_or(|only| only == cluster)
    }

    /// Whether it could have made these transfers, were nothing used of it.
    pub fn could_give(&self, transfers: &[&GrantTerms]) -> bool {
        let scope = |it: &GrantTerms| [it.cluster.clone(), it.partition.clone(), it.qos.clone()];
        let period_of = |given: &GrantTerms| {
            let period = self.periods().find(|it| it.contains(&given.starts_at))?;
            (given.ends_at <= period.end && scope(given) == scope(&self.terms)).then_some(period)
        };
        let by_period = transfers.iter().into_group_map_by(|given| period_of(given));
        by_period.into_iter().all(|(period, given)| {
            let carried = |period: Period| {
                if period.start > self.terms.starts_at {
                    self.terms.carry_over_millionths
                } else {
                    0
                }
            };
            let given: i128 = given.iter().map(|it| i128::from(it.amount_millionths)).sum();
            period.is_some_and(|it| given <= i128::from(self.terms.amount_millionths + carried(it)))
        })
    }

    /// Its periods, in order. Each is counted from its start, so one that begins on the 31st
    /// renews on the last day of a shorter month, and then on the 31st again.
    pub fn periods(&self) -> impl Iterator<Item = Period> + use<> {
        let GrantTerms { starts_at, ends_at, renewal_months, .. } = self.terms;
        let renewal = renewal_months.map(|months| (i64::from(months), self.calendar().0));
        let start_of = move |number: i64| -> Option<UnixSeconds> {
            let (months, zone) = renewal.as_ref()?;
            let first = zone.to_datetime(Timestamp::from_second(starts_at).ok()?);
            let later = first.checked_add(Span::new().try_months(number * months).ok()?).ok()?;
            Some(zone.to_timestamp(later).ok()?.as_second())
        };
        (1..).scan(starts_at, move |start, number| {
            let end = start_of(number).map_or(ends_at, |next| next.min(ends_at));
            Some(std::mem::replace(start, end)..end).filter(|period| !period.is_empty())
        })
    }
}
