//! The portal's files. They hold no data: the page asks the API.

use axum::extract::Path;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use sledger_api::Error;

use super::problems::Refusal;

pub async fn page() -> Html<&'static str> {
    Html(sledger_portal::PAGE)
}

pub async fn asset(Path(name): Path<String>) -> Result<Response, Refusal> {
    let asset =
        sledger_portal::ASSETS.iter().find(|it| it.name == name).ok_or(Error::UnknownRoute)?;
    // The page asks for each with a digest of its content.
    let caching = (header::CACHE_CONTROL, "max-age=31536000, immutable");
    Ok(([(header::CONTENT_TYPE, asset.media_type), caching], asset.content).into_response())
}
