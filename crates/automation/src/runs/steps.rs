//! The steps that act on a connection, a cluster, a release or the catalogue.

use std::sync::Arc;

use http::Method;
use keelward_authority::{Error, Operation, Result};
use keelward_control::relay::Relay;
use keelward_helm::{Order, Progress, Task};
use keelward_policy::{
    catalogue::ResourceType,
    object::{HelmRollbackStep, HttpStep, Kind, KubernetesOperation, KubernetesStep, PlatformTarget, Template},
};
use serde_json::{Value, json};

use super::run::Run;
use crate::{
    automation::Automation,
    catalogue::{
        service::{LARGEST_PAGE, search},
        storage::PageRequest,
    },
    connection::call::call,
    template::Renderer,
};

/// What one step works with.
pub(super) struct StepContext<'a> {
    pub automation: &'a Arc<Automation>,
    pub run: &'a Run,
    /// The step's own operation, whose principal is the playbook.
    pub operation: &'a Operation,
    pub renderer: Renderer,
}

/// What a step that succeeded leaves behind.
pub(super) struct StepResult {
    /// What to tell people. It is stored with the run, so it must hold nothing that only the playbook may read.
    pub message: String,
    /// What the templates of later steps get as `steps.<name>`. It is not stored.
    pub output: Value,
}

impl StepContext<'_> {
    pub async fn send_request(&self, step: &HttpStep) -> Result<StepResult> {
        let connection = self.run.playbook.resolve(Kind::Connection, &step.connection);
        let path = match &step.path {
            Some(template) => self.renderer.path(template)?,
            None => String::new(),
        };
        let body = match step.structured_body()? {
            Some(template) => Some(self.renderer.json(&template)?),
            None => None,
        };
        let method = match step.method {
            Some(method) => <&str>::from(method).parse::<Method>().map_err(Error::internal)?,
            None if body.is_some() => Method::POST,
            None => Method::GET,
        };

        let answer = call(self.automation, self.operation, &connection, method, &path, body).await?;
        Ok(StepResult {
            message: format!("{connection} answered {}", answer.status),
            output: json!({"status": answer.status.as_u16(), "body": answer.body}),
        })
    }

    pub async fn change_object(&self, step: &KubernetesStep) -> Result<StepResult> {
        let relay = self.relay(&step.cluster)?;
        let namespace = self.renderer.optional(step.namespace.as_ref())?;
        let namespace = namespace.as_deref();
        let name = self.renderer.text(&step.name)?;
        let collection = relay.discover(step.api_version.as_deref().unwrap_or("apps/v1"), &step.kind).await?;

        let done = match step.operation {
            KubernetesOperation::Restart => {
                relay.restart(&collection, namespace, &name).await?;
                "restarted"
            }
            KubernetesOperation::Scale => {
                let replicas = self.renderer.number(step.replicas.as_ref().unwrap_or(&Value::Null))?;
                relay.scale(&collection, namespace, &name, replicas).await?;
                "scaled"
            }
            KubernetesOperation::Delete => {
                relay.delete(&collection, namespace, &name, None).await?;
                "deleted"
            }
            KubernetesOperation::Patch => {
                let patch = self.renderer.json(step.patch.as_ref().unwrap_or(&Value::Null))?;
                relay.patch(&collection, namespace, &name, &patch).await?;
                "patched"
            }
        };
        let message = format!("{done} {} {name} in {}", step.kind, relay.cluster().name);
        Ok(StepResult { message, output: Value::Null })
    }

    pub async fn roll_back_release(&self, step: &HelmRollbackStep) -> Result<StepResult> {
        let relay = self.relay(&step.cluster)?;
        let revision = match &step.revision {
            Some(revision) => Some(self.renderer.number(revision)?),
            None => None,
        };
        let order = Order {
            namespace: self.renderer.text(&step.namespace)?,
            release: self.renderer.text(&step.release)?,
            task: Task::Rollback { revision },
            dry_run: false,
            wait: false,
        };

        let helm = self.automation.helm();
        let mut job = helm.start(relay, order).await?;
        while !job.is_over() {
            job = helm.next(self.operation, &job).await?;
        }
        if job.state != Progress::Succeeded {
            return Err(Error::Unavailable(job.error.unwrap_or_default()));
        }
        Ok(StepResult { message: format!("rolled back {}", job.release), output: Value::Null })
    }

    pub async fn find_configs(&self, wanted: &PlatformTarget) -> Result<StepResult> {
        let request = PageRequest { first: LARGEST_PAGE, after: "" };
        let page = search(self.automation, self.operation, ResourceType::Config, wanted, request).await?;
        // Later steps would take a part of the matches for all of them.
        if page.next.is_some() {
            return Err(Error::bad_input(format!("over {LARGEST_PAGE} configs match")));
        }
        Ok(StepResult { message: format!("read {} configs", page.items.len()), output: json!({"configs": page.items}) })
    }

    fn relay(&self, cluster: &Template) -> Result<Relay> {
        Relay::new(self.automation.control(), self.operation.clone(), &self.renderer.text(cluster)?)
    }
}
