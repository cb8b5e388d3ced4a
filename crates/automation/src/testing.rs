//! Automation for this crate's tests, on a new SQLite database. It needs a runtime with several threads.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Operation, Result};
use keelward_control::testing::TestControl;
use keelward_helm::Helm;
use keelward_policy::object::{Key, Kind};
use serde_json::Value;

use crate::{
    automation::Automation,
    catalogue::{entry::Entry, service::push},
};

/// May do anything to configs and playbooks, in every test.
pub const ADMIN: &str = "admin@x.example";
/// Has only what a test gives her.
pub const ANA: &str = "ana@x.example";

pub struct TestAutomation {
    pub automation: Arc<Automation>,
    pub control: TestControl,
}

impl TestAutomation {
    /// Starts from a policy of these documents, and the rights of [`ADMIN`].
    pub async fn new(documents: &[String]) -> Self {
        let actions = "platform/config/read, platform/config/create, platform/config/update, platform/config/delete, \
                       platform/playbook/run, platform/playbook/approve, platform/playbook/cancel";
        let policy = grant("admin", &format!("people: [{ADMIN}]"), actions) + &documents.concat();
        let mut control = TestControl::new(&policy).await;
        let helm = Helm::new(control.control.clone(), "helm".into(), Duration::from_secs(1));
        let automation = Automation::new(control.control.clone(), helm, control.automation.take().unwrap());
        Self { automation, control }
    }

    pub fn operation(&self, principal: &str) -> Operation {
        self.control.operation(principal)
    }

    /// Pushes a JSON list of items to the catalogue.
    pub async fn push(&self, principal: &str, items: Value) -> Result<usize> {
        let entries = items.as_array().unwrap().iter().map(|item| Entry::parse(item.clone()).unwrap()).collect();
        push(&self.automation, &self.operation(principal), entries).await
    }
}

/// One YAML document.
pub fn object(kind: &str, name: &str, spec: &str) -> String {
    format!("---\napiVersion: keelward.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n")
}

/// A Role with these actions, and its binding to the subjects.
pub fn grant(name: &str, subjects: &str, actions: &str) -> String {
    let role = object("Role", name, &format!("{{rules: [{{name: r, actions: [{actions}]}}]}}"));
    role + &object("RoleBinding", name, &format!("{{role: {name}, subjects: {{{subjects}}}}}"))
}

/// The key of an object in the default namespace.
pub fn key(kind: Kind, name: &str) -> Key {
    Key::new(kind, None, name.parse().unwrap())
}
