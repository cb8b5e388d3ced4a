//! `/metrics`. Anyone can read it, so it holds counts and never a name.

use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use keelward_control::Control;
use keelward_projector::{Health, Projector};
use prometheus_client::{
    encoding::{EncodeLabelSet, EncodeLabelValue, text::encode},
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::parts::DataPlane;

/// The part of the server that answered a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EncodeLabelValue)]
pub enum Part {
    /// The gateway.
    Gateway,
    /// The API or the console.
    Api,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    part: Part,
    code: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct DurationLabels {
    part: Part,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ClusterLabels {
    state: String,
}

impl From<Health> for ClusterLabels {
    fn from(health: Health) -> Self {
        Self { state: format!("{health:?}") }
    }
}

/// The metrics that add up over the life of the process. The others are read at each scrape.
pub struct Metrics {
    requests: Family<RequestLabels, Counter>,
    durations: Family<DurationLabels, Histogram>,
}

impl Metrics {
    /// Metrics that have counted nothing.
    pub fn new() -> Self {
        Self { requests: Family::default(), durations: Family::new_with_constructor(duration_histogram) }
    }

    /// Counts one request. `took` is the time until the headers of its response.
    pub fn count(&self, part: Part, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&RequestLabels { part, code: status.as_u16() }).inc();
        self.durations.get_or_create(&DurationLabels { part }).observe(took.as_secs_f64());
    }

    /// All the metrics, as OpenMetrics text.
    pub async fn render(&self, control: &Control, data_plane: Option<&DataPlane>) -> String {
        let authority = control.authority();
        let revision = authority.last_known().revision;
        let clusters = clusters_by_health(control).await;
        let open_streams = data_plane.map_or(0, |parts| parts.gateway.open_streams());
        let projector = data_plane.map(|parts| &*parts.projector);

        let mut registry = Registry::with_prefix("keelward");
        registry.register("requests", "Requests answered", self.requests.clone());
        registry.register("request_duration_seconds", "Time until a response's headers", self.durations.clone());
        registry.register("clusters", "Registered clusters", clusters);
        registry.register(
            "open_streams",
            "Watches, logs, shells and port-forwards on this replica",
            ConstGauge::new(open_streams as i64),
        );
        registry.register(
            "connected_agents",
            "Agents whose connections end at this replica",
            ConstGauge::new(data_plane.map_or(0, |parts| parts.switchboard.connected_agents()) as i64),
        );
        registry.register("revision", "The revision that this replica decides by", ConstGauge::new(revision));
        registry.register(
            "policy_current",
            "0 while this replica cannot confirm its policy, and allows nothing",
            ConstGauge::new(i64::from(authority.state().is_ok())),
        );
        registry.register(
            "clock_skew_seconds",
            "How far this replica's clock is ahead of the database's",
            ConstGauge::new(authority.clock_skew().as_secs_f64()),
        );
        registry.register(
            "projected_clusters",
            "The clusters whose RBAC this replica writes",
            ConstGauge::new(projector.map_or(0, Projector::clusters) as i64),
        );
        registry.register(
            "projections",
            "Times that this replica has worked out what a cluster should hold",
            ConstCounter::new(projector.map_or(0, Projector::projections)),
        );

        register_feed_lag(&mut registry, control).await;

        let mut text = String::new();
        match encode(&mut text, &registry) {
            Ok(()) => text,
            Err(_) => String::new(),
        }
    }
}

/// Where the lag is not known these are left out, because a 0 would say that all is well.
async fn register_feed_lag(registry: &mut Registry, control: &Control) {
    let authority = control.authority();
    let Some(connection) = &authority.settings().audit_connection else { return };
    if !authority.is_current() {
        return;
    }
    let Ok(lag) = control.store().feed_lag(connection).await else { return };
    let age = lag.since.map_or(0.0, |since| Timestamp::now().duration_since(since).as_secs_f64().max(0.0));
    registry.register(
        "audit_feed_lag_records",
        "Audit records that the Connection has yet to accept",
        ConstGauge::new(lag.records),
    );
    registry.register("audit_feed_lag_seconds", "The age of the first of those records", ConstGauge::new(age));
}

/// Its buckets run from a millisecond to about 16 seconds.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 8))
}

async fn clusters_by_health(control: &Control) -> Family<ClusterLabels, Gauge> {
    let counts = Family::<ClusterLabels, Gauge>::default();
    // A state that no cluster is in shows as 0, and is not left out.
    for health in [Health::InSync, Health::Syncing, Health::NeedsClusterAdmin, Health::Unreachable] {
        counts.get_or_create(&ClusterLabels::from(health)).set(0);
    }

    // Without the database there is no status to read, and the scrape must still say so in time.
    if !control.authority().is_current() {
        return counts;
    }
    let state = control.authority().last_known();
    let clusters: Vec<_> = state.records.clusters.values().collect();
    let healths = match control.cluster_statuses(&clusters).await {
        Ok(statuses) => statuses.iter().map(|status| status.health).collect(),
        Err(_) => vec![Health::Unreachable; clusters.len()],
    };
    for health in healths {
        counts.get_or_create(&ClusterLabels::from(health)).inc();
    }
    counts
}
