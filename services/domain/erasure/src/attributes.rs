//! Which of a user's attributes say who they are.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sledger_events::{Action, Attribute, Owner, SetAttributes};
use sledger_organisation::key;
use sledger_slurm::time::UnixSeconds;

use crate::{PSEUDONYM_PREFIX, People};

/// Whatever their values are. Of any other key, a value is personal if only one user has it.
pub const PERSONAL_KEYS: [&str; 3] = [key::NAME, key::ADDRESS, "email"];

#[derive(Default)]
pub struct Attributes {
    /// Of each key and value.
    holders: HashMap<(String, String), BTreeSet<String>>,
    /// The erased people's names and addresses, which no ledger keeps. They come from what is being erased.
    pub(crate) other_names: BTreeSet<String>,
}

impl Attributes {
    pub fn learn(
        &mut self,
        action: &Action,
        (cluster, issued_at): (&str, Option<UnixSeconds>),
        people: &People,
    ) {
        let Action::SetAttributes(SetAttributes { of: Owner::User, values }) = action else {
            return;
        };
        for Attribute { name, key, value, .. } in values {
            let Some(value) = value.as_ref().filter(|it| !it.starts_with(PSEUDONYM_PREFIX)) else {
                continue;
            };
            let person = people.with_login(cluster, name, issued_at);
            let holder = person.map_or(name, |it| &it.pseudonym);
            self.holders.entry((key.clone(), value.clone())).or_default().insert(holder.clone());
            if person.is_some() && PERSONAL_KEYS.contains(&key.as_str()) {
                self.other_names.insert(value.clone());
            }
        }
    }

    pub(crate) fn is_personal(&self, key: &str, value: &str) -> bool {
        let holders = self.holders.get(&(key.into(), value.into()));
        PERSONAL_KEYS.contains(&key) || holders.is_none_or(|it| it.len() < 2)
    }
}
