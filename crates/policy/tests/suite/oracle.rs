//! A slow, obvious evaluator: docs/decisions.md over plain JSON. It shares no code with the engine.
//!
//! It knows only the vocabulary of `keelward_lab::world`, such as its few selectors and its two dates of expiry. A
//! field that is left out reads as `null`. Start at [`Oracle::allows`].

use keelward_lab::world::KUBERNETES_ACTIONS;
use serde_json::{Value, json};

const ADMINISTER: &str = "k8s/cluster/administer";
/// One of the actions that `closeIndirectRoutes` refuses in a whole cluster.
pub const CLOSED_OUTRIGHT: &str = "k8s/nodes/proxy";
const MANAGE: &str = "k8s/namespaces/manage";

/// With those of the vocabulary, one action of each sort that the patterns of generated Roles tell apart.
const OTHER_ACTIONS: [&str; 8] = [
    "k8s/networkpolicies/read",
    "k8s/networkpolicies/write",
    "k8s/networkpolicies/delete",
    "k8s/configmaps/read",
    "k8s/nodes/write",
    "k8s/nodes/delete",
    "helm/releases/read",
    "helm/releases/install",
];

/// The objects of a policy, as they are written.
pub struct Oracle<'a>(pub &'a [Value]);

impl Oracle<'_> {
    /// The steps at the top of the page. Nobody is locked in a generated policy.
    pub fn allows(&self, question: &Value) -> bool {
        let who = text(&question["as"]);
        // Administering is for a whole cluster, whatever object is named.
        let mut question = question.clone();
        if question["action"] == ADMINISTER {
            question["resource"]["name"] = Value::Null;
        }
        let question = &question;
        let built_in_admins =
            json!({"role": "keelward-builtin/admin", "scope": "/", "deny": false, "subjects": {"teams": ["admins"]}});
        let mut bindings: Vec<&Value> = self.all("RoleBinding").map(|binding| &binding["spec"]).collect();
        bindings.push(&built_in_admins);

        let is_allowed = bindings.iter().any(|binding| !is_deny(binding) && self.binding_matches(binding, question));
        if !is_allowed || !self.is_within_limit(question) {
            return false;
        }

        if question["action"] == ADMINISTER {
            return !bindings.iter().any(|binding| is_deny(binding) && self.could_apply_in_cluster(binding, question));
        }

        let is_admin = bindings.iter().any(|binding| self.makes_admin(binding, who));
        let ignores_denies = is_admin && text(&question["action"]).starts_with("platform/roleBinding/");
        let is_denied = bindings.iter().any(|binding| is_deny(binding) && self.binding_matches(binding, question));
        if is_denied && !ignores_denies {
            return false;
        }

        if question["action"] == CLOSED_OUTRIGHT && bindings.iter().any(|deny| self.closes_routes(deny, question)) {
            return false;
        }

        let target = &question["target"];
        target.is_null()
            || self.allows(
                &json!({"as": who, "only": question["only"], "action": "platform/config/read", "resource": target}),
            )
    }

    /// A narrowed token's question has `only: {role, cluster, namespace}`. That Role must allow it too, at that place.
    fn is_within_limit(&self, question: &Value) -> bool {
        let (only, resource) = (&question["only"], &question["resource"]);
        if only.is_null() {
            return true;
        }
        let is_kubernetes = resource["type"] == "kubernetes";
        let is_namespaced = is_kubernetes && !is_cluster_scoped(text(&question["action"]));
        let in_cluster = only["cluster"].is_null() || (is_kubernetes && only["cluster"] == resource["cluster"]);
        let in_namespace = only["namespace"].is_null() || (is_namespaced && only["namespace"] == resource["namespace"]);
        let as_binding =
            json!({"role": only["role"], "scope": "/", "subjects": {"people": [question["as"]]}, "isLimit": true});
        in_cluster && in_namespace && self.binding_matches(&as_binding, question)
    }

    /// Whether a deny refuses any action across the whole of the question's cluster.
    fn could_apply_in_cluster(&self, deny: &Value, question: &Value) -> bool {
        let resource = &question["resource"];
        self.rules_in_force(deny, text(&question["as"])).iter().any(|rule| {
            let mut denied =
                KUBERNETES_ACTIONS.into_iter().chain(OTHER_ACTIONS).filter(|action| rule_has(rule, action, true));
            self.target_matches(deny, rule, question)
                && denied.any(|action| {
                    self.reaches(deny, rule, resource, is_cluster_scoped(action))
                        || (changes_namespaces(action) && self.reaches(deny, rule, resource, false))
                })
        })
    }

    /// Whether a deny with `closeIndirectRoutes` could hide any Secret in the question's cluster.
    fn closes_routes(&self, deny: &Value, question: &Value) -> bool {
        let mut any_secret = question.clone();
        any_secret["action"] = "k8s/secrets/reveal".into();
        any_secret["resource"]["namespace"] = Value::Null;
        any_secret["resource"]["name"] = Value::Null;
        deny["closeIndirectRoutes"] == true && self.binding_matches(deny, &any_secret)
    }

    fn makes_admin(&self, binding: &Value, who: &str) -> bool {
        binding["role"] == "keelward-builtin/admin"
            && !is_deny(binding)
            && binding["scope"] == "/"
            && binding["constraint"].is_null()
            && !self.rules_in_force(binding, who).is_empty()
    }

    /// A single rule must have the action, the resource and the target.
    fn binding_matches(&self, binding: &Value, question: &Value) -> bool {
        self.rules_in_force(binding, text(&question["as"])).iter().any(|rule| {
            self.target_matches(binding, rule, question)
                && self.resource_matches(binding, rule, question)
                && rule_has(rule, text(&question["action"]), is_deny(binding))
        })
    }

    /// The rules of a binding, or none unless it is Ready and in force for `who`.
    ///
    /// A built-in Role is given as the one rule `{"builtIn": <name>}`.
    fn rules_in_force(&self, binding: &Value, who: &str) -> Vec<Value> {
        let rules: Vec<Value> = match text(&binding["role"]).strip_prefix("keelward-builtin/") {
            Some(name) => vec![json!({"builtIn": name})],
            None => list(&self.spec("Role", &binding["role"]).unwrap()["rules"]).cloned().collect(),
        };

        let path = text(&binding["scope"]);
        let is_ready = rules.iter().all(|rule| self.scopes_exist(rule))
            && self.scopes_exist(&binding["constraint"])
            && (path == "/" || !self.groups_at(path).is_empty());
        let has_expired = text(&binding["expiresAt"]).starts_with("2001");
        let is_selected = self.selects(&binding["subjects"], who) && !self.selects(&binding["except"], who);

        if is_ready && !has_expired && is_selected { rules } else { Vec::new() }
    }

    /// Whether the Scopes that a rule or a constraint names exist.
    fn scopes_exist(&self, written: &Value) -> bool {
        let exists = |scope: &Value| scope.is_null() || self.spec("Scope", &scope["scopeRef"]).is_some();
        exists(&written["resource"]) && exists(&written["target"])
    }

    fn selects(&self, subjects: &Value, who: &str) -> bool {
        let by_team = list(&subjects["teams"])
            .any(|name| self.spec("Team", name).is_some_and(|team| list(&team["members"]).any(|member| member == who)));
        let by_person = list(&subjects["people"])
            .any(|entry| if entry == "*" { !who.contains(':') } else { glob(text(entry), who) });
        let by_service = list(&subjects["services"]).any(|name| who == format!("service:{}", text(name)));
        let by_playbook = match who.strip_prefix("playbook:").and_then(|rest| rest.split_once('/')) {
            Some((namespace, name)) => list(&subjects["playbooks"]).any(|entry| {
                pattern_matches(&entry["namespace"], &json!(namespace)) && pattern_matches(&entry["name"], &json!(name))
            }),
            None => false,
        };

        by_team || by_person || by_service || by_playbook
    }

    /// The table's rows on playbook actions, and on "any other action".
    fn target_matches(&self, binding: &Value, rule: &Value, question: &Value) -> bool {
        let constraint = &binding["constraint"];
        if question["action"] != "platform/playbook/run" {
            return constraint["target"].is_null() || !constraint["resource"].is_null();
        }

        let target = &question["target"];
        if target.is_null() {
            return rule["target"].is_null() && constraint["target"].is_null();
        }

        let takes_targets = is_deny(binding) || rule["builtIn"] == "admin" || !rule["target"].is_null();
        takes_targets && self.holds_item(&rule["target"], target) && self.holds_item(&constraint["target"], target)
    }

    fn resource_matches(&self, binding: &Value, rule: &Value, question: &Value) -> bool {
        let action = text(&question["action"]);
        let resource = &question["resource"];
        match resource["type"].as_str() {
            None => binding["scope"] == "/" && rule["resource"].is_null() && binding["constraint"].is_null(),
            Some("kubernetes") => self.kubernetes_matches(binding, rule, action, resource),
            Some(_) => self.platform_matches(binding, rule, action, resource),
        }
    }

    fn platform_matches(&self, binding: &Value, rule: &Value, action: &str, item: &Value) -> bool {
        let path = text(&binding["scope"]);
        let in_path = path == "/" || format!("{}/", text(&item["scope"])).starts_with(&format!("{path}/"));

        let needs_whole_type = !is_deny(binding) && action.ends_with("/delete");
        let holds = |scope: &Value| {
            if needs_whole_type {
                self.holds_whole_type(scope, text(&item["type"]))
            } else {
                self.holds_item(scope, item)
            }
        };

        in_path && holds(&rule["resource"]) && holds(&binding["constraint"]["resource"])
    }

    fn holds_whole_type(&self, scope: &Value, of: &str) -> bool {
        scope.is_null() || self.targets(scope, of).any(|target| *target == json!({"name": "*"}))
    }

    fn holds_item(&self, scope: &Value, item: &Value) -> bool {
        scope.is_null()
            || self.targets(scope, text(&item["type"])).any(|target| {
                pattern_matches(&target["name"], &item["name"])
                    && selector_matches(&target["tagSelector"], &item["tags"])
                    && (target["types"].is_null() || list(&target["types"]).any(|of| *of == item["subtype"]))
            })
    }

    fn kubernetes_matches(&self, binding: &Value, rule: &Value, action: &str, resource: &Value) -> bool {
        if self.reaches(binding, rule, resource, is_cluster_scoped(action)) {
            return true;
        }

        // A deny also treats a change to a named Namespace as lying in that namespace.
        if !is_deny(binding) || !changes_namespaces(action) || resource["name"].is_null() {
            return false;
        }
        let mut inside = resource.clone();
        inside["namespace"] = resource["name"].clone();
        self.reaches(binding, rule, &inside, false)
    }

    /// Whether a Kubernetes resource is inside the binding's path and each of the Scopes.
    fn reaches(&self, binding: &Value, rule: &Value, resource: &Value, cluster_scoped: bool) -> bool {
        let deny = is_deny(binding);
        let path = text(&binding["scope"]);
        let namespace = &resource["namespace"];
        let mut scopes = vec![&rule["resource"], &binding["constraint"]["resource"]];
        scopes.retain(|scope| !scope.is_null());

        // An allow of a custom Role reaches only one namespace at a time, and only if a path or a Scope says where. It
        // reaches a protected namespace only by a path. A rule can opt out of all that.
        let is_cluster_wide = !rule["builtIn"].is_null() || rule["clusterWide"] == true || administers(rule);
        if !deny && !is_cluster_wide {
            let is_placed =
                path != "/" || binding["isLimit"] == true || (!scopes.is_empty() && !is_protected(namespace));
            if cluster_scoped || namespace.is_null() || !is_placed {
                return false;
            }
        }

        let in_path = path == "/"
            || (!cluster_scoped && self.groups_at(path).iter().any(|group| group_holds(group, resource, deny)));
        let in_scopes = scopes.iter().all(|scope| {
            self.targets(scope, "kubernetes").any(|target| target_holds(target, resource, deny, cluster_scoped))
        });
        in_path && in_scopes
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    fn spec(&self, kind: &'static str, name: &Value) -> Option<&Value> {
        self.all(kind).find(|object| object["metadata"]["name"] == *name).map(|object| &object["spec"])
    }

    /// The targets of one type in the Scope that `scope` refers to.
    fn targets<'a>(&'a self, scope: &Value, of: &'a str) -> impl Iterator<Item = &'a Value> {
        list(&self.spec("Scope", &scope["scopeRef"]).unwrap()["targets"]).filter_map(move |target| target.get(of))
    }

    /// The specs of the resource groups at or below a path other than `/`.
    fn groups_at(&self, path: &str) -> Vec<&Value> {
        let is_at_path = |group: &&Value| {
            let boundary = text(&group["spec"]["boundary"]);
            path == format!("/{boundary}") || path == format!("/{boundary}/{}", text(&group["metadata"]["name"]))
        };
        self.all("ResourceGroup").filter(is_at_path).map(|group| &group["spec"]).collect()
    }
}

/// Whether a resource group holds a namespaced resource.
fn group_holds(group: &Value, resource: &Value, deny: bool) -> bool {
    let any_matches = |patterns: &Value, name: &Value| {
        patterns.is_null() || list(patterns).any(|pattern| pattern_matches(pattern, name))
    };
    if !any_matches(&group["clusters"], &resource["cluster"]) {
        return false;
    }

    // A request over all namespaces touches the group, and is never inside it.
    let namespace = &resource["namespace"];
    if namespace.is_null() {
        return deny;
    }

    let by_name = if is_protected(namespace) {
        list(&group["namespaces"]).any(|entry| entry == namespace)
    } else {
        any_matches(&group["namespaces"], namespace)
    };
    by_name && selector_matches(&group["namespaceSelector"], &resource["namespaceLabels"])
}

/// Whether a Scope's `kubernetes` target holds a resource.
fn target_holds(target: &Value, resource: &Value, deny: bool, cluster_scoped: bool) -> bool {
    let namespace = &resource["namespace"];
    let by_namespace = if cluster_scoped {
        target["namespace"].is_null() && target["namespaceSelector"].is_null()
    } else if namespace.is_null() {
        deny || (target["namespaceSelector"].is_null() && pattern_matches(&target["namespace"], namespace))
    } else {
        pattern_matches(&target["namespace"], namespace)
            && selector_matches(&target["namespaceSelector"], &resource["namespaceLabels"])
    };
    let by_name = (deny && resource["name"].is_null()) || pattern_matches(&target["name"], &resource["name"]);
    let by_cluster = pattern_matches(&target["cluster"], &resource["cluster"])
        && selector_matches(&target["clusterSelector"], &resource["clusterLabels"]);

    by_namespace && by_name && by_cluster
}

/// Whether a rule has an action. A change to a Secret can show its value, so it goes with `reveal`.
fn rule_has(rule: &Value, action: &str, deny: bool) -> bool {
    if !deny && rule["builtIn"].is_null() {
        if action == ADMINISTER || action == MANAGE {
            return names_in_full(rule, action);
        }
        if administers(rule) && is_in_clusters(action) {
            return true;
        }
    }
    // No built-in Role that is generated allows it, but `admin` and `cluster-admin` have wildcards that deny it.
    if action == MANAGE && !rule["builtIn"].is_null() {
        return deny && (rule["builtIn"] == "admin" || rule["builtIn"] == "cluster-admin");
    }

    let is_listed = rule_lists(rule, action, deny);
    if !matches!(action, "k8s/secrets/write" | "k8s/secrets/delete") {
        return is_listed;
    }

    let has_reveal = rule_lists(rule, "k8s/secrets/reveal", deny);
    if deny { is_listed || has_reveal } else { is_listed && has_reveal }
}

fn administers(rule: &Value) -> bool {
    names_in_full(rule, ADMINISTER)
}

fn names_in_full(rule: &Value, action: &str) -> bool {
    list(&rule["actions"]).any(|entry| entry == action) && !listed(&rule["notActions"], action)
}

/// Whether a rule's lists take an action in. A wildcard under `actions` takes in data actions only for a deny.
fn rule_lists(rule: &Value, action: &str, deny: bool) -> bool {
    if let Some(role) = rule["builtIn"].as_str() {
        return built_in_gives(role, action);
    }

    let under_actions = listed(&rule["actions"], action) && !listed(&rule["notActions"], action);
    if !is_data(action) {
        return under_actions;
    }
    (listed(&rule["dataActions"], action) || (deny && under_actions)) && !listed(&rule["notDataActions"], action)
}

fn built_in_gives(role: &str, action: &str) -> bool {
    let kubernetes = is_in_clusters(action) && action != ADMINISTER;
    let contributes = kubernetes && action != "k8s/rolebindings/write";
    let reads = kubernetes && ["/read", "/logs", "/readMetadata"].iter().any(|verb| action.ends_with(verb));
    match role {
        "admin" => true,
        "cluster-admin" => is_in_clusters(action),
        "platform-contributor" => contributes,
        "editor" => contributes && !is_cluster_scoped(action) && action != "k8s/serviceaccounts/token",
        "platform-reader" => reads,
        "cluster-viewer" => reads && is_cluster_scoped(action),
        "reader" => reads && !is_cluster_scoped(action),
        "owner" => (kubernetes && !is_cluster_scoped(action)) || action.starts_with("platform/roleBinding/"),
        "viewer" => action == "platform/config/read" || action == "platform/playbook/read",
        _ => unreachable!(),
    }
}

/// Whether an entry of one list matches an action. Short forms such as `playbook:run` and `read` are spelled out.
fn listed(entries: &Value, action: &str) -> bool {
    list(entries).any(|entry| {
        let entry = text(entry).to_lowercase();
        let full = match entry.split_once(':') {
            Some((of, verb)) => format!("platform/{of}/{verb}"),
            None if entry == "read" || entry == "delete" => format!("platform/*/{entry}"),
            None => entry,
        };
        glob(&full, &action.to_lowercase())
    })
}

/// A pattern that is left out matches anything. A value that is left out matches only that and `*`.
fn pattern_matches(pattern: &Value, value: &Value) -> bool {
    pattern.is_null() || pattern == "*" || (!value.is_null() && glob(text(pattern), text(value)))
}

fn selector_matches(selector: &Value, labels: &Value) -> bool {
    match selector.as_str() {
        None => true,
        Some("tier") => !labels["tier"].is_null(),
        Some("!tier") => labels["tier"].is_null(),
        Some("tier in (gold,tin)") => labels["tier"] == "gold" || labels["tier"] == "tin",
        Some(other) => match other.split_once("!=") {
            Some((key, value)) => labels[key] != value,
            None => other.split_once('=').is_some_and(|(key, value)| labels[key] == value),
        },
    }
}

/// `*` matches any run of characters.
fn glob(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let Some(rest) = name.strip_prefix(head) else { return false };
    (0..=rest.len()).any(|at| glob(tail, &rest[at..]))
}

fn is_deny(binding: &Value) -> bool {
    binding["deny"] == true
}

fn is_data(action: &str) -> bool {
    action.starts_with("helm/") || action == "k8s/secrets/readMetadata"
}

fn is_cluster_scoped(action: &str) -> bool {
    action.starts_with("k8s/nodes/")
        || (action.starts_with("k8s/namespaces/") && action != MANAGE)
        || action == ADMINISTER
}

fn is_in_clusters(action: &str) -> bool {
    action.starts_with("k8s/") || action.starts_with("helm/")
}

fn changes_namespaces(action: &str) -> bool {
    matches!(action, "k8s/namespaces/write" | "k8s/namespaces/delete")
}

fn is_protected(namespace: &Value) -> bool {
    namespace == "kube-system" || namespace == "keelward-system"
}

/// The entries of a list, of which one that is left out has none.
fn list(value: &Value) -> impl Iterator<Item = &Value> {
    match value {
        Value::Array(entries) => entries.iter(),
        _ => std::slice::Iter::default(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
