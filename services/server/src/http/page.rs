//! The dashboard's files. They hold no data: the page asks the API.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::server::Server;

macro_rules! asset {
    ($name:literal, $media_type:expr) => {
        (concat!("/", $name), $media_type, include_str!(concat!("../../page/", $name)))
    };
}

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 10] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/chart.js", SCRIPT, include_str!(env!("CHART_JS"))),
    asset!("icon.svg", "image/svg+xml"),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("main.js", SCRIPT),
    asset!("view.js", SCRIPT),
    asset!("elements.js", SCRIPT),
    asset!("charts.js", SCRIPT),
    asset!("panels.js", SCRIPT),
    asset!("job.js", SCRIPT),
];

pub fn routes() -> Router<Arc<Server>> {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, media_type)], content)))
    })
}
