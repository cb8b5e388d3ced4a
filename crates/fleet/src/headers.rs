//! Which of a client's headers go on to the cluster.

use http::{HeaderMap, HeaderValue, header};
use itertools::Itertools;

/// A list of what may pass, not of what may not: a header that means identity tomorrow is not on it.
fn passes(name: &str) -> bool {
    matches!(
        name,
        "accept"
            | "accept-encoding"
            | "accept-language"
            | "content-encoding"
            | "content-length"
            | "content-type"
            | "user-agent"
            | "if-match"
            | "if-modified-since"
            | "if-none-match"
            | "if-range"
            | "if-unmodified-since"
            | "range"
            | "kubectl-command"
            | "kubectl-session"
    )
}

fn passes_in_upgrade(name: &str) -> bool {
    matches!(
        name,
        // The API server refuses a watch over WebSocket that has no origin.
        "origin"
            | "upgrade"
            | "x-stream-protocol-version"
            | "sec-websocket-key"
            | "sec-websocket-version"
            | "sec-websocket-extensions"
    )
}

/// A new set of headers, with those of the client's that may pass, and room for the identity.
pub fn passed_on(given: &HeaderMap, is_upgrade: bool) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(12);
    for (name, value) in given {
        if passes(name.as_str()) || (is_upgrade && passes_in_upgrade(name.as_str())) {
            headers.append(name, value.clone());
        }
    }
    if is_upgrade {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        let protocols = offered_protocols(given).join(", ");
        if !protocols.is_empty()
            && let Ok(protocols) = HeaderValue::try_from(protocols)
        {
            headers.insert(header::SEC_WEBSOCKET_PROTOCOL, protocols);
        }
    }
    headers
}

/// The WebSocket subprotocols that a client offers. Kubernetes also takes a token as one, and that is left out.
pub fn offered_protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|line| line.to_str().ok());
    let offered = lines.flat_map(|line| line.split(',')).map(str::trim);
    offered.filter(|protocol| !protocol.contains("bearer.authorization"))
}
