//! Giving a kind to whatever has gone wrong below the service.

use std::io;

use sledger_api::{Error, ErrorClass};
use sledger_collector::saved::UsageError;
use sledger_daemon::ConfigError;
use sledger_ledger::LedgerError;
use sledger_query::{ReportSize, ReportTooLarge};
use sledger_store::StoreError;
use sledger_words::with_hint;

/// DuckDB reports a full disk only in words, which are the system's.
const SIGNS_OF_A_FULL_DISK: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

pub fn classify(error: anyhow::Error) -> Error {
    let message = format!("{error:#}");
    // What a message says of where it happened, such as a file's name, must not be lost.
    let has_context = error.chain().nth(1).is_some();
    match typed(&error) {
        Some(typed @ (Error::OutputClosed | Error::StoreDamaged { .. })) => typed,
        Some(typed) if !has_context || typed.class() == ErrorClass::Forbidden => typed,
        Some(typed) if typed.class() == ErrorClass::WrongRequest => {
            Error::wrong_usage(with_hint(message, typed.hint()))
        }
        Some(typed) => Error::failed(with_hint(message, typed.hint())),
        None if error.is::<UsageError>() || error.is::<ConfigError>() => {
            Error::WrongUsage { message }
        }
        None if SIGNS_OF_A_FULL_DISK.iter().any(|sign| message.contains(sign)) => {
            Error::DiskFull { message }
        }
        None => Error::Failed { message },
    }
}

fn typed(error: &anyhow::Error) -> Option<Error> {
    let store_error = match error.downcast_ref() {
        Some(LedgerError::NotFound(dir)) => {
            return Some(Error::NoLedger { folder: dir.display().to_string() });
        }
        Some(LedgerError::Served(dir)) => {
            return Some(Error::LedgerIsServed { folder: dir.display().to_string() });
        }
        Some(LedgerError::Store(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    match store_error {
        Some(StoreError::Damaged(cause)) => Some(Error::StoreDamaged { cause: cause.clone() }),
        Some(StoreError::Output(error)) => of_output(error),
        _ => error.downcast_ref().cloned().or_else(|| of_output(error.downcast_ref()?)),
    }
}

fn of_output(error: &io::Error) -> Option<Error> {
    if error.kind() == io::ErrorKind::BrokenPipe {
        return Some(Error::OutputClosed);
    }
    Some(match *error.get_ref()?.downcast_ref()? {
        ReportTooLarge { most, of: ReportSize::Rows } => Error::TooManyRows { most },
        ReportTooLarge { most, of: ReportSize::Periods } => Error::TooManyPeriods { most },
    })
}

/// Fails with every fault of a file, by line, or with the first of what was typed.
pub(crate) fn refuse_faults(
    file: Option<&str>,
    mut faults: Vec<(u64, Error)>,
) -> Result<(), Error> {
    faults.sort_by_key(|(line, _)| *line);
    match (file, faults.first()) {
        (_, None) => Ok(()),
        (None, Some((_, error))) => Err(error.clone()),
        (Some(file), Some(_)) => Err(Error::bad_file(
            file,
            faults.iter().map(|(line, error)| (*line, error.sentence())).collect(),
        )),
    }
}
