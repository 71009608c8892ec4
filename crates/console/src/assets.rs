//! The pages, as `cargo xtask console` built them.

use axum::{Router, http::header, routing::get};
use headcount_transport::InProcess;

const ASSETS: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("../web/dist/index.html")),
    ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("../web/dist/app.js")),
    ("/assets/app.css", "text/css; charset=utf-8", include_str!("../web/dist/app.css")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../web/dist/icon.svg")),
    ("/assets/licenses.txt", "text/plain; charset=utf-8", include_str!("../web/dist/licenses.txt")),
];

pub fn router() -> Router<InProcess> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, media, text)| {
        router.route(path, get(([(header::CONTENT_TYPE, media)], text)))
    })
}
