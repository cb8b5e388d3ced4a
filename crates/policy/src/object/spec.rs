//! The spec of an object of any kind.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value;

use super::{
    AccessPolicySpec, ActionSpec, BoundarySpec, Check, CollectorSpec, ConnectionSpec, Credential, IdentityProviderSpec,
    Kind, NotificationSpec, PlaybookSpec, PluginSpec, RecordingPolicySpec, ResourceGroupSpec, RoleBindingSpec,
    RoleSpec, ScopeSpec, ServicePrincipalSpec, SignIn, TeamSpec, TemplateSpec, ViewSpec,
};
use crate::{Invalid, Problem, syntax::Name};

/// Declares [`Spec`], and whatever else depends on which type of spec each [`Kind`] has.
macro_rules! specs_by_kind {
    ($($kind:ident($spec:ident),)+) => {
        /// What an object says: its `spec` field. There is a variant for each [`Kind`].
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Spec {$(
            #[doc = concat!("The spec of an object of the kind ", stringify!($kind), ".")]
            $kind(Box<$spec>),
        )+}

        impl Kind {
            /// The JSON Schema of this kind's spec. It refers to definitions that it adds to `generator`.
            pub fn spec_schema(self, generator: &mut SchemaGenerator) -> Schema {
                match self { $(Self::$kind => generator.subschema_for::<$spec>()),+ }
            }

            /// Reads a spec of this kind, checking only its shape.
            pub(crate) fn decode(self, spec: &Value) -> Result<Spec, serde_path_to_error::Error<serde_json::Error>> {
                match self { $(Self::$kind => serde_path_to_error::deserialize(spec).map(Spec::$kind)),+ }
            }
        }

        impl Spec {
            fn check_inner_spec(&self, name: &Name, problems: &mut Vec<Problem>) {
                match self { $(Self::$kind(spec) => spec.check(name, problems)),+ }
            }
        }
    };
}

specs_by_kind! {
    Action(ActionSpec),
    IdentityProvider(IdentityProviderSpec),
    ServicePrincipal(ServicePrincipalSpec),
    Team(TeamSpec),
    Boundary(BoundarySpec),
    ResourceGroup(ResourceGroupSpec),
    Scope(ScopeSpec),
    Role(RoleSpec),
    RoleBinding(RoleBindingSpec),
    AccessPolicy(AccessPolicySpec),
    Connection(ConnectionSpec),
    Playbook(PlaybookSpec),
    Notification(NotificationSpec),
    View(ViewSpec),
    Scraper(CollectorSpec),
    Canary(CollectorSpec),
    Topology(CollectorSpec),
    Plugin(PluginSpec),
    RecordingPolicy(RecordingPolicySpec),
    Template(TemplateSpec),
}

impl Check for Spec {
    fn check(&self, name: &Name, problems: &mut Vec<Problem>) {
        // Three kinds share `CollectorSpec`, whose own check cannot tell which of them it is in.
        if let Self::Canary(collector) | Self::Topology(collector) = self
            && collector.kubernetes.is_some()
        {
            problems.push(Invalid::new("only a Scraper reads a cluster").at("spec.kubernetes"));
        }
        self.check_inner_spec(name, problems);
    }
}

impl Spec {
    /// Each secret in the spec, as its field, its destination, and the secret itself.
    ///
    /// The destination stands for where the secret gets sent: a provider's issuer, or a connection's URL and CA bundle.
    /// A sealed secret holds for that destination alone. Otherwise whoever may edit the object could have it sent to
    /// themselves.
    pub fn credentials_mut(&mut self) -> Vec<(String, String, &mut Credential)> {
        let mut credentials = Vec::new();
        match self {
            Self::IdentityProvider(provider) => {
                if let Some(sign_in) = &mut provider.sign_in
                    && let Some(secret) = &mut sign_in.client_secret
                {
                    credentials.push((SignIn::SECRET_FIELD.to_owned(), provider.issuer.clone(), secret));
                }
            }
            Self::Connection(connection) => {
                let destination = format!("{} {}", connection.url, connection.ca_bundle.as_deref().unwrap_or_default());
                for (field, secret) in connection.credentials_mut() {
                    credentials.push((field, destination.clone(), secret));
                }
            }
            _ => {}
        }
        credentials
    }

    /// A copy of each secret in the spec, by its field.
    pub fn credentials_by_field(&self) -> BTreeMap<String, Credential> {
        let mut spec = self.clone();
        spec.credentials_mut().into_iter().map(|(field, _, credential)| (field, credential.clone())).collect()
    }
}
