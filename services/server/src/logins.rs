//! The short-lived tokens that a server has given out. It keeps only their digests, until it stops.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sledger_api::Identity;

/// A further login ends that user's oldest.
const LOGINS_OF_A_USER: usize = 32;

struct Login {
    digest: String,
    identity: Identity,
    began: Instant,
}

pub struct Logins {
    pub lifetime: Duration,
    oldest_first: Mutex<VecDeque<Login>>,
}

impl Logins {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, oldest_first: Mutex::default() }
    }

    pub fn add(&self, digest: String, identity: Identity) {
        let mut logins = self.oldest_first.lock();
        logins.retain(|login| login.began.elapsed() < self.lifetime);
        let is_theirs = |login: &Login| login.identity.login == identity.login;
        if logins.iter().filter(|login| is_theirs(login)).count() >= LOGINS_OF_A_USER {
            logins.iter().position(is_theirs).and_then(|oldest| logins.remove(oldest));
        }
        logins.push_back(Login { digest, identity, began: Instant::now() });
    }

    pub fn remove(&self, digest: &str) {
        self.oldest_first.lock().retain(|login| login.digest != digest);
    }

    pub fn find(&self, digest: &str) -> Option<Identity> {
        let logins = self.oldest_first.lock();
        let login = logins.iter().find(|login| login.digest == digest)?;
        (login.began.elapsed() < self.lifetime).then(|| login.identity.clone())
    }
}

#[cfg(test)]
mod tests {
    use sledger_api::{KnownBy, Role};

    use super::*;

    fn user(login: &str) -> Identity {
        Identity { login: login.parse().unwrap(), role: Role::User, known_by: KnownBy::Token }
    }

    #[test]
    fn many_logins_of_one_user_end_only_their_own_oldest() {
        let logins = Logins::new(Duration::from_secs(3600));
        logins.add("ben".into(), user("ben"));

        (0..=LOGINS_OF_A_USER).for_each(|number| logins.add(number.to_string(), user("ana")));

        assert_eq!(
            ["ben", "0", "1"].map(|digest| logins.find(digest).is_some()),
            [true, false, true]
        );
    }

    #[test]
    fn a_login_ends_with_its_lifetime() {
        let logins = Logins::new(Duration::ZERO);

        logins.add("ana".into(), user("ana"));

        assert!(logins.find("ana").is_none());
    }
}
