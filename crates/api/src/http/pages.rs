//! The few pages that a browser sees while it signs in.

use axum::response::{Html, IntoResponse, Response};
use html_escape::encode_quoted_attribute as escape;
use http::StatusCode;
use keelward_authority::Error;
use keelward_policy::syntax::Principal;

use super::failure::status_of;

const HEAD: &str = "<meta charset=utf-8><meta name=viewport content='width=device-width'>\
    <meta name=color-scheme content='light dark'><title>Keelward</title>";
const STYLE: &str = "font:16px/1.5 system-ui;max-width:28rem;margin:15vh auto;padding:0 1rem";

/// An error may quote what a link or a provider said, so it is escaped.
pub(super) fn sign_in_failed(error: &Error) -> Response {
    let body = format!("<p>{}</p><p><a href=/>Back to sign in</a></p>", escape(&error.to_string()));
    page(status_of(error), "Sign-in failed", &body)
}

/// The code has to be typed. A link that carried it could be sent to someone else, to sign its sender in as them.
pub(super) fn user_code_form() -> Response {
    let form = "<p>Type the code that <code>keelward login</code> shows in <b>your own</b> terminal. \
        Never type one that someone sent you.</p>\
        <form method=post><label>Code <input name=user_code required autofocus autocomplete=off></label> \
        <button>Continue</button></form>";
    page(StatusCode::OK, "Sign in a terminal", form)
}

pub(super) fn terminal_signed_in(who: &Principal) -> Response {
    page(StatusCode::OK, "Signed in", &format!("<p>Your terminal is now signed in as {}.</p>", escape(who.as_str())))
}

/// `title` and `body` are HTML.
fn page(status: StatusCode, title: &str, body: &str) -> Response {
    let html = format!("<!doctype html><html lang=en>{HEAD}<main style='{STYLE}'><h1>{title}</h1>{body}</main>");
    (status, Html(html)).into_response()
}
