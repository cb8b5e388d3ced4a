//! The console's files. Any path that is not one of them is a page of the app.

use std::{borrow::Cow, path::Path};

use axum::response::{IntoResponse, Response};
use http::{StatusCode, Uri, header};

#[derive(rust_embed::Embed)]
#[folder = "$OUT_DIR/console/dist"]
struct Embedded;

/// The terminal sets styles from script. Scripts themselves come only from here.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

const MISSING: &str = "This build of Keelward has no console, because npm was not on PATH. Install Node.js and build again.\n\
    The API, the gateway and the command line work without it.\n";

fn file(folder: Option<&Path>, name: &str) -> Option<Cow<'static, [u8]>> {
    match folder {
        Some(_) if name.split('/').any(|part| part.is_empty() || part.starts_with('.')) => None,
        Some(folder) => std::fs::read(folder.join(name)).ok().map(Into::into),
        None => Embedded::get(name).map(|file| file.data),
    }
}

pub fn serve(folder: Option<&Path>, uri: &Uri) -> Response {
    let asked = uri.path().trim_start_matches('/');
    // Vite puts a hash in each of these names.
    let is_asset = asked.starts_with("assets/");
    let mut candidates = [Some(asked), (!is_asset).then_some("index.html")].into_iter().flatten();
    let Some((name, bytes)) = candidates.find_map(|name| Some((name, file(folder, name)?))) else {
        return if is_asset { StatusCode::NOT_FOUND.into_response() } else { MISSING.into_response() };
    };
    let content_type = mime_guess::from_path(name).first_or_octet_stream();
    let headers = [
        (header::CONTENT_TYPE, content_type.as_ref()),
        (header::CACHE_CONTROL, if is_asset { "public, max-age=31536000, immutable" } else { "no-cache" }),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, bytes).into_response()
}
