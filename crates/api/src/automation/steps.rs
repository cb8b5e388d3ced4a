//! Carrying out a run. Each step is an operation of the playbook itself, recorded with whoever started it.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use http::Method;
use keelward_authority::{Error, Operation, Permit, Result};
use keelward_policy::{
    catalogue::ResourceType,
    object::{
        HelmRollbackStep, HttpStep, Kind, KubernetesOperation, KubernetesStep, PlatformTarget, PlaybookCall, StepSpec,
    },
};
use keelward_store::tasks::Task;
use serde_json::{Value, json};

use super::{
    catalogue, connection, log_failure,
    runs::{self, LEASE, Order, Run, RunState},
    template::Filler,
};
use crate::{
    Api,
    helm::jobs::{self, Progress},
    relay::Relay,
};

const HEARTBEAT: Duration = Duration::from_millis(500);

/// Boxed, because a step can start a run.
pub(super) fn execute(api: Arc<Api>, task: Task<Run>, _started: Permit) -> BoxFuture<'static, ()> {
    async move {
        let (store, run) = (api.authority.store(), task.value.clone());
        let until_cancelled = async {
            while !runs::load(&api, &run.id).await.is_ok_and(|now| {
                matches!(now.value.state, RunState::Cancelled | RunState::Interrupted)
                    && now.value.finished_at.is_some()
            }) {
                let _ = store.lease(&run.lease(), &run.id, LEASE).await;
                tokio::time::sleep(HEARTBEAT).await;
            }
        };
        tokio::select! {
            outcome = each_step(&api, task) => log_failure("recording a run", outcome),
            () = until_cancelled => {}
        }
    }
    .boxed()
}

async fn each_step(api: &Arc<Api>, mut task: Task<Run>) -> Result<()> {
    let run = task.value.clone();
    let mut variables = json!({"params": run.parameters, "target": run.target, "run": {"id": run.id, "startedBy": run.chain.first()}, "steps": {}});
    for (index, spec) in run.spec.steps.iter().enumerate() {
        if run.is_orphaned(api).await? {
            task.value.end(RunState::Cancelled, Some(runs::ORPHANED.into()));
            return runs::save(api, &mut task).await.map(drop);
        }
        // On record before it happens, so that after a crash it is known which step was under way.
        task.value.steps[index].state = RunState::Running;
        if !runs::save(api, &mut task).await? {
            return Ok(());
        }
        let operation = api.act_as(
            &run.playbook,
            run.chain.first().cloned(),
            &format!("run/{}", run.id),
            &format!("step {}", spec.name),
        )?;
        match (Step { api, run: &run, filler: Filler::new(&operation, &variables), operation }).perform(spec).await {
            Ok((message, output)) => {
                (task.value.steps[index].state, task.value.steps[index].message) = (RunState::Succeeded, message);
                variables["steps"][spec.name.as_str()] = output;
            }
            Err(error) => {
                task.value.end(RunState::Failed, Some(format!("step {}: {error}", spec.name)));
                return runs::save(api, &mut task).await.map(drop);
            }
        }
    }
    task.value.end(RunState::Succeeded, None);
    runs::save(api, &mut task).await.map(drop)
}

struct Step<'a> {
    api: &'a Arc<Api>,
    run: &'a Run,
    operation: Operation,
    filler: Filler,
}

/// What to tell people, and what later steps' templates get.
type Done = Result<(String, Value)>;

impl Step<'_> {
    async fn perform(&self, spec: &StepSpec) -> Done {
        match spec {
            StepSpec { http: Some(step), .. } => self.http(step).await,
            StepSpec { kubernetes: Some(step), .. } => self.kubernetes(step).await,
            StepSpec { helm_rollback: Some(step), .. } => self.helm_rollback(step).await,
            StepSpec { configs: Some(search), .. } => self.configs(search).await,
            StepSpec { playbook: Some(call), .. } => self.playbook(call).await,
            _ => Err(Error::internal("a step with nothing to do")),
        }
    }

    async fn http(&self, step: &HttpStep) -> Done {
        let key = self.run.playbook.resolve(Kind::Connection, &step.connection);
        let path = step.path.as_ref().map(|path| self.filler.path(path)).transpose()?.unwrap_or_default();
        let body = step.structured_body()?.map(|body| self.filler.json(&body)).transpose()?;
        let method = step
            .method
            .map_or(if body.is_some() { "POST" } else { "GET" }, <&str>::from)
            .parse::<Method>()
            .map_err(Error::internal)?;
        let answer = connection::call(&self.operation, &key, method, &path, body).await?.successful(&key)?;
        Ok((
            format!("{key} answered {}", answer.status),
            json!({"status": answer.status.as_u16(), "body": answer.body}),
        ))
    }

    async fn kubernetes(&self, step: &KubernetesStep) -> Done {
        let relay = Relay::new(self.api, self.operation.clone(), &self.filler.text(&step.cluster)?)?;
        let (namespace, name) = (self.filler.optional(step.namespace.as_ref())?, self.filler.text(&step.name)?);
        let (of, namespace) =
            (relay.discover(step.api_version.as_deref().unwrap_or("apps/v1"), &step.kind).await?, namespace.as_deref());
        let given = step.replicas.as_ref().or(step.patch.as_ref()).unwrap_or(&Value::Null);
        let done = match step.operation {
            KubernetesOperation::Restart => relay.restart(&of, namespace, &name).await.map(|()| "restarted"),
            KubernetesOperation::Scale => {
                relay.scale(&of, namespace, &name, self.filler.number(given)?).await.map(|()| "scaled")
            }
            KubernetesOperation::Delete => relay.delete(&of, namespace, &name).await.map(|()| "deleted"),
            KubernetesOperation::Patch => {
                relay.patch(&of, namespace, &name, &self.filler.json(given)?).await.map(|_| "patched")
            }
        };
        Ok((format!("{} {} {name} in {}", done?, step.kind, relay.cluster.name), Value::Null))
    }

    async fn helm_rollback(&self, step: &HelmRollbackStep) -> Done {
        let relay = Relay::new(self.api, self.operation.clone(), &self.filler.text(&step.cluster)?)?;
        let task = jobs::Task::Rollback {
            revision: step.revision.as_ref().map(|revision| self.filler.number(revision)).transpose()?,
        };
        let (namespace, release) = (self.filler.text(&step.namespace)?, self.filler.text(&step.release)?);
        let mut job = relay.start_helm(jobs::Order { namespace, release, task, dry_run: false, wait: false }).await?;
        while !job.is_over() {
            job = job.next(&self.operation).await?;
        }
        match job.state {
            Progress::Succeeded => Ok((format!("rolled back {}", job.release), Value::Null)),
            _ => Err(Error::Unavailable(job.error.unwrap_or_default())),
        }
    }

    async fn configs(&self, search: &PlatformTarget) -> Done {
        let page =
            catalogue::search(&self.operation, ResourceType::Config, search, catalogue::LARGEST_PAGE, "").await?;
        if page.next.is_some() {
            return Err(Error::bad_input(format!("over {} configs match", catalogue::LARGEST_PAGE)));
        }
        Ok((format!("read {} configs", page.items.len()), json!({"configs": page.items})))
    }

    async fn playbook(&self, call: &PlaybookCall) -> Done {
        let ((parameters, target), playbook) =
            (self.filler.arguments(call)?, self.run.playbook.resolve(Kind::Playbook, &call.name));
        let mut child = runs::start(
            self.api,
            &self.operation,
            Order {
                playbook,
                parameters,
                target,
                chain: self.run.chain.clone(),
                id: None,
                parent: Some(self.run.id.clone()),
            },
        )
        .await?;
        while !child.is_over() {
            child = runs::changed(self.api, &self.operation, &child, Duration::MAX).await?;
        }
        match child.error {
            None => Ok((format!("run {} of {} succeeded", child.id, child.playbook), json!({"id": child.id}))),
            Some(error) => Err(Error::Unavailable(format!("run {} of {}: {error}", child.id, child.playbook))),
        }
    }
}
