//! The associations that share the cost of a reservation's idle time.

use std::collections::HashMap;

use itertools::Itertools;
use sledger_events::{AssociationFact, ReservationFact};
use sledger_slurm::digits;
use sledger_slurm::time::UnixSeconds;

use super::{Dated, list};

/// What was known of one association, in order of time. It is never empty.
type History = [Dated<AssociationFact>];

pub struct Holders<'a> {
    histories: Vec<&'a History>,
    /// For each id, the associations that have ever had it.
    by_id: HashMap<u32, Vec<&'a History>>,
}

impl<'a> Holders<'a> {
    pub fn among(associations: &'a [Dated<AssociationFact>]) -> Self {
        let histories = associations.split_inclusive(|it| it.valid_until.is_none()).collect_vec();
        let ids = histories.iter().flat_map(|&history| {
            history.iter().filter_map(|dated| dated.fact.id).dedup().map(move |id| (id, history))
        });
        Self { by_id: ids.into_group_map(), histories }
    }

    /// The associations that may use a reservation, as they are now. `None` for each that is
    /// unknown.
    pub fn of(
        &self,
        reservation: &ReservationFact,
        listed_at: UnixSeconds,
    ) -> Vec<Option<AssociationFact>> {
        let found = match &reservation.association_ids {
            ids @ Some(_) => {
                admitted(ids).into_iter().map(|id| self.with_id(digits(id)?, reservation)).collect()
            }
            None => {
                let named = self.named(reservation, listed_at).into_iter().map(Some);
                named.pad_using(1, |_| None).collect_vec()
            }
        };
        found.into_iter().map(|history| Some(history?.last()?.fact.clone())).collect()
    }

    /// The associations that match the reservation's users and accounts. Deleted ones are used only
    /// if no other matches.
    fn named(&self, reservation: &ReservationFact, listed_at: UnixSeconds) -> Vec<&'a History> {
        let (users, accounts) = (admitted(&reservation.users), admitted(&reservation.accounts));
        let is_named = |history: &&History| {
            let fact = &history[0].fact;
            let is_user =
                fact.user.as_deref().map_or(users.is_empty(), |user| users.contains(&user));
            is_user
                && (accounts.contains(&fact.account.as_str())
                    || (accounts.is_empty() && !users.is_empty()))
        };
        let was_deleted = |history: &&History| {
            let then = history.iter().rfind(|dated| dated.valid_from <= listed_at);
            then.unwrap_or(&history[0]).fact.is_deleted
        };
        self.histories.iter().copied().filter(is_named).min_set_by_key(was_deleted)
    }

    /// The association that had `id` for most of the reservation's time, or else nearest to that
    /// time. Ids are reused: an association that ran no job may leave no row when it is deleted, so
    /// it gets a new id if it is recreated, and its old id may go to another.
    fn with_id(&self, id: u32, reservation: &ReservationFact) -> Option<&'a History> {
        // Negative where there is a gap between the two.
        let overlap_s = |dated: &Dated<AssociationFact>| {
            // A deleted association is only known to have had the id until its deletion.
            let until = match dated.fact.is_deleted {
                true => dated.valid_from,
                false => dated.valid_until.unwrap_or(UnixSeconds::MAX),
            };
            until.min(reservation.ended_at) - dated.valid_from.max(reservation.started_at)
        };
        self.by_id.get(&id)?.iter().copied().max_by_key(|history| {
            history.iter().filter(|dated| dated.fact.id == Some(id)).map(overlap_s).max()
        })
    }
}

/// The entries of a list that may use the reservation. A leading minus marks those that may not.
fn admitted(names: &Option<String>) -> Vec<&str> {
    list(names.as_deref().unwrap_or_default()).filter(|name| !name.starts_with('-')).collect()
}
