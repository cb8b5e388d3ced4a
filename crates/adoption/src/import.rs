//! A draft policy from a cluster's RBAC.
//!
//! Keelward grants whole actions, and an RBAC role may hold part of one. Such a part is left out and reported,
//! unless the operator asks to round up. Even then, a part that only reads never becomes a right to write.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use keelward_policy::{
    Policy,
    catalogue::{Action, Catalogue, Permission},
    object::{API_VERSION, Key, Kind, Spec},
    rbac::{Id, Rules, Subject, is_open_to_all},
    syntax::{BUILTIN_NAMESPACE, Name, People},
};
use keelward_projector::objects::is_resource;
use serde_json::{Value, json};

use crate::{
    parts::Holdings,
    survey::{Survey, is_system, title},
};

pub struct ImportOptions {
    /// What the cluster is, or will be, called in Keelward. Nothing is granted in any other.
    pub cluster: Name,
    /// What the cluster's authenticator puts before user names and group names.
    pub user_prefix: String,
    pub group_prefix: String,
    pub round_up: bool,
}

#[derive(Default)]
pub struct Draft {
    objects: BTreeMap<(Kind, String), Value>,
    /// What was not carried over exactly, and why.
    pub notes: BTreeSet<String>,
}

impl Draft {
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    fn add(&mut self, kind: Kind, name: &str, spec: Value) {
        self.objects.insert(
            (kind, name.into()),
            json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}),
        );
    }
}

/// A name that had to be altered ends in a digest of the original, so that two never become one.
fn name_for(original: &str) -> String {
    if original.parse::<Name>().is_ok() {
        return original.into();
    }
    let plain: String = original.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(200).collect();
    let digest = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, original.as_bytes()).as_fields().0;
    format!("{}-{digest:08x}", plain.trim_matches('-')).trim_start_matches('-').into()
}

struct Importer<'a> {
    options: &'a ImportOptions,
    stock: &'a Policy,
    draft: Draft,
    /// The Keelward Role that each role became, if it gives anything, and the cluster-scoped actions that it holds.
    roles: BTreeMap<Id, (Option<String>, BTreeSet<String>)>,
}

fn sample(texts: impl IntoIterator<Item = impl ToString>) -> String {
    let texts = texts.into_iter().map(|text| text.to_string()).collect_vec();
    if texts.len() > 4 { format!("{} and {} more", texts[..4].join(", "), texts.len() - 4) } else { texts.join(", ") }
}

impl Importer<'_> {
    fn catalogue(&self) -> &Catalogue {
        self.stock.catalogue()
    }

    /// A Scope or ResourceGroup's name is its own: it ends in what no RBAC name is turned into.
    fn own_name(&self, parts: &[&str]) -> String {
        name_for(&[self.options.cluster.as_str()].iter().chain(parts).join("."))
    }

    /// The actions that the rules hold on objects of this name, or on all.
    fn actions(&mut self, role: &Id, rules: &Rules, name: Option<&str>) -> Vec<Action> {
        let holdings = Holdings { rules, name };
        let touched = self.catalogue().iter().map(|(_, action)| action).filter(|action| holdings.touches(action));
        let (mut whole, parts): (Vec<_>, Vec<_>) =
            touched.cloned().partition(|action| holdings.lacking(action).is_empty());
        // To RBAC, `web` and `web:9090` are two names. To Keelward they are one object.
        if let Some(name) = name.filter(|_| !self.options.round_up) {
            for action in whole.extract_if(.., |action| action.name.ends_with("/proxy")) {
                self.draft.notes.insert(format!(
                    "{} on {name:?}: left out {}, which would open every port, unless you --round-up",
                    title("Role", role),
                    action.name
                ));
            }
        }
        let on = name.map(|name| format!(" on {name:?}")).unwrap_or_default();
        let mut note = |what: String| self.draft.notes.insert(format!("{}{on}: {what}", title("Role", role)));
        if whole.iter().any(|action| holdings.gains_ephemeral_containers(action)) {
            note("k8s/pods/exec also allows `kubectl debug`; the role can already run, change and enter pods".into());
        }
        let (reads, parts): (Vec<_>, Vec<_>) = parts.into_iter().partition(|action| holdings.would_gain_writes(action));
        if !reads.is_empty() {
            let actions = sample(reads.iter().map(|action| &action.name));
            note(format!("left out the reading parts of {actions}, since each would also allow changes"));
        }
        if !parts.is_empty() {
            let lacking = parts
                .iter()
                .map(|action| format!("{} (lacks {})", action.name, holdings.lacking(action).iter().join(", ")));
            let outcome =
                if self.options.round_up { "rounded up to" } else { "left out, unless you --round-up, its parts of" };
            note(format!("{outcome} {}", sample(lacking)));
        }
        if self.options.round_up {
            whole.extend(parts);
        }
        if !whole.iter().any(|action| action.name == "k8s/secrets/reveal")
            && whole.extract_if(.., |action| action.name.starts_with("k8s/secrets/")).count() > 0
        {
            self.draft.notes.insert(format!(
                "{}{on}: left out changing Secrets, which Keelward gives only with k8s/secrets/reveal",
                title("Role", role)
            ));
        }
        whole.sort_by(|a, b| a.name.cmp(&b.name));
        whole
    }

    fn role(&mut self, id: &Id, rules: &Rules) -> (Option<String>, BTreeSet<String>) {
        if let Some(known) = self.roles.get(id) {
            return known.clone();
        }
        let is_unknown = |held: &&Permission| {
            let has_wildcard = held.group == "*" || held.resource.contains('*') || held.verb == "*";
            !is_resource(held)
                || has_wildcard
                || (self.catalogue().for_request(&held.group, &held.resource, &held.verb).is_none()
                    && !is_open_to_all(held))
        };
        let unknown = rules.iter().map(|(held, _)| held).filter(is_unknown).dedup().collect_vec();
        if !unknown.is_empty() {
            let note = format!(
                "{}: only what the catalogue has is carried over of {}; `keelward action generate` adds custom resources",
                title("Role", id),
                sample(unknown)
            );
            self.draft.notes.insert(note);
        }
        let (name, mut written, mut cluster_scoped) =
            (self.own_name(&[id.namespace.as_deref().unwrap_or("_"), &id.name]), Vec::new(), BTreeSet::new());
        for only in rules.iter().map(|(_, only)| only.as_deref()).sorted().dedup().collect_vec() {
            let (actions, wide): (Vec<_>, Vec<_>) =
                self.actions(id, rules, only).into_iter().partition(|action| action.class.is_namespaced());
            cluster_scoped.extend(
                wide.into_iter()
                    .map(|action| only.map_or(action.name.clone(), |only| format!("{} on {only:?}", action.name))),
            );
            let actions = actions.into_iter().map(|action| action.name).collect_vec();
            match only {
                _ if actions.is_empty() => {}
                None => written.push(json!({"name": "all", "actions": actions})),
                // In a Scope, such a name would be a pattern.
                Some(only)
                    if !only
                        .parse::<keelward_policy::syntax::Pattern>()
                        .is_ok_and(|pattern| pattern.exact().is_some()) =>
                {
                    self.draft.notes.insert(format!(
                        "{}: left out the name {only:?}, which a Scope cannot spell",
                        title("Role", id)
                    ));
                }
                Some(only) => {
                    let scope = name_for(&format!("named.{only}"));
                    self.draft.add(Kind::Scope, &scope, json!({"targets": [{"kubernetes": {"name": only}}]}));
                    written.push(json!({"name": scope, "actions": actions, "resource": {"scopeRef": scope}}));
                }
            }
        }
        let made = (!written.is_empty()).then(|| {
            self.draft.add(
                Kind::Role,
                &name,
                json!({"description": format!("From {}", title("Role", id)), "rules": written}),
            );
            name
        });
        self.roles.entry(id.clone()).or_insert((made, cluster_scoped)).clone()
    }

    fn subjects(&mut self, binding: &Id, subjects: &BTreeSet<Subject>) -> Option<Value> {
        let (mut people, mut teams) = (Vec::new(), Vec::new());
        for subject in subjects
            .iter()
            .filter(|subject| !is_system(subject) && **subject != Subject::Group("system:masters".into()))
        {
            let why = match subject {
                Subject::User(name) => match name.strip_prefix(&self.options.user_prefix).map(str::parse) {
                    Some(Ok(People::One(person))) if !name.starts_with("system:") => {
                        people.push(person);
                        continue;
                    }
                    _ => "its name is no e-mail address; see --user-prefix",
                },
                Subject::Group(name) if !name.starts_with("system:") => {
                    // The team `admins` is bound to everything already.
                    let plain = name.strip_prefix(&self.options.group_prefix).filter(|plain| *plain != "admins");
                    let team = plain.map_or_else(|| name_for(&format!("{name} (group)")), name_for);
                    self.draft.add(Kind::Team, &team, json!({"description": format!("The group {name}. Map it in an IdentityProvider, or list its members")}));
                    teams.push(team);
                    continue;
                }
                Subject::Group(_) => "it takes in machines or strangers; for all people, write people: [\"*\"]",
                Subject::ServiceAccount(..) => "workloads keep their own RBAC",
            };
            self.draft.notes.insert(format!("{}: left out {subject}: {why}", title("RoleBinding", binding)));
        }
        let lists =
            [("people", json!(people)), ("teams", json!(teams))].into_iter().filter(|(_, list)| list.get(0).is_some());
        Some(Value::from_iter(lists)).filter(|subjects| *subjects != json!({}))
    }

    /// Only a built-in Role gives what is cluster-scoped, so one is used if the role holds all that it does.
    fn built_in_within(&self, rules: &Rules) -> Option<&'static str> {
        ["platform-contributor", "cluster-viewer"].into_iter().find(|name| {
            let key = BUILTIN_NAMESPACE
                .parse()
                .ok()
                .zip(name.parse().ok())
                .map(|(namespace, name)| Key::new(Kind::Role, Some(namespace), name));
            let Some(Spec::Role(role)) = key.and_then(|key| self.stock.objects().get(&key)).map(|object| &object.spec)
            else {
                return false;
            };
            let mut carried = role.rules[0]
                .actions
                .iter()
                .filter_map(|name| self.catalogue().resolve(name, None).ok())
                .flat_map(|action| &self.catalogue()[action].carries);
            carried.all(|wanted| rules.iter().any(|(held, only)| only.is_none() && held.implies(wanted)))
        })
    }

    fn binding(&mut self, id: &Id, role: &Id, rules: &Rules, subjects: Value) {
        let (cluster, from) = (self.options.cluster.to_string(), title("RoleBinding", id));
        let (name, (custom, mut cluster_scoped)) =
            (self.own_name(&[id.namespace.as_deref().unwrap_or("_"), &id.name]), self.role(role, rules));
        if let Some(role) = custom {
            let group = self.own_name(&[id.namespace.as_deref().unwrap_or("_all")]);
            let namespaces = id.namespace.as_deref().map_or(vec!["*", "kube-system"], |namespace| vec![namespace]);
            self.draft.add(
                Kind::Boundary,
                &cluster,
                json!({"description": format!("The cluster {cluster}, as imported")}),
            );
            self.draft.add(
                Kind::ResourceGroup,
                &group,
                json!({"boundary": cluster, "clusters": [cluster], "namespaces": namespaces}),
            );
            self.draft.add(Kind::RoleBinding, &name, json!({"description": format!("From {from}"), "role": role, "scope": format!("/{cluster}/{group}"), "subjects": subjects}));
        }
        if id.namespace.is_some() {
            return;
        }
        let built_in = self.built_in_within(rules);
        if let Some(built_in) = built_in {
            let scope = format!("cluster.{cluster}");
            self.draft.add(Kind::Scope, &scope, json!({"targets": [{"kubernetes": {"cluster": cluster}}]}));
            let spec = json!({"description": format!("From {from}"), "role": format!("{BUILTIN_NAMESPACE}/{built_in}"), "constraint": {"resource": {"scopeRef": scope}}, "subjects": subjects});
            self.draft.add(Kind::RoleBinding, &self.own_name(&["_wide", &id.name]), spec);
        }
        cluster_scoped.retain(|action| built_in.is_none() || !action.ends_with("/read"));
        let lost = match built_in {
            Some("platform-contributor") => "changing cluster-wide RBAC, which only Keelward's `admin` may".into(),
            _ if cluster_scoped.is_empty() => "listing across namespaces, which only a built-in Role gives".into(),
            _ => {
                format!("listing across namespaces and {}, which only a built-in Role gives", sample(&cluster_scoped))
            }
        };
        self.draft.notes.insert(format!("{from}: left out {lost}"));
    }
}

pub fn import(survey: &Survey, options: &ImportOptions) -> Draft {
    let stock = Policy::compile(Default::default(), Default::default());
    let mut importer = Importer { options, stock: &stock, draft: Draft::default(), roles: BTreeMap::new() };
    let is_stock = |id: &Id| id.name.starts_with("system:");
    for (id, bound) in survey.rbac.bindings.iter().filter(|(id, _)| !survey.projected.contains(id)) {
        // Kubernetes' own bindings to everyone are for discovery, which the gateway opens anyway.
        let is_for_everyone = is_stock(id)
            && bound
                .subjects
                .iter()
                .all(|subject| matches!(subject, Subject::Group(name) if name.starts_with("system:")));
        if let Some((role, rules)) = survey.rbac.roles.get_key_value(&bound.role_id(id)).filter(|_| !is_for_everyone)
            && let Some(subjects) = importer.subjects(id, &bound.subjects)
        {
            importer.binding(id, role, rules, subjects);
        }
    }
    importer.draft.notes.extend(survey.dangling());
    importer.draft
}
