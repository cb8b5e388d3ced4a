//! Which resources a request asks for, and which of their attributes.

use itertools::Itertools;
use serde_json::Value;

use crate::{
    Error, Result,
    filter::{Filter, Path},
    json::{elements, parse_body},
    resource::list_response,
};

pub(crate) const MAX_COUNT: usize = 1000;
const DEFAULT_COUNT: usize = 100;
const MAX_ATTRIBUTES: usize = 200;
const ALWAYS_RETURNED: [&str; 2] = ["schemas", "id"];

/// The filter, the page and the choice of attributes that a request has.
#[derive(Debug, Clone)]
pub struct Query {
    filter: Option<Filter>,
    start_index: usize,
    count: usize,
    attributes: Vec<Path>,
    excluded_attributes: Vec<Path>,
}

impl Query {
    /// Reads the decoded parameters of a URL. Those that mean nothing here, such as `sortBy`, are ignored.
    pub fn from_parameters(pairs: &[(String, String)]) -> Result<Self> {
        let mut query = Self {
            filter: None,
            start_index: 1,
            count: DEFAULT_COUNT,
            attributes: Vec::new(),
            excluded_attributes: Vec::new(),
        };
        for (name, value) in pairs {
            match name.to_ascii_lowercase().as_str() {
                "filter" if query.filter.is_some() => return Err(Error::invalid_filter("`filter` is given twice")),
                "filter" => query.filter = Some(Filter::parse(value)?),
                "startindex" => query.start_index = whole_number("startIndex", value)?.max(1),
                "count" => query.count = whole_number("count", value)?.min(MAX_COUNT),
                "attributes" => append_paths(&mut query.attributes, value)?,
                "excludedattributes" => append_paths(&mut query.excluded_attributes, value)?,
                _ => {}
            }
        }
        Ok(query)
    }

    /// Reads the body of a POST to `.search`.
    pub fn from_search_request(body: &[u8]) -> Result<Self> {
        let mut pairs = Vec::new();
        for (name, value) in parse_body(body)? {
            if !value.is_null() {
                pairs.push((name, elements(&value).iter().map(parameter_text).join(",")));
            }
        }
        Self::from_parameters(&pairs)
    }

    /// If the whole filter is `<attribute> eq "text"`, the text, so that the server need not render every resource.
    ///
    /// The text is as it was sent. A `userName` or a `displayName` must be looked up without regard to case.
    pub fn wanted_value_of(&self, attribute: &str) -> Option<&str> {
        let (name, wanted) = self.filter.as_ref()?.as_equality()?;
        if name.eq_ignore_ascii_case(attribute) { Some(wanted) } else { None }
    }

    /// Whether the request names the attributes that it wants back.
    pub fn names_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// The `ListResponse` for these resources, which must come in the same order for every page.
    pub fn list(&self, resources: impl Iterator<Item = Value>) -> Value {
        let mut total: usize = 0;
        let mut page = Vec::new();
        for resource in resources {
            if self.filter.as_ref().is_some_and(|filter| !filter.matches(&resource)) {
                continue;
            }
            total += 1;
            if total >= self.start_index && page.len() < self.count {
                page.push(self.project(resource));
            }
        }
        list_response(page, total, self.start_index)
    }

    /// The resource with only the attributes that were asked for. It always keeps `schemas` and `id`.
    pub fn project(&self, mut resource: Value) -> Value {
        if let Some(object) = resource.as_object_mut() {
            object.retain(|name, value| ALWAYS_RETURNED.contains(&name.as_str()) || self.trim_attribute(name, value));
        }
        resource
    }

    /// Drops the sub-attributes that were not asked for, and returns whether the attribute itself is to be kept.
    fn trim_attribute(&self, name: &str, value: &mut Value) -> bool {
        let excluded = Selection::of(name, &self.excluded_attributes);
        if excluded.is_whole {
            return false;
        }
        let included = Selection::of(name, &self.attributes);
        if !self.attributes.is_empty() && !included.is_whole {
            if included.sub_attributes.is_empty() {
                return false;
            }
            retain_sub_attributes(value, &|name| included.has(name));
        }
        if !excluded.sub_attributes.is_empty() {
            retain_sub_attributes(value, &|name| !excluded.has(name));
        }
        true
    }
}

/// How much of one attribute a list of paths names.
struct Selection<'a> {
    is_whole: bool,
    sub_attributes: Vec<&'a str>,
}

impl<'a> Selection<'a> {
    fn of(attribute: &str, paths: &'a [Path]) -> Self {
        let mut selection = Self { is_whole: false, sub_attributes: Vec::new() };
        for path in paths.iter().filter(|path| path.attribute.eq_ignore_ascii_case(attribute)) {
            match &path.sub_attribute {
                Some(sub_attribute) => selection.sub_attributes.push(sub_attribute.as_str()),
                None => selection.is_whole = true,
            }
        }
        selection
    }

    fn has(&self, sub_attribute: &str) -> bool {
        self.sub_attributes.iter().any(|name| name.eq_ignore_ascii_case(sub_attribute))
    }
}

fn retain_sub_attributes(value: &mut Value, is_kept: &dyn Fn(&str) -> bool) {
    match value {
        Value::Object(object) => object.retain(|name, _| is_kept(name.as_str())),
        Value::Array(list) => {
            for element in list {
                retain_sub_attributes(element, is_kept);
            }
        }
        _ => {}
    }
}

/// A JSON value as a URL's parameter would have it.
fn parameter_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

/// A negative number counts as zero, as RFC 7644 asks.
fn whole_number(name: &str, text: &str) -> Result<usize> {
    let Ok(number) = text.trim().parse::<i64>() else {
        return Err(Error::invalid_value(format!("`{name}` must be a whole number")));
    };
    Ok(usize::try_from(number.max(0)).unwrap_or(usize::MAX))
}

fn append_paths(paths: &mut Vec<Path>, list: &str) -> Result<()> {
    for name in list.split(',').filter(|name| !name.trim().is_empty()) {
        if paths.len() == MAX_ATTRIBUTES {
            return Err(Error::invalid_value(format!("more than {MAX_ATTRIBUTES} attributes are named")));
        }
        paths.push(Path::dotted(name));
    }
    Ok(())
}
