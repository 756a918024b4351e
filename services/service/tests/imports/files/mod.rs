//! Files as users have them: no usage is lost, doubled or invented.

mod damaged;
mod histories;
mod identity;
mod impossible;
mod lines;
mod quantities;
mod respelled;
mod upgrade;

use std::fs;

use crate::support::{Ledger, Ran, fixture};

fn text(file: &str) -> String {
    fs::read_to_string(fixture(&format!("files/{file}"))).unwrap()
}

impl Ledger {
    fn import_file(&self, file: &str, options: &str) -> Ran {
        self.pipe(&format!("import - {options}"), text(file))
    }

    /// A ledger of the cluster `c`, with each file imported in turn.
    #[track_caller]
    fn of_files(files: &[&str]) -> Self {
        let ledger = Self::new();
        for file in files {
            ledger.import_file(file, "--cluster c").succeeded();
        }
        ledger
    }

    /// One column of `report usage`.
    #[track_caller]
    fn usage(&self, column: &str, options: &str) -> String {
        let report = self.ok(&format!("report usage {options} --format csv"));
        let mut lines = report.lines().map(|line| line.split(','));
        let mut cells = lines.next().unwrap().zip(lines.next().unwrap());
        cells.find(|(name, _)| *name == column).unwrap().1.to_owned()
    }

    /// Tries to close March, beside one sound job of a CPU-hour, at 1 for a CPU-hour.
    fn close_march(&self) -> Ran {
        self.import_file("other.psv", "--cluster c").succeeded();
        self.ok("rate set cpu=1 --from 2025-01-01 --reason list");
        self.run("close 2025-03 --dry-run")
    }
}

impl Ran {
    /// The codes of the doubts for which a closing was refused.
    #[track_caller]
    fn doubts(&self) -> Vec<&str> {
        assert_eq!(self.status, 1, "{self:?}");
        self.err
            .lines()
            .filter_map(|line| Some(line.split_once('[')?.1.split_once("] ")?.0))
            .collect()
    }
}
