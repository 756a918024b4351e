//! Applying erasures to one entry of the journal after another.

use foldhash::HashMap;
use sledger_events::{Body, Content, Erasure, Event, JobRef, Text};
use sledger_normalizer::NameMap;
use sledger_slurm::time::UnixSeconds;

use crate::{Attributes, ERASED, OwnedJobs, People, Person, Tenure, mentions};

/// Some erasures, and what a ledger knows that they need.
#[derive(Default)]
pub struct Rules {
    pub people: People,
    pub text_before: Option<UnixSeconds>,
    pub jobs: OwnedJobs,
    pub attributes: Attributes,
    pub cluster_names: NameMap,
}

impl Rules {
    pub fn of<'a>(erasures: impl Iterator<Item = &'a Erasure> + Clone) -> Self {
        let text_before = erasures.clone().filter_map(|it| it.text_before).max();
        Self { people: People::of(erasures), text_before, ..Self::default() }
    }

    /// Notes the jobs of named people among events that are about to be erased, for their steps.
    pub fn learn_jobs(&mut self, events: &[Event]) {
        for event in events {
            let Body::Job(job) = &event.body else { continue };
            let at = job.job.submitted_at.or(job.execution.started_at).or(event.as_of);
            let owner =
                job.user_name.as_deref().and_then(|login| self.people.with_login(login, at));
            let owner = owner.or_else(|| {
                self.people.with_uid(&job.uid?.to_string(), at).filter(|_| job.user_name.is_none())
            });
            if owner.is_some_and(|it| it.is_named) {
                let times = [job.execution.started_at, job.execution.ended_at];
                self.jobs.add(self.cluster_names.of(&event.cluster), &job.job, times);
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
            tenure_of,
            tenures: HashMap::default(),
            searched: HashMap::default(),
            consequences: Vec::new(),
        }
    }
}

pub struct Eraser<'a> {
    pub(crate) rules: &'a Rules,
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
            Content::ImportStarted(import) => self.erase_words(&mut import.file, Some(received_at)),
            _ => {}
        }
    }

    pub fn erase_event(&mut self, event: &mut Event) {
        let (rules, at) = (self.rules, event.as_of);
        let cluster = rules.cluster_names.of(&event.cluster);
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
                    run.user_name.iter_mut().for_each(|it| _ = self.rename(it, at));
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
            }
            Body::Heartbeat(_) | Body::Runaway(_) => {}
        }
    }

    /// What has no time cannot be shown to be recent.
    pub(crate) fn is_old(&self, at: Option<UnixSeconds>) -> bool {
        at < self.rules.text_before
    }

    /// Gives whose login it was.
    pub(crate) fn rename<T: AsRef<str> + for<'t> From<&'t str>>(
        &self,
        login: &mut T,
        at: Option<UnixSeconds>,
    ) -> Option<&'a Person> {
        let person = self.rules.people.with_login(login.as_ref(), at)?;
        *login = person.pseudonym.as_str().into();
        Some(person)
    }

    /// A user's own grant is named after them, unless it was given another name.
    pub(crate) fn rename_words(&self, name: &mut String, at: Option<UnixSeconds>) {
        let mut words: Vec<String> = name.split(' ').map(String::from).collect();
        words.iter_mut().for_each(|word| _ = self.rename(word, at));
        *name = words.join(" ");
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
        let words = text.split(' ').map(|word| if self.mentions(word, at) { ERASED } else { word });
        let mut rest = words.collect::<Vec<_>>().join(" ");
        self.erase_words(&mut rest, at);
        rest
    }
}
