//! Playbooks: one risky thing, done for someone who does not hold the rights to do it.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Check, PlatformTarget, Template,
    check::{check_catalogue_type, require},
    declare::{plain_enum, spec},
    template::check_templates,
};
use crate::{
    Invalid, Problem,
    catalogue::ResourceType,
    syntax::{Name, Reference},
};

spec! {
    /// Steps that run with the playbook's own rights. Whoever may edit a playbook can use all of those rights.
    pub struct PlaybookSpec {
        /// What the playbook does.
        pub description: Option<String>,
        /// A name for people to read. It has no effect on access.
        pub display_name: Option<String>,
        /// The values that are given when a run starts.
        pub parameters: Vec<Parameter>,
        /// Makes each run be against one catalogue item, which templates read as `target`.
        pub target: Option<PlaybookTarget>,
        /// Makes a run wait for approval from someone other than its starter who has `playbook:approve`.
        pub approval: bool,
        /// One or more steps, which run in order. The first that fails ends the run.
        pub steps: Vec<StepSpec>,
    }

    /// A value that is given when a run starts.
    pub struct Parameter {
        /// The parameter's name. Templates read it as `params.<name>`.
        pub name: Name,
        /// What the parameter is for.
        pub description: Option<String>,
        /// The value to use when none is given. Without a default, the parameter is required.
        pub default: Option<String>,
        /// The only values that it may take. Without options, it may take any.
        pub options: Vec<String>,
    }

    /// What a playbook is run against.
    pub struct PlaybookTarget {
        /// The type of catalogue item: `config`, `component` or `check`.
        pub r#type: ResourceType,
    }

    /// A name, and exactly one of `http`, `kubernetes`, `helmRollback`, `configs` and `playbook`.
    pub struct StepSpec {
        /// The step's name. Later steps read its result as `steps.<name>`.
        pub name: Name,
        /// What the step does.
        pub description: Option<String>,
        /// Sends a request through a Connection. The result has `status` and `body`.
        pub http: Option<HttpStep>,
        /// Restarts, scales, patches or deletes an object in a cluster.
        pub kubernetes: Option<KubernetesStep>,
        /// Rolls back a Helm release.
        pub helm_rollback: Option<HelmRollbackStep>,
        /// Finds the configs that match, among those that the playbook may read. The result has `configs`.
        pub configs: Option<PlatformTarget>,
        /// Runs another playbook. The result has the run's `id`.
        pub playbook: Option<PlaybookCall>,
    }

    /// An HTTP request. The playbook needs `connection:use` on the connection.
    pub struct HttpStep {
        /// A Connection, as `name` or `namespace/name`.
        pub connection: Reference,
        /// The request's method. The default is POST with a body, and GET without.
        pub method: Option<HttpMethod>,
        /// A template for the path below the connection's URL. The values that it fills in are escaped.
        pub path: Option<Template>,
        /// JSON in which each string is a template, or a template for plain text.
        pub body: Option<Value>,
    }

    /// A change to one object in a cluster. The playbook needs the Kubernetes action for it.
    pub struct KubernetesStep {
        /// What to do to the object.
        pub operation: KubernetesOperation,
        /// A template for the name of the cluster.
        pub cluster: Template,
        /// The object's `apiVersion`. The default is `apps/v1`.
        pub api_version: Option<String>,
        /// The object's `kind`, such as `Deployment`.
        pub kind: String,
        /// A template for the object's namespace.
        pub namespace: Option<Template>,
        /// A template for the object's name.
        pub name: Template,
        /// For `scale`, the number of replicas, or a template for it.
        pub replicas: Option<Value>,
        /// For `patch`, a JSON merge patch in which each string is a template.
        pub patch: Option<Value>,
    }

    /// A rollback of a Helm release. The playbook needs `helm/releases/rollback`.
    pub struct HelmRollbackStep {
        /// A template for the name of the cluster.
        pub cluster: Template,
        /// A template for the release's namespace.
        pub namespace: Template,
        /// A template for the release's name.
        pub release: Template,
        /// The revision to return to, or a template for it. The default is the one before the current revision.
        pub revision: Option<Value>,
    }

    /// Starts a run of a playbook. The caller needs `playbook:run` on it.
    pub struct PlaybookCall {
        /// A Playbook, as `name` or `namespace/name`.
        pub name: Reference,
        /// A template for each of the playbook's parameters, by name.
        pub parameters: Option<BTreeMap<String, Template>>,
        /// A template for the ID or name of the catalogue item to run against.
        pub target: Option<Template>,
    }
}

/// The method of an HTTP request.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
#[schemars(transform = plain_enum)]
pub enum HttpMethod {
    /// `GET`, the default for a step with no body.
    #[serde(alias = "get")]
    Get,
    /// `POST`, the default for a step with a body.
    #[serde(alias = "post")]
    Post,
    /// `PUT`, to replace something.
    #[serde(alias = "put")]
    Put,
    /// `PATCH`, to change a part of something.
    #[serde(alias = "patch")]
    Patch,
    /// `DELETE`, to remove something.
    #[serde(alias = "delete")]
    Delete,
}

/// What a step does to a Kubernetes object.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = plain_enum)]
pub enum KubernetesOperation {
    /// Replaces a workload's pods, as `kubectl rollout restart` does.
    Restart,
    /// Sets the number of replicas to the step's `replicas`.
    Scale,
    /// Deletes the object.
    Delete,
    /// Applies the step's `patch`.
    Patch,
}

impl HttpStep {
    /// The body, parsed if it is a string that holds JSON.
    ///
    /// Templates are filled in after this, one string at a time. So a value with a quote in it stays inside its string,
    /// and cannot add fields to the body.
    pub fn structured_body(&self) -> Result<Option<Value>, Invalid> {
        let text = match &self.body {
            Some(Value::String(text)) if looks_like_json(text) => text,
            other => return Ok(other.clone()),
        };
        match serde_json::from_str::<Value>(text) {
            Ok(body) => Ok(Some(body)),
            Err(_) => Err(Invalid::new("the body looks like JSON, and is not")
                .hint("put every template inside a string, so that it cannot change the structure")),
        }
    }
}

/// Whether the text opens a JSON object or list, rather than a Jinja tag or plain text.
fn looks_like_json(text: &str) -> bool {
    let text = text.trim_start();
    let opens_jinja_tag = ["{{", "{%", "{#"].iter().any(|tag| text.starts_with(tag));
    text.starts_with(['{', '[']) && !opens_jinja_tag
}

impl Check for PlaybookSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.steps, "spec.steps", problems);
        if let Some(target) = &self.target {
            check_catalogue_type(target.r#type, "spec.target.type", problems);
        }

        let mut step_names = HashSet::new();
        for (index, step) in self.steps.iter().enumerate() {
            let name = step.name.as_str();
            if !step_names.insert(name) {
                problems.push(Invalid::new(format!("two steps are named {name:?}")).at(format!("spec.steps[{index}]")));
            }
            if let Err(invalid) = check_step(step) {
                problems.push(invalid.at(format!("spec.steps[{index}]")));
            }
        }

        let mut parameter_names = HashSet::new();
        for (index, parameter) in self.parameters.iter().enumerate() {
            let name = parameter.name.as_str();
            if !parameter_names.insert(name) {
                let invalid = Invalid::new(format!("two parameters are named {name:?}"));
                problems.push(invalid.at(format!("spec.parameters[{index}]")));
            }
        }
    }
}

/// Checks that the step does one thing, and the templates in its JSON fields. Serde has checked the other templates.
fn check_step(step: &StepSpec) -> Result<(), Invalid> {
    let StepSpec { http, kubernetes, helm_rollback, configs, playbook, .. } = step;
    let given = [http.is_some(), kubernetes.is_some(), helm_rollback.is_some(), configs.is_some(), playbook.is_some()];
    if given.into_iter().filter(|is_given| *is_given).count() != 1 {
        return Err(Invalid::new(
            "a step has exactly one of `http`, `kubernetes`, `helmRollback`, `configs` and `playbook`",
        ));
    }

    if let Some(http) = http
        && let Some(body) = http.structured_body()?
    {
        check_templates(&body)?;
    }
    if let Some(kubernetes) = kubernetes {
        check_kubernetes_step(kubernetes)?;
    }
    if let Some(HelmRollbackStep { revision: Some(revision), .. }) = helm_rollback {
        check_templates(revision)?;
    }
    Ok(())
}

fn check_kubernetes_step(step: &KubernetesStep) -> Result<(), Invalid> {
    match (step.operation, &step.replicas, &step.patch) {
        (KubernetesOperation::Scale, Some(replicas), None) => check_templates(replicas),
        (KubernetesOperation::Patch, None, Some(patch)) => check_templates(patch),
        (KubernetesOperation::Restart | KubernetesOperation::Delete, None, None) => Ok(()),
        _ => {
            Err(Invalid::new("`scale` takes `replicas`, `patch` takes `patch`, and the other operations take neither"))
        }
    }
}
