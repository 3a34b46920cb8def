//! The stylesheets and scripts, compiled into the program.

use axum::{
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
};

use super::{Area, Path};
use crate::{
    Result,
    model::{error::OrNotFound, random},
};

macro_rules! files {
    ($($name:literal $(in $folder:literal)?),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../static/", $($folder,)? $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "base.css",
    "components.css",
    "insights.css", "room.css",
    "icon.svg",
    "device.js",
    "forms.js",
    "http.js",
    "idiomorph.js" in "vendor/",
    "import.js",
    "list.js",
    "live.js",
    "page.js",
    "paired.js",
    "paired.webmanifest",
    "push-worker.js",
    "passkeys.js",
    "refresh.js",
    "room.js",
    "steady.js", "taps.js", "times.js",
    "webmcp.js",
];
const OFFLINE_VERIFIER: (&str, &str) = ("verify.html", include_str!("../../verifier/verify.html"));

pub async fn serve(Path(name): Path<String>, request: HeaderMap) -> Result<Response> {
    let (_, text) = FILES.iter().chain([&OFFLINE_VERIFIER]).find(|(known, _)| *known == name).or_not_found("file")?;
    let (kind, disposition) = match name.rsplit('.').next() {
        Some("css") => ("text/css; charset=utf-8", "inline"),
        Some("js") => ("text/javascript; charset=utf-8", "inline"),
        Some("svg") => ("image/svg+xml", "inline"),
        Some("webmanifest") => ("application/manifest+json", "inline"),
        // The verifier is meant to be kept and opened from disk.
        _ => ("text/html; charset=utf-8", "attachment"),
    };
    let tag = format!("\"{}\"", random::hash(text).short());
    let is_known = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, disposition),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
        (HeaderName::from_static("service-worker-allowed"), Area::Paired.home()),
    ];
    Ok(if is_known { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, *text).into_response() })
}
