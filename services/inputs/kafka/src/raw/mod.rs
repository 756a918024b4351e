//! What librdkafka can tell and rdkafka does not wrap. All of the crate's unsafe code is here.

#![allow(unsafe_code)]

mod describe;

pub use describe::{Setting, topic_id, topic_setting};
use rdkafka::bindings::rd_kafka_message_leader_epoch;
use rdkafka::message::BorrowedMessage;

/// The epoch of the leader that first stored a message. Formats before Kafka 0.11 have none.
pub fn leader_epoch(message: &BorrowedMessage<'_>) -> Option<i64> {
    // SAFETY: the pointer is valid while the message is borrowed, and the call only reads.
    let epoch = unsafe { rd_kafka_message_leader_epoch(message.ptr()) };
    (epoch >= 0).then_some(epoch.into())
}
