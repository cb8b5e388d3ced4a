//! Actions for custom resources.

use super::{API_GROUP, Check, check::require, declare::spec};
use crate::{Invalid, Problem, syntax::Name};

spec! {
    /// Adds an action for a custom resource to the catalogue. A request that belongs to no action is refused.
    pub struct ActionSpec {
        /// What the action is for.
        pub description: Option<String>,
        /// The action's name: `k8s/<type>/<verb>`, such as `k8s/certificates.cert-manager.io/read`.
        pub action: String,
        /// Whether the resources are namespaced rather than cluster-scoped. It must be given.
        #[serde_with(skip_apply)]
        pub namespaced: bool,
        /// Makes the action part of `reader` and the other built-in Roles that match it. Otherwise only `admin` and
        /// custom Roles can have it.
        pub built_in: bool,
        /// The Kubernetes requests that belong to the action. None of them may belong to another action.
        pub rules: Vec<KubernetesRule>,
    }

    /// A rule of Kubernetes RBAC, without wildcards.
    pub struct KubernetesRule {
        /// API groups, such as `cert-manager.io`. The core group is `""`.
        pub api_groups: Vec<String>,
        /// Resources by their plural names, such as `certificates` or `certificates/status`.
        pub resources: Vec<String>,
        /// Verbs, such as `get` and `list`. `escalate`, `bind` and `impersonate` are refused.
        pub verbs: Vec<String>,
    }
}

impl Check for ActionSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        if !is_action_name(&self.action) {
            let invalid = Invalid::new(format!("{:?} is not an action name", self.action));
            problems.push(invalid.hint("write k8s/<plural>.<group>/<verb>").at("spec.action"));
        }
        require(&self.rules, "spec.rules", problems);

        let mut groups = self.rules.iter().flat_map(|rule| &rule.api_groups);
        if self.built_in && groups.any(|group| group == API_GROUP) {
            problems.push(
                Invalid::new("Keelward's own objects are as good as admin, so no other built-in Role may take them in")
                    .at("spec.builtIn"),
            );
        }

        for (index, rule) in self.rules.iter().enumerate() {
            check_list(&rule.api_groups, &format!("spec.rules[{index}].apiGroups"), why_name_is_refused, problems);
            check_list(&rule.resources, &format!("spec.rules[{index}].resources"), why_name_is_refused, problems);
            check_list(&rule.verbs, &format!("spec.rules[{index}].verbs"), why_verb_is_refused, problems);
        }
    }
}

fn is_action_name(text: &str) -> bool {
    let segments: Vec<&str> = text.split('/').collect();
    match segments[..] {
        ["k8s", resource, verb] => resource.parse::<Name>().is_ok() && verb.parse::<Name>().is_ok(),
        _ => false,
    }
}

/// Checks one of a rule's three lists: it must have entries, and none that `why_refused` objects to.
fn check_list(
    entries: &[String],
    field: &str,
    why_refused: fn(&str) -> Option<&'static str>,
    problems: &mut Vec<Problem>,
) {
    require(entries, field, problems);
    for entry in entries {
        if let Some(reason) = why_refused(entry) {
            problems.push(Invalid::new(format!("an Action cannot carry {entry:?}")).hint(reason).at(field));
        }
    }
}

/// The reason, if there is one, why an Action cannot carry this group, resource or verb.
fn why_name_is_refused(name: &str) -> Option<&'static str> {
    if name.contains('*') {
        return Some("a wildcard would overlap other actions, and a deny could not be subtracted exactly");
    }
    if !name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-./".contains(&b)) {
        return Some("Kubernetes spells groups, resources and verbs in lower case");
    }
    None
}

/// Like [`why_name_is_refused`], and also refuses the verbs that let their holder take rights that they were not given.
fn why_verb_is_refused(verb: &str) -> Option<&'static str> {
    let escalates = verb == "escalate" || verb == "bind" || verb.starts_with("impersonate");
    // `impersonate*` is refused below, as a wildcard.
    if escalates && !verb.contains('*') {
        return Some("that verb leads around every deny");
    }
    why_name_is_refused(verb)
}
