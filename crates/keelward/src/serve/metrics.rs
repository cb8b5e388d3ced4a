//! `/metrics`. Anyone can read it, so it holds counts and never a name.

use std::{collections::BTreeMap, time::Duration};

use http::StatusCode;
use keelward_authority::Authority;
use keelward_fleet::{Health, Status};
use keelward_gateway::Gateway;
use prometheus_client::{
    encoding::{EncodeLabelSet, EncodeLabelValue, text::encode},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, EncodeLabelValue)]
pub enum Part {
    Gateway,
    Api,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    part: Part,
    code: u16,
}

pub struct Metrics {
    requests: Family<Answer, Counter>,
    durations: Family<[(&'static str, Part); 1], Histogram>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
        }
    }

    pub fn count(&self, part: Part, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&Answer { part, code: status.as_u16() }).inc();
        self.durations.get_or_create(&[("part", part)]).observe(took.as_secs_f64());
    }

    pub async fn render(&self, authority: &Authority, gateway: Option<&Gateway>) -> String {
        let state = authority.last_known();
        let mut counts = BTreeMap::from(
            [Health::InSync, Health::Syncing, Health::NeedsClusterAdmin, Health::Unreachable]
                .map(|health| (format!("{health:?}"), 0)),
        );
        // Without the database there is no status to read, and the scrape must still say so in time.
        for cluster in state.records.clusters.values().filter(|_| authority.state().is_ok()) {
            let health =
                Status::current(authority.store(), cluster).await.map_or(Health::Unreachable, |status| status.health);
            *counts.entry(format!("{health:?}")).or_default() += 1;
        }
        let clusters = Family::<[(&str, String); 1], Gauge>::default();
        counts.into_iter().for_each(|(health, count)| _ = clusters.get_or_create(&[("state", health)]).set(count));

        let mut registry = Registry::with_prefix("keelward");
        registry.register("requests", "Requests answered", self.requests.clone());
        registry.register("request_duration_seconds", "Time until a response's headers", self.durations.clone());
        registry.register("clusters", "Registered clusters", clusters);
        for (name, help, value) in [
            (
                "open_streams",
                "Watches, logs, shells and port-forwards on this replica",
                gateway.map_or(0, Gateway::open_streams) as i64,
            ),
            ("revision", "The revision that this replica decides by", state.revision),
            (
                "policy_current",
                "0 while this replica cannot confirm its policy, and allows nothing",
                authority.state().is_ok().into(),
            ),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text).unwrap_or_default()
    }
}
