//! What the agent and the server share: their configuration, logs and way of stopping.

pub mod config;
mod log;
mod stop;

pub use config::{Config, ConfigError};
pub use log::{Trouble, start_logging};
pub use stop::Stop;
