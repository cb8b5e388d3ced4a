//! Which objects of one namespace someone may see, where a binding goes by their names.

use jiff::Timestamp;

use super::{
    policy::Policy,
    verdict::{Match, Verdict},
};
use crate::{Kubernetes, Request, Resource, syntax::Pattern};

/// Added to a prefix, it makes a name that no longer pattern matches, since a pattern has no control characters.
const REST_OF_NAME: char = '\0';

/// A set of the names of objects.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Names {
    /// For some patterns, whether their names are in the set. The first that matches a name says.
    by_pattern: Vec<(Pattern, bool)>,
    /// Whether every other name is.
    otherwise: bool,
}

impl Names {
    /// Every name.
    pub const ALL: Self = Self { by_pattern: Vec::new(), otherwise: true };

    /// Whether the name is in the set.
    pub fn contains(&self, name: &str) -> bool {
        match self.by_pattern.iter().find(|(pattern, _)| pattern.matches(name)) {
            Some((_, is_in)) => *is_in,
            None => self.otherwise,
        }
    }
}

impl Policy {
    /// The names on which a request would be allowed, with an allow that gives one of them, or `None` if there are
    /// none. A request that has a name is asked about that alone. `patterns` are the principal's
    /// [`Policy::name_patterns`].
    pub fn allowed_names(&self, request: &Request, patterns: &[&Pattern], now: Timestamp) -> Option<(Names, Match)> {
        let Resource::Kubernetes(place) = request.resource else { return None };
        if let Verdict::Allowed(allow) = self.decide(request, now) {
            return Some((Names::ALL, allow));
        }
        if place.name.is_some() || patterns.is_empty() {
            return None;
        }

        let mut some_allow = None;
        let mut allows = |name: &str| {
            let resource = Resource::Kubernetes(Kubernetes { name: Some(name), ..place });
            let Verdict::Allowed(allow) = self.decide(&Request { resource, ..*request }, now) else { return false };
            some_allow.get_or_insert(allow);
            true
        };
        let mut names = Names { by_pattern: Vec::new(), otherwise: allows(&REST_OF_NAME.to_string()) };
        for (example, pattern) in widest_first(patterns) {
            let is_allowed = allows(&example);
            if is_allowed != names.contains(&example) {
                names.by_pattern.insert(0, (pattern.clone(), is_allowed));
            }
        }
        Some((names, some_allow?))
    }
}

/// Each pattern, after a name that it matches and no narrower pattern does. A prefix comes before all that it takes in.
fn widest_first<'a>(patterns: &[&'a Pattern]) -> Vec<(String, &'a Pattern)> {
    let mut examples = Vec::new();
    for &pattern in patterns {
        match pattern {
            Pattern::Any => {}
            Pattern::Exact(name) => examples.push((name.to_string(), pattern)),
            Pattern::Prefix(prefix) => examples.push((format!("{prefix}{REST_OF_NAME}"), pattern)),
        }
    }
    examples.sort_by_key(|(example, pattern)| (pattern.exact().is_some(), example.len(), example.clone()));
    examples
}
