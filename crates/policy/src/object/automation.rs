//! Connections, and the automation that uses them on a schedule or on an event.
//!
//! Each piece of automation is a principal of its own, and can do only what is bound to it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Check, Credential, PlatformTarget, PlaybookCall, Template,
    check::{check_catalogue_type, require},
    declare::{plain_enum, spec},
    is_private_channel,
};
use crate::{
    Invalid, Problem,
    catalogue::ResourceType,
    syntax::{Duration, Labels, Name, Pattern, Reference, ScopePath},
};

spec! {
    /// An HTTP service and its credentials. Using it takes `connection:use`.
    pub struct ConnectionSpec {
        /// What the connection is for.
        pub description: Option<String>,
        /// The protocol, which is always `http`.
        pub r#type: ConnectionType,
        /// An http or https URL, with no credentials or query. Requests go to it or below it, and follow no redirect.
        pub url: String,
        /// The rest of the URL, where that is the secret, as in Slack's webhooks.
        pub secret_path: Option<Credential>,
        /// A token to send as `Authorization: Bearer`, in place of `username` and `password`.
        pub bearer_token: Option<Credential>,
        /// The username for basic authentication. It needs a `password`.
        pub username: Option<String>,
        /// The password for basic authentication. It needs a `username`.
        pub password: Option<Credential>,
        /// Headers to send with every request. Each value is kept as a secret.
        pub headers: Option<BTreeMap<Name, Credential>>,
        /// PEM certificates to trust, in place of the system's.
        pub ca_bundle: Option<String>,
    }

    /// Sends a message through a `connection`, or runs a `playbook`, when an event happens.
    pub struct NotificationSpec {
        /// What the notification is for.
        pub description: Option<String>,
        /// The events to act on. The notification must also be able to `read` what an event is about.
        pub events: Vec<EventType>,
        /// Only the requests under these AccessPolicies, each as `name` or `namespace/name`.
        pub access_policies: Vec<Reference>,
        /// Only the requests under AccessPolicies at this path or below it.
        pub scope: Option<ScopePath>,
        /// Only what concerns these clusters, each an exact name or `prefix*`.
        pub clusters: Vec<Pattern>,
        /// The Connection to send messages through, as `name` or `namespace/name`.
        pub connection: Option<Reference>,
        /// The form of the message. The default is `json`.
        pub format: Option<MessageFormat>,
        /// With the format `slack`, the channel to post in. It is for `chat.postMessage`: a webhook has its own.
        pub channel: Option<String>,
        /// A template over `event`, which replaces the event's own summary.
        pub message: Option<Template>,
        /// A playbook to run, in place of a `connection`.
        pub playbook: Option<PlaybookCall>,
    }

    /// Fills the catalogue: a Scraper with configs, a Topology with components, a Canary with a check.
    pub struct CollectorSpec {
        /// What it collects, and why.
        pub description: Option<String>,
        /// The Connection to ask, as `name` or `namespace/name`. A Scraper or a Topology expects a JSON list, and a
        /// Canary's check passes on a 2xx answer.
        pub connection: Option<Reference>,
        /// The path to ask for, below the connection's URL.
        pub path: Option<String>,
        /// For a Scraper, objects in a cluster to read in place of a `connection`. Only names and labels are recorded.
        pub kubernetes: Option<ScrapedObjects>,
        /// How often to collect, such as `5m`. It is at least `1s`.
        pub interval: Duration,
        /// Tags to put on every item.
        pub tags: Option<Labels>,
    }

    /// The Kubernetes objects that a Scraper records.
    pub struct ScrapedObjects {
        /// The name of the cluster.
        pub cluster: Name,
        /// The objects' `apiVersion`, such as `apps/v1`.
        pub api_version: String,
        /// The objects' `kind`, such as `Deployment`.
        pub kind: String,
        /// One namespace. The default is every namespace in which the Scraper may list them.
        pub namespace: Option<Name>,
    }

    /// A saved search of the catalogue. It shows each reader only what they may read.
    pub struct ViewSpec {
        /// What the view is for.
        pub description: Option<String>,
        /// The type of item to show: `config`, `component` or `check`.
        pub r#type: ResourceType,
        /// Which items to show, written like a Scope's target. The default is all of them.
        pub r#match: Option<PlatformTarget>,
    }

    /// An identity for an outside program, which looks up connections. Its ID is `plugin:<namespace>/<name>`.
    pub struct PluginSpec {
        /// What the program is for.
        pub description: Option<String>,
    }
}

/// The protocol of a Connection.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = plain_enum)]
pub enum ConnectionType {
    /// HTTP or HTTPS.
    Http,
}

/// The form of a Notification's message.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = plain_enum)]
pub enum MessageFormat {
    /// The whole event: `{id, type, time, summary, details}`.
    Json,
    /// The summary alone, as a Slack webhook takes it.
    Slack,
}

/// Something that a Notification can act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = plain_enum)]
pub enum EventType {
    /// Someone has asked for just-in-time access.
    AccessRequested,
    /// A request has become active.
    AccessApproved,
    /// A grant is about to end.
    AccessEnding,
    /// A grant has ended.
    AccessEnded,
    /// A principal has been locked.
    Locked,
    /// The catalogue has rules that Keelward may not grant in a cluster until an admin raises its ceiling.
    CeilingOutgrown,
    /// A run of a playbook has failed.
    RunFailed,
    /// A Canary's check has failed.
    CheckFailed,
}

impl EventType {
    fn is_of_request(self) -> bool {
        matches!(self, Self::AccessRequested | Self::AccessApproved | Self::AccessEnding | Self::AccessEnded)
    }
}

impl ConnectionSpec {
    /// Each secret that the connection has, with the path of its field, such as `spec.headers.X-Api-Key`.
    pub fn credentials_mut(&mut self) -> impl Iterator<Item = (String, &mut Credential)> {
        let fields = [
            ("secretPath", &mut self.secret_path),
            ("bearerToken", &mut self.bearer_token),
            ("password", &mut self.password),
        ];
        let in_fields = fields.into_iter().filter_map(|(field, credential)| {
            let credential = credential.as_mut()?;
            Some((format!("spec.{field}"), credential))
        });

        let headers = self.headers.as_mut().map(|headers| headers.iter_mut()).unwrap_or_default();
        let in_headers = headers.map(|(name, credential)| (format!("spec.headers.{name}"), credential));
        in_fields.chain(in_headers)
    }

    fn has_credentials(&self) -> bool {
        // The copy is so that there is only one list of the fields that are secret.
        self.clone().credentials_mut().next().is_some()
    }

    fn check_url(&self) -> Result<(), Invalid> {
        let url = match self.url.parse::<Url>() {
            Ok(url) if is_plain_http_url(&url) => url,
            _ => {
                return Err(Invalid::new("`url` is not a plain http or https URL")
                    .hint("credentials have their own fields, and a query belongs in `path` or `secretPath`"));
            }
        };

        if !is_private_channel(&url) && self.has_credentials() {
            return Err(Invalid::new("the credentials would cross the network in clear").hint("use https"));
        }
        Ok(())
    }
}

/// Whether it is an http or https URL with no username, password, query or fragment.
fn is_plain_http_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && !url.authority().contains('@')
        && url.query().is_none()
        && url.fragment().is_none()
}

impl Check for ConnectionSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        if let Err(invalid) = self.check_url() {
            problems.push(invalid.at("spec.url"));
        }

        let has_half_of_basic = self.username.is_some() != self.password.is_some();
        let has_basic_and_bearer = self.username.is_some() && self.bearer_token.is_some();
        if has_half_of_basic || has_basic_and_bearer {
            problems.push(Invalid::new("give either `bearerToken`, or `username` with `password`").at("spec"));
        }
    }
}

impl Check for NotificationSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.events, "spec.events", problems);

        let has_one_destination = self.connection.is_some() != self.playbook.is_some();
        if !has_one_destination {
            problems.push(Invalid::new("a Notification has either a `connection` or a `playbook`").at("spec"));
        }
        if self.channel.is_some() && self.format != Some(MessageFormat::Slack) {
            problems.push(Invalid::new("`channel` goes with `format: slack`").at("spec.channel"));
        }
        // No such event could pass the filter, so it would be lost in silence.
        let filters_requests = !self.access_policies.is_empty() || self.scope.is_some();
        for (index, event) in self.events.iter().enumerate().filter(|(_, event)| !event.is_of_request()) {
            if filters_requests || (!self.clusters.is_empty() && *event != EventType::CeilingOutgrown) {
                let invalid = Invalid::new("this event has nothing that the Notification's filters go by");
                problems.push(invalid.hint("give it a Notification of its own").at(format!("spec.events[{index}]")));
            }
        }
    }
}

impl Check for CollectorSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        let has_one_source = self.connection.is_some() != self.kubernetes.is_some();
        if !has_one_source {
            problems.push(Invalid::new("give a `connection` or, in a Scraper, `kubernetes`").at("spec"));
        }
        if self.interval < Duration::from_secs(1) {
            problems.push(Invalid::new("`interval` is at least 1s").at("spec.interval"));
        }
    }
}

impl Check for ViewSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        check_catalogue_type(self.r#type, "spec.type", problems);
    }
}

impl Check for PluginSpec {}
