//! What the journal holds: events, and the record of how they arrived.

use sledger_slurm::time::UnixSeconds;

use crate::{Event, HeartbeatChange, records};

records! {
    pub struct JournalEntry {
        pub received_at: UnixSeconds,
        pub import_number: Option<u32>,
        pub content: Content,
    }

    pub enum Content {
        #[serde(rename = "sledger.Event")]
        Event(Event),
        #[serde(rename = "sledger.ImportStarted")]
        ImportStarted(ImportStarted),
        #[serde(rename = "sledger.ImportFinished")]
        ImportFinished(ImportFinished),
        #[serde(rename = "sledger.RejectedRow")]
        Rejected(RejectedRow),
        #[serde(rename = "sledger.Repeated")]
        Repeated(Extent),
        #[serde(rename = "sledger.Progress")]
        Progress(Progress),
        #[serde(rename = "sledger.Offset")]
        Offset(Offset),
        #[serde(rename = "sledger.Gap")]
        Gap(Gap),
        #[serde(rename = "sledger.Quarantined")]
        Quarantined(Quarantined),
        #[serde(rename = "sledger.Released")]
        Released(Extent),
        #[serde(rename = "sledger.HeartbeatChange")]
        HeartbeatChange(HeartbeatChange),
    }

    #[derive(serde::Deserialize)]
    pub struct ImportStarted {
        pub file: String,
        pub format: String,
        pub timezone: String,
    }

    #[derive(Copy, Default, serde::Deserialize)]
    pub struct ImportFinished {
        pub jobs: u64,
        pub steps: u64,
        pub facts: u64,
        pub new: u64,
        pub already_known: u64,
        pub rejected: u64,
    }

    pub struct Progress {
        pub of: String,
        pub position: i64,
    }

    pub struct Offset {
        pub topic: String,
        pub partition: u32,
        pub topic_id: String,
        pub clusters: String,
        pub next: i64,
        pub leader_epoch: Option<i64>,
    }

    pub struct Gap {
        pub topic: String,
        pub clusters: String,
        pub message: String,
    }

    pub struct Quarantined {
        pub topic: String,
        pub partition: u32,
        pub offset: i64,
        pub payload: Box<[u8]>,
        pub reason: String,
    }

    pub struct RejectedRow {
        pub line: u64,
        pub text: String,
        pub reason: String,
    }

    /// Consecutive entries: a range of bytes in one decompressed block of the journal.
    #[derive(Copy, serde::Deserialize)]
    pub struct Extent {
        pub block: u64,
        pub start: u32,
        pub end: u32,
    }
}

impl std::ops::AddAssign for ImportFinished {
    fn add_assign(&mut self, more: Self) {
        self.jobs += more.jobs;
        self.steps += more.steps;
        self.facts += more.facts;
        self.new += more.new;
        self.already_known += more.already_known;
        self.rejected += more.rejected;
    }
}

impl Extent {
    /// Extends this extent over `next` if that follows directly. Returns whether it did.
    pub fn absorb(&mut self, next: Self) -> bool {
        let follows = self.block == next.block && self.end == next.start;
        if follows {
            self.end = next.end;
        }
        follows
    }

    pub fn contains(self, inner: Self) -> bool {
        self.block == inner.block && self.start <= inner.start && inner.end <= self.end
    }
}
