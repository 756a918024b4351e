//! The time zone in which a program reads and shows times.

use jiff::tz::TimeZone;

#[derive(Debug, thiserror::Error)]
#[error("TZ is not a time zone such as Europe/Berlin: {0}")]
pub struct UnknownZone(jiff::Error);

/// The zone of TZ, or of this host.
pub fn local_zone() -> Result<TimeZone, UnknownZone> {
    match TimeZone::try_system() {
        Ok(zone) => Ok(zone),
        // A misspelt zone would shift every time that is read.
        Err(error) if std::env::var_os("TZ").is_some_and(|zone| !zone.is_empty()) => {
            Err(UnknownZone(error))
        }
        Err(_) => Ok(TimeZone::UTC),
    }
}
