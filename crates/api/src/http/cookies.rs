//! The two cookies. Scripts cannot read them, and their `__Host-` prefix keeps a neighbouring domain from setting them.

use cookie::{Cookie, SameSite};
use http::{HeaderMap, HeaderName, header};
use keelward_authority::bearer_token;

/// Holds the console's token. A browser does not send it with a request that another site began.
pub(super) const SESSION_COOKIE: HostCookie = HostCookie { name: "__Host-keelward", same_site: SameSite::Strict };

/// Ties a sign-in to the browser that began it. It is lax, because the provider sends the browser back from another
/// site.
pub(super) const ATTEMPT_COOKIE: HostCookie = HostCookie { name: "__Host-keelward-sign-in", same_site: SameSite::Lax };

/// A `Set-Cookie` header, as a part of a response.
type SetCookie = [(HeaderName, String); 1];

pub(super) struct HostCookie {
    name: &'static str,
    same_site: SameSite,
}

impl HostCookie {
    pub fn read(&self, headers: &HeaderMap) -> Option<String> {
        for line in headers.get_all(header::COOKIE) {
            let Ok(line) = line.to_str() else { continue };
            if let Some(cookie) = Cookie::split_parse(line).flatten().find(|cookie| cookie.name() == self.name) {
                return Some(cookie.value().into());
            }
        }
        None
    }

    pub fn set(&self, value: &str) -> SetCookie {
        [(header::SET_COOKIE, self.with_value(value).to_string())]
    }

    pub fn remove(&self) -> SetCookie {
        let mut cookie = self.with_value("");
        cookie.make_removal();
        [(header::SET_COOKIE, cookie.to_string())]
    }

    fn with_value<'a>(&self, value: &'a str) -> Cookie<'a> {
        Cookie::build((self.name, value)).path("/").secure(true).http_only(true).same_site(self.same_site).build()
    }
}

/// The token of the `Authorization` header, or else the console's.
pub(super) fn presented_token(headers: &HeaderMap) -> Option<String> {
    match bearer_token(headers) {
        Some(token) => Some(token.into()),
        None => SESSION_COOKIE.read(headers),
    }
}
