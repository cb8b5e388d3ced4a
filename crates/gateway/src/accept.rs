//! The encodings that a request asks for.

use http::{HeaderMap, HeaderValue, header};

const JSON: &str = "application/json";

/// The entries of `Accept`, in the client's order.
pub(crate) fn choices(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(header::ACCEPT).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

/// Asks for uncompressed JSON, which the gateway can read. The client's JSON choices, such as a Table, are kept.
/// Kubernetes clients decode by the type of the answer, so one that asked for protobuf copes.
pub(crate) fn only_json(headers: &mut HeaderMap) {
    let mut kept: Vec<&str> = choices(headers).filter(|choice| choice.split(';').next() == Some(JSON)).collect();
    kept.push(JSON);
    let accept = HeaderValue::try_from(kept.join(",")).unwrap_or(HeaderValue::from_static(JSON));
    headers.insert(header::ACCEPT, accept);
    headers.remove(header::ACCEPT_ENCODING);
}

/// Asks for the object itself as uncompressed JSON, whatever form the client has chosen.
pub(crate) fn whole_object(headers: &mut HeaderMap) {
    headers.insert(header::ACCEPT, HeaderValue::from_static(JSON));
    headers.remove(header::ACCEPT_ENCODING);
}
