//! Who acts.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use super::{Name, written_as_text};
use crate::Invalid;

written_as_text!(Principal, People);

/// A principal's ID in its one canonical spelling.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Principal(Arc<str>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PrincipalKind<'a> {
    Person,
    External { provider: &'a str },
    Service,
    Automation { kind: AutomationKind, namespace: &'a str, name: &'a str },
    Team(&'a str),
    FirstAdmin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum AutomationKind {
    Playbook,
    Notification,
    Scraper,
    Canary,
    Topology,
    Plugin,
}

const FIRST_ADMIN: &str = "keelward:admin";

impl Principal {
    /// The holder of the server's first token. No policy can name it, so no edit can shut it out.
    pub fn first_admin() -> Self {
        Self(FIRST_ADMIN.into())
    }

    /// A name to show in an explanation, which may be a wildcard. It must never be looked up.
    pub(crate) fn stand_in(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> PrincipalKind<'_> {
        match self.0.split_once(':') {
            None => PrincipalKind::Person,
            Some(("keelward", _)) => PrincipalKind::FirstAdmin,
            Some(("service", _)) => PrincipalKind::Service,
            Some(("team", name)) => PrincipalKind::Team(name),
            Some((provider, rest)) => match (provider.parse(), rest.split_once('/')) {
                (Ok(kind), Some((namespace, name))) => PrincipalKind::Automation { kind, namespace, name },
                _ => PrincipalKind::External { provider },
            },
        }
    }

    /// The implicit team that everyone of this sort is in: `*` or `<provider>:*`.
    pub fn implicit_team(&self) -> Option<String> {
        match self.kind() {
            PrincipalKind::Person => Some("*".into()),
            PrincipalKind::External { provider } => Some(format!("{provider}:*")),
            _ => None,
        }
    }

    fn email(text: &str) -> Option<Self> {
        let (user, domain) = text.split_once('@')?;
        // The Kelvin sign lowers to `k`: it must not become somebody else's address.
        let disguised = |c: char| !c.is_ascii() && c.to_lowercase().any(|lower| lower.is_ascii());
        let stray = |c: char| c.is_whitespace() || ",;<>".contains(c) || disguised(c);
        let valid = !user.is_empty() && !domain.is_empty() && !domain.contains('@') && !text.contains(stray);
        valid.then(|| Self(text.to_lowercase().into()))
    }
}

impl FromStr for Principal {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = || {
            Invalid::new(format!("{text:?} is not a principal"))
                .hint("write an e-mail address, service:<name>, <provider>:<username> or playbook:<namespace>/<name>")
        };
        let invisible = |c: char| c.is_control() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
        if text.len() > 320 || text.trim() != text || text.contains(|c| c == '*' || invisible(c)) {
            return Err(invalid());
        }
        match text.split_once(':') {
            None => return Self::email(text).ok_or_else(invalid),
            _ if text == FIRST_ADMIN => {}
            Some(("service" | "team", name)) => drop(name.parse::<Name>()?),
            Some((kind, rest)) if kind.parse::<AutomationKind>().is_ok() => {
                let (namespace, name) = rest.split_once('/').ok_or_else(invalid)?;
                drop((namespace.parse::<Name>()?, name.parse::<Name>()?));
            }
            Some((_, user)) if user.is_empty() || user.starts_with(' ') => return Err(invalid()),
            Some((provider, _)) => drop(provider_name(provider)?),
        }
        Ok(Self(text.into()))
    }
}

/// A name under which a provider's users cannot be mistaken for another kind of principal.
pub fn provider_name(text: &str) -> Result<Name, Invalid> {
    if ["service", "team", "system", "keelward"].contains(&text) || text.parse::<AutomationKind>().is_ok() {
        return Err(Invalid::new(format!("{text:?} is reserved and cannot name a provider")));
    }
    if text.contains(|c: char| c.is_ascii_uppercase()) {
        return Err(Invalid::new(format!("the prefix {text:?} must be in lower case")));
    }
    text.parse()
}

impl Borrow<str> for Principal {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// An entry of `subjects.people`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum People {
    Everyone,
    AllOf(Name),
    One(Principal),
}

impl FromStr for People {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text == "*" {
            return Ok(Self::Everyone);
        }
        if let Some(provider) = text.strip_suffix(":*") {
            return provider_name(provider).map(Self::AllOf);
        }
        let principal: Principal = text.parse()?;
        match principal.kind() {
            PrincipalKind::Person | PrincipalKind::External { .. } => Ok(Self::One(principal)),
            _ => Err(Invalid::new(format!("{text:?} is not a person"))
                .hint("teams, services and automation have lists of their own beside `people`")),
        }
    }
}

impl fmt::Display for People {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everyone => f.write_str("*"),
            Self::AllOf(provider) => write!(f, "{provider}:*"),
            Self::One(principal) => principal.fmt(f),
        }
    }
}
