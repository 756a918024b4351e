//! One seed's ledger on a disk of its own, with what it has acknowledged.

use std::fs::{self, File};
use std::io;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;

use super::model::{self, Books, Charge};
use crate::kafka::output_of;
use crate::support::{Ledger, Ran};

/// A command, and the charges that it sets.
pub struct Change {
    pub line: String,
    pub sets: Books,
    /// Whether it must happen whole or not at all.
    pub is_atomic: bool,
}

pub struct Trial {
    pub ledger: Ledger,
    pub random: Rng,
    /// How long a command takes here, roughly.
    pub pace: Duration,
    acknowledged: Books,
    next_id: u32,
}

impl Trial {
    /// Begins with an import, and perhaps a correction.
    pub fn new(seed: u64) -> Self {
        let ledger = Ledger::new();
        fs::create_dir(ledger.path("ledger")).unwrap();
        output_of(
            ledger.program("mount").args(["-t", "tmpfs", "-o", "size=64m", "faults", "ledger"]),
        );
        let (random, pace, acknowledged) = (Rng::with_seed(seed), Duration::ZERO, Books::new());
        let mut trial = Self { ledger, random, pace, acknowledged, next_id: 1 };
        let (first, began) = (trial.import(), Instant::now());
        trial.apply(&first);
        trial.pace = began.elapsed();
        if trial.random.u8(..3) == 0 {
            let correction = trial.correction();
            trial.apply(&correction);
        }
        trial
    }

    pub fn import(&mut self) -> Change {
        let (mut line, mut sets) = ("import --cluster lab".to_owned(), Books::new());
        for _ in 0..self.random.u8(1..4) {
            let ids = self.next_id..self.next_id + self.random.u32(10..700);
            let (dump, books) = model::make_up(ids.clone(), &mut self.random);
            self.ledger.write(&ids.start.to_string(), dump);
            line += &format!(" {}", ids.start);
            sets.extend(books);
            self.next_id = ids.end;
        }
        Change { line, sets, is_atomic: false }
    }

    pub fn correction(&mut self) -> Change {
        let charged = self.acknowledged.iter().filter(|(_, charge)| charge.cpu_s > 0);
        let mut sets: Books = self
            .random
            .choose_multiple(charged, 3)
            .into_iter()
            .map(|(id, it)| (*id, it.clone()))
            .collect();
        let line = if self.random.bool() {
            sets.values_mut().for_each(|charge| (charge.cpu_s, charge.gpu_s) = (0, 0));
            format!("correct refund {} --reason test", sets.keys().join(" "))
        } else {
            let (id, charge) = sets.pop_first().unwrap();
            let account = format!("other{}", self.random.u32(..));
            let line = format!("correct job {id} --set account={account} --new --reason test");
            sets = [(id, Charge { account, ..charge })].into();
            line
        };
        Change { line, sets, is_atomic: true }
    }

    pub fn replay(&mut self) -> Change {
        Change { line: "replay".into(), sets: Books::new(), is_atomic: true }
    }

    /// Of a user who has not been erased yet.
    pub fn erasure(&mut self) -> Change {
        let user = self.ledger.sql("SELECT max(user_name) FROM jobs").remove(0);
        Change {
            line: format!("forget {user} --reason test --yes"),
            sets: Books::new(),
            is_atomic: true,
        }
    }

    /// Each erasure on record has all of one user's jobs, and nothing else is left of an attempt.
    pub fn assert_erasures_are_whole(&self) {
        let query = "SELECT count(DISTINCT user_name), count(DISTINCT user_name) FILTER (user_name LIKE 'erased-%') \
            - (SELECT count(*) FROM erasures) FROM jobs";
        assert_eq!(self.ledger.sql(query), [format!("{},0", model::USERS)]);
        let names =
            fs::read_dir(self.ledger.path("ledger")).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(names.sorted().collect_vec(), ["journal", "locks", "store.duckdb"]);
    }

    pub fn any_change(&mut self) -> Change {
        [Self::import, Self::correction, Self::replay][self.random.usize(..3)](self)
    }

    pub fn start(&self, change: &Change) -> Child {
        let mut command = self.ledger.command(&change.line);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn apply(&mut self, change: &Change) {
        self.ledger.ok(&change.line);
        self.acknowledge(change);
    }

    pub fn acknowledge(&mut self, change: &Change) {
        self.acknowledged.extend(change.sets.clone());
    }

    /// After `change` was cut off, each job is as it was or as it was to be. Gives whether all of
    /// it has happened.
    pub fn assert_between(&self, change: &Change) -> bool {
        let found = model::read(&self.ledger).unwrap().books;
        for id in self.acknowledged.keys().chain(found.keys()) {
            let (is, was) = (found.get(id), self.acknowledged.get(id));
            assert!(
                is == was || is.is_some() && is == change.sets.get(id),
                "{id}: {was:?} is now {is:?}"
            );
        }
        let has_happened = change.sets.iter().all(|(id, charge)| found.get(id) == Some(charge));
        assert!(!change.is_atomic || has_happened || found == self.acknowledged, "half is done");
        has_happened
    }

    /// Does what a user would after a command was cut off.
    pub fn finish(&mut self, change: &Change) {
        if self.assert_between(change) && change.is_atomic {
            return self.acknowledge(change);
        }
        self.apply(change);
    }

    /// Gives the message if the ledger does not answer.
    pub fn is_exact(&self) -> Result<bool, String> {
        let found = model::read(&self.ledger)?;
        Ok(found.books == self.acknowledged && found.steps == self.acknowledged.len())
    }

    /// Leaves only so many bytes free, until `free_disk`.
    pub fn fill_disk(&self, free_bytes: u64) {
        let mut ballast = File::create(self.ledger.path("ledger/ballast")).unwrap();
        let full = io::copy(&mut io::repeat(0), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), io::ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len() - free_bytes).unwrap();
    }

    pub fn free_disk(&self) {
        fs::remove_file(self.ledger.path("ledger/ballast")).unwrap();
    }

    pub fn edit(&mut self, file: &str, edit: impl FnOnce(&mut Vec<u8>, &mut Rng)) {
        let mut bytes = fs::read(self.ledger.path(file)).unwrap();
        edit(&mut bytes, &mut self.random);
        self.ledger.write(file, bytes);
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.ledger.path("ledger")).output();
    }
}

pub fn outcome(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}
