//! The loop for one cluster: project, compare with the mirror, say what is owed, revoke, grant, and wait.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use keelward_authority::{Ask, Authority, Cluster, Error, Result, State};
use keelward_fleet::{Health, Link, NamespaceView, Owed, Published, Status};
use keelward_policy::{
    Policy,
    catalogue::Permission,
    rbac::{self, Plan, Rbac, Step},
};
use tokio::{sync::watch, time::sleep};

use crate::{
    ACTOR, install, manifest,
    mirror::Mirror,
    objects::Kind,
    upkeep::{Contact, Upkeep},
    write::{AUTHORIZER_LAG, Outcome, Writer},
};

/// A long sync stops this often, to report progress and to look for drift.
const SLICE: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

pub(crate) async fn run(authority: Arc<Authority>, link: Arc<Link>) {
    let (mirror, contact) = (Mirror::default(), watch::Sender::new(Contact::default()));
    let upkeep = Upkeep { authority: &authority, link: &link, mirror: &mirror, contact: &contact };
    let reconciler = Reconciler {
        authority: &authority,
        link: &link,
        mirror: &mirror,
        contact: contact.subscribe(),
        namespaces: None,
        labels_are_published: false,
        goal: None,
        status: None,
        backoff: Duration::ZERO,
    };
    tokio::select! { () = upkeep.run() => {}, () = reconciler.run() => {} }
}

/// The RBAC that the cluster should hold, and all that it was computed from.
struct Goal {
    rbac: Rbac,
    policy: Arc<Policy>,
    cluster: Cluster,
    namespaces: Arc<NamespaceView>,
    ceiling: Arc<BTreeSet<Permission>>,
    until: Timestamp,
    missing_rules: Vec<String>,
    /// Once it has been reached, any further difference is somebody else's doing.
    was_reached: bool,
}

impl Goal {
    fn new(
        state: &State,
        cluster: &Cluster,
        namespaces: Arc<NamespaceView>,
        ceiling: Arc<BTreeSet<Permission>>,
        user_prefix: &str,
    ) -> Self {
        let (now, policy) = (Timestamp::now(), state.policy.clone());
        let is_held = |wanted: &Permission| ceiling.contains(wanted) || ceiling.iter().any(|held| held.implies(wanted));
        let (within, missing): (BTreeSet<_>, BTreeSet<_>) =
            manifest::ceiling(policy.catalogue()).into_iter().partition(is_held);
        let target =
            rbac::Cluster { id: cluster.id(), namespaces: &namespaces.labels, user_prefix, ceiling: Some(&within) };
        let rbac = if cluster.removing {
            Rbac::default()
        } else {
            policy.project_with_terminating(target, &namespaces.terminating, now)
        };
        Self {
            rbac,
            until: policy.next_expiry(now).unwrap_or(Timestamp::MAX),
            missing_rules: missing.iter().map(ToString::to_string).collect(),
            cluster: cluster.clone(),
            was_reached: false,
            policy,
            namespaces,
            ceiling,
        }
    }

    fn holds_for(&self, state: &State, namespaces: Option<&Arc<NamespaceView>>) -> bool {
        Arc::ptr_eq(&self.policy, &state.policy)
            && state.records.clusters.get(&self.cluster.name) == Some(&self.cluster)
            && namespaces.is_none_or(|namespaces| Arc::ptr_eq(namespaces, &self.namespaces))
            && Timestamp::now() < self.until
    }
}

struct Reconciler<'a> {
    authority: &'a Arc<Authority>,
    link: &'a Link,
    mirror: &'a Mirror,
    contact: watch::Receiver<Contact>,
    /// The last that were seen.
    namespaces: Option<Arc<NamespaceView>>,
    labels_are_published: bool,
    goal: Option<Goal>,
    /// The last that was published.
    status: Option<Status>,
    backoff: Duration,
}

/// When to look again, if nothing changes first.
type Next = Duration;

impl Reconciler<'_> {
    async fn run(mut self) {
        let (mut states, mut namespaces) = (self.authority.changes(), self.link.namespaces.subscribe());
        while !self.status.as_ref().is_some_and(|status| status.is_uninstalled) {
            states.mark_unchanged();
            namespaces.mark_unchanged();
            let next = self.pass().await.unwrap_or_else(|error| {
                tracing::warn!(cluster = %self.link.name, %error, "the projector must wait");
                Duration::from_secs(1)
            });
            let until = self.goal.as_ref().map_or(Timestamp::MAX, |goal| goal.until);
            let expiry = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
            tokio::select! {
                () = sleep(next.min(expiry.max(Duration::from_millis(10))).min(Status::HEARTBEAT)) => {}
                _ = states.changed() => {}
                _ = namespaces.changed() => {}
                _ = self.contact.changed() => {}
                // Our own writes stir the mirror too, and must not cut a backoff short.
                () = self.mirror.changed.notified(), if self.backoff.is_zero() || next > Duration::from_secs(2) => {}
            }
        }
    }

    async fn pass(&mut self) -> Result<Next> {
        // A replica that may have missed a revocation must not write an older policy over a newer one.
        let state = self.authority.state()?;
        let Some(cluster) = state.records.clusters.get(&self.link.name).filter(|cluster| self.link.is_for(cluster))
        else {
            return Ok(Duration::MAX);
        };
        let contact = self.contact.borrow_and_update().clone();
        let watched = self.link.namespaces.borrow().clone();
        self.aim(&state, cluster, watched.as_ref(), &contact).await;
        let (is_live, plan) = {
            let seen = self.mirror.seen.lock();
            (
                seen.is_live,
                self.goal.as_ref().filter(|_| seen.is_known).map(|goal| Plan::between(&seen.rbac, &goal.rbac)),
            )
        };
        // Until the new credentials have been tried, the watches may still be those of the old address.
        let is_current = contact.generation >= cluster.supplied_at;
        let is_connected = is_current && is_live && watched.is_some() && contact.outage.is_none();
        let mut status = self.assess(&state, cluster, plan.as_ref(), &contact, is_connected).await?;
        let Some(plan) = plan.filter(|_| is_connected) else {
            return self.publish(status, cluster).await.map(|()| Duration::MAX);
        };

        if plan.is_empty() {
            self.backoff = Duration::ZERO;
            self.goal.iter_mut().for_each(|goal| goal.was_reached = true);
            if cluster.removing {
                let connection = self.link.connected().await?;
                install::uninstall(&connection.client, &connection.credentials).await?;
                status.is_uninstalled = true;
            }
            return self.publish(status, cluster).await.map(|()| Duration::MAX);
        }
        self.publish(status.clone(), cluster).await?;
        let outcome = self.carry_out(&state, plan).await?;
        let Some((step, failure)) = outcome.failed.first() else {
            self.backoff = Duration::ZERO;
            return Ok(Duration::ZERO);
        };
        status.message = format!("cannot write {} {}: {failure}", Kind::of(step).name(), step.id());
        tracing::warn!(cluster = %cluster.name, failed = outcome.failed.len(), "{}", status.message);
        self.backoff = (self.backoff * 2).clamp(Duration::from_millis(250), LONGEST_BACKOFF);
        // The revocations may have been done even so, and that must be said now.
        let owed =
            self.goal.as_ref().map(|goal| Owed::To(Plan::between(&self.mirror.seen.lock().rbac, &goal.rbac).owed));
        self.publish(Status { owed: owed.unwrap_or_default(), ..status }, cluster).await.map(|()| self.backoff)
    }

    /// Brings the goal up to date, from the last namespaces seen if the cluster is away.
    async fn aim(&mut self, state: &State, cluster: &Cluster, watched: Option<&Arc<NamespaceView>>, contact: &Contact) {
        if let Some(watched) =
            watched.filter(|watched| self.namespaces.as_ref().is_none_or(|last| !Arc::ptr_eq(last, watched)))
        {
            self.labels_are_published = false;
            let before = self.namespaces.replace(watched.clone());
            for (name, _) in before
                .iter()
                .flat_map(|before| &before.labels)
                .filter(|(name, old)| watched.labels.get(*name).is_some_and(|new| new != *old))
            {
                tracing::info!(cluster = %cluster.name, namespace = name, "a namespace was relabelled");
            }
        }
        if let Some(namespaces) = self.namespaces.as_ref().filter(|_| !self.labels_are_published) {
            // A full disk must not hold up a revocation. The next pass tries again.
            self.labels_are_published = namespaces.labels.publish(self.authority.store(), cluster).await.is_ok();
        }
        if let (Some(namespaces), Some(ceiling)) = (&self.namespaces, &contact.ceiling)
            && !self
                .goal
                .as_ref()
                .is_some_and(|goal| goal.holds_for(state, Some(namespaces)) && goal.ceiling == *ceiling)
        {
            let prefix = &self.authority.settings().user_prefix;
            self.goal = Some(tokio::task::block_in_place(|| {
                Goal::new(state, cluster, namespaces.clone(), ceiling.clone(), prefix)
            }));
        }
    }

    async fn assess(
        &mut self,
        state: &State,
        cluster: &Cluster,
        plan: Option<&Plan>,
        contact: &Contact,
        is_connected: bool,
    ) -> Result<Status> {
        let last = match &self.status {
            Some(last) => last.clone(),
            None => Status::read(self.authority.store(), cluster).await?.unwrap_or_default(),
        };
        let missing_rules = self.goal.as_ref().map(|goal| goal.missing_rules.clone()).unwrap_or_default();
        let is_synced = is_connected && plan.is_some_and(Plan::is_empty);
        let (health, message) = match (&contact.outage, &contact.gateway_fault) {
            (Some(failure), _) if !matches!(failure.code(), Some(401 | 403)) => {
                (Health::Unreachable, failure.to_string())
            }
            (Some(failure), _) => (
                Health::NeedsClusterAdmin,
                format!("the projector's token has expired, was revoked or has lost its rights ({failure})"),
            ),
            (_, Some(_)) => (Health::NeedsClusterAdmin, "the gateway's token has expired or was revoked".into()),
            _ if !missing_rules.is_empty() => {
                (Health::NeedsClusterAdmin, "the catalogue has outgrown the installed ceiling".into())
            }
            _ if is_synced => (Health::InSync, String::new()),
            _ => (Health::Syncing, if self.backoff.is_zero() { String::new() } else { last.message.clone() }),
        };
        let has_moved = last.synced != state.revision || last.remaining > 0;
        let credentials = self.link.connection.borrow().clone();
        Ok(Status {
            health,
            message,
            is_blocked: contact.outage.is_some(),
            planned: state.revision,
            planned_until: self
                .goal
                .as_ref()
                .filter(|_| plan.is_some())
                .map_or(last.planned_until, |goal| Some(goal.until)),
            owed: match plan {
                _ if !is_connected && state.policy.reads_namespace_labels() => Owed::Unknown,
                Some(plan) => Owed::To(plan.owed.clone()),
                None if last.planned == state.revision => last.owed,
                None => Owed::Unknown,
            },
            synced: if is_synced { state.revision } else { last.synced },
            last_sync: if is_synced && has_moved { Some(Timestamp::now()) } else { last.last_sync },
            objects: self.goal.as_ref().map_or(last.objects, |goal| goal.rbac.len()),
            remaining: plan.map_or(0, |plan| plan.revocations.len() + plan.grants.len()),
            missing_rules,
            credentials_expire: credentials
                .as_ref()
                .map(|held| held.credentials.gateway.expires_at.min(held.credentials.projector.expires_at)),
            credentials_generation: contact.generation,
            is_uninstalled: false,
            reported_at: last.reported_at,
        })
    }

    async fn publish(&mut self, mut status: Status, cluster: &Cluster) -> Result<()> {
        if self.status.as_ref() != Some(&status) || status.reported_at + Status::HEARTBEAT / 2 < Timestamp::now() {
            if self.status.as_ref().is_some_and(|last| last.health != status.health) && !status.message.is_empty() {
                tracing::warn!(cluster = %cluster.name, state = ?status.health, "{}", status.message);
            }
            status.reported_at = Timestamp::now();
            // A full disk must not hold up a revocation.
            if let Err(error) = status.publish(self.authority.store(), cluster).await {
                tracing::warn!(cluster = %cluster.name, %error, "cannot publish the status");
                status.reported_at = Timestamp::MIN;
            }
            self.status = Some(status);
        }
        Ok(())
    }

    async fn carry_out(&self, state: &State, Plan { revocations, grants, .. }: Plan) -> Result<Outcome> {
        let (connection, goal) =
            (self.link.connected().await?, self.goal.as_ref().ok_or_else(|| Error::internal("a plan without a goal"))?);
        let operation = self.authority.operation_of(ACTOR, "sync", None);
        let mut judged =
            operation.judge(state, Ask::own(if goal.was_reached { "rbac/repair" } else { "rbac/sync" }, ""))?;
        judged.record.cluster = self.link.name.to_string();
        judged.record.reason = format!("{} to revoke, {} to grant", revocations.len(), grants.len());
        if let Some(step) = revocations.iter().chain(&grants).next().filter(|_| goal.was_reached) {
            judged.record.name = format!("{} {}", Kind::of(step).name(), step.id());
            tracing::warn!(cluster = %self.link.name, object = judged.record.name, "repairing RBAC that was changed by hand");
        }
        let writer = Writer { client: &connection.client, mirror: self.mirror, _permit: &operation.note(judged)? };
        let still_wanted =
            || self.authority.state().is_ok_and(|state| goal.holds_for(&state, self.link.namespaces.borrow().as_ref()));

        let planned = revocations.len() + grants.len();
        // Revocations are never cut short. Roles shrink before the bindings that refer to them are rewritten.
        let (roles, bindings) = revocations.into_iter().partition(|step| matches!(step, Step::Role(..)));
        let mut outcome = writer.run(roles, true, || true).await;
        outcome.merge(writer.run(bindings, true, || true).await);
        let revoked = outcome.done;

        // Where a revocation has failed, a grant could combine with what is left of the old state.
        let stuck: BTreeSet<_> = outcome.failed.iter().map(|(step, _)| step.id().namespace.clone()).collect();
        let is_safe = |step: &Step| {
            stuck.is_empty()
                || (step.id().namespace.is_some() && !stuck.contains(&None) && !stuck.contains(&step.id().namespace))
        };
        let mut grants: Vec<_> = grants.into_iter().filter(|step| is_safe(step) && !outcome.is_overloaded()).collect();
        // A binding may be written only once its Role exists, so each round takes the bindings that are ready first.
        let began = Instant::now();
        let go_on = || still_wanted() && began.elapsed() < SLICE;
        while !grants.is_empty() && go_on() && !outcome.is_overloaded() {
            let round = self.next_round(&mut grants, &outcome);
            outcome.merge(writer.run(round, false, &go_on).await);
        }
        if revoked > 0 || outcome.done == planned {
            sleep(AUTHORIZER_LAG).await;
        }
        Ok(outcome)
    }

    /// Takes from `grants` the bindings whose Roles are whole or, if there are none, some Roles.
    fn next_round(&self, grants: &mut Vec<Step>, so_far: &Outcome) -> Vec<Step> {
        const ROLES_A_ROUND: usize = 64;
        let roles = |steps: &mut dyn Iterator<Item = &Step>| -> BTreeSet<_> {
            steps.filter(|step| matches!(step, Step::Role(..))).map(|step| step.id().clone()).collect()
        };
        let (unwritten, failed) = (roles(&mut grants.iter()), roles(&mut so_far.failed.iter().map(|(step, _)| step)));
        let needs = |step: &Step, among: &BTreeSet<_>| matches!(step, Step::Binding(id, Some(bound)) if among.contains(&bound.role_id(id)));
        grants.retain(|step| !needs(step, &failed));
        let ready: Vec<_> =
            grants.extract_if(.., |step| matches!(step, Step::Binding(..)) && !needs(step, &unwritten)).collect();
        if ready.is_empty() { grants.drain(..unwritten.len().min(ROLES_A_ROUND)).collect() } else { ready }
    }
}
