//! Connections, and the automation that uses them on a schedule or on an event. Each acts as itself.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Check, Credential, PlatformTarget, PlaybookCall, Template, is_private_channel, require, spec};
use crate::{
    Invalid, Problem,
    catalogue::ResourceType,
    syntax::{Duration, Labels, Name, Reference},
};

spec! {
    /// An HTTP service and its credentials. Its URL is the only place that a step using it can reach.
    pub struct ConnectionSpec {
        pub description: Option<String>,
        pub r#type: ConnectionType,
        pub url: String,
        /// The rest of the URL, where that is the secret, as in Slack's webhooks.
        pub secret_path: Option<Credential>,
        pub bearer_token: Option<Credential>,
        pub username: Option<String>,
        pub password: Option<Credential>,
        pub headers: Option<BTreeMap<Name, Credential>>,
        /// PEM certificates to trust, in place of the system's.
        pub ca_bundle: Option<String>,
    }

    /// Tells of events through a connection, or runs a playbook on them.
    pub struct NotificationSpec {
        pub description: Option<String>,
        pub events: Vec<EventType>,
        pub connection: Option<Reference>,
        pub format: Option<MessageFormat>,
        /// In place of the event's own summary.
        pub message: Option<Template>,
        pub playbook: Option<PlaybookCall>,
    }

    /// Fills the catalogue: a Scraper with configs, a Topology with components, a Canary with a check.
    pub struct CollectorSpec {
        pub description: Option<String>,
        pub connection: Option<Reference>,
        /// Below the connection's URL.
        pub path: Option<String>,
        /// For a Scraper, in place of a connection. It records metadata only.
        pub kubernetes: Option<ScrapedObjects>,
        pub interval: Duration,
        /// Put on every item.
        pub tags: Option<Labels>,
    }

    pub struct ScrapedObjects {
        pub cluster: Name,
        pub api_version: String,
        pub kind: String,
        /// Omitted means every namespace in which the Scraper may list them.
        pub namespace: Option<Name>,
    }

    /// A saved search. It shows each reader only what they may read.
    pub struct ViewSpec {
        pub description: Option<String>,
        /// `config`, `component` or `check`.
        pub r#type: ResourceType,
        pub r#match: Option<PlatformTarget>,
    }

    /// An identity for an outside program, which looks up connections.
    pub struct PluginSpec {
        pub description: Option<String>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConnectionType {
    Http,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MessageFormat {
    Json,
    Slack,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum EventType {
    AccessRequested,
    AccessApproved,
    AccessEnding,
    AccessEnded,
    Locked,
    CeilingOutgrown,
    RunFailed,
    CheckFailed,
}

impl ConnectionSpec {
    /// Each secret, with its field.
    pub fn credentials_mut(&mut self) -> impl Iterator<Item = (String, &mut Credential)> {
        let fixed = [
            ("secretPath", &mut self.secret_path),
            ("bearerToken", &mut self.bearer_token),
            ("password", &mut self.password),
        ];
        let fixed =
            fixed.into_iter().filter_map(|(field, credential)| Some((format!("spec.{field}"), credential.as_mut()?)));
        fixed.chain(
            self.headers.iter_mut().flatten().map(|(name, credential)| (format!("spec.headers.{name}"), credential)),
        )
    }
}

impl Check for ConnectionSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && !url.authority().contains('@')
                && url.query().is_none()
                && url.fragment().is_none()
        };
        let invalid = match self.url.parse().ok().filter(is_plain) {
            None => Some(
                Invalid::new("`url` is not a plain http or https URL")
                    .hint("credentials have their own fields, and a query belongs in `path` or `secretPath`"),
            ),
            Some(url) if !is_private_channel(&url) && self.clone().credentials_mut().next().is_some() => {
                Some(Invalid::new("the credentials would cross the network in clear").hint("use https"))
            }
            Some(_) => None,
        };
        problems.extend(invalid.map(|invalid| invalid.at("spec.url")));
        if self.username.is_some() != self.password.is_some()
            || (self.username.is_some() && self.bearer_token.is_some())
        {
            problems.push(Invalid::new("give either `bearerToken`, or `username` with `password`").at("spec"));
        }
    }
}

impl Check for NotificationSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.events, "spec.events", problems);
        if self.connection.is_some() == self.playbook.is_some() {
            problems.push(Invalid::new("a Notification has either a `connection` or a `playbook`").at("spec"));
        }
    }
}

impl Check for CollectorSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        if self.connection.is_some() == self.kubernetes.is_some() {
            problems.push(Invalid::new("give a `connection` or, in a Scraper, `kubernetes`").at("spec"));
        }
        if self.interval < Duration::from_secs(1) {
            problems.push(Invalid::new("`interval` is at least 1s").at("spec.interval"));
        }
    }
}

pub(super) fn check_catalogue_type(of: ResourceType, field: &str, problems: &mut Vec<Problem>) {
    problems
        .extend((!of.is_catalogue_item()).then(|| Invalid::new("the type is config, component or check").at(field)));
}

impl Check for ViewSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        check_catalogue_type(self.r#type, "spec.type", problems);
    }
}

impl Check for PluginSpec {}
