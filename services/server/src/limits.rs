//! How much of a server one caller may take up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sledger_api::{Error, Identity, Result, Role};
use sledger_client::frames::MOST_FRAME_BYTES;
use sledger_slurm::names::UserName;

/// A caller who reads nothing for this long is taken to have gone.
pub const LONGEST_STALL: Duration = Duration::from_secs(600);
/// So that no user takes up a whole listener. The portal asks for a dozen things at once.
const CALLS_OF_A_USER: usize = 16;
const CALLS_OF_ANYONE_ELSE: usize = 64;
const SESSIONS_OF_A_CALLER: usize = 64;

/// A bound on what the server reads before it knows what is asked.
pub fn most_request_bytes(identity: &Identity) -> usize {
    match identity.role {
        Role::User => 1 << 20,
        Role::Analyst => 16 << 20,
        Role::Operator => MOST_FRAME_BYTES,
    }
}

/// Counts the calls, or the sessions, that each caller has going.
#[derive(Default)]
pub struct PerCaller(Mutex<HashMap<UserName, Arc<()>>>);

/// A call or a session counts for as long as this is held.
pub type Counted = Arc<Arc<()>>;

impl PerCaller {
    pub fn count_call(&self, Identity { login, role, .. }: &Identity) -> Result<Counted> {
        let most = if *role == Role::User { CALLS_OF_A_USER } else { CALLS_OF_ANYONE_ELSE };
        self.count(login, most).ok_or_else(|| Error::TooManyCalls { login: login.clone(), most })
    }

    pub fn count_session(&self, Identity { login, .. }: &Identity) -> Result<Counted> {
        let most = SESSIONS_OF_A_CALLER;
        self.count(login, most).ok_or_else(|| Error::TooManySessions { login: login.clone(), most })
    }

    fn count(&self, login: &UserName, most: usize) -> Option<Counted> {
        let mut counts = self.0.lock();
        counts.retain(|_, held| Arc::strong_count(held) > 1);
        let held = counts.entry(login.clone()).or_default();
        (Arc::strong_count(held) <= most).then(|| Arc::new(held.clone()))
    }
}
