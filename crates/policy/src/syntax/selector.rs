//! Kubernetes label selectors, equality and set-based.

use std::{collections::BTreeMap, fmt, str::FromStr};

use super::written_as_text;
use crate::Invalid;

written_as_text!(Selector);

pub type Labels = BTreeMap<String, String>;

/// The API server puts this label on every Namespace.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    text: Box<str>,
    requirements: Box<[Requirement]>,
}

/// Every operator is one test, perhaps negated: the key is present, with one of `values` if there are any.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Requirement {
    key: String,
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|Requirement { key, values, negated }| {
            let found = labels.get(key).is_some_and(|value| values.as_ref().is_none_or(|any| any.contains(value)));
            found != *negated
        })
    }

    /// A key and the values of which a match must have one, for an index to look up.
    pub(crate) fn required_label(&self) -> Option<(&str, &[String])> {
        self.requirements.iter().filter(|r| !r.negated).find_map(|r| Some((&*r.key, r.values.as_deref()?)))
    }

    /// A key that every match has.
    pub(crate) fn required_key(&self) -> Option<&str> {
        self.requirements.iter().find(|requirement| !requirement.negated).map(|requirement| &*requirement.key)
    }

    /// Labels that match, and the same with each value that the selector mentions put in.
    pub(crate) fn examples(&self) -> Vec<Labels> {
        let values = |requirement: &Requirement| requirement.values.clone().unwrap_or_else(|| vec!["any".into()]);
        let required = self.requirements.iter().filter(|requirement| !requirement.negated);
        let base: Labels = required
            .filter_map(|requirement| Some((requirement.key.clone(), values(requirement).into_iter().next()?)))
            .collect();
        let pairs = self
            .requirements
            .iter()
            .flat_map(|requirement| values(requirement).into_iter().map(|value| (requirement.key.clone(), value)));
        pairs.map(|pair| base.clone().into_iter().chain([pair]).collect()).chain([base.clone()]).collect()
    }

    /// Whether no labels match both. It compares requirements in pairs, so it may miss a contradiction among three.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        let mut pairs = itertools::iproduct!(&self.requirements, &other.requirements);
        pairs.any(|(a, b)| a.rules_out(b) || b.rules_out(a))
    }

    /// Whether editing labels can change what this selects.
    pub(crate) fn is_mutable(&self) -> bool {
        self.requirements.iter().any(|requirement| requirement.key != NAMESPACE_NAME_LABEL)
    }
}

impl Requirement {
    /// Whether this demands a label that `other` cannot accept.
    fn rules_out(&self, other: &Self) -> bool {
        if self.key != other.key || self.negated {
            return false;
        }
        match (&self.values, &other.values) {
            (_, None) => other.negated,
            (None, Some(_)) => false,
            (Some(ours), Some(theirs)) => ours.iter().all(|value| theirs.contains(value) == other.negated),
        }
    }
}

impl FromStr for Selector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut in_set = false;
        let between_requirements = |c: char| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        };
        let requirements = text.split(between_requirements).map(|part| requirement(part.trim()));
        match requirements.collect() {
            Some(requirements) => Ok(Self { text: text.trim().into(), requirements }),
            None => Err(Invalid::new(format!("{text:?} is not a label selector")).hint(
                "write it like env=prod, env!=prod, env in (a,b), env notin (a,b), env or !env, joined by commas",
            )),
        }
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let (key, values, negated) = if let Some((head, set)) = text.split_once('(') {
        let (key, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let set = set.strip_suffix(')').filter(|set| !set.trim().is_empty())?;
        let negated = [("in", false), ("notin", true)].into_iter().find(|(word, _)| *word == operator)?.1;
        (key, Some(set.split(',').collect()), negated)
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Some(vec![value]), true)
    } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Some(vec![value]), false)
    } else {
        text.strip_prefix('!').map_or((text, None, false), |key| (key, None, true))
    };
    let values = values.map(|values| values.into_iter().map(|value| value.trim().to_owned()).collect::<Vec<_>>());
    let valid = is_key(key.trim()) && values.iter().flatten().all(|value| is_value(value));
    valid.then(|| Requirement { key: key.trim().to_owned(), values, negated })
}

fn is_word(text: &str, longest: usize) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || "-_.".contains(c))
}

fn is_key(text: &str) -> bool {
    text.split_once('/').map_or(is_word(text, 63), |(prefix, name)| is_word(prefix, 253) && is_word(name, 63))
}

fn is_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63)
}

/// Refuses a label that no selector could name.
pub fn check_label(key: &str, value: &str) -> Result<(), Invalid> {
    if is_key(key) && is_value(value) {
        return Ok(());
    }
    Err(Invalid::new(format!("{:?} is not a valid label", format!("{key}={value}")))
        .hint("keys and values have up to 63 letters, digits, '-', '_' and '.'; a key may have a prefix/"))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
