//! A server-side apply creates an object that does not exist, and for some resources so does an update. The cluster
//! then checks `create` too, but against the whole Role and without our denies. So such a request is judged as both.
//!
//! This matters only for hand-written Actions: in the built-in catalogue, one action carries all three verbs.

use http::{HeaderMap, header};
use itertools::Itertools;
use keelward_authority::{Error, Result};

use crate::{Visit, attributes::Attributes, route::Routed};

/// The patches that need an object to apply to.
const EDITING_PATCHES: [&str; 3] =
    ["application/json-patch+json", "application/merge-patch+json", "application/strategic-merge-patch+json"];

/// Whether a PATCH with these headers may be a server-side apply. Whatever is not plainly something else counts.
pub(crate) fn may_be_apply(headers: &HeaderMap) -> bool {
    let content_type = headers.get_all(header::CONTENT_TYPE).iter().exactly_one().ok();
    let media_type = content_type.and_then(|value| value.to_str().ok()?.split(';').next());
    !media_type.is_some_and(|media_type| EDITING_PATCHES.contains(&media_type))
}

/// The `create` that a request may amount to, if its own action does not carry that too.
pub(crate) fn implied_by(routed: &Routed, is_apply: bool) -> Option<Attributes> {
    let at = routed.attributes;
    let can_create = at.subresource().is_empty() && (at.verb == "update" || (at.verb == "patch" && is_apply));
    if !can_create || routed.also_carries("create") {
        return None;
    }
    Some(Attributes { verb: "create".into(), ..at.clone() })
}

/// Adds to the refusal of an implied `create` why the request needed it.
pub(crate) fn explain(error: Error) -> Error {
    match error {
        Error::Refused(why) => Error::Refused(format!(
            "{why}. A server-side apply or a replace can create the object; `kubectl patch` and `kubectl edit` cannot"
        )),
        other => other,
    }
}

impl Visit {
    /// Routes what [`implied_by`] gave. `None` if the request cannot create after all.
    pub(crate) async fn route_creation<'a>(
        &self,
        request: &Routed<'a>,
        creation: &'a Attributes,
    ) -> Result<Option<Routed<'a>>> {
        let who = self.operation.principal()?;
        let routed = Routed::new(request.state, request.cluster, &self.link, creation).await;
        let is_allowed = routed.as_ref().is_ok_and(|routed| routed.verdict(who).is_allowed());
        // An update never creates a custom resource. The cluster is asked only when the answer matters.
        if !is_allowed
            && request.attributes.verb == "update"
            && self.link.has_definition_of(&creation.group, &creation.resource).await == Ok(true)
        {
            return Ok(None);
        }
        routed.map(Some).map_err(explain)
    }
}
