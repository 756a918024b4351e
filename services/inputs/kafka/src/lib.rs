//! Producing events to Kafka, and consuming them.
//!
//! Delivery is at least once, and each event counts once because the ledger knows it by its
//! content. So there are no transactions, and no consumer group decides what is read: partitions
//! are assigned by hand, from the offsets that the journal holds.

mod client;
mod compaction;
mod consume;
mod decode;
mod positions;
mod produce;
mod raw;
mod registry;
mod survey;

pub use client::KafkaError;
pub use compaction::Compacted;
pub use consume::{Committer, Consumer, Delivery, Watch};
pub use decode::{Decoder, Refusal, Topics};
pub use produce::{PublishError, Publisher, topic_of};
