//! What a ledger knows a person by, and the digests that an erasure keeps of that.

use itertools::Itertools;
use sha2::{Digest, Sha256};
use sledger_events::ErasedPerson;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Login,
    /// The login as it may stand in free text, in any case.
    Mention,
    Uid,
    Wckey,
}

pub(crate) fn digest(salt: &str, kind: Kind, value: &str) -> i64 {
    let word = ["login", "mention", "uid", "wckey"][kind as usize];
    let hash = Sha256::new().chain_update(salt).chain_update(word).chain_update(value).finalize();
    hash[..8].iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}

/// For a name or a number that is someone else's on other clusters.
pub(crate) fn on(cluster: &str, value: &str) -> String {
    format!("{cluster} {value}")
}

#[derive(Clone, Debug, Default)]
pub struct Identifiers {
    pub login: String,
    /// If it is theirs on only some.
    pub clusters: Option<Vec<String>>,
    /// Each with its cluster.
    pub uids: Vec<(String, u32)>,
    /// Those that no one else has used.
    pub wckeys: Vec<String>,
    pub first_run: Option<String>,
}

impl Identifiers {
    pub fn erased_as(&self, pseudonym: String, salt: &str) -> ErasedPerson {
        let mut all = match &self.clusters {
            Some(clusters) => {
                clusters.iter().map(|it| (Kind::Login, on(it, &self.login))).collect()
            }
            None => vec![
                (Kind::Login, self.login.clone()),
                (Kind::Mention, as_words(&self.login).join(" ")),
            ],
        };
        all.extend(
            self.uids.iter().map(|(cluster, uid)| (Kind::Uid, on(cluster, &uid.to_string()))),
        );
        all.extend(self.wckeys.iter().map(|wckey| (Kind::Wckey, wckey.clone())));
        let digests = all.iter().map(|(kind, value)| digest(salt, *kind, value)).sorted().collect();
        ErasedPerson { pseudonym, digests, first_run: self.first_run.clone() }
    }
}

pub(crate) fn as_words(text: &str) -> Vec<String> {
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    words.map(str::to_lowercase).collect()
}

/// Whether some text has a name as whole words, as `/home/Ada/run` has ada, and `adam` has not.
pub fn mentions(text: &str, name: &str) -> bool {
    let name = as_words(name);
    !name.is_empty() && as_words(text).windows(name.len()).any(|words| words == name)
}

/// Whether it has any one word of a full name, other than an initial or a particle.
pub fn mentions_part(text: &str, full_name: &str) -> bool {
    !full_name.contains('@')
        && as_words(full_name).iter().any(|word| word.chars().count() > 3 && mentions(text, word))
}
