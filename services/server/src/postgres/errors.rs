//! Errors as PostgreSQL's clients take them, each with its SQLSTATE.

use pgwire::error::{ErrorInfo, PgWireError};
use sledger_api::Error;

pub fn failure(severity: &str, code: &str, message: impl ToString) -> PgWireError {
    PgWireError::UserError(Box::new(ErrorInfo::new(
        severity.into(),
        code.into(),
        message.to_string(),
    )))
}

pub fn of_query(error: &Error) -> PgWireError {
    // DuckDB begins each message with the class of its error.
    const CLASSES: [(&str, &str); 3] =
        [("Parser Error", "42601"), ("Catalog Error", "42704"), ("Binder Error", "42000")];
    let message = error.sentence().replace('\0', " ");
    let code = match error {
        Error::QueryTimedOut { .. } => "57014",
        _ => CLASSES
            .into_iter()
            .find(|(class, _)| message.starts_with(class))
            .map_or("22000", |(_, code)| code),
    };
    let hint = match message.contains("pg_catalog") {
        true => "\nThis is DuckDB: in place of \\d, use SHOW TABLES or DESCRIBE jobs.",
        false => "",
    };
    failure("ERROR", code, message + hint)
}
