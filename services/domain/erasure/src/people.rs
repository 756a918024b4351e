//! Knowing an erased person again, without keeping their name.

use foldhash::HashMap;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use sledger_events::{ErasedPerson, Erasure};
use sledger_slurm::time::UnixSeconds;

use crate::PSEUDONYM_PREFIX;

/// A login such as ada.lovelace@example.org is this many words.
const MOST_WORDS: usize = 5;

#[derive(Clone, Copy)]
enum Kind {
    Login,
    /// The login as it may stand in free text, in any case.
    Mention,
    Uid,
    Wckey,
}

fn digest(salt: &str, kind: Kind, value: &str) -> i64 {
    let word = ["login", "mention", "uid", "wckey"][kind as usize];
    let hash = Sha256::new().chain_update(salt).chain_update(word).chain_update(value).finalize();
    hash[..8].iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}

/// What a ledger knows a person by.
#[derive(Clone, Debug, Default)]
pub struct Identifiers {
    pub login: String,
    pub uids: Vec<u32>,
    /// Those that no one else has used.
    pub wckeys: Vec<String>,
}

impl Identifiers {
    pub fn erased_as(&self, pseudonym: String, salt: &str) -> ErasedPerson {
        let uids = self.uids.iter().map(|uid| digest(salt, Kind::Uid, &uid.to_string()));
        let wckeys = self.wckeys.iter().map(|wckey| digest(salt, Kind::Wckey, wckey));
        let names =
            [(Kind::Login, self.login.clone()), (Kind::Mention, as_words(&self.login).join(" "))];
        let names = names.map(|(kind, name)| digest(salt, kind, &name));
        ErasedPerson { pseudonym, digests: uids.chain(wckeys).chain(names).sorted().collect() }
    }
}

fn as_words(text: &str) -> Vec<String> {
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    words.map(str::to_lowercase).collect()
}

/// Whether some text has a name as whole words, as `/home/Ada/run` has ada, and `adam` has not.
pub fn mentions(text: &str, name: &str) -> bool {
    let name = as_words(name);
    !name.is_empty() && as_words(text).windows(name.len()).any(|words| words == name)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Person {
    pub pseudonym: String,
    /// After this, the login may be someone else's.
    pub until: UnixSeconds,
    /// False if they went only because all their records are old.
    pub is_named: bool,
}

/// Everyone whom some erasures have removed.
#[derive(Default)]
pub struct People {
    salts: Vec<String>,
    /// The earliest first, since a login can be erased once for each of its holders.
    by_digest: HashMap<i64, Vec<Person>>,
    latest_until: Option<UnixSeconds>,
}

impl People {
    pub fn of<'a>(erasures: impl IntoIterator<Item = &'a Erasure>) -> Self {
        let mut people = Self::default();
        for erasure in
            erasures.into_iter().filter(|it| !it.people.is_empty()).sorted_by_key(|it| it.until)
        {
            people
                .salts
                .extend((!people.salts.contains(&erasure.salt)).then(|| erasure.salt.clone()));
            people.latest_until = Some(erasure.until);
            for ErasedPerson { pseudonym, digests } in &erasure.people {
                let person = Person {
                    pseudonym: pseudonym.clone(),
                    until: erasure.until,
                    is_named: erasure.text_before.is_none(),
                };
                digests
                    .iter()
                    .for_each(|&it| people.by_digest.entry(it).or_default().push(person.clone()));
            }
        }
        people
    }

    pub fn is_empty(&self) -> bool {
        self.by_digest.is_empty()
    }

    fn all_with(&self, kind: Kind, value: &str) -> impl Iterator<Item = &Person> {
        self.salts
            .iter()
            .filter_map(move |salt| self.by_digest.get(&digest(salt, kind, value)))
            .flatten()
    }

    /// Whether any of them still had their login then. What has no time is taken to be that old.
    pub(crate) fn reaches(&self, at: Option<UnixSeconds>) -> bool {
        self.latest_until.is_some() && at <= self.latest_until
    }

    fn at(&self, kind: Kind, value: &str, at: Option<UnixSeconds>) -> Option<&Person> {
        let found = self.reaches(at).then(|| self.all_with(kind, value))?;
        found.filter(|person| at <= Some(person.until)).min_by_key(|it| it.until)
    }

    pub fn with_login(&self, login: &str, at: Option<UnixSeconds>) -> Option<&Person> {
        self.at(Kind::Login, login, at)
    }

    pub fn last_with_login(&self, login: &str) -> Option<&Person> {
        self.all_with(Kind::Login, login).max_by_key(|it| it.until)
    }

    pub(crate) fn with_uid(&self, uid: &str, at: Option<UnixSeconds>) -> Option<&Person> {
        self.at(Kind::Uid, uid, at)
    }

    /// Another name for a person's own wckey, so that reports keep it apart from all others.
    pub(crate) fn for_wckey(&self, wckey: &str, at: Option<UnixSeconds>) -> Option<String> {
        let person = self.at(Kind::Wckey, wckey, at)?;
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
        (0..words.len()).any(|first| {
            let mut phrase = String::new();
            words[first..].iter().take(MOST_WORDS).any(|word| {
                phrase.extend([if phrase.is_empty() { "" } else { " " }, word]);
                self.all_with(Kind::Mention, &phrase)
                    .any(|it| at <= Some(it.until) && is_wanted(it))
            })
        })
    }
}
