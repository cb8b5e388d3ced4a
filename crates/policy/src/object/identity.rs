//! Teams, service principals and identity providers.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{Check, Objects, Spec, require, spec};
use crate::{
    Invalid, Problem,
    syntax::{Duration, Name, Pattern, Principal, PrincipalKind, provider_name},
};

spec! {
    /// A set of principals. An identity provider may add more.
    pub struct TeamSpec {
        pub description: Option<String>,
        pub display_name: Option<String>,
        pub icon: Option<String>,
        /// People, external users and service principals. Teams do not nest.
        pub members: Vec<Principal>,
    }

    /// A machine's identity, `service:<name>`.
    pub struct ServicePrincipalSpec {
        pub description: Option<String>,
        /// The longest life of its tokens.
        pub max_token_lifetime: Option<Duration>,
    }

    /// An OpenID Connect provider, with either `signIn` for people or `exchange` for machines.
    pub struct IdentityProviderSpec {
        pub description: Option<String>,
        pub display_name: Option<String>,
        /// Exactly as the provider writes it in `iss`.
        pub issuer: String,
        /// PEM certificates to trust for the provider, in place of the system's.
        pub ca_bundle: Option<String>,
        pub sign_in: Option<SignIn>,
        pub exchange: Option<Exchange>,
        /// Which claims put someone in which team.
        pub teams: Vec<TeamMapping>,
    }

    pub struct SignIn {
        pub client_id: String,
        pub client_secret: Option<Credential>,
        /// The provider may speak only for addresses in these domains.
        pub email_domains: Vec<String>,
        /// Claims that everyone must have, each with a pattern for its value, such as Google's `hd`.
        pub require: Option<BTreeMap<String, Pattern>>,
        /// Scopes to ask for beside `openid` and `email`. The default is `offline_access`.
        pub scopes: Vec<String>,
        /// More parameters for the authorization request.
        pub auth_params: Option<BTreeMap<String, String>>,
        /// The claim that must be true for the address to count. The default is `email_verified`.
        pub email_verified_claim: Option<String>,
        /// How long the provider's word holds before it is asked again. The default, and the most, is 5m.
        pub refresh_interval: Option<Duration>,
    }

    pub struct Exchange {
        /// What the token's `aud` must hold.
        pub audience: String,
        /// The claim that becomes `<provider>:<username>`. The default is `sub`.
        pub username_claim: Option<String>,
        /// Claims that the token must have, each with a pattern for its value.
        pub require: BTreeMap<String, Pattern>,
    }

    pub struct TeamMapping {
        pub team: Name,
        /// The default is `groups`.
        pub claim: Option<String>,
        /// The claim is this value, or a list that holds it.
        pub value: String,
    }
}

/// A secret in a spec. The CLI resolves `fromEnv` and `fromFile`; the server seals the value and keeps a mark.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a string, {fromEnv: NAME} or {fromFile: PATH}")]
pub enum Credential {
    FromEnv(String),
    FromFile(String),
    Sealed(String),
    #[serde(untagged)]
    Value(String),
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(..)")
    }
}

impl Spec {
    /// Each secret in the spec, with its field and the address that it gets sent to.
    pub fn credentials_mut(&mut self) -> Vec<(String, String, &mut Credential)> {
        match self {
            Self::IdentityProvider(provider) => {
                let secret = provider.sign_in.as_mut().and_then(|sign_in| sign_in.client_secret.as_mut());
                Vec::from_iter(secret.map(|secret| (SignIn::SECRET_FIELD.into(), provider.issuer.clone(), secret)))
            }
            Self::Connection(connection) => {
                let destination = format!("{} {}", connection.url, connection.ca_bundle.as_deref().unwrap_or_default());
                connection.credentials_mut().map(|(field, secret)| (field, destination.clone(), secret)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl IdentityProviderSpec {
    /// Whether the provider of this name may say who the principal is.
    pub fn speaks_for(&self, name: &Name, principal: &Principal) -> bool {
        match (principal.kind(), &self.sign_in) {
            (PrincipalKind::External { provider }, None) => provider == name.as_str(),
            (PrincipalKind::Person, Some(sign_in)) => sign_in
                .email_domains
                .iter()
                .any(|domain| principal.as_str().ends_with(&format!("@{}", domain.to_lowercase()))),
            _ => false,
        }
    }
}

/// Where two providers share a domain, a person could pick the one that puts them in no denied team.
pub(crate) fn rival_providers(objects: &Objects) -> Vec<Problem> {
    let providers = objects.iter().filter_map(|(key, object)| match &object.spec {
        Spec::IdentityProvider(spec) => Some((key, spec.sign_in.as_ref()?, !spec.teams.is_empty())),
        _ => None,
    });
    let providers: Vec<_> = providers.collect();
    let pairs =
        itertools::iproduct!(&providers, &providers).filter(|((a, ..), (b, _, maps_teams))| a != b && *maps_teams);
    pairs
        .filter_map(|((key, own, _), (rival, theirs, _))| {
            let shared = own
                .email_domains
                .iter()
                .find(|domain| theirs.email_domains.iter().any(|other| other.eq_ignore_ascii_case(domain)))?;
            let invalid =
                Invalid::new(format!("{rival} maps teams for {shared:?}, and signing in here would skip their denies"));
            Some(invalid.hint("give each domain to one provider").at("spec.signIn.emailDomains").of(key))
        })
        .collect()
}

impl SignIn {
    pub const SECRET_FIELD: &str = "spec.signIn.clientSecret";
    const LONGEST_REFRESH_INTERVAL: Duration = Duration::from_secs(300);

    pub fn refresh_interval(&self) -> Duration {
        self.refresh_interval.unwrap_or(Self::LONGEST_REFRESH_INTERVAL)
    }
}

/// Whether what is sent to `url` is safe from the network: TLS, or loopback.
pub fn is_private_channel(url: &Url) -> bool {
    let loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || (url.scheme() == "http" && loopback)
}

impl Check for TeamSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        for (index, member) in self.members.iter().enumerate() {
            if !matches!(member.kind(), PrincipalKind::Person | PrincipalKind::External { .. } | PrincipalKind::Service)
            {
                let invalid = Invalid::new(format!("{:?} cannot be a member of a team", member.as_str()))
                    .hint("members are people, external users and service principals; teams do not nest");
                problems.push(invalid.at(format!("spec.members[{index}]")));
            }
        }
    }
}

impl Check for ServicePrincipalSpec {}

impl Check for IdentityProviderSpec {
    fn check(&self, name: &Name, problems: &mut Vec<Problem>) {
        problems.extend(provider_name(name).err().map(|invalid| invalid.at("metadata.name")));
        if !self.issuer.parse().is_ok_and(|url| is_private_channel(&url)) {
            problems.push(Invalid::new(format!("the issuer {:?} is not an https URL", self.issuer)).at("spec.issuer"));
        }
        match (&self.sign_in, &self.exchange) {
            (Some(sign_in), None) => {
                require(&sign_in.email_domains, "spec.signIn.emailDomains", problems);
                if sign_in.refresh_interval() > SignIn::LONGEST_REFRESH_INTERVAL {
                    problems.push(Invalid::new("`refreshInterval` is at most 5m").at("spec.signIn.refreshInterval"));
                }
            }
            (None, Some(exchange)) => {
                if exchange.require.values().all(|pattern| *pattern == Pattern::Any) {
                    let invalid = Invalid::new("`require` must hold a claim to a value")
                        .hint("a shared issuer signs tokens for all of its customers: require your own organisation");
                    problems.push(invalid.at("spec.exchange.require"));
                }
            }
            _ => problems.push(Invalid::new("an IdentityProvider has either `signIn` or `exchange`").at("spec")),
        }
    }
}
