//! Checks on one spec that its shape cannot express.

use crate::{Invalid, Problem, catalogue::ResourceType, syntax::Name};

/// What must hold of a spec beyond what serde checks, such as "exactly one of these two fields".
pub(crate) trait Check {
    /// Adds a problem for each thing that is wrong with the spec of the object of this name.
    fn check(&self, _name: &Name, _problems: &mut Vec<Problem>) {}
}

/// Reports a list that must not be left out. Serde cannot, because it reads a missing list as an empty one.
pub(super) fn require<T>(list: &[T], field: &str, problems: &mut Vec<Problem>) {
    if list.is_empty() {
        let name = field.rsplit('.').next().unwrap_or(field);
        problems.push(Invalid::new(format!("missing field {name:?}")).at(field));
    }
}

/// Reports a type that is not one of a catalogue item.
pub(super) fn check_catalogue_type(of: ResourceType, field: &str, problems: &mut Vec<Problem>) {
    if !of.is_catalogue_item() {
        problems.push(Invalid::new("the type is config, component or check").at(field));
    }
}
