//! Gathering what corrections have said of one cluster's accounts or users.

use std::collections::HashMap;

use itertools::Itertools;
use sledger_events::Attribute;
use sledger_normalizer::{NameMap, Renames};
use sledger_rollup::Calendar;
use sledger_slurm::time::UnixSeconds;

use crate::{Since, Statements, key};

impl<'a> Statements<'a> {
    /// `values` come in the order in which they were set, and `names` renames their owners. Where
    /// two names have become one, the values of the former hold only until the other has its own.
    pub fn of(
        values: impl Iterator<Item = &'a Attribute>,
        names: &'a NameMap,
        renames: &'a Renames,
        calendar: &Calendar,
    ) -> Self {
        let dated =
            values.filter_map(|it| Some((it, it.valid_from.parse::<Since>().ok()?.on(calendar))));
        let dated = dated.collect_vec();
        let own = dated.iter().map(|(it, from)| ((it.name.as_str(), it.key.as_str()), *from));
        let first_own: HashMap<_, UnixSeconds> = own.into_grouping_map().min();
        let mut statements = Self::default();
        for (stated, from) in dated {
            let (name, key) = (names.of(&stated.name), stated.key.as_str());
            if name == stated.name || first_own.get(&(name, key)).is_none_or(|&first| from < first)
            {
                let value = stated.value.as_deref();
                statements.add(
                    name,
                    key,
                    from,
                    value.map(|it| if key == key::PI { renames.users.of(it) } else { it }),
                );
            }
        }
        statements
    }
}
