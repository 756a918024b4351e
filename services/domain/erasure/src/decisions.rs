//! Corrections and closings. Their amounts, ids and numbers never change.

use sledger_events::{
    Action, Attribute, Body, Closing, Event, InvoiceHead, Owner, Renamed, RunRef,
};
use sledger_organisation::key;
use sledger_slurm::time::UnixSeconds;

use crate::{ERASED, Eraser, mentions};

impl Eraser<'_> {
    pub(crate) fn erase_correction(&self, event: &mut Event) {
        let (before, at) = (event.clone(), event.as_of);
        let Body::Correction(correction) = &mut event.body else { return };
        self.rename_author(&mut correction.author, at);
        self.erase_words(&mut correction.reason, at);
        if self.erase_action(
            &mut correction.action,
            self.rules.cluster_names.of(&event.cluster),
            at,
        ) {
            correction.reason = ERASED.into();
        }
        if !matches!(&before.body, Body::Correction(original) if original == correction) {
            correction.kept_id = Some(before.short_id());
        }
    }

    /// Gives whether it is only about erased people, as its reason then is.
    fn erase_action(&self, action: &mut Action, cluster: &str, at: Option<UnixSeconds>) -> bool {
        let is_theirs = |run: &RunRef| {
            self.rules.jobs.has(cluster, &run.job, run.job.submitted_at.or(run.started_at))
        };
        let all = |each: Vec<bool>| !each.is_empty() && !each.contains(&false);
        match action {
            Action::SetJob(set) => is_theirs(&set.run),
            Action::Refund(refund) => all(refund.runs.iter().map(is_theirs).collect()),
            Action::Move(moved) => all(moved.runs.iter().map(is_theirs).collect()),
            Action::Rename(rename) if rename.of == Renamed::User => {
                all([&mut rename.former, &mut rename.name]
                    .map(|it| self.rename(it, at).is_some())
                    .into())
            }
            Action::SetGrants(set) => {
                set.grants.iter_mut().for_each(|it| self.rename_words(&mut it.name, at));
                let users = set.grants.iter_mut().map(|it| it.user.as_mut());
                all(users.map(|user| user.and_then(|it| self.rename(it, at)).is_some()).collect())
            }
            Action::SetAttributes(set) => {
                all(set.values.iter_mut().map(|it| self.erase_attribute(set.of, it, at)).collect())
            }
            _ => false,
        }
    }

    /// Gives whether it is about an erased person.
    fn erase_attribute(
        &self,
        of: Owner,
        Attribute { name, key, value, .. }: &mut Attribute,
        at: Option<UnixSeconds>,
    ) -> bool {
        match (of, value) {
            (Owner::User, value) if let Some(person) = self.rename(name, at) => {
                let personal =
                    value.iter_mut().filter(|it| self.rules.attributes.is_personal(key, it));
                personal.for_each(|value| value.clone_from(&person.pseudonym));
                true
            }
            (_, Some(value)) => self.erase_value(key, value, at),
            (_, None) => false,
        }
    }

    /// Of an account or another user. A charge code or a department that has the login in it is a
    /// name of its own, and stays.
    fn erase_value<T: AsRef<str> + for<'t> From<&'t str>>(
        &self,
        key: &str,
        value: &mut T,
        at: Option<UnixSeconds>,
    ) -> bool {
        if key == key::PI {
            return self.rename(value, at).is_some();
        }
        let (text, other_names) = (value.as_ref(), &self.rules.attributes.other_names);
        let is_theirs = other_names.iter().any(|name| mentions(text, name))
            || text.contains('@') && self.mentions(text, at);
        if is_theirs {
            *value = ERASED.into();
        }
        is_theirs
    }

    pub(crate) fn erase_closing(&self, closing: &mut Closing, at: Option<UnixSeconds>) {
        self.rename_author(&mut closing.author, at);
        closing
            .reason
            .iter_mut()
            .chain(&mut closing.doubts)
            .for_each(|it| self.erase_words(it, at));
        for line in &mut closing.lines {
            let owner =
                line.user_name.as_mut().and_then(|it| self.rename(it, line.started_at.or(at)));
            match (&mut line.reason, owner) {
                (Some(reason), Some(_)) => *reason = ERASED.into(),
                (Some(reason), None) => self.erase_words(reason, at),
                (None, _) => {}
            }
        }
        closing.invoices.iter_mut().for_each(|head| self.erase_invoice(head, at));
    }

    fn erase_invoice(&self, head: &mut InvoiceHead, at: Option<UnixSeconds>) {
        head.full_names.retain(|login, _| self.rules.people.with_login(login, at).is_none());
        head.attributes.iter_mut().for_each(|(key, value)| _ = self.erase_value(key, value, at));
        head.shares.iter_mut().flat_map(|it| &mut it.pi).for_each(|it| _ = self.rename(it, at));
    }
}
