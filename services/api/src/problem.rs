//! An error as HTTP has it: a problem document of RFC 9457.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::error::{Error, ErrorClass};

/// Why a request was not answered. Each kind has further members of its own, such as `job` or `cluster`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// `urn:sledger:error:`, and then the kind.
    #[serde(rename = "type")]
    pub type_uri: String,
    /// The same for every problem of this kind.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// What is wrong, for people to read.
    pub detail: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// A code that does not change between releases, such as `unknown-job`.
    pub kind: String,
    #[serde(flatten)]
    pub values: HashMap<String, Value>,
}

impl Problem {
    pub const MEDIA_TYPE: &str = "application/problem+json";

    pub fn of(error: &Error) -> Self {
        let mut values: HashMap<String, Value> =
            serde_json::from_value(json!(error)).unwrap_or_default();
        values.remove("kind");
        Self {
            type_uri: format!("urn:sledger:error:{}", error.kind()),
            title: error.kind().replace('-', " "),
            status: status_of(error),
            detail: error.to_string(),
            hint: error.hint(),
            kind: error.kind().into(),
            values,
        }
    }
}

fn status_of(error: &Error) -> u16 {
    match (error, error.class()) {
        (Error::WrongMethod, _) => 405,
        (Error::RequestTimedOut, _) => 408,
        (Error::RequestTooLarge { .. }, _) => 413,
        (Error::ServerFull { .. }, _) => 503,
        (_, ErrorClass::WrongRequest) => 400,
        (_, ErrorClass::NotSignedIn) => 401,
        (_, ErrorClass::Forbidden) => 403,
        (_, ErrorClass::NotFound) => 404,
        (_, ErrorClass::Conflict) => 409,
        (_, ErrorClass::Unanswerable) => 422,
        (_, ErrorClass::Busy) => 429,
        (_, ErrorClass::Failure) => 500,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_has_the_members_of_the_standard_and_the_errors_values() {
        let error = Error::UnknownImport { import: 7 };

        let document = json!(Problem::of(&error));

        let expected = json!({
            "type": "urn:sledger:error:unknown-import",
            "title": "unknown import",
            "status": 404,
            "detail": "there is no import 7",
            "hint": "`sledger status` lists them",
            "kind": "unknown-import",
            "import": 7,
        });
        assert_eq!(document, expected);
        assert_eq!(serde_json::from_value::<Error>(document).unwrap(), error);
    }
}
