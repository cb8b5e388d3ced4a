//! The parts of a policy object that the command line's tables show.
//!
//! An object arrives as one JSON value, because each kind has a spec of its own. `-o json` prints that value untouched.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::output::{Cell, table};

/// An object of any kind, with its status.
#[derive(Deserialize)]
pub struct ObjectSummary {
    /// Which object it is.
    pub metadata: Metadata,
    /// What it says.
    pub spec: SpecSummary,
    status: Status,
}

/// The name of an object.
#[derive(Deserialize)]
pub struct Metadata {
    /// Its namespace, if its kind has namespaces.
    pub namespace: Option<String>,
    name: String,
}

/// A few fields of a spec, each of which only some kinds have.
#[derive(Deserialize)]
pub struct SpecSummary {
    /// The role that a RoleBinding or an AccessPolicy is about.
    pub role: Option<String>,
    /// Where that role applies.
    pub scope: Option<String>,
    /// Whether the object is a RoleBinding that denies. The field is written only when it is true.
    #[serde(default)]
    pub deny: bool,
    #[serde(default, rename = "closeIndirectRoutes")]
    closes_routes: bool,
    members: Option<Vec<String>>,
    action: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    #[serde(rename = "type")]
    name: String,
    /// `True` or `False`, as in Kubernetes.
    status: String,
    reason: String,
    message: String,
}

impl ObjectSummary {
    /// The headings of the table that [`Self::row`] fills.
    pub const HEADINGS: [&'static str; 3] = ["NAME", "STATUS", "ABOUT"];

    /// Reads the summary out of a whole object.
    pub fn parse(object: &Value) -> Result<Self> {
        Self::deserialize(object).context("a policy object cannot be read; is the server of a newer version?")
    }

    /// `namespace/name`, or only the name for a kind without namespaces.
    pub fn full_name(&self) -> String {
        let Metadata { namespace, name } = &self.metadata;
        match namespace {
            Some(namespace) => format!("{namespace}/{name}"),
            None => name.clone(),
        }
    }

    /// The object's line in `keelward get`.
    pub fn row(&self) -> [String; 3] {
        let status = match self.status.conditions.iter().find(|condition| condition.status != "True") {
            Some(failing) => failing.reason.cell(),
            None => "Ready".to_owned(),
        };
        [self.full_name(), status, self.spec.about()]
    }

    /// The table that ends `keelward describe`.
    pub fn conditions_table(&self) -> String {
        let rows = self.status.conditions.iter().map(|condition| {
            [condition.name.cell(), condition.status.cell(), condition.reason.cell(), condition.message.cell()]
        });
        table(["CONDITION", "STATUS", "REASON", "MESSAGE"], rows)
    }
}

impl SpecSummary {
    /// The most telling thing that the spec has, in a few words.
    fn about(&self) -> String {
        if let Some(role) = &self.role {
            let effect = if self.deny { "denies" } else { "allows" };
            let routes = if self.closes_routes { ", and closes indirect routes" } else { "" };
            format!("{effect} {role} at {}{routes}", self.scope.cell())
        } else if let Some(members) = &self.members {
            members.cell()
        } else if let Some(action) = &self.action {
            action.cell()
        } else {
            self.description.cell()
        }
    }
}
