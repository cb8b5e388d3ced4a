//! Filters and attribute paths, and what they match.

mod parser;

use std::cmp::Ordering;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    json::elements,
    resource::{GROUP_SCHEMA, USER_SCHEMA},
};

/// The attributes that hold IDs. Every other attribute is compared without regard to case.
const CASE_EXACT_ATTRIBUTES: [&str; 4] = ["id", "externalid", "members", "groups"];

/// A condition on a resource, or on one element of a list such as `emails`.
#[derive(Debug, Clone)]
pub(crate) enum Filter {
    And(Vec<Filter>),
    Or(Vec<Filter>),
    Not(Box<Filter>),
    Present(Path),
    /// The value to compare with is held as text even if it is a boolean.
    Compare(Path, Operator, String),
}

/// A way to compare. `ne` is read as the negation of `eq`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Operator {
    Equal,
    Contains,
    StartsWith,
    EndsWith,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
}

/// A path such as `userName`, `name.givenName` or `emails[type eq "work"].value`. Its names are in lower case.
#[derive(Debug, Clone)]
pub(crate) struct Path {
    pub attribute: String,
    pub filter: Option<Box<Filter>>,
    pub sub_attribute: Option<String>,
}

impl Filter {
    pub fn matches(&self, resource: &Value) -> bool {
        self.evaluate(resource, false)
    }

    /// The attribute and the value, if the whole filter is `attribute eq value`.
    pub fn as_equality(&self) -> Option<(&str, &str)> {
        match self {
            Self::Compare(path, Operator::Equal, wanted) if path.is_whole_attribute() => {
                Some((path.attribute.as_str(), wanted.as_str()))
            }
            _ => None,
        }
    }

    /// `is_case_exact` is true between the brackets of an attribute that holds IDs, as in `members[value eq "a"]`.
    fn evaluate(&self, object: &Value, is_case_exact: bool) -> bool {
        match self {
            Self::And(filters) => filters.iter().all(|filter| filter.evaluate(object, is_case_exact)),
            Self::Or(filters) => filters.iter().any(|filter| filter.evaluate(object, is_case_exact)),
            Self::Not(filter) => !filter.evaluate(object, is_case_exact),
            Self::Present(path) => !path.values_in(object).is_empty(),
            Self::Compare(path, operator, wanted) => path.values_in(object).into_iter().any(|value| {
                // `members eq "a"` is short for `members.value eq "a"`.
                match value.get("value").unwrap_or(value) {
                    Value::Bool(actual) => operator.holds(&actual.to_string(), &wanted.to_lowercase()),
                    Value::String(actual) if path.is_time() => operator.holds_for_times(actual, wanted),
                    Value::String(actual) if is_case_exact || path.is_case_exact() => operator.holds(actual, wanted),
                    Value::String(actual) => operator.holds(&actual.to_lowercase(), &wanted.to_lowercase()),
                    _ => false,
                }
            }),
        }
    }
}

impl Operator {
    fn holds(self, actual: &str, wanted: &str) -> bool {
        match self {
            Self::Contains => actual.contains(wanted),
            Self::StartsWith => actual.starts_with(wanted),
            Self::EndsWith => actual.ends_with(wanted),
            _ => self.accepts(actual.cmp(wanted)),
        }
    }

    fn holds_for_times(self, actual: &str, wanted: &str) -> bool {
        let Ok(actual) = actual.parse::<Timestamp>() else { return false };
        let Ok(wanted) = wanted.parse::<Timestamp>() else { return false };
        self.accepts(actual.cmp(&wanted))
    }

    fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Contains | Self::StartsWith | Self::EndsWith => false,
        }
    }
}

impl Path {
    /// A path that has no brackets. If it is in an extension schema, its attribute begins with `urn:`.
    pub fn dotted(text: &str) -> Self {
        let text = without_core_schema(text.trim()).to_ascii_lowercase();
        match text.split_once('.') {
            Some((attribute, sub_attribute)) => {
                Self { attribute: attribute.to_owned(), filter: None, sub_attribute: Some(sub_attribute.to_owned()) }
            }
            None => Self { attribute: text.clone(), filter: None, sub_attribute: None },
        }
    }

    pub fn is_whole_attribute(&self) -> bool {
        self.filter.is_none() && self.sub_attribute.is_none()
    }

    fn is_case_exact(&self) -> bool {
        CASE_EXACT_ATTRIBUTES.contains(&self.attribute.as_str())
    }

    fn is_time(&self) -> bool {
        self.attribute == "meta" && matches!(self.sub_attribute.as_deref(), Some("created" | "lastmodified"))
    }

    fn values_in<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        let mut values: Vec<&Value> = values_of(object, &self.attribute).iter().collect();
        if let Some(filter) = &self.filter {
            values.retain(|element| filter.evaluate(element, self.is_case_exact()));
        }
        match &self.sub_attribute {
            Some(name) => values.into_iter().flat_map(|element| values_of(element, name)).collect(),
            None => values,
        }
    }
}

fn values_of<'a>(object: &'a Value, name: &str) -> &'a [Value] {
    let Some(object) = object.as_object() else { return &[] };
    match object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)) {
        Some((_, value)) => elements(value),
        None => &[],
    }
}

/// The path without the URN of the user or group schema before it. Nothing is left of a path that is only that URN.
fn without_core_schema(path: &str) -> &str {
    for schema in [USER_SCHEMA, GROUP_SCHEMA] {
        let Some((start, rest)) = path.split_at_checked(schema.len()) else { continue };
        if !start.eq_ignore_ascii_case(schema) {
            continue;
        }
        if rest.is_empty() {
            return rest;
        }
        if let Some(rest) = rest.strip_prefix([':', '.']) {
            return rest;
        }
    }
    path
}
