//! What the agent and the server share: their configuration, logs, manuals and way of stopping.

pub mod config;
mod config_file;
mod generate;
mod log;
pub mod privacy;
mod stop;
mod zone;

pub use config::{Config, ConfigError};
pub use config_file::ConfigFile;
pub use generate::Generate;
pub use log::{Outage, start_logging};
pub use stop::Stop;
pub use zone::local_zone;
