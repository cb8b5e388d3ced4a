//! A Notification's filters. They are applied before it is told of an event, so what it leaves out makes no audit record.
use keelward_authority::State;
use keelward_policy::{
    object::{Key, Kind, NotificationSpec},
    syntax::Name,
};

/// What an event is about, as far as a filter can tell.
#[derive(Debug, Clone, Default)]
pub(crate) enum Concern {
    /// A request for access under this AccessPolicy, which may be narrowed to a cluster.
    Request {
        policy: Key,
        cluster: Option<Name>,
    },
    Cluster(Name),
    #[default]
    Other,
}

impl Concern {
    /// Whether it passes every filter that the Notification has.
    pub(super) fn passes(&self, state: &State, notification: &Key, spec: &NotificationSpec) -> bool {
        let is_wanted = |cluster: &str| spec.clusters.iter().any(|pattern| pattern.matches(cluster));
        let (policy, cluster) = match self {
            Self::Request { policy, cluster } => (policy, cluster),
            Self::Cluster(name) => return spec.clusters.is_empty() || is_wanted(name),
            // A Notification that has a filter cannot have such an event.
            Self::Other => return true,
        };

        let mut named = spec.access_policies.iter().map(|named| notification.resolve(Kind::AccessPolicy, named));
        if !spec.access_policies.is_empty() && !named.any(|named| named == *policy) {
            return false;
        }
        if let Some(path) = &spec.scope
            && !state.access_policy(policy).is_some_and(|offer| path.contains(&offer.scope))
        {
            return false;
        }
        match cluster {
            _ if spec.clusters.is_empty() => true,
            Some(only) => is_wanted(only),
            None => {
                let mut clusters = state.records.clusters.values();
                clusters
                    .any(|cluster| is_wanted(&cluster.name) && state.policy.offers_anything_in(policy, cluster.id()))
            }
        }
    }
}
