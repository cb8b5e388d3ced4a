//! A request that has been read, and can be sent on.

use std::sync::Arc;

use http::Method;

use super::{
    parser::parse,
    query::{is_true, only_value, values},
    target::{Ambiguity, Attributes, Target},
};

/// A method and a URL, with what they ask for. The two cannot come apart, so what is sent is what was judged.
#[derive(Debug, Clone)]
pub struct ApiRequest(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    method: Method,
    path: String,
    query: Option<String>,
    target: Target,
}

impl ApiRequest {
    /// Reads a request. One that could be read in two ways is refused.
    pub fn parse(method: Method, path: &str, query: Option<&str>) -> Result<Self, Ambiguity> {
        let target = parse(&method, path, query)?;
        Ok(Self(Arc::new(Parsed { method, path: path.into(), query: query.map(Into::into), target })))
    }

    /// A `create` of the object with this name. The name is in the body, so only the request's author can supply it.
    pub fn create(path: &str, name: &str) -> Result<Self, Ambiguity> {
        let mut target = parse(&Method::POST, path, None)?;
        match &mut target {
            Target::Resource(attributes) if attributes.name.is_none() => attributes.name = Some(name.into()),
            _ => return Err("an object is created in a collection, and the path names none"),
        }
        Ok(Self(Arc::new(Parsed { method: Method::POST, path: path.into(), query: None, target })))
    }

    /// The HTTP method.
    pub fn method(&self) -> &Method {
        &self.0.method
    }

    /// The path, as it was sent.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The query, as it was sent.
    pub fn query(&self) -> Option<&str> {
        self.0.query.as_deref()
    }

    /// Whether its query asks for a dry run. A deletion can also ask for one in its body.
    pub fn is_dry_run(&self) -> bool {
        values(self.query().unwrap_or_default(), "dryRun").next().is_some()
    }

    /// What the request asks for.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// What RBAC looks at, if the request is for a resource.
    pub fn attributes(&self) -> Option<&Attributes> {
        match &self.0.target {
            Target::Resource(attributes) => Some(attributes),
            Target::Discovery | Target::Unknown => None,
        }
    }

    /// Whether it plainly asks for a shell whose output is a terminal's.
    pub fn has_terminal(&self) -> bool {
        let query = self.query().unwrap_or_default();
        let is_set = |name| only_value(query, name).is_ok_and(|value| value.is_some_and(|value| is_true(&value)));
        is_set("tty") && is_set("stdout")
    }
}
