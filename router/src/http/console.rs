//! The web console's files. They hold no data: the page asks the JSON API, with its visitor's token.

use axum::routing::get;
use http::header;

use crate::path::CallPath;

/// Trusted Types with no policy make the browser refuse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($media_type:literal: $($name:literal)*;)*) => {
        &[$($((concat!("/console/", $name), $media_type, include_str!(concat!("console/", $name))),)*)*]
    };
}

const PAGE: (&str, &str, &str) = ("/", "text/html; charset=utf-8", include_str!("console/index.html"));
const FILES: &[(&str, &str, &str)] = files! {
    "text/css; charset=utf-8": "style.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8": "app.js" "api.js" "dom.js" "form.js" "graph.js" "approvals.js" "catalogue.js"
        "health.js" "plans.js" "playground.js" "rollouts.js" "runs.js" "workers.js";
};

pub(super) fn routes() -> axum::Router<CallPath> {
    FILES.iter().chain([&PAGE]).fold(axum::Router::new(), |routes, &(path, media_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get(move || std::future::ready((headers, text))))
    })
}
