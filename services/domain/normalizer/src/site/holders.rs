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
    /// Those that have ever had an id.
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

    /// Each as it is now, and `None` for each that is unknown.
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

    /// Deleted associations count only where they alone have the names.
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

    /// An association that ran no job may leave no row when it is deleted. It then has another id if
    /// it is made again, and its old one may be given out anew. So this is the one that had the id
    /// for most of the reservation's time, or else nearest to it.
    fn with_id(&self, id: u32, reservation: &ReservationFact) -> Option<&'a History> {
        // Negative where there is a gap between the two.
        let overlap_s = |dated: &Dated<AssociationFact>| {
            // Of a deleted one, it is only known that it had the id until then.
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

/// Those in a list who may use a reservation. A minus marks those who may not.
fn admitted(names: &Option<String>) -> Vec<&str> {
    list(names.as_deref().unwrap_or_default()).filter(|name| !name.starts_with('-')).collect()
}
