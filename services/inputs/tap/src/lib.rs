//! What a controller tells slurmdbd, turned into events.
//!
//! A `Conversation` follows one connection, and gives the messages that slurmdbd accepted. A
//! `Decoder` turns those into events. Neither has a socket, a file or a clock.

mod conversation;
mod decode;
mod facts;
mod frames;
mod job;
mod layouts;
mod step;
#[cfg(test)]
mod tests;
mod wire;

pub use conversation::{Accepted, Conversation};
pub use decode::Decoder;
pub use frames::{Budget, LONGEST_FRAME};

/// Why messages were forwarded, and not recorded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Miss {
    #[error(
        "a connection cannot be recorded: it is not Slurm's protocol, or is encrypted by TLSType"
    )]
    Foreign,
    #[error("protocol version {0:#06x} cannot be decoded: the tap supports Slurm 22.05 to 26.05")]
    Version(u16),
    #[error("a message of {0} bytes is too long to decode")]
    Oversized(usize),
    #[error("a message of type {kind} cannot be decoded: {reason}")]
    Undecodable { kind: u16, reason: String },
}
