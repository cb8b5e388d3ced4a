//! Kubernetes label selectors, equality and set-based.

use std::{collections::BTreeMap, fmt, str::FromStr};

use super::written_as_text;
use crate::Invalid;

written_as_text!(Selector);

/// Labels, tags or annotations: values by key.
pub type Labels = BTreeMap<String, String>;

/// The API server puts this label on every Namespace, with the Namespace's name as its value. It cannot be edited.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The limit on a label's value, and on its key without the prefix.
const LONGEST_WORD: usize = 63;
const LONGEST_KEY_PREFIX: usize = 253;

/// A label selector such as `env in (prod,dr),!legacy`: one or more requirements, all of which must hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    /// The selector as it was written, which is how it is shown and stored.
    text: Box<str>,
    requirements: Box<[Requirement]>,
}

/// One part of a selector. Every operator is the same test, perhaps negated: the key is present and, if there are
/// `values`, it has one of them.
///
/// ```text
/// written              values    negated
/// env                  None      no
/// !env                 None      yes
/// env=a                [a]       no
/// env!=a               [a]       yes
/// env in (a,b)         [a, b]    no
/// env notin (a,b)      [a, b]    yes
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// Its value must be one of these, if there are any.
    pub values: Option<Vec<String>>,
    /// Whether the test must fail.
    pub negated: bool,
}

impl Selector {
    /// Whether the labels meet every requirement. As in Kubernetes, `env!=prod` matches when there is no `env`.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|requirement| requirement.is_met_by(labels))
    }

    /// What the labels must meet.
    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// The requirements that only labels with their key can meet.
    fn positive_requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(|requirement| !requirement.negated)
    }

    /// A key that every match has, with the values of which it must have one. An index can look these up.
    pub(crate) fn required_label(&self) -> Option<(&str, &[String])> {
        for requirement in self.positive_requirements() {
            if let Some(values) = &requirement.values {
                return Some((requirement.key.as_str(), values.as_slice()));
            }
        }
        None
    }

    /// The keys that every match has, each with one and the same value.
    pub(crate) fn fixed_keys(&self) -> impl Iterator<Item = &str> {
        let is_fixed = |requirement: &&Requirement| requirement.values.as_ref().is_some_and(|values| values.len() == 1);
        self.positive_requirements().filter(is_fixed).map(|requirement| requirement.key.as_str())
    }

    /// A key that every match has.
    pub(crate) fn required_key(&self) -> Option<&str> {
        let requirement = self.positive_requirements().next()?;
        Some(requirement.key.as_str())
    }

    /// Sets of labels to try the selector on, which need not all match.
    ///
    /// The last has just the labels that the selector asks for. Each of the others is that set with one key given one
    /// of the values that the selector mentions, whether to demand it or to rule it out.
    pub(crate) fn examples(&self) -> Vec<Labels> {
        let mut base = Labels::new();
        for requirement in self.positive_requirements() {
            if let Some(value) = requirement.example_values().first() {
                base.insert(requirement.key.clone(), value.clone());
            }
        }

        let mut examples = Vec::new();
        for requirement in &self.requirements {
            for value in requirement.example_values() {
                let mut labels = base.clone();
                labels.insert(requirement.key.clone(), value);
                examples.push(labels);
            }
        }
        examples.push(base);
        examples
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
    fn is_met_by(&self, labels: &Labels) -> bool {
        let has_label = match labels.get(&self.key) {
            Some(value) => self.values.as_ref().is_none_or(|values| values.contains(value)),
            None => false,
        };
        if self.negated { !has_label } else { has_label }
    }

    /// The values that it mentions, or a made-up one if it tests only the key.
    fn example_values(&self) -> Vec<String> {
        match &self.values {
            Some(values) => values.clone(),
            None => vec!["any".into()],
        }
    }

    /// Whether this demands a label that `other` cannot accept.
    fn rules_out(&self, other: &Self) -> bool {
        if self.key != other.key || self.negated {
            return false;
        }
        match (&self.values, &other.values) {
            // This demands the key, which `!key` forbids.
            (_, None) => other.negated,
            // This takes any value, so there is one that suits `other`.
            (None, Some(_)) => false,
            (Some(ours), Some(forbidden)) if other.negated => ours.iter().all(|value| forbidden.contains(value)),
            (Some(ours), Some(accepted)) => !ours.iter().any(|value| accepted.contains(value)),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((key_and_operator, rest)) = text.split_once('(') {
            return Self::parse_set(key_and_operator, rest.strip_suffix(')')?);
        }
        if let Some((key, value)) = text.split_once("!=") {
            return Some(Self::has_one_of(key, &[value])?.negate());
        }
        if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            return Self::has_one_of(key, &[value]);
        }
        if let Some(key) = text.strip_prefix('!') {
            return Some(Self::has_key(key)?.negate());
        }
        Self::has_key(text)
    }

    /// Parses `env in (a,b)` or `env notin (a,b)`, given the text before the brackets and the text between them.
    fn parse_set(key_and_operator: &str, set: &str) -> Option<Self> {
        let (key, operator) = key_and_operator.trim_end().rsplit_once(char::is_whitespace)?;
        if set.trim().is_empty() {
            return None;
        }

        let values: Vec<&str> = set.split(',').collect();
        let requirement = Self::has_one_of(key, &values)?;
        match operator {
            "in" => Some(requirement),
            "notin" => Some(requirement.negate()),
            _ => None,
        }
    }

    /// Requires the key to be present. It returns `None` if no label could have that key.
    fn has_key(key: &str) -> Option<Self> {
        let key = key.trim();
        if !is_key(key) {
            return None;
        }
        Some(Self { key: key.to_owned(), values: None, negated: false })
    }

    /// Requires the key to have one of the values. It returns `None` if the key or a value is malformed.
    fn has_one_of(key: &str, values: &[&str]) -> Option<Self> {
        let values: Vec<String> = values.iter().map(|value| value.trim().to_owned()).collect();
        if !values.iter().all(|value| is_value(value)) {
            return None;
        }
        Some(Self { values: Some(values), ..Self::has_key(key)? })
    }

    fn negate(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

impl FromStr for Selector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut requirements = Vec::new();
        for part in split_requirements(text) {
            let Some(requirement) = Requirement::parse(part.trim()) else {
                return Err(Invalid::new(format!("{text:?} is not a label selector")).hint(
                    "write it like env=prod, env!=prod, env in (a,b), env notin (a,b), env or !env, joined by commas",
                ));
            };
            requirements.push(requirement);
        }
        Ok(Self { text: text.trim().into(), requirements: requirements.into_boxed_slice() })
    }
}

/// Splits a selector at each comma that is not inside the brackets of a set.
fn split_requirements(text: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    text.split(move |c: char| {
        match c {
            '(' => in_set = true,
            ')' => in_set = false,
            _ => {}
        }
        c == ',' && !in_set
    })
}

/// Whether the text has only letters, digits, `-`, `_` and `.`, with a letter or digit at each end.
fn is_word(text: &str, longest: usize) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "-_.".contains(c))
}

fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_word(prefix, LONGEST_KEY_PREFIX) && is_word(name, LONGEST_WORD),
        None => is_word(text, LONGEST_WORD),
    }
}

fn is_value(text: &str) -> bool {
    text.is_empty() || is_word(text, LONGEST_WORD)
}

/// Refuses a label that no selector could name.
pub fn check_label(key: &str, value: &str) -> Result<(), Invalid> {
    if is_key(key) && is_value(value) {
        return Ok(());
    }
    let label = format!("{key}={value}");
    Err(Invalid::new(format!("{label:?} is not a valid label"))
        .hint("keys and values have up to 63 letters, digits, '-', '_' and '.'; a key may have a prefix/"))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
