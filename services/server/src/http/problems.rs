//! Errors as responses.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use sledger_api::{Error, Problem};

/// A handler's error, which is answered with a problem document.
pub struct Refusal(pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

pub fn document(error: &Error) -> String {
    format!("{}\n", serde_json::json!(Problem::of(error)))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(Problem::of(&self.0).status)
            .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, Problem::MEDIA_TYPE)], document(&self.0)).into_response()
    }
}
