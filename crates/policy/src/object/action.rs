//! Actions for custom resources.

use super::{API_GROUP, Check, require, spec};
use crate::{Invalid, Problem, syntax::Name};

spec! {
    /// Adds an action to the catalogue.
    pub struct ActionSpec {
        pub description: Option<String>,
        /// `k8s/<type>/<verb>`, such as `k8s/certificates.cert-manager.io/read`.
        pub action: String,
        #[serde_with(skip_apply)]
        pub namespaced: bool,
        /// Lets the built-in Roles take the action in. Without it only `admin` and custom Roles do.
        pub built_in: bool,
        pub rules: Vec<KubernetesRule>,
    }

    /// A rule of Kubernetes RBAC.
    pub struct KubernetesRule {
        pub api_groups: Vec<String>,
        pub resources: Vec<String>,
        pub verbs: Vec<String>,
    }
}

impl Check for ActionSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        let is_name = |part: &str| part.parse::<Name>().is_ok();
        if !matches!(self.action.split('/').collect::<Vec<_>>()[..], ["k8s", of, verb] if is_name(of) && is_name(verb))
        {
            let invalid = Invalid::new(format!("{:?} is not an action name", self.action));
            problems.push(invalid.hint("write k8s/<plural>.<group>/<verb>").at("spec.action"));
        }
        require(&self.rules, "spec.rules", problems);
        if self.built_in && self.rules.iter().any(|rule| rule.api_groups.iter().any(|group| group == API_GROUP)) {
            problems.push(
                Invalid::new("Keelward's own objects are as good as admin, so no other built-in Role may take them in")
                    .at("spec.builtIn"),
            );
        }
        for (index, KubernetesRule { api_groups, resources, verbs }) in self.rules.iter().enumerate() {
            for (list, entries) in [("apiGroups", api_groups), ("resources", resources), ("verbs", verbs)] {
                let field = format!("spec.rules[{index}].{list}");
                require(entries, &field, problems);
                for entry in entries {
                    let why = if entry.contains('*') {
                        "a wildcard would overlap other actions, and a deny could not be subtracted exactly"
                    } else if list == "verbs"
                        && (["escalate", "bind"].contains(&&**entry) || entry.starts_with("impersonate"))
                    {
                        "that verb leads around every deny"
                    } else if !entry
                        .bytes()
                        .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-./".contains(&b))
                    {
                        "Kubernetes spells groups, resources and verbs in lower case"
                    } else {
                        continue;
                    };
                    problems.push(Invalid::new(format!("an Action cannot carry {entry:?}")).hint(why).at(&field));
                }
            }
        }
    }
}
