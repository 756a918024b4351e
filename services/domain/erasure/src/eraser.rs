//! Applying erasures to one entry of the journal after another.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Body, Content, Erasure, Event, JobEvent, JobRef, Text};
use sledger_normalizer::{NameMap, is_login};
use sledger_slurm::time::UnixSeconds;

use crate::{Attributes, ERASED, OwnedJobs, People, Person, Tenure, mentions, mentions_part};

/// Some erasures, and what a ledger knows that they need.
#[derive(Default)]
pub struct Rules {
    pub people: People,
    pub text_before: Option<UnixSeconds>,
    pub jobs: OwnedJobs,
    pub attributes: Attributes,
    pub clusters: Vec<String>,
    pub cluster_names: NameMap,
}

impl Rules {
    pub fn of<'a>(erasures: impl Iterator<Item = &'a Erasure> + Clone) -> Self {
        let text_before = erasures.clone().filter_map(|it| it.text_before).max();
        Self { people: People::of(erasures), text_before, ..Self::default() }
    }

    /// Notes what some events that are about to be erased say of the others: whose jobs they are, and what else a person is called.
    pub fn learn(&mut self, events: &[Event]) {
        for event in events {
            let cluster = self.cluster_names.of(&event.cluster);
            match &event.body {
                Body::Job(job)
                    if self.owner_of(job, cluster, event.as_of).is_some_and(Person::is_named) =>
                {
                    self.jobs.add(
                        cluster,
                        &job.job,
                        [job.execution.started_at, job.execution.ended_at],
                    );
                }
                Body::Correction(it) => {
                    self.attributes.learn(&it.action, (cluster, event.as_of), &self.people)
                }
                _ => {}
            }
        }
    }

    /// Whose a run is, by its login. A task or a requeued run of a job of theirs is theirs whenever it was submitted.
    pub(crate) fn owner_by_login(
        &self,
        (cluster, login): (&str, &str),
        job: &JobRef,
        at: Option<UnixSeconds>,
    ) -> Option<&Person> {
        let then = self
            .people
            .with_login(cluster, login, at)
            .filter(|it| it.idle_since.is_none_or(|since| at < Some(since)));
        then.or_else(|| {
            self.jobs.has(cluster, job, at).then(|| self.people.last_with_login(cluster, login))?
        })
    }

    pub(crate) fn owner_of(
        &self,
        job: &JobEvent,
        cluster: &str,
        as_of: Option<UnixSeconds>,
    ) -> Option<&Person> {
        let at = job.job.submitted_at.or(job.execution.started_at).or(as_of);
        match job.user_name.as_deref() {
            Some(login) if is_login(login) => self.owner_by_login((cluster, login), &job.job, at),
            // Where Slurm has no login for a uid, it prints the number.
            number => {
                let by_name = number.and_then(|it| self.people.with_login(cluster, it, at));
                by_name.or_else(|| {
                    self.people.with_uid(
                        cluster,
                        &job.uid.map(|it| it.to_string()).or(number.map(String::from))?,
                        at,
                    )
                })
            }
        }
    }

    /// `tenure_of` is asked about a login that a listing names after its erasure.
    pub fn eraser<'a>(
        &'a self,
        tenure_of: &'a mut dyn FnMut(&str, &Person) -> Tenure,
    ) -> Eraser<'a> {
        Eraser {
            rules: self,
            cluster: Text::default(),
            tenure_of,
            tenures: HashMap::default(),
            searched: HashMap::default(),
            consequences: Vec::new(),
        }
    }
}

pub struct Eraser<'a> {
    pub(crate) rules: &'a Rules,
    /// That of the present event, or none.
    pub(crate) cluster: Text,
    pub(crate) tenure_of: &'a mut dyn FnMut(&str, &Person) -> Tenure,
    pub(crate) tenures: HashMap<String, Tenure>,
    /// Whether a job's text mentions a named person at any time. Most text repeats.
    pub(crate) searched: HashMap<Text, bool>,
    /// Events that follow from those that were erased.
    pub consequences: Vec<Event>,
}

impl<'a> Eraser<'a> {
    pub fn erase(&mut self, content: &mut Content, received_at: UnixSeconds) {
        match content {
            Content::Event(event) => self.erase_event(event),
            Content::Rejected(row) => self.erase_row(row, received_at),
            Content::Quarantined(message) => self.erase_message(message, received_at),
            Content::ImportStarted(import) => self.erase_words(&mut import.file, None),
            _ => {}
        }
    }

    pub fn erase_event(&mut self, event: &mut Event) {
        let (rules, at) = (self.rules, event.as_of);
        let cluster = rules.cluster_names.of(&event.cluster);
        self.cluster = cluster.into();
        match &mut event.body {
            Body::Job(job) => self.erase_job(job, cluster, at),
            Body::Step(step) => self.erase_step(step, cluster, at),
            Body::Correction(_) => self.erase_correction(event),
            Body::Fact(_) => self.erase_fact(event),
            Body::Closing(closing) => self.erase_closing(closing, at),
            Body::Usage(listing) => {
                for row in &mut listing.rows {
                    row.user
                        .iter_mut()
                        .for_each(|it| self.rename_member(it, (cluster, &row.account), at));
                }
            }
            Body::Limits(limits) => {
                self.rename_author(&mut limits.author, at);
                for association in limits.changes.iter_mut().map(|it| &mut it.association) {
                    let place = (cluster, association.account.as_str());
                    association.user.iter_mut().for_each(|it| self.rename_member(it, place, at));
                }
            }
            Body::Proof(proof) => {
                for run in &mut proof.runs {
                    let at = run.job.submitted_at.or(run.started_at);
                    let owner = run
                        .user_name
                        .as_deref()
                        .and_then(|it| rules.owner_by_login((cluster, it), &run.job, at));
                    run.user_name =
                        owner.map(|it| it.pseudonym.as_str().into()).or(run.user_name.take());
                }
            }
            Body::SetAside(notice) => {
                let job = JobRef { job_id: notice.job_id, ..JobRef::default() };
                if rules.jobs.has(cluster, &job, notice.since)
                    || self.is_old(at)
                    || self.mentions(&notice.reason, notice.since.or(at))
                {
                    crate::raw::unquote(&mut notice.reason);
                    self.erase_words(&mut notice.reason, notice.since.or(at));
                }
            }
            Body::Notice(notice) => {
                self.rename_words(&mut notice.name, at);
                notice.destinations.retain(|it| !self.mentions(it, at));
            }
            Body::Delivery(delivery) => {
                let texts = delivery.refusal.iter_mut().chain([&mut delivery.destination]);
                texts.for_each(|text| self.erase_words(text, at));
            }
            Body::Erasure(erasure) => {
                self.rename_author(&mut erasure.author, at);
                erasure.reason = self.without_names(&erasure.reason, at);
                erasure.people.iter_mut().for_each(|it| _ = self.rename(&mut it.pseudonym, at));
            }
            Body::Heartbeat(_) | Body::Runaway(_) => {}
        }
    }

    /// What has no time cannot be shown to be recent.
    pub(crate) fn is_old(&self, at: Option<UnixSeconds>) -> bool {
        at < self.rules.text_before
    }

    pub(crate) fn holder_of(&self, login: &str, at: Option<UnixSeconds>) -> Option<&'a Person> {
        self.rules.people.with_login(&self.cluster, login, at)
    }

    /// Gives whose login it was.
    pub(crate) fn rename<T: AsRef<str> + for<'t> From<&'t str>>(
        &self,
        login: &mut T,
        at: Option<UnixSeconds>,
    ) -> Option<&'a Person> {
        let person = self.holder_of(login.as_ref(), at)?;
        *login = person.pseudonym.as_str().into();
        Some(person)
    }

    /// A user's own grant is named as in 2025-01-01-ada, unless it was given another name.
    pub(crate) fn rename_words(&self, name: &mut String, at: Option<UnixSeconds>) {
        let starts = [0].into_iter().chain(name.match_indices('-').map(|(at, _)| at + 1));
        let ends = name.match_indices('-').map(|(at, _)| at).chain([name.len()]);
        let mut spans = starts.cartesian_product(ends).filter(|(start, end)| start < end);
        let found = spans
            .find_map(|(start, end)| Some((start..end, self.holder_of(&name[start..end], at)?)));
        if let Some((span, person)) = found.filter(|_| !self.rules.people.has_longer_login(name)) {
            name.replace_range(span, &person.pseudonym);
        }
    }

    /// Such as `root for ada`.
    pub(crate) fn rename_author(&self, author: &mut String, at: Option<UnixSeconds>) {
        let mut logins: Vec<String> = author.split(" for ").map(String::from).collect();
        for login in &mut logins {
            if self.rename(login, at).is_none() {
                self.erase_words(login, at);
            }
        }
        *author = logins.join(" for ");
    }

    /// For text that is not a job's.
    pub(crate) fn mentions(&self, text: &str, at: Option<UnixSeconds>) -> bool {
        let Rules { people, attributes, .. } = self.rules;
        people.mentioned_in(text, at, |_| true)
            || attributes.other_names.iter().any(|name| mentions(text, name))
    }

    /// A sentence that names a person is about them, so all of it goes.
    pub(crate) fn erase_words<T: AsRef<str> + for<'t> From<&'t str>>(
        &self,
        text: &mut T,
        at: Option<UnixSeconds>,
    ) {
        if self.mentions(text.as_ref(), at) {
            *text = ERASED.into();
        }
    }

    /// Keeps the other words, if that is enough.
    fn without_names(&self, text: &str, at: Option<UnixSeconds>) -> String {
        let is_a_name = |word: &str| {
            self.mentions(word, at)
                || self.rules.attributes.other_names.iter().any(|it| mentions_part(word, it))
        };
        let words = text.split(' ').map(|word| if is_a_name(word) { ERASED } else { word });
        let mut rest = words.collect::<Vec<_>>().join(" ");
        self.erase_words(&mut rest, at);
        rest
    }
}
