//! The names of clusters, accounts and users. Each has its own type, so that one cannot be passed
//! for another, and so that letter case is treated everywhere as Slurm treats it.

use std::borrow::Borrow;
use std::convert::Infallible;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $normalize:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(String);

        impl $name {
            /// From a name as someone has typed it.
            pub fn new(text: &str) -> Self {
                Self($normalize(text.trim()))
            }

            /// From a name that the ledger already has, which must not be changed.
            pub fn as_stored<T: Into<String>>(text: T) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Infallible;

            fn from_str(text: &str) -> Result<Self, Infallible> {
                Ok(Self::new(text))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map(|text| Self::new(&text))
            }
        }
    };
}

name! {
    /// Slurm keeps it in lower case.
    ClusterName, str::to_lowercase
}

name! {
    /// Slurm keeps it in lower case.
    AccountName, str::to_lowercase
}

name! {
    /// A login, in which letter case matters.
    UserName, str::to_owned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_matters_only_in_a_login() {
        assert_eq!(ClusterName::new("West"), ClusterName::new("west"));
        assert_eq!(AccountName::new(" PHYSICS"), AccountName::new("physics"));
        assert_ne!(UserName::new("Ana"), UserName::new("ana"));
    }
}
