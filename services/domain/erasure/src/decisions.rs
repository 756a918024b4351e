//! Corrections and closings. Their amounts, ids and numbers never change.

use sledger_events::{
    Action, Attribute, Body, Closing, Event, InvoiceHead, Owner, Renamed, RunRef,
};
use sledger_organisation::key;
use sledger_slurm::time::UnixSeconds;

use crate::raw::time_in;
use crate::{ERASED, Eraser, PERSONAL_KEYS, mentions};

impl Eraser<'_> {
    pub(crate) fn erase_correction(&mut self, event: &mut Event) {
        let (before, at) = (event.clone(), event.as_of);
        let (cluster, Body::Correction(correction)) = (self.cluster.clone(), &mut event.body)
        else {
            return;
        };
        self.rename_author(&mut correction.author, at);
        self.erase_words(&mut correction.reason, at);
        if self.erase_action(&mut correction.action, &cluster, at) {
            correction.reason = ERASED.into();
        }
        if !matches!(&before.body, Body::Correction(original) if original == correction) {
            correction.kept_id = Some(before.short_id());
        }
    }

    /// Gives whether it is only about erased people, as its reason then is.
    fn erase_action(
        &mut self,
        action: &mut Action,
        cluster: &str,
        at: Option<UnixSeconds>,
    ) -> bool {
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
            // A cause may have the name of a file.
            Action::Acknowledge(acknowledged) => {
                let mut parts: Vec<String> =
                    acknowledged.cause.split('\x1f').map(String::from).collect();
                if let [kind, _, file] = &mut parts[..]
                    && kind == "rejected-in-import"
                {
                    self.erase_words(file, None);
                }
                acknowledged.cause = parts.join("\x1f");
                false
            }
            _ => false,
        }
    }

    /// Gives whether it is about an erased person.
    fn erase_attribute(
        &mut self,
        of: Owner,
        attribute: &mut Attribute,
        issued_at: Option<UnixSeconds>,
    ) -> bool {
        let Attribute { name, key, value, valid_from } = attribute;
        // An old list may be imported again. What it dates back is the erased person's, until the login is another's.
        let login = if of == Owner::User {
            Some(&*name)
        } else {
            value.as_ref().filter(|_| key == key::PI)
        };
        let is_unused = login
            .and_then(|it| self.tenure(it))
            .is_some_and(|(_, it)| !it.has_new_jobs && it.taken_over.is_empty());
        let at = issued_at.min(
            time_in(&format!("{valid_from:.10}T00:00:00")).filter(|_| is_unused).or(issued_at),
        );
        match (of, value) {
            (Owner::User, value) => {
                let person = self.rename(name, at);
                match (person, value) {
                    (Some(person), Some(value))
                        if self.rules.attributes.is_personal(key, value) =>
                    {
                        value.clone_from(&person.pseudonym)
                    }
                    // Another user may have a name like the login.
                    (None, Some(value)) if !PERSONAL_KEYS.contains(&key.as_str()) => {
                        self.erase_value(key, value, at);
                    }
                    _ => {}
                }
                person.is_some()
            }
            (Owner::Account, value) => {
                value.as_mut().is_some_and(|it| self.erase_value(key, it, at))
            }
        }
    }

    /// Of an account or another user. A standard attribute that has the login in it, such as a
    /// charge code, is a name of its own, and stays.
    fn erase_value<T: AsRef<str> + for<'t> From<&'t str>>(
        &self,
        key: &str,
        value: &mut T,
        at: Option<UnixSeconds>,
    ) -> bool {
        let is_free_text = !key::STANDARD.contains(&key);
        if (is_free_text || key == key::PI) && self.rename(value, at).is_some() {
            return true;
        }
        let is_theirs = |text: &str| {
            let mailbox = text.trim().split_once('@').map(|(mailbox, _)| mailbox.to_lowercase());
            self.rules.attributes.other_names.iter().any(|name| mentions(text, name))
                || match mailbox {
                    Some(mailbox) => self.holder_of(&mailbox, at).is_some(),
                    None => is_free_text && self.mentions(text, at),
                }
        };
        // Of a list of addresses, the others' stay.
        let text = value.as_ref();
        let items = if text.contains('@') { text.split(',').collect() } else { vec![text] };
        let kept: Vec<&str> = items.iter().copied().filter(|it| !is_theirs(it)).collect();
        let (has_lost, rest) = (
            kept.len() < items.len(),
            if kept.is_empty() { ERASED.into() } else { kept.join(",") },
        );
        if has_lost {
            *value = rest.trim().into();
        }
        has_lost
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
        head.full_names.retain(|login, _| self.holder_of(login, at).is_none());
        head.attributes.iter_mut().for_each(|(key, value)| _ = self.erase_value(key, value, at));
        head.shares.iter_mut().flat_map(|it| &mut it.pi).for_each(|it| _ = self.rename(it, at));
    }
}
