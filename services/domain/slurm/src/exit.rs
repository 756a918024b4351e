//! How a job or step ended: a status as wait(2) gives it.

use std::fmt;

use crate::{NO_VAL, digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// No status was reported, as after a node's failure.
    Unreported,
    Code(u8),
    Signal(u8),
}

impl Exit {
    pub fn from_wait_status(status: u32) -> Self {
        let [signal, code, ..] = status.to_le_bytes();
        match signal & 0x7f {
            _ if status == NO_VAL => Self::Unreported,
            0 => Self::Code(code),
            signal => Self::Signal(signal),
        }
    }

    pub fn wait_status(self) -> u32 {
        match self {
            Self::Unreported => NO_VAL,
            Self::Code(code) => u32::from(code) << 8,
            Self::Signal(signal) => signal.into(),
        }
    }

    /// Reads sacct's `code:signal`.
    pub fn parse(text: &str) -> Option<Self> {
        let (code, signal) = text.split_once(':')?;
        Some(match digits(signal)? {
            0 => Self::Code(digits(code)?),
            signal => Self::Signal(signal),
        })
    }

    /// Whether `code:signal` loses nothing. It does for `Unreported`, which is printed like a
    /// success.
    pub fn is_told_by_its_text(self) -> bool {
        self != Self::Unreported
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreported => f.write_str("0:0"),
            Self::Code(code) => write!(f, "{code}:0"),
            Self::Signal(signal) => write!(f, "0:{signal}"),
        }
    }
}
