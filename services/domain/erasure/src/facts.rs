//! Listings of who may use an account.
//!
//! Slurm goes on listing an erased person until it is told to forget them too, so a later listing's
//! date does not say whose login it has.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_events::{AssociationFact, Body, Event, SiteFact, Subject};
use sledger_slurm::time::UnixSeconds;

use crate::{Eraser, Person};

/// A cluster and an account.
pub type Place = (String, String);

/// What has become of a login since it was erased.
#[derive(Clone, Debug, Default)]
pub struct Tenure {
    /// Where the erased person has not been removed from.
    pub standing: BTreeSet<Place>,
    /// Where the login is known to be someone else's.
    pub taken_over: BTreeSet<Place>,
    pub has_new_jobs: bool,
}

impl<'a> Eraser<'a> {
    pub(crate) fn tenure(&mut self, login: &str) -> Option<(&'a Person, &Tenure)> {
        let person = self.rules.people.last_with_login(&self.cluster, login)?;
        Some((
            person,
            self.tenures.entry(login.into()).or_insert_with(|| (self.tenure_of)(login, person)),
        ))
    }

    /// With no account, any of the cluster's will do.
    pub(crate) fn rename_member(
        &mut self,
        login: &mut String,
        (cluster, account): (&str, &str),
        at: Option<UnixSeconds>,
    ) {
        let is_here = |it: &Place| it.0 == cluster && (account.is_empty() || it.1 == account);
        if self.rename(login, at).is_none()
            && let Some((person, tenure)) = self.tenure(login)
            && !tenure.has_new_jobs
            && !tenure.taken_over.iter().any(is_here)
            && tenure.standing.iter().any(is_here)
        {
            login.clone_from(&person.pseudonym);
        }
    }

    pub(crate) fn erase_fact(&mut self, event: &mut Event) {
        let (rules, at) = (self.rules, event.as_of);
        let (cluster, Body::Fact(fact)) = (rules.cluster_names.of(&event.cluster), &mut event.body)
        else {
            return;
        };
        match &mut fact.subject {
            Subject::Association(association) => {
                let ending = self.erase_association(association, cluster, at).map(|ending| {
                    let body =
                        Body::Fact(Box::new(SiteFact { subject: Subject::Association(ending) }));
                    Event { cluster: event.cluster.clone(), source: event.source, as_of: at, body }
                });
                self.consequences.extend(ending);
            }
            Subject::Coordinators(fact) => fact
                .users
                .iter_mut()
                .for_each(|it| self.rename_member(it, (cluster, &fact.account), at)),
            Subject::Reservation(reservation) => {
                let at = at.min(Some(reservation.started_at));
                if let Some(users) = &mut reservation.users {
                    let mut each = users.split(',').map(|entry| {
                        // The minus marks one who may not use it.
                        let (minus, login) = entry.split_at(usize::from(entry.starts_with('-')));
                        let mut login = login.to_owned();
                        self.rename_member(&mut login, (cluster, ""), at);
                        format!("{minus}{login}")
                    });
                    *users = each.join(",");
                }
            }
            Subject::NodeEvent(event) => {
                event.reason.iter_mut().for_each(|it| self.erase_words(it, Some(event.started_at)))
            }
            _ => {}
        }
    }

    /// If the login has passed to someone else there, it gives the end of the erased person's association.
    fn erase_association(
        &mut self,
        fact: &mut AssociationFact,
        cluster: &str,
        at: Option<UnixSeconds>,
    ) -> Option<AssociationFact> {
        self.rename_member(fact.user.as_mut()?, (cluster, &fact.account), at);
        let (place, (person, tenure)) =
            ((cluster.to_owned(), fact.account.clone()), self.tenure(fact.user.as_ref()?)?);
        let ending = AssociationFact {
            user: Some(person.pseudonym.clone()),
            is_deleted: true,
            ..fact.clone()
        };
        if fact.is_deleted && !tenure.taken_over.contains(&place) {
            *fact = ending;
            return None;
        }
        tenure.standing.contains(&place).then_some(ending)
    }
}
