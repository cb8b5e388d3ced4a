//! A server-side apply creates an object that does not exist, and for some resources so does an update. Such a request
//! is judged as a `create` too. See [`Routed::implied_creation`].

use http::{HeaderMap, header};
use itertools::Itertools;
use keelward_authority::{Error, Permit, Result, actions::ImpliedCreation, routing::Routed};
use keelward_kubernetes::request::Attributes;

use crate::cluster_request::ClusterRequest;

/// The patches that need an object to apply to.
const EDITING_PATCHES: [&str; 3] =
    ["application/json-patch+json", "application/merge-patch+json", "application/strategic-merge-patch+json"];

/// Whether a PATCH with these headers may be a server-side apply. Whatever is not plainly something else counts.
pub(crate) fn may_be_apply(headers: &HeaderMap) -> bool {
    let Ok(content_type) = headers.get_all(header::CONTENT_TYPE).iter().exactly_one() else { return true };
    let Ok(content_type) = content_type.to_str() else { return true };
    let media_type = content_type.split(';').next().unwrap_or_default();
    !EDITING_PATCHES.contains(&media_type)
}

/// The permit for the `create` that `original` implies, or `None` if the request cannot create after all. A refusal is
/// recorded. The permit is boxed because few requests have one.
pub(crate) async fn permit(
    request: &ClusterRequest,
    original: &Routed<'_>,
    creation: Attributes,
) -> Result<Option<Box<Permit<ImpliedCreation>>>> {
    let routed = route(request, original, &creation).await.map_err(|error| request.refuse(error))?;
    let Some(routed) = routed else { return Ok(None) };
    let permit = ImpliedCreation::permit(&request.operation, &routed).await.map_err(explain)?;
    Ok(Some(Box::new(permit)))
}

/// Routes the `create` that `original` implies. It is `None` if the request cannot create after all.
pub(crate) async fn route<'a>(
    request: &ClusterRequest,
    original: &Routed<'a>,
    creation: &'a Attributes,
) -> Result<Option<Routed<'a>>> {
    let who = request.operation.principal()?;
    let routed = request.link.route(original.state(), original.cluster(), creation).await;
    let is_allowed = routed.as_ref().is_ok_and(|routed| routed.verdict(who).is_allowed());
    // An update never creates a custom resource. The cluster is asked only when the answer matters.
    if !is_allowed
        && original.attributes().verb == "update"
        && request.link.has_definition_of(&creation.group, &creation.resource).await == Ok(true)
    {
        return Ok(None);
    }
    Ok(Some(routed.map_err(explain)?))
}

/// Adds to the refusal of an implied `create` why the request needed it.
pub(crate) fn explain(error: Error) -> Error {
    error.reworded(|why| {
        format!(
            "{why}. A server-side apply or a replace can create the object; `kubectl patch` and `kubectl edit` cannot"
        )
    })
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_patch_counts_as_an_apply_unless_it_is_plainly_an_edit() {
        let merge = "application/merge-patch+json";
        let cases = [
            (vec![merge], false),
            (vec!["application/json-patch+json; charset=utf-8"], false),
            (vec!["application/apply-patch+yaml"], true),
            (vec![merge, "application/apply-patch+yaml"], true),
            (vec![], true),
        ];
        check_each(cases, |(content_types, expected)| {
            let mut headers = HeaderMap::new();
            for content_type in content_types {
                headers.append(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
            }
            assert_eq!(may_be_apply(&headers), expected);
        });
    }
}
