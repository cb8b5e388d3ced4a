//! A slow, obvious evaluator: docs/decisions.md, read top to bottom, over plain JSON. It shares no code with the engine.

use serde_json::{Value, json};

pub struct Oracle<'a>(pub &'a [Value]);

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn glob(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((head, tail)) => {
            name.strip_prefix(head).is_some_and(|rest| (0..=rest.len()).any(|at| glob(tail, &rest[at..])))
        }
    }
}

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

fn pattern(pattern: &Value, value: &Value) -> bool {
    pattern.is_null() || pattern == "*" || (!value.is_null() && glob(text(pattern), text(value)))
}

fn selector(selector: &Value, labels: &Value) -> bool {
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

fn is_data(action: &str) -> bool {
    action.starts_with("helm/") || action == "k8s/secrets/readMetadata"
}

fn is_cluster_scoped(action: &str) -> bool {
    action.starts_with("k8s/nodes/") || action.starts_with("k8s/namespaces/")
}

fn built_in_gives(role: &str, action: &str) -> bool {
    let kubernetes = action.starts_with("k8s/") || action.starts_with("helm/");
    let reads = kubernetes && ["/read", "/logs", "/readMetadata"].iter().any(|verb| action.ends_with(verb));
    match role {
        "admin" => true,
        "platform-contributor" => kubernetes && action != "k8s/rolebindings/write",
        "platform-reader" => reads,
        "cluster-viewer" => reads && is_cluster_scoped(action),
        "reader" => reads && !is_cluster_scoped(action),
        "owner" => (kubernetes && !is_cluster_scoped(action)) || action.starts_with("platform/roleBinding/"),
        "viewer" => action == "platform/config/read" || action == "platform/playbook/read",
        _ => unreachable!(),
    }
}

fn rule_has(rule: &Value, action: &str, deny: bool) -> bool {
    let written = |action: &str| {
        if let Some(role) = rule["builtIn"].as_str() {
            return built_in_gives(role, action);
        }
        let control = listed(&rule["actions"], action) && !listed(&rule["notActions"], action);
        match is_data(action) {
            true => {
                (listed(&rule["dataActions"], action) || (deny && control)) && !listed(&rule["notDataActions"], action)
            }
            false => control,
        }
    };
    match action {
        "k8s/secrets/write" | "k8s/secrets/delete" if deny => written(action) || written("k8s/secrets/reveal"),
        "k8s/secrets/write" | "k8s/secrets/delete" => written(action) && written("k8s/secrets/reveal"),
        _ => written(action),
    }
}

fn is_protected(namespace: &Value) -> bool {
    namespace == "kube-system" || namespace == "keelward-system"
}

impl Oracle<'_> {
    fn all(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    fn spec(&self, kind: &'static str, name: &Value) -> Option<&Value> {
        self.all(kind).find(|object| object["metadata"]["name"] == *name).map(|object| &object["spec"])
    }

    fn targets<'a>(&'a self, scope: &Value, of: &'a str) -> impl Iterator<Item = &'a Value> {
        list(&self.spec("Scope", &scope["scopeRef"]).unwrap()["targets"]).filter_map(move |target| target.get(of))
    }

    fn groups(&self, path: &str) -> Vec<&Value> {
        let at = |group: &&Value| {
            let boundary = text(&group["spec"]["boundary"]);
            path == format!("/{boundary}") || path == format!("/{boundary}/{}", text(&group["metadata"]["name"]))
        };
        self.all("ResourceGroup").filter(at).map(|group| &group["spec"]).collect()
    }

    fn selects(&self, subjects: &Value, who: &str) -> bool {
        let is_member =
            |team| self.spec("Team", team).is_some_and(|team| list(&team["members"]).any(|member| member == who));
        let playbook = who.strip_prefix("playbook:").and_then(|rest| rest.split_once('/'));
        list(&subjects["teams"]).any(is_member)
            || list(&subjects["people"])
                .any(|entry| if entry == "*" { !who.contains(':') } else { glob(text(entry), who) })
            || list(&subjects["services"]).any(|name| who == format!("service:{}", text(name)))
            || list(&subjects["playbooks"]).any(|entry| {
                playbook.is_some_and(|(namespace, name)| {
                    pattern(&entry["namespace"], &json!(namespace)) && pattern(&entry["name"], &json!(name))
                })
            })
    }

    /// The rules of a binding that is Ready and in force for `who`.
    fn rules(&self, binding: &Value, who: &str) -> Vec<Value> {
        let rules: Vec<Value> = match text(&binding["role"]).strip_prefix("keelward-builtin/") {
            Some(name) => vec![json!({"builtIn": name})],
            None => list(&self.spec("Role", &binding["role"]).unwrap()["rules"]).cloned().collect(),
        };
        let scopes: Vec<_> = rules
            .iter()
            .chain([&binding["constraint"]])
            .flat_map(|from| [&from["resource"], &from["target"]])
            .collect();
        let in_force = scopes.iter().all(|scope| scope.is_null() || self.spec("Scope", &scope["scopeRef"]).is_some())
            && (binding["scope"] == "/" || !self.groups(text(&binding["scope"])).is_empty())
            && !text(&binding["expiresAt"]).starts_with("2001")
            && self.selects(&binding["subjects"], who)
            && !self.selects(&binding["except"], who);
        if in_force { rules } else { Vec::new() }
    }

    fn in_kubernetes(&self, binding: &Value, rule: &Value, resource: &Value, cluster_scoped: bool) -> bool {
        let (deny, path, namespace) = (binding["deny"] == true, text(&binding["scope"]), &resource["namespace"]);
        let scopes: Vec<_> =
            [&rule["resource"], &binding["constraint"]["resource"]].into_iter().filter(|s| !s.is_null()).collect();
        if !deny
            && rule["builtIn"].is_null()
            && (cluster_scoped
                || namespace.is_null()
                || (path == "/" && (scopes.is_empty() || is_protected(namespace))))
        {
            return false;
        }
        let in_group = |group: &&Value| {
            let in_cluster =
                group["clusters"].is_null() || list(&group["clusters"]).any(|p| pattern(p, &resource["cluster"]));
            let by_name = match is_protected(namespace) {
                true => list(&group["namespaces"]).any(|entry| entry == namespace),
                false => group["namespaces"].is_null() || list(&group["namespaces"]).any(|p| pattern(p, namespace)),
            };
            in_cluster
                && if namespace.is_null() {
                    deny
                } else {
                    by_name && selector(&group["namespaceSelector"], &resource["namespaceLabels"])
                }
        };
        let in_target = |target: &Value| {
            let by_namespace = if cluster_scoped {
                target["namespace"].is_null() && target["namespaceSelector"].is_null()
            } else if namespace.is_null() {
                deny || (target["namespaceSelector"].is_null() && pattern(&target["namespace"], namespace))
            } else {
                pattern(&target["namespace"], namespace)
                    && selector(&target["namespaceSelector"], &resource["namespaceLabels"])
            };
            by_namespace
                && ((deny && resource["name"].is_null()) || pattern(&target["name"], &resource["name"]))
                && pattern(&target["cluster"], &resource["cluster"])
                && selector(&target["clusterSelector"], &resource["clusterLabels"])
        };
        (path == "/" || (!cluster_scoped && self.groups(path).iter().any(in_group)))
            && scopes.iter().all(|scope| self.targets(scope, "kubernetes").any(in_target))
    }

    fn holds_item(&self, scope: &Value, item: &Value) -> bool {
        scope.is_null()
            || self.targets(scope, text(&item["type"])).any(|target| {
                pattern(&target["name"], &item["name"])
                    && selector(&target["tagSelector"], &item["tags"])
                    && (target["types"].is_null() || list(&target["types"]).any(|of| *of == item["subtype"]))
            })
    }

    fn matches(&self, binding: &Value, rule: &Value, question: &Value) -> bool {
        let (action, resource, target) = (text(&question["action"]), &question["resource"], &question["target"]);
        let (deny, path, constraint) = (binding["deny"] == true, text(&binding["scope"]), &binding["constraint"]);
        let by_target = match (action == "platform/playbook/run", target.is_null()) {
            (false, _) => constraint["target"].is_null() || !constraint["resource"].is_null(),
            (true, true) => rule["target"].is_null() && constraint["target"].is_null(),
            (true, false) => {
                (deny || rule["builtIn"] == "admin" || !rule["target"].is_null())
                    && self.holds_item(&rule["target"], target)
                    && self.holds_item(&constraint["target"], target)
            }
        };
        let by_resource = match resource["type"].as_str() {
            None => path == "/" && rule["resource"].is_null() && constraint.is_null(),
            Some("kubernetes") => {
                let mut inside = resource.clone();
                inside["namespace"] = resource["name"].clone();
                let changes_namespace =
                    matches!(action, "k8s/namespaces/write" | "k8s/namespaces/delete") && !resource["name"].is_null();
                self.in_kubernetes(binding, rule, resource, is_cluster_scoped(action))
                    || (deny && changes_namespace && self.in_kubernetes(binding, rule, &inside, false))
            }
            Some(of) => {
                let holds = |scope: &&Value| match !deny && action.ends_with("/delete") {
                    true => scope.is_null() || self.targets(scope, of).any(|target| *target == json!({"name": "*"})),
                    false => self.holds_item(scope, resource),
                };
                (path == "/" || format!("{}/", text(&resource["scope"])).starts_with(&format!("{path}/")))
                    && [&rule["resource"], &constraint["resource"]].iter().all(holds)
            }
        };
        by_target && by_resource && rule_has(rule, action, deny)
    }

    pub fn allows(&self, question: &Value) -> bool {
        let who = text(&question["as"]);
        let admins =
            json!({"role": "keelward-builtin/admin", "scope": "/", "deny": false, "subjects": {"teams": ["admins"]}});
        let bindings: Vec<_> = self.all("RoleBinding").map(|binding| &binding["spec"]).chain([&admins]).collect();
        let any = |deny: bool| {
            bindings
                .iter()
                .any(|b| b["deny"] == deny && self.rules(b, who).iter().any(|rule| self.matches(b, rule, question)))
        };
        let is_admin = bindings.iter().any(|b| {
            b["role"] == admins["role"]
                && b["deny"] == false
                && b["scope"] == "/"
                && b["constraint"].is_null()
                && !self.rules(b, who).is_empty()
        });
        let denies_ignored = is_admin && text(&question["action"]).starts_with("platform/roleBinding/");
        let reads_target =
            || self.allows(&json!({"as": who, "action": "platform/config/read", "resource": question["target"]}));
        any(false) && (denies_ignored || !any(true)) && (question["target"].is_null() || reads_target())
    }
}
