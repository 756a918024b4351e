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

pub fn document(problem: &Problem) -> String {
    format!("{}\n", serde_json::json!(problem))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let problem = Problem::of(&self.0);
        let status =
            StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, Problem::MEDIA_TYPE)], document(&problem)).into_response()
    }
}
