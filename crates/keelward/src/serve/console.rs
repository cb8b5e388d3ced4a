//! The console's files. Any path that is not one of them is a page of the app.

use std::{borrow::Cow, path::Path};

use axum::response::{IntoResponse, Response};
use http::{StatusCode, Uri, header};

/// The console as it was built with this binary. It has no files if npm was missing then.
#[derive(rust_embed::Embed)]
#[folder = "$OUT_DIR/console/dist"]
struct Embedded;

/// The terminal sets styles from script. Scripts themselves come only from here.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

const NO_CONSOLE: &str = "This build of Keelward has no console, because npm was not on PATH. Install Node.js and build again.\n\
    The API, the gateway and the command line work without it.\n";

/// The page that starts the app.
const INDEX: &str = "index.html";
const CACHE_FOR_EVER: &str = "public, max-age=31536000, immutable";
const CHECK_BEFORE_REUSE: &str = "no-cache";

/// Answers a request for the console, from `folder` if there is one, and otherwise from the binary.
pub fn serve(folder: Option<&Path>, uri: &Uri) -> Response {
    let name = uri.path().trim_start_matches('/');
    // Vite puts a hash of the content in the name of each asset, so an asset never changes.
    if name.starts_with("assets/") {
        return match read_file(folder, name) {
            Some(content) => file_response(name, content, CACHE_FOR_EVER),
            None => StatusCode::NOT_FOUND.into_response(),
        };
    }
    if let Some(content) = read_file(folder, name) {
        return file_response(name, content, CHECK_BEFORE_REUSE);
    }
    match read_file(folder, INDEX) {
        Some(content) => file_response(INDEX, content, CHECK_BEFORE_REUSE),
        None => NO_CONSOLE.into_response(),
    }
}

fn read_file(folder: Option<&Path>, name: &str) -> Option<Cow<'static, [u8]>> {
    let Some(folder) = folder else { return Embedded::get(name).map(|file| file.data) };
    // The name is the client's. It must not lead out of the folder, or to a hidden file in it.
    if name.split('/').any(|part| part.is_empty() || part.starts_with('.')) {
        return None;
    }
    std::fs::read(folder.join(name)).ok().map(Cow::Owned)
}

fn file_response(name: &str, content: Cow<'static, [u8]>, cache_control: &str) -> Response {
    let content_type = mime_guess::from_path(name).first_or_octet_stream();
    let headers = [
        (header::CONTENT_TYPE, content_type.as_ref()),
        (header::CACHE_CONTROL, cache_control),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, content).into_response()
}
