//! The `resourceVersion` of a list that is a portion.
//!
//! A client lists, and then watches from the list's version. If its portion has grown in between, it would never hear
//! of the objects that were there already. So a list's version ends with the digest of its portion, and is good only
//! while that is the same.
//!
//! A client also resumes a watch from the version of the last event that it saw. The parts of a merged watch run side
//! by side, so an earlier event of another part may not have come yet. Such a version has no digest, and is refused.
//!
//! Either refusal is the 410 on which every client lists again.

use http::{Response, StatusCode};
use keelward_fleet::Body;
use keelward_kubernetes::request::{Attributes, values};

use crate::{namespaces, reply};

const SEPARATOR: &str = "-part-";
const WHY_EXPIRED: &str =
    "keelward: you see only a part of the cluster, and cannot go on from that version; list again";

/// The version of a list of the portion with this digest. An aggregated server may give none.
pub(super) fn marked(version: &str, digest: &str) -> String {
    if version.is_empty() { String::new() } else { format!("{version}{SEPARATOR}{digest}") }
}

/// The cluster's own version, and the digest if there is one.
pub(super) fn split(version: &str) -> (&str, Option<&str>) {
    match version.split_once(SEPARATOR) {
        Some((version, digest)) => (version, Some(digest)),
        None => (version, None),
    }
}

/// Whether a request goes on from the list of a portion. That was no list of what it asks for now.
pub(crate) fn continues_a_portion(attributes: &Attributes, query: Option<&str>) -> bool {
    let Some(query) = query else { return false };
    matches!(&*attributes.verb, "list" | "watch")
        && values(query, "resourceVersion").any(|version| version.contains(SEPARATOR))
}

/// The answer that makes a client list again. A watch gets it as an event, as it would from a cluster.
pub(crate) fn expired(attributes: &Attributes) -> Response<Body> {
    if attributes.verb == "watch" { expired_watch() } else { expired_list() }
}

pub(super) fn expired_watch() -> Response<Body> {
    reply::response(StatusCode::OK, "application/json", namespaces::expired_event_because(WHY_EXPIRED).into())
}

pub(super) fn expired_list() -> Response<Body> {
    reply::json(StatusCode::GONE, &reply::failure(StatusCode::GONE, "Expired", WHY_EXPIRED.into()))
}
