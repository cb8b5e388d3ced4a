//! Mapping many of a provider's groups to teams at once.
use super::declare::spec;
use crate::{Invalid, Problem, syntax::Name};

/// Whoever can name a group at the provider must not be able to make admins with it.
const NEVER_YIELDED: &str = "admins";

spec! {
    /// Puts everyone with a group such as `eng-payments` in a team such as `payments`.
    pub struct TeamPattern {
        /// The claim to read, with dots for a nested one: `realm_access.roles`. The default is `groups`.
        pub claim: Option<String>,
        /// The values to map, with one `*` for the part that differs: `eng-*`. Case matters.
        pub value: String,
        /// The team, with one `*` for that same part in lower case. The default is `*`.
        pub team: Option<String>,
    }
}

impl TeamPattern {
    fn team_pattern(&self) -> &str {
        self.team.as_deref().unwrap_or("*")
    }

    /// The team that a claim's value stands for. A value that makes no valid name stands for none: no binding could
    /// name that team, so no deny is lost.
    pub fn team_for(&self, value: &str) -> Option<Name> {
        let part = part_at_star(&self.value, value)?.to_ascii_lowercase();
        let team: Name = self.team_pattern().replacen('*', &part, 1).parse().ok()?;
        if team.as_str() == NEVER_YIELDED { None } else { Some(team) }
    }

    /// A value that stands for this team, if any does.
    pub fn value_for(&self, team: &str) -> Option<String> {
        let value = self.value.replacen('*', part_at_star(self.team_pattern(), team)?, 1);
        if self.team_for(&value)?.as_str() == team { Some(value) } else { None }
    }

    pub(super) fn check(&self, field: &str, problems: &mut Vec<Problem>) {
        for (name, pattern) in [("value", self.value.as_str()), ("team", self.team_pattern())] {
            if pattern.matches('*').count() != 1 {
                let invalid = Invalid::new(format!("`{name}` must have exactly one *"))
                    .hint("write it like eng-*; one group for one team belongs under `teams`");
                problems.push(invalid.at(format!("{field}.{name}")));
                return;
            }
        }
        if self.team_pattern().replacen('*', "a", 1).parse::<Name>().is_err() {
            problems.push(Invalid::new("`team` can never be the name of a team").at(format!("{field}.team")));
        }
    }
}

/// What the `*` of a pattern stands for in a text. It is never empty.
fn part_at_star<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    let (before, after) = pattern.split_once('*')?;
    text.strip_prefix(before)?.strip_suffix(after).filter(|part| !part.is_empty())
}
