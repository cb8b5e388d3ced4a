//! Random policies.

use serde_json::{Value, json};

use super::{
    dice::{Dice, field},
    documents::object,
    vocabulary::{ITEM_TYPES, PATHS, PRINCIPALS},
};

/// Entries for a rule's `actions`. The first two match so much that `notActions` does without them.
const ACTION_PATTERNS: [&str; 18] = [
    "*",
    "k8s/*",
    "*/read",
    "K8S/Pods/*",
    "k8s/pods/exec",
    "k8s/secrets/*",
    "k8s/secrets/reveal",
    "k8s/*/write",
    "k8s/n*",
    "k8s/namespaces/manage",
    "k8s/cluster/administer",
    "helm/*",
    "read",
    "delete",
    "playbook:run",
    "platform/*",
    "platform/roleBinding/*",
    "access:review",
];
const DATA_ACTION_PATTERNS: [&str; 3] = ["*", "helm/releases/readValues", "k8s/secrets/readMetadata"];
const BUILT_IN_ROLES: [&str; 9] = [
    "admin",
    "cluster-admin",
    "editor",
    "platform-contributor",
    "platform-reader",
    "cluster-viewer",
    "owner",
    "reader",
    "viewer",
];
const TEAMS: [&str; 4] = ["t0", "t1", "t2", "admins"];
const SCOPES: [&str; 4] = ["s0", "s1", "s2", "s3"];
const ROLES: [&str; 5] = ["r0", "r1", "r2", "r3", "r4"];
const ALLOW_BINDINGS: usize = 12;
const DENY_BINDINGS: usize = 4;

impl Dice {
    /// The objects of a random policy: Boundaries, Teams, ResourceGroups, Scopes, Roles and RoleBindings.
    ///
    /// Every policy has the same object names, so any object of one can replace its namesake in another.
    pub fn policy(&mut self) -> Vec<Value> {
        let mut objects = vec![object("Boundary", "a", json!({})), object("Boundary", "b", json!({}))];
        for name in TEAMS {
            objects.push(self.team(name));
        }
        for (boundary, name) in [("a", "g0"), ("a", "g1"), ("b", "g2")] {
            objects.push(self.resource_group(boundary, name));
        }
        for name in SCOPES {
            objects.push(self.scope(name));
        }
        for name in ROLES {
            objects.push(self.role(name));
        }
        for index in 0..ALLOW_BINDINGS + DENY_BINDINGS {
            let deny = index >= ALLOW_BINDINGS;
            objects.push(self.binding(&format!("b{index}"), deny));
        }
        objects
    }

    /// A random RoleBinding that fits any policy from [`Dice::policy`]. It may have expired.
    pub fn binding(&mut self, name: &str, deny: bool) -> Value {
        let role = if self.chance(40) {
            format!("keelward-builtin/{}", self.pick(&BUILT_IN_ROLES))
        } else {
            self.pick(&ROLES).to_owned()
        };
        let constraint = [field(80, "resource", self.scope_ref()), field(25, "target", self.scope_ref())];
        let constraint_percent = if deny { 60 } else { 30 };

        let fields = [
            field(100, "role", role),
            field(100, "subjects", self.subjects()),
            field(100, "deny", deny),
            field(100, "scope", self.pick(&PATHS)),
            field(20, "except", self.subjects()),
            field(constraint_percent, "constraint", self.keep_some(&constraint)),
            field(15, "expiresAt", self.pick(&["2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"])),
        ];
        object("RoleBinding", name, self.keep_some(&fields))
    }

    /// A reference to one of a policy's Scopes, such as `{"scopeRef": "s0"}`, or rarely to one that does not exist.
    pub fn scope_ref(&mut self) -> Value {
        let scope = if self.chance(3) { "gone" } else { self.pick(&SCOPES) };
        json!({"scopeRef": scope})
    }

    fn team(&mut self, name: &str) -> Value {
        let most_members = if name == "admins" { 1 } else { 4 };
        let members = self.pick_several(&PRINCIPALS[..6], most_members);
        object("Team", name, json!({"members": members}))
    }

    fn resource_group(&mut self, boundary: &str, name: &str) -> Value {
        let fields = [
            field(70, "namespaces", self.pick_several(&["pay", "pay*", "shop", "*", "kube-system"], 2)),
            field(40, "namespaceSelector", self.tier_selector()),
        ];
        let mut spec = self.keep_some(&fields);
        spec["boundary"] = boundary.into();
        if self.chance(30) {
            let cluster = self.pick(&["prod", "d*"]);
            spec["clusters"] = json!([cluster]);
        }
        object("ResourceGroup", name, spec)
    }

    fn scope(&mut self, name: &str) -> Value {
        let count = self.pick(&[1, 2, 4, 6]);
        let targets: Vec<Value> = (0..count).map(|_| self.scope_target()).collect();
        object("Scope", name, json!({"targets": targets}))
    }

    fn scope_target(&mut self) -> Value {
        let name = self.pick(&["*", "web", "web*", "db"]);
        if self.chance(60) { self.kubernetes_target(name) } else { self.platform_target(name) }
    }

    fn kubernetes_target(&mut self, name: &str) -> Value {
        let fields = [
            field(25, "cluster", self.pick(&["prod", "*", "dev*"])),
            field(20, "clusterSelector", self.pick(&["env=prod", "env!=prod"])),
            field(40, "namespace", self.pick(&["*", "pay", "pay*", "kube-system"])),
            field(20, "namespaceSelector", self.tier_selector()),
            field(30, "name", name),
        ];
        json!({"kubernetes": self.keep_some(&fields)})
    }

    fn platform_target(&mut self, name: &str) -> Value {
        let fields = [
            field(80, "name", name),
            field(15, "tagSelector", self.tier_selector()),
            field(15, "types", json!(["Pod"])),
        ];
        let item_type = self.pick(&ITEM_TYPES);
        json!({item_type: self.keep_some(&fields)})
    }

    fn tier_selector(&mut self) -> &'static str {
        self.pick(&["tier=gold", "tier!=gold", "tier in (gold,tin)", "!tier", "tier"])
    }

    fn role(&mut self, name: &str) -> Value {
        let count = self.pick(&[1, 2]);
        let rules: Vec<Value> = (0..count).map(|index| self.rule(index)).collect();
        object("Role", name, json!({"rules": rules}))
    }

    fn rule(&mut self, index: usize) -> Value {
        let fields = [
            field(100, "name", format!("rule-{index}")),
            field(100, "actions", self.pick_several(&ACTION_PATTERNS, 3)),
            field(35, "notActions", self.pick_several(&ACTION_PATTERNS[2..], 2)),
            field(35, "dataActions", self.pick_several(&DATA_ACTION_PATTERNS, 2)),
            field(15, "notDataActions", self.pick_several(&DATA_ACTION_PATTERNS, 1)),
            field(15, "clusterWide", true),
            field(30, "resource", self.scope_ref()),
            field(20, "target", self.scope_ref()),
        ];
        self.keep_some(&fields)
    }

    fn subjects(&mut self) -> Value {
        let people =
            if self.chance(25) { vec![self.pick(&["*", "github:*"])] } else { self.pick_several(&PRINCIPALS[..5], 2) };
        let playbook =
            self.pick(&[json!({"namespace": "ops"}), json!({"name": "fix"}), json!({"namespace": "x", "name": "*"})]);

        let fields = [
            field(60, "teams", self.pick_several(&TEAMS, 2)),
            field(40, "people", people),
            field(10, "services", json!(["ci"])),
            field(10, "playbooks", json!([playbook])),
        ];
        self.keep_some(&fields)
    }
}
