//! Telling a request of our own pages from one that another site has made a browser send.

use http::{Request, header};

/// Whether a browser is sending this for a page of another origin. Following a link is not that: it can change
/// nothing, and the other page cannot read the answer.
pub fn is_forged<B>(request: &Request<B>, public_url: &str) -> bool {
    let Some(origin) = request.headers().get(header::ORIGIN) else { return false };
    let Ok(origin) = origin.to_str() else { return true };
    if origin == public_url {
        return false;
    }
    // The server may also be reached by another name, as through a forwarded port.
    match origin.split_once("://") {
        Some((_scheme, origin_host)) => requested_host(request) != Some(origin_host),
        None => true,
    }
}

/// HTTP/2 has the host in the URI, and HTTP/1 in a header.
fn requested_host<B>(request: &Request<B>) -> Option<&str> {
    match request.uri().authority() {
        Some(authority) => Some(authority.as_str()),
        None => request.headers().get(header::HOST)?.to_str().ok(),
    }
}

#[cfg(test)]
mod tests {
    use http::{Request, header};
    use keelward_lab::check_each;

    use super::is_forged;

    #[test]
    fn only_our_own_origins_are_let_through() {
        let cases = [
            (None, false),
            (Some("https://keelward.test"), false),
            (Some("https://localhost:8443"), false),
            (Some("https://localhost:9000"), true),
            (Some("https://keelward.test.other.example"), true),
            (Some("null"), true),
        ];
        check_each(cases, |(origin, expected)| {
            let mut request = Request::post("/graphql").header(header::HOST, "localhost:8443");
            if let Some(origin) = origin {
                request = request.header(header::ORIGIN, origin);
            }
            assert_eq!(is_forged(&request.body(()).unwrap(), "https://keelward.test"), expected);
        });
    }
}
