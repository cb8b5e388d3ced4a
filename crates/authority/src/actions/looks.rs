//! Showing a caller part of the state.

use keelward_policy::{
    Item,
    catalogue::ResourceType,
    object::{Key, Kind},
    syntax::{Name, Principal},
};

use super::{clusters::Sight, playbooks::RunFacts};
use crate::{
    Cluster, DataAction, Error, HelmChange, Operation, Result, Right, Snapshot, Verb,
    judge::{Allowance, Entry, Judge},
};

/// Something that a caller is about to be shown, and that is in memory already.
///
/// A list is filtered to what the caller may read. Whoever could see none of it is refused and not shown an empty
/// list, which they would take to mean that there is nothing.
#[derive(Clone, Copy)]
pub enum Look<'a> {
    /// The caller's own ID and teams.
    Profile,
    /// The number of each new revision.
    Revisions,
    /// What the caller may ask for just in time.
    Offers,
    /// The access requests that the caller made or may act on.
    AccessRequests,
    /// All that one principal holds. Someone else's takes `platform/access/review`.
    AccessOf(&'a Principal),
    /// Answers to questions about these principals. Anyone but the caller takes `platform/access/review`.
    QuestionsAbout(&'a [&'a Principal]),
    /// The locks, for a reviewer or for whoever may lock.
    Locks,
    /// The catalogue of actions, for whoever holds any right.
    Actions,
    /// The Helm repositories, for whoever holds any right.
    Repositories,
    /// The playbook runs that the caller may see, for whoever holds any right.
    Runs,
    /// How far clusters have come with a revision, for whoever holds any right.
    Enforcement,
    /// The errors in a policy that the caller is applying, for whoever holds any right.
    PolicyErrors,
    /// The errors in a manifest that the caller is applying, for whoever has any right in the cluster.
    ManifestErrors(&'a Cluster),
    /// The contexts of a kubeconfig that the caller has sent, for whoever holds any right.
    KubeconfigContexts,
    /// Whether a cluster is ready for a direct token, for whoever has any right in it.
    DirectReadiness(&'a Cluster),
    /// One thing on the platform, which takes `read` on it.
    Item(&'a Item),
    /// A Connection without its credentials, which takes `connection:use` or `read`.
    Connection(&'a Key),
    /// The calling provider's own SCIM records.
    ScimRecords,
    /// The people on record.
    People,
    /// The clusters, or the one with this name.
    Clusters(Option<&'a str>),
    /// The clusters in which the caller has a right, which may be none.
    OwnClusters,
    /// The policy objects of a kind, in one namespace or in all.
    Objects(Kind, Option<&'a Name>),
    /// The catalogue items of a type.
    CatalogueItems(ResourceType),
    /// One playbook run.
    Run(&'a RunFacts<'a>),
    /// One Helm job, which is its starter's own affair or an auditor's.
    HelmJob {
        /// The job's ID.
        id: &'a str,
        /// Who started it, if it exists.
        started_by: Option<&'a str>,
    },
}

impl Operation {
    /// Decides whether the caller may be shown something, and records the outcome.
    pub fn look(&self, state: &Snapshot, look: Look) -> Result<()> {
        let judge = Judge::new(self, state);
        let begins_a_change = matches!(look, Look::PolicyErrors);
        let allowance = judge.look(look)?;
        // Reading files is costly, so it counts for everyone else. An admin must be able to stop a flood of their own.
        if begins_a_change && state.policy.is_admin(judge.principal()?, judge.now) {
            return judge.queue_uncounted_record(allowance);
        }
        judge.queue_record(allowance)
    }
}

impl Judge<'_> {
    pub(super) fn look(&self, look: Look) -> Result<Allowance> {
        let me = self.principal()?;
        match look {
            Look::Profile => self.for_any_caller(Entry::new("me/read")),
            Look::Revisions => self.for_any_caller(Entry::new("me/read").named("revision")),
            Look::Offers => self.for_any_caller(Entry::new("request/offers")),
            Look::AccessRequests => self.for_any_caller(Entry::new("request/list")),
            Look::AccessOf(who) if who == me => self.for_any_caller(Entry::new("access/read")),
            Look::QuestionsAbout(people) if people.iter().all(|who| *who == me) => {
                self.for_any_caller(Entry::new("access/check"))
            }
            Look::AccessOf(_) | Look::QuestionsAbout(_) => self.by_policy(Right::ReviewAccess),
            Look::Locks if self.allows(Right::ReviewAccess) => self.to_read_by_policy(Right::ReviewAccess, "lock/list"),
            Look::Locks => self.to_read_by_policy(Right::Lock, "lock/list"),
            Look::Actions => self.for_any_member(Entry::new("catalogue/read")),
            Look::Repositories => self.for_any_member(Entry::new("helm/repositories/list")),
            Look::Runs => self.for_any_member(Entry::new("run/list")),
            Look::Enforcement => self.for_any_member(Entry::new("cluster/enforcement")),
            Look::PolicyErrors => self.for_any_member(Entry::new("policy/apply")),
            Look::KubeconfigContexts => self.for_any_member(Entry::new("cluster/contexts")),
            Look::ManifestErrors(cluster) => self.for_member_of_cluster_at_api(cluster, "api/applyManifest"),
            Look::DirectReadiness(cluster) => self.for_member_of_cluster_at_api(cluster, "token/directCheck"),
            Look::Item(item) => self.by_policy(Right::Item(Verb::Read, item)),
            Look::Connection(key) => self.look_at_connection(&self.state.item(key)),
            Look::ScimRecords if self.state.records.scim_provider_of(me).is_some() => {
                self.by_rule(Entry::new("scim/list"))
            }
            Look::ScimRecords => {
                Err(self.refuse(Entry::new("scim/list"), "the token's provider no longer signs people in"))
            }
            Look::People => self.look_at_people(),
            Look::Clusters(name) => self.look_at_clusters(name),
            Look::OwnClusters => self.for_any_caller(Entry::new("cluster/list")),
            Look::Objects(kind, namespace) => self.look_at_objects(kind, namespace),
            Look::CatalogueItems(of) => self.look_at_catalogue(of),
            Look::Run(run) => self.look_at_run(run),
            Look::HelmJob { id, started_by } if started_by == Some(me.as_str()) && self.may_start_helm_jobs(me) => {
                self.for_any_caller(Entry::new("helm/jobs/read").named(id))
            }
            Look::HelmJob { .. } => self.by_policy(Right::ReadAudit),
        }
    }

    /// Allows a caller who has any right inside the cluster.
    pub(super) fn for_member_of_cluster_at_api(&self, cluster: &Cluster, action: &str) -> Result<Allowance> {
        if !self.has_right_in(cluster)? {
            let error = Error::no_right_in(self.principal()?.as_str(), &cluster.name);
            return Err(self.operation.refuse_at_api(&cluster.name, error));
        }
        self.by_rule(Entry::new(action).in_cluster(&cluster.name))
    }

    /// A narrowed token must be able to follow the jobs that it starts. One that can start none has no need to.
    fn may_start_helm_jobs(&self, me: &Principal) -> bool {
        let Some(limit) = me.limit() else { return true };
        let changes = [HelmChange::Install, HelmChange::Upgrade, HelmChange::Rollback, HelmChange::Uninstall];
        changes.into_iter().any(|change| self.state.policy.limit_has(limit, DataAction::ChangeRelease(change).name()))
    }

    fn look_at_connection(&self, connection: &Item) -> Result<Allowance> {
        if self.allows(Right::UseConnection(connection)) {
            return self.to_read_by_policy(Right::UseConnection(connection), "connection/read");
        }
        self.by_policy(Right::Item(Verb::Read, connection))
    }

    fn look_at_people(&self) -> Result<Allowance> {
        let is_readable = self.operation.readable(self.state, ResourceType::Person)?;
        let mut people = self.state.records.people.keys();
        if people.any(|id| is_readable(&Item::named(ResourceType::Person, id.as_str()))) {
            return self.by_rule(Entry::new("person/list"));
        }
        self.by_policy(Right::Item(Verb::Read, &Item::any(ResourceType::Person)))
    }

    fn look_at_clusters(&self, name: Option<&str>) -> Result<Allowance> {
        let mut clusters = self.state.records.clusters.values();
        let is_named = |cluster: &Cluster| name.is_none_or(|name| name == cluster.name.as_str());
        if clusters.any(|cluster| is_named(cluster) && self.operation.sight(self.state, cluster) != Sight::Hidden) {
            return self.by_rule(Entry::new("cluster/list").named(name.unwrap_or_default()));
        }
        let wanted = Item { name: name.map(Into::into), ..Item::any(ResourceType::Cluster) };
        self.by_policy(Right::Item(Verb::Read, &wanted))
    }

    fn look_at_objects(&self, kind: Kind, namespace: Option<&Name>) -> Result<Allowance> {
        let is_readable = self.operation.readable(self.state, kind.resource_type())?;
        let mut objects = self.state.policy.objects().values();
        if objects.any(|object| object.key.is_among(kind, namespace) && is_readable(&object.as_item())) {
            return self.by_rule(Entry::new("policy/list").named(kind.plural()));
        }
        self.by_policy(Right::Item(Verb::Read, &Item::any(kind.resource_type())))
    }

    fn look_at_catalogue(&self, of: ResourceType) -> Result<Allowance> {
        let facets = self.state.policy.readable_facets(self.principal()?, of, self.now);
        if facets.is_some_and(|facets| facets.is_empty()) {
            return self.by_policy(Right::Item(Verb::Read, &Item::any(of)));
        }
        self.by_rule(Entry::new("catalogue/list").named(of.name()))
    }

    fn look_at_run(&self, run: &RunFacts) -> Result<Allowance> {
        if !run.is_visible(self.operation, self.state) {
            let why = format!("{} may not read that run's playbook or target", self.principal()?);
            return Err(self.refuse(Entry::new("run/read").named(run.id), why));
        }
        self.by_rule(Entry::new("run/list").named(run.id))
    }
}
