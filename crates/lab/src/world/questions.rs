//! Random questions to put to a random policy.

use rand::RngExt;
use serde_json::{Value, json};

use super::{
    dice::{Dice, field},
    vocabulary::{ITEM_TYPES, KUBERNETES_ACTIONS, NAMES, NAMESPACES, PATHS, PRINCIPALS, namespace_labels},
};

impl Dice {
    /// A random question, as `keelward check --batch` reads one. Three in five are about Kubernetes, and the others
    /// are about the platform's own resources.
    pub fn question(&mut self) -> Value {
        let who = if self.chance(10) { "playbook:ops/fix" } else { self.pick(&PRINCIPALS) };
        let roll: i32 = self.rng().random_range(0..20);
        match roll {
            0 => question(who, "platform/access/review", Value::Null, Value::Null),
            1..=3 => {
                let playbook = self.platform_item("playbook");
                let target = if self.chance(70) { self.platform_item("config") } else { Value::Null };
                question(who, "platform/playbook/run", playbook, target)
            }
            4..=7 => {
                let item_type = self.pick(&ITEM_TYPES);
                let verb = self.pick(&["read", "delete"]);
                let item = self.platform_item(item_type);
                question(who, &format!("platform/{item_type}/{verb}"), item, Value::Null)
            }
            _ => {
                let action = self.pick(&KUBERNETES_ACTIONS);
                let resource = self.kubernetes_resource(action);
                question(who, action, resource, Value::Null)
            }
        }
    }

    fn platform_item(&mut self, item_type: &str) -> Value {
        let (_, tier) = self.pick(&NAMESPACES);
        let scope_percent = if item_type == "roleBinding" { 100 } else { 0 };

        let fields = [
            field(100, "type", item_type),
            field(85, "name", self.pick(&NAMES)),
            field(50, "subtype", self.pick(&["Pod", "Disk"])),
            field(100, "tags", namespace_labels(tier)),
            field(scope_percent, "scope", self.pick(&PATHS)),
        ];
        self.keep_some(&fields)
    }

    fn kubernetes_resource(&mut self, action: &str) -> Value {
        let cluster = self.pick(&["prod", "dev"]);
        let (namespace, tier) = self.pick(&NAMESPACES);

        let is_on_namespaces = action.starts_with("k8s/namespaces") && action != "k8s/namespaces/manage";
        let is_cluster_scoped =
            is_on_namespaces || action.starts_with("k8s/nodes") || action.starts_with("k8s/cluster/");
        let namespace_percent = if is_cluster_scoped { 0 } else { 85 };
        let name = if is_on_namespaces { namespace } else { self.pick(&NAMES) };

        let fields = [
            field(100, "type", "kubernetes"),
            field(100, "cluster", cluster),
            field(100, "clusterLabels", json!({"env": cluster})),
            field(100, "namespaceLabels", namespace_labels(tier)),
            field(namespace_percent, "namespace", namespace),
            field(60, "name", name),
        ];
        self.keep_some(&fields)
    }
}

fn question(who: &str, action: &str, resource: Value, target: Value) -> Value {
    json!({"as": who, "action": action, "resource": resource, "target": target})
}
