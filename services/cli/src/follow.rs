//! Doing something again and again, until the process is stopped.

use std::time::Duration;

use sledger_api::{Clock, Error, Result};
use sledger_daemon::{Outage, Stop};

use crate::shell::Shell;

/// Gives `pass` a shell with the present time, after each pause. A failure is logged, and ends nothing.
pub fn follow(
    doing: &'static str,
    (stop, pause_s): (&Stop, u32),
    shell: &Shell,
    mut pass: impl FnMut(&Shell) -> Result<()>,
) -> Result<()> {
    let outage = Outage::new(doing);
    while !stop.is_asked() {
        let clock = Clock::real(shell.clock.zone().clone());
        match pass(&Shell { clock, has_one_command: false, ..shell.clone() }) {
            Ok(()) => outage.clear(),
            Err(Error::OutputClosed) => return Err(Error::OutputClosed),
            Err(_) if stop.is_asked() => {}
            Err(error) => outage.raise(error.sentence()),
        }
        stop.sleep(Duration::from_secs(pause_s.into()));
    }
    Ok(())
}
