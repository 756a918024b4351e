//! Errors as PostgreSQL's clients take them, each with its SQLSTATE.

use pgwire::error::{ErrorInfo, PgWireError};
use sledger_api::Error;
use sledger_postgres::Unsupported;

const NOT_SUPPORTED: &str = "0A000";

pub fn failure(severity: &str, code: &str, message: impl ToString) -> PgWireError {
    PgWireError::UserError(Box::new(ErrorInfo::new(
        severity.into(),
        code.into(),
        message.to_string(),
    )))
}

pub fn of_query(error: &Error) -> PgWireError {
    // DuckDB begins each message with the class of its error.
    const CLASSES: [(&str, &str); 7] = [
        ("Parser Error", "42601"),
        ("Catalog Error: Table", "42P01"),
        ("Catalog Error", "42704"),
        ("Binder Error: Referenced column", "42703"),
        ("Binder Error", "42000"),
        ("Invalid Input Error: Division by zero", "22012"),
        (Unsupported::CLASS, NOT_SUPPORTED),
    ];
    let message = error.sentence().replace('\0', " ");
    let code = match error {
        Error::QueryTimedOut { .. } => "57014",
        _ => CLASSES
            .into_iter()
            .find(|(class, _)| message.starts_with(class))
            .map_or("22000", |(_, code)| code),
    };
    // The line that DuckDB would quote is of the rewritten query.
    let said = message
        .split_once("\n\nLINE ")
        .filter(|_| code != "42601")
        .map_or(&*message, |(said, _)| said);
    failure("ERROR", code, if code == "22012" { "division by zero" } else { said })
}

pub fn unsupported(why: Unsupported) -> PgWireError {
    failure("ERROR", NOT_SUPPORTED, why)
}
