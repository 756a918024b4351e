//! Knowing an erased person again, without keeping their name.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::Erasure;
use sledger_slurm::time::UnixSeconds;

use crate::PSEUDONYM_PREFIX;
use crate::identifiers::{Kind, as_words, digest, on};

/// A login such as ada.lovelace@example.org is this many words.
const MOST_WORDS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Person {
    pub pseudonym: String,
    /// After this, the login may be someone else's.
    pub until: UnixSeconds,
    /// Set if they went only because they seemed to have run nothing since then.
    pub idle_since: Option<UnixSeconds>,
}

impl Person {
    pub fn is_named(&self) -> bool {
        self.idle_since.is_none()
    }
}

/// Everyone whom some erasures have removed.
#[derive(Default)]
pub struct People {
    salts: Vec<String>,
    /// A login can be erased once for each of its holders.
    by_digest: HashMap<i64, Vec<Person>>,
    latest_until: Option<UnixSeconds>,
    /// Other users' logins that have an erased one in them, as ada.b has ada. Each is in words.
    longer_logins: Vec<Vec<String>>,
}

impl People {
    pub fn of<'a>(erasures: impl IntoIterator<Item = &'a Erasure>) -> Self {
        let mut people = Self::default();
        for erasure in erasures {
            for erased in &erasure.people {
                let person = Person {
                    pseudonym: erased.pseudonym.clone(),
                    until: erasure.until,
                    idle_since: erasure.text_before,
                };
                erased
                    .digests
                    .iter()
                    .for_each(|&digest| people.add(&erasure.salt, digest, person.clone()));
            }
        }
        people
    }

    fn add(&mut self, salt: &str, digest: i64, person: Person) {
        self.salts.extend(self.salts.iter().all(|it| it != salt).then(|| salt.into()));
        self.latest_until = self.latest_until.max(Some(person.until));
        self.by_digest.entry(digest).or_default().push(person);
    }

    /// Where another ledger's erasure is of someone whom this one has erased too, its pseudonym
    /// takes the place of ours. Their records are then the same in both.
    pub fn take_over(&mut self, ours: &[&Erasure], theirs: &Erasure) {
        let ours = ours.iter().flat_map(|it| &it.people).filter(|it| it.first_run.is_some());
        let ours = ours.into_group_map_by(|it| &it.first_run);
        for other in &theirs.people {
            for own in ours
                .get(&other.first_run)
                .into_iter()
                .flatten()
                .filter(|it| it.pseudonym != other.pseudonym)
            {
                let person = Person {
                    pseudonym: other.pseudonym.clone(),
                    until: UnixSeconds::MAX,
                    idle_since: None,
                };
                self.add(&theirs.salt, digest(&theirs.salt, Kind::Login, &own.pseudonym), person);
            }
        }
    }

    /// Text that has one of these logins does not thereby name an erased person.
    pub fn tell_apart_from(&mut self, logins: impl IntoIterator<Item = String>) {
        let is_longer = |login: &String| {
            // A PI may have been given by their full name.
            !login.contains(' ')
                && self.mentioned_in(login, None, |_| true)
                && self.all_with(Kind::Mention, &as_words(login).join(" ")).next().is_none()
        };
        self.longer_logins = logins.into_iter().filter(is_longer).map(|it| as_words(&it)).collect();
    }

    pub(crate) fn has_longer_login(&self, text: &str) -> bool {
        let words = as_words(text);
        self.longer_logins.iter().any(|login| words.windows(login.len()).any(|it| it == login))
    }

    pub fn is_empty(&self) -> bool {
        self.by_digest.is_empty()
    }

    fn all_with(&self, kind: Kind, value: &str) -> impl Iterator<Item = &Person> + use<'_> {
        let found =
            self.salts.iter().filter_map(|salt| self.by_digest.get(&digest(salt, kind, value)));
        found.collect_vec().into_iter().flatten()
    }

    fn all_with_login(
        &self,
        cluster: &str,
        login: &str,
    ) -> impl Iterator<Item = &Person> + use<'_> {
        self.all_with(Kind::Login, login).chain(self.all_with(Kind::Login, &on(cluster, login)))
    }

    /// Whether any of them still had their login then. What has no time is taken to be that old.
    pub(crate) fn reaches(&self, at: Option<UnixSeconds>) -> bool {
        self.latest_until.is_some() && at <= self.latest_until
    }

    pub fn with_login(
        &self,
        cluster: &str,
        login: &str,
        at: Option<UnixSeconds>,
    ) -> Option<&Person> {
        holder_at(self.reaches(at).then(|| self.all_with_login(cluster, login))?, at)
    }

    pub fn last_with_login(&self, cluster: &str, login: &str) -> Option<&Person> {
        self.all_with_login(cluster, login).max_by_key(|it| it.until)
    }

    pub(crate) fn with_uid(
        &self,
        cluster: &str,
        uid: &str,
        at: Option<UnixSeconds>,
    ) -> Option<&Person> {
        holder_at(self.reaches(at).then(|| self.all_with(Kind::Uid, &on(cluster, uid)))?, at)
    }

    /// Another name for a person's own wckey, so that reports keep it apart from all others.
    pub(crate) fn for_wckey(&self, wckey: &str, at: Option<UnixSeconds>) -> Option<String> {
        let person = holder_at(self.all_with(Kind::Wckey, wckey), at)?;
        Some(format!(
            "{PSEUDONYM_PREFIX}{:08x}",
            digest(&person.pseudonym, Kind::Wckey, wckey) as u32
        ))
    }

    pub(crate) fn mentioned_in(
        &self,
        text: &str,
        at: Option<UnixSeconds>,
        is_wanted: impl Fn(&Person) -> bool,
    ) -> bool {
        let words = if self.reaches(at) { as_words(text) } else { Vec::new() };
        let mut rest = &words[..];
        while !rest.is_empty() {
            let anothers =
                self.longer_logins.iter().filter(|it| rest.starts_with(it)).map(Vec::len).max();
            let mut phrases = (1..=rest.len().min(MOST_WORDS)).map(|count| rest[..count].join(" "));
            let is_theirs = |phrase: String| {
                self.all_with(Kind::Mention, &phrase)
                    .any(|it| at <= Some(it.until) && is_wanted(it))
            };
            if anothers.is_none() && phrases.any(is_theirs) {
                return true;
            }
            rest = &rest[anothers.unwrap_or(1)..];
        }
        false
    }
}

fn holder_at<'a>(
    holders: impl Iterator<Item = &'a Person>,
    at: Option<UnixSeconds>,
) -> Option<&'a Person> {
    holders.filter(|person| at <= Some(person.until)).min_by_key(|it| it.until)
}
