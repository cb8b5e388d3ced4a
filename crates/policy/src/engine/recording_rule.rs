//! RecordingPolicies, compiled.

use super::hierarchy::{Hierarchy, PlaceId, ROOT};
use crate::{
    Invalid, Problem,
    object::{Key, Objects, Spec},
    syntax::Selector,
};

/// A RecordingPolicy, with its path resolved.
#[derive(Debug)]
pub(crate) struct RecordingRule {
    pub key: Key,
    pub place: PlaceId,
    pub cluster_selector: Option<Selector>,
}

/// One whose path does not exist is an error, and until that is mended it holds in the whole of its clusters.
pub(super) fn compile_recording_rules(
    objects: &Objects,
    hierarchy: &Hierarchy,
    errors: &mut Vec<Problem>,
) -> Vec<RecordingRule> {
    let mut rules = Vec::new();
    for (key, object) in objects {
        let Spec::RecordingPolicy(spec) = &object.spec else { continue };
        let place = hierarchy.find(&spec.scope);
        if place.is_none() {
            let invalid = Invalid::new(format!("the path {} does not exist", spec.scope))
                .hint("a RecordingPolicy that held nowhere would pass for a protection");
            errors.push(invalid.at("spec.scope").of(key));
        }
        let cluster_selector = spec.cluster_selector.clone();
        rules.push(RecordingRule { key: key.clone(), place: place.unwrap_or(ROOT), cluster_selector });
    }
    rules
}
