//! Playbooks: one risky thing, done for someone who does not hold the rights to do it.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Check, Key, Kind, Objects, PlatformTarget, Spec, automation::check_catalogue_type, require, spec};
use crate::{
    Invalid, Problem,
    catalogue::ResourceType,
    syntax::{Name, Reference, written_as_text},
};

spec! {
    /// Steps that run with the playbook's own rights.
    pub struct PlaybookSpec {
        pub description: Option<String>,
        pub display_name: Option<String>,
        pub parameters: Vec<Parameter>,
        /// Every run is against one catalogue item of this type.
        pub target: Option<PlaybookTarget>,
        /// A run waits for someone with `playbook:approve`, who is not its starter.
        pub approval: bool,
        pub steps: Vec<StepSpec>,
    }

    pub struct Parameter {
        pub name: Name,
        pub description: Option<String>,
        /// Without one, the parameter is required.
        pub default: Option<String>,
        /// The only values that it may take.
        pub options: Vec<String>,
    }

    pub struct PlaybookTarget {
        /// `config`, `component` or `check`.
        pub r#type: ResourceType,
    }

    /// A name, and one thing to do.
    pub struct StepSpec {
        pub name: Name,
        pub description: Option<String>,
        pub http: Option<HttpStep>,
        pub kubernetes: Option<KubernetesStep>,
        pub helm_rollback: Option<HelmRollbackStep>,
        /// Reads the configs that match, of those that the playbook may read.
        pub configs: Option<PlatformTarget>,
        pub playbook: Option<PlaybookCall>,
    }

    pub struct HttpStep {
        pub connection: Reference,
        /// The default is POST with a body, and GET without.
        pub method: Option<HttpMethod>,
        /// Below the connection's URL. What a template puts in is escaped.
        pub path: Option<Template>,
        /// JSON in which each string is a template, or a template for plain text.
        pub body: Option<Value>,
    }

    pub struct KubernetesStep {
        pub operation: KubernetesOperation,
        pub cluster: Template,
        /// The default is `apps/v1`.
        pub api_version: Option<String>,
        pub kind: String,
        pub namespace: Option<Template>,
        pub name: Template,
        /// For `scale`: a number, or a template.
        pub replicas: Option<Value>,
        /// For `patch`: a JSON merge patch in which each string is a template.
        pub patch: Option<Value>,
    }

    pub struct HelmRollbackStep {
        pub cluster: Template,
        pub namespace: Template,
        pub release: Template,
        /// A number, or a template. The default is the revision before.
        pub revision: Option<Value>,
    }

    pub struct PlaybookCall {
        pub name: Reference,
        pub parameters: Option<BTreeMap<String, Template>>,
        /// The ID or name of a catalogue item.
        pub target: Option<Template>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum HttpMethod {
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "delete")]
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KubernetesOperation {
    Restart,
    Scale,
    Delete,
    Patch,
}

/// Text that is valid in the Jinja language.
#[derive(Debug, Clone, PartialEq)]
pub struct Template(String);

written_as_text!(Template);

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match minijinja::Environment::empty().template_from_str(text) {
            Ok(_) => Ok(Self(text.into())),
            Err(error) => {
                Err(Invalid::new(format!("the template is not valid: {}", error.detail().unwrap_or("bad syntax"))))
            }
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl HttpStep {
    /// JSON that was written as a string is read as JSON first, so that what is filled in stays inside its strings.
    pub fn structured_body(&self) -> Result<Option<Value>, Invalid> {
        let looks_like_json =
            |text: &str| text.starts_with(['{', '[']) && !["{{", "{%", "{#"].iter().any(|tag| text.starts_with(tag));
        match &self.body {
            Some(Value::String(text)) if looks_like_json(text.trim_start()) => {
                serde_json::from_str(text).map(Some).map_err(|_| {
                    Invalid::new("the body looks like JSON, and is not")
                        .hint("put every template inside a string, so that it cannot change the structure")
                })
            }
            other => Ok(other.clone()),
        }
    }
}

fn check_strings(value: &Value) -> Result<(), Invalid> {
    match value {
        Value::String(text) => text.parse::<Template>().map(drop),
        Value::Array(items) => items.iter().try_for_each(check_strings),
        Value::Object(fields) => fields.values().try_for_each(check_strings),
        _ => Ok(()),
    }
}

impl StepSpec {
    fn check(&self) -> Result<(), Invalid> {
        let Self { http, kubernetes, helm_rollback, configs, playbook, .. } = self;
        let given =
            [http.is_some(), kubernetes.is_some(), helm_rollback.is_some(), configs.is_some(), playbook.is_some()];
        if given.into_iter().filter(|given| *given).count() != 1 {
            return Err(Invalid::new(
                "a step has exactly one of `http`, `kubernetes`, `helmRollback`, `configs` and `playbook`",
            ));
        }
        let mut templated = Vec::from_iter(helm_rollback.as_ref().and_then(|step| step.revision.clone()));
        templated.extend(http.as_ref().map(HttpStep::structured_body).transpose()?.flatten());
        if let Some(KubernetesStep { operation, replicas, patch, .. }) = kubernetes {
            if (*operation == KubernetesOperation::Scale, *operation == KubernetesOperation::Patch)
                != (replicas.is_some(), patch.is_some())
            {
                return Err(Invalid::new(
                    "`scale` takes `replicas`, `patch` takes `patch`, and the other operations take neither",
                ));
            }
            templated.extend(replicas.iter().chain(patch).cloned());
        }
        templated.iter().try_for_each(check_strings)
    }
}

impl Check for PlaybookSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.steps, "spec.steps", problems);
        self.target.iter().for_each(|target| check_catalogue_type(target.r#type, "spec.target.type", problems));
        let mut seen = HashSet::new();
        let steps = self.steps.iter().enumerate().map(|(index, step)| ("steps", index, &step.name, step.check()));
        let parameters =
            self.parameters.iter().enumerate().map(|(index, parameter)| ("parameters", index, &parameter.name, Ok(())));
        for (list, index, name, checked) in steps.chain(parameters) {
            let twice =
                (!seen.insert((list, name))).then(|| Invalid::new(format!("two {list} are named {:?}", name.as_str())));
            problems.extend(
                twice.into_iter().chain(checked.err()).map(|invalid| invalid.at(format!("spec.{list}[{index}]"))),
            );
        }
    }
}

/// A problem for each playbook that would, through others or directly, run itself.
pub(crate) fn playbook_cycles(objects: &Objects) -> impl Iterator<Item = Problem> {
    let called_by = |key: &Key| match objects.get(key).map(|object| &object.spec) {
        Some(Spec::Playbook(spec)) => spec
            .steps
            .iter()
            .filter_map(|step| Some(key.resolve(Kind::Playbook, &step.playbook.as_ref()?.name)))
            .collect(),
        _ => Vec::new(),
    };
    objects.keys().filter(|key| key.kind == Kind::Playbook).filter_map(move |start| {
        let (mut open, mut seen) = (vec![start.clone()], HashSet::new());
        while let Some(caller) = open.pop() {
            let called = called_by(&caller);
            if called.contains(start) {
                return Some(Invalid::new(format!("it is in a cycle: {caller} runs it")).at("spec.steps").of(start));
            }
            open.extend(called.into_iter().filter(|key| seen.insert(key.clone())));
        }
        None
    })
}
