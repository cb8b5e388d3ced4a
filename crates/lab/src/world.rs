//! Seeded random policies and questions. The vocabulary is tiny, so that rules collide often.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, Value, json};

pub const PRINCIPALS: [&str; 7] = [
    "ana@x.example",
    "ben@x.example",
    "cy@x.example",
    "dee@x.example",
    "github:octo",
    "service:ci",
    "stranger@x.example",
];
pub const NAMESPACES: [(&str, &str); 5] =
    [("pay", "gold"), ("pay-eu", "tin"), ("shop", "gold"), ("sandbox", ""), ("kube-system", "gold")];
pub const NAMES: [&str; 3] = ["web", "web-1", "db"];
pub const KUBERNETES_ACTIONS: [&str; 15] = [
    "k8s/pods/read",
    "k8s/pods/write",
    "k8s/pods/exec",
    "k8s/pods/logs",
    "k8s/deployments/scale",
    "k8s/secrets/reveal",
    "k8s/secrets/write",
    "k8s/secrets/delete",
    "k8s/rolebindings/write",
    "k8s/nodes/read",
    "k8s/namespaces/read",
    "k8s/namespaces/write",
    "k8s/namespaces/delete",
    "k8s/secrets/readMetadata",
    "helm/releases/readValues",
];
const PATHS: [&str; 9] = ["/", "/", "/", "/a", "/b", "/a/g0", "/a/g1", "/b/g2", "/a/gone"];
const PATTERNS: [&str; 16] = [
    "*",
    "k8s/*",
    "*/read",
    "K8S/Pods/*",
    "k8s/pods/exec",
    "k8s/secrets/*",
    "k8s/secrets/reveal",
    "k8s/*/write",
    "k8s/n*",
    "helm/*",
    "read",
    "delete",
    "playbook:run",
    "platform/*",
    "platform/roleBinding/*",
    "access:review",
];
const DATA_PATTERNS: [&str; 3] = ["*", "helm/releases/readValues", "k8s/secrets/readMetadata"];
const BUILT_IN: [&str; 7] =
    ["admin", "platform-contributor", "platform-reader", "cluster-viewer", "owner", "reader", "viewer"];
const TEAMS: [&str; 4] = ["t0", "t1", "t2", "admins"];
const ITEM_TYPES: [&str; 3] = ["config", "playbook", "roleBinding"];

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "keelward.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn namespace_labels(tier: &str) -> Value {
    if tier.is_empty() { json!({}) } else { json!({"tier": tier}) }
}

pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn rng(&mut self) -> &mut StdRng {
        &mut self.0
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).expect("something to pick").clone()
    }

    fn some<T: Clone>(&mut self, options: &[T], most: usize) -> Vec<T> {
        let count = self.0.random_range(1..=most);
        options.sample(&mut self.0, count).cloned().collect()
    }

    /// Keeps each field by its chance, and at least one.
    fn fields(&mut self, fields: &[(u32, &str, Value)]) -> Value {
        loop {
            let kept = fields.iter().filter(|(chance, ..)| self.chance(*chance));
            let kept: Map<_, _> = kept.map(|(_, key, value)| (key.to_string(), value.clone())).collect();
            if !kept.is_empty() {
                return kept.into();
            }
        }
    }

    fn selector(&mut self) -> Value {
        self.pick(&["tier=gold", "tier!=gold", "tier in (gold,tin)", "!tier", "tier"]).into()
    }

    pub fn scope_ref(&mut self) -> Value {
        json!({"scopeRef": if self.chance(3) { "gone" } else { self.pick(&["s0", "s1", "s2", "s3"]) }})
    }

    fn target(&mut self) -> Value {
        let name = self.pick(&["*", "web", "web*", "db"]);
        if self.chance(60) {
            let fields = [
                (25, "cluster", self.pick(&["prod", "*", "dev*"]).into()),
                (20, "clusterSelector", self.pick(&["env=prod", "env!=prod"]).into()),
                (40, "namespace", self.pick(&["*", "pay", "pay*", "kube-system"]).into()),
                (20, "namespaceSelector", self.selector()),
                (30, "name", name.into()),
            ];
            return json!({"kubernetes": self.fields(&fields)});
        }
        let fields = [(80, "name", name.into()), (15, "tagSelector", self.selector()), (15, "types", json!(["Pod"]))];
        json!({self.pick(&ITEM_TYPES): self.fields(&fields)})
    }

    fn subjects(&mut self) -> Value {
        let people = if self.chance(25) { vec![self.pick(&["*", "github:*"])] } else { self.some(&PRINCIPALS[..5], 2) };
        let playbooks =
            self.pick(&[json!({"namespace": "ops"}), json!({"name": "fix"}), json!({"namespace": "x", "name": "*"})]);
        let fields = [
            (60, "teams", self.some(&TEAMS, 2).into()),
            (40, "people", people.into()),
            (10, "services", json!(["ci"])),
            (10, "playbooks", json!([playbooks])),
        ];
        self.fields(&fields)
    }

    pub fn binding(&mut self, name: &str, deny: bool) -> Value {
        let role = match self.chance(40) {
            true => format!("keelward-builtin/{}", self.pick(&BUILT_IN)),
            false => format!("r{}", self.pick(&[0, 1, 2, 3, 4])),
        };
        let constraint = [(80, "resource", self.scope_ref()), (25, "target", self.scope_ref())];
        let fields = [
            (100, "role", role.into()),
            (100, "subjects", self.subjects()),
            (100, "deny", deny.into()),
            (100, "scope", self.pick(&PATHS).into()),
            (20, "except", self.subjects()),
            (if deny { 60 } else { 30 }, "constraint", self.fields(&constraint)),
            (15, "expiresAt", self.pick(&["2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"]).into()),
        ];
        object("RoleBinding", name, self.fields(&fields))
    }

    fn rule(&mut self, name: usize) -> Value {
        let fields = [
            (100, "name", format!("rule-{name}").into()),
            (100, "actions", self.some(&PATTERNS, 3).into()),
            (35, "notActions", self.some(&PATTERNS[2..], 2).into()),
            (35, "dataActions", self.some(&DATA_PATTERNS, 2).into()),
            (15, "notDataActions", self.some(&DATA_PATTERNS, 1).into()),
            (30, "resource", self.scope_ref()),
            (20, "target", self.scope_ref()),
        ];
        self.fields(&fields)
    }

    /// Every policy has the same object names, so any object of one can replace its namesake in another.
    pub fn policy(&mut self) -> Vec<Value> {
        let mut objects = vec![object("Boundary", "a", json!({})), object("Boundary", "b", json!({}))];
        for team in TEAMS {
            let members = self.some(&PRINCIPALS[..6], if team == "admins" { 1 } else { 4 });
            objects.push(object("Team", team, json!({"members": members})));
        }
        for (boundary, name) in [("a", "g0"), ("a", "g1"), ("b", "g2")] {
            let fields = [
                (70, "namespaces", self.some(&["pay", "pay*", "shop", "*", "kube-system"], 2).into()),
                (40, "namespaceSelector", self.selector()),
            ];
            let mut spec = self.fields(&fields);
            spec["boundary"] = boundary.into();
            if self.chance(30) {
                spec["clusters"] = json!([self.pick(&["prod", "d*"])]);
            }
            objects.push(object("ResourceGroup", name, spec));
        }
        for index in 0..4 {
            let targets: Vec<_> = (0..self.pick(&[1, 2, 4, 6])).map(|_| self.target()).collect();
            objects.push(object("Scope", &format!("s{index}"), json!({"targets": targets})));
        }
        for index in 0..5 {
            let rules: Vec<_> = (0..self.pick(&[1, 2])).map(|name| self.rule(name)).collect();
            objects.push(object("Role", &format!("r{index}"), json!({"rules": rules})));
        }
        objects.extend((0..16).map(|index| self.binding(&format!("b{index}"), index >= 12)));
        objects
    }

    fn item(&mut self, of: &str) -> Value {
        let tier = self.pick(&NAMESPACES).1;
        let fields = [
            (100, "type", of.into()),
            (85, "name", self.pick(&NAMES).into()),
            (50, "subtype", self.pick(&["Pod", "Disk"]).into()),
            (100, "tags", namespace_labels(tier)),
            (if of == "roleBinding" { 100 } else { 0 }, "scope", self.pick(&PATHS).into()),
        ];
        self.fields(&fields)
    }

    pub fn question(&mut self) -> Value {
        let who = if self.chance(10) { "playbook:ops/fix" } else { self.pick(&PRINCIPALS) };
        let (action, resource, target) = match self.0.random_range(0..20) {
            0 => ("platform/access/review".into(), Value::Null, Value::Null),
            1..=3 => (
                "platform/playbook/run".into(),
                self.item("playbook"),
                if self.chance(70) { self.item("config") } else { Value::Null },
            ),
            4..=7 => {
                let of = self.pick(&ITEM_TYPES);
                (format!("platform/{of}/{}", self.pick(&["read", "delete"])), self.item(of), Value::Null)
            }
            _ => {
                let action = self.pick(&KUBERNETES_ACTIONS);
                (action.into(), self.place(action), Value::Null)
            }
        };
        json!({"as": who, "action": action, "resource": resource, "target": target})
    }

    fn place(&mut self, action: &str) -> Value {
        let (cluster, (namespace, tier)) = (self.pick(&["prod", "dev"]), self.pick(&NAMESPACES));
        let fields = [
            (100, "type", "kubernetes".into()),
            (100, "cluster", cluster.into()),
            (100, "clusterLabels", json!({"env": cluster})),
            (100, "namespaceLabels", namespace_labels(tier)),
            (if action.starts_with("k8s/n") { 0 } else { 85 }, "namespace", namespace.into()),
            (60, "name", if action.starts_with("k8s/namespaces") { namespace } else { self.pick(&NAMES) }.into()),
        ];
        self.fields(&fields)
    }
}

/// Expands lines of `Kind name {spec}` into documents.
pub fn short(lines: &str) -> String {
    let documents = lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| {
        let [kind, name, spec] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        format!("---\napiVersion: keelward.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n")
    });
    documents.collect()
}
