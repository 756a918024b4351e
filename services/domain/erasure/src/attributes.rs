//! Which of a user's attributes say who they are.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sledger_events::{Action, Attribute, Owner, SetAttributes};
use sledger_normalizer::Corrections;
use sledger_organisation::key;

use crate::People;

/// Whatever their values are. Of any other key, a value is personal if only one user has it.
const PERSONAL: [&str; 3] = [key::NAME, key::ADDRESS, "email"];

#[derive(Default)]
pub struct Attributes {
    /// Of each key and value.
    holders: HashMap<(String, String), BTreeSet<String>>,
    /// The erased people's names and addresses, which are known only until the journal is rewritten.
    pub(crate) other_names: Vec<String>,
}

impl Attributes {
    pub fn of(corrections: &Corrections, people: &People) -> Self {
        let mut all = Self::default();
        for issued in corrections.all() {
            let Action::SetAttributes(SetAttributes { of: Owner::User, values }) =
                &issued.correction.action
            else {
                continue;
            };
            for Attribute { name, key, value, .. } in values {
                let Some(value) = value else { continue };
                all.holders.entry((key.clone(), value.clone())).or_default().insert(name.clone());
                if PERSONAL.contains(&key.as_str())
                    && people.with_login(name, Some(issued.issued_at)).is_some()
                {
                    all.other_names.push(value.clone());
                }
            }
        }
        all
    }

    pub(crate) fn is_personal(&self, key: &str, value: &str) -> bool {
        let holders = self.holders.get(&(key.into(), value.into()));
        PERSONAL.contains(&key) || holders.is_none_or(|it| it.len() < 2)
    }
}
