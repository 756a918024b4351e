//! The record that personal data was removed.

use sledger_slurm::time::UnixSeconds;

use crate::records;

records! {
    pub struct Erasure {
        pub author: String,
        pub reason: String,
        pub text_before: Option<UnixSeconds>,
        pub until: UnixSeconds,
        pub salt: String,
        pub people: Vec<ErasedPerson>,
    }

    pub struct ErasedPerson {
        pub pseudonym: String,
        pub digests: Vec<i64>,
        pub first_run: Option<String>,
    }
}
