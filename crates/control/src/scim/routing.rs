//! From a request to its answer.

use http::{Method, StatusCode};
use jiff::Timestamp;
use keelward_authority::{Draft, Error, Operation, actions::Look, time_ordered_id};
use keelward_policy::syntax::Name;
use keelward_scim::{self as scim, Query};
use serde_json::Value;
use tokio::task::block_in_place;

use super::{
    directory::{Directory, Write, base_url},
    groups, users,
};
use crate::control::Control;

/// One request of a provider.
pub struct Request<'a> {
    /// The HTTP method.
    pub method: &'a Method,
    /// The decoded segments of its path after `/scim/v2`.
    pub path: &'a [&'a str],
    /// The decoded parameters of its query.
    pub parameters: &'a [(String, String)],
    /// Its body, which may be empty.
    pub body: &'a [u8],
}

/// The status of a request that succeeded, and its resource or list if it has one.
pub type Answer = (StatusCode, Option<Value>);

/// Why a request failed.
#[derive(Debug)]
pub enum Failure {
    /// It makes no sense as SCIM, or is for a record that does not exist.
    Scim(scim::Error),
    /// Keelward refused it, or failed.
    Other(Error),
}

impl From<scim::Error> for Failure {
    fn from(error: scim::Error) -> Self {
        Self::Scim(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Collection {
    Users,
    Groups,
}

/// Answers the provider whose token the operation's caller holds.
pub async fn answer(control: &Control, operation: &Operation, request: Request<'_>) -> Result<Answer, Failure> {
    // Another replica may have answered this provider's last request.
    control.ledger().refresh().await?;
    let state = operation.state()?;
    let provider = state.records.scim_provider_of(operation.principal()?);
    let write = write_in(&request);
    if write.is_none() || provider.is_none() {
        operation.look(&state, Look::ScimRecords)?;
    }
    let provider = provider.ok_or_else(|| Error::internal("SCIM was allowed to no provider"))?;

    let Some((collection, id, write)) = write else {
        let directory = Directory::new(operation, &state.records, &provider);
        return Ok((StatusCode::OK, Some(block_in_place(|| read(operation, &directory, &request))?)));
    };
    let query = Query::from_parameters(request.parameters)?;
    let change = Change { operation, provider: &provider, collection, id: &id, write, body: request.body };
    let (after, outcome) = if change.ends_access(&Directory::new(operation, &state.records, &provider)) {
        control.ledger().change_urgently(operation, |draft| change.make(draft)).await?
    } else {
        control.ledger().change(operation, |draft| change.make(draft)).await?
    };
    outcome?;

    // Providers add members one at a time, and would be sent the whole group for each. RFC 7644 lets a patch have no
    // answer, unless it names attributes.
    let is_group_patch = collection == Collection::Groups && write == Write::Patch;
    if write == Write::Delete || (is_group_patch && !query.names_attributes()) {
        return Ok((StatusCode::NO_CONTENT, None));
    }
    let resource = resource(&Directory::new(operation, &after.records, &provider), collection, &id)?;
    Ok((if write == Write::Create { StatusCode::CREATED } else { StatusCode::OK }, Some(query.project(resource))))
}

fn collection_named(name: &str) -> Option<Collection> {
    match name {
        "Users" => Some(Collection::Users),
        "Groups" => Some(Collection::Groups),
        _ => None,
    }
}

/// The write that a request asks for, with the ID of its record.
fn write_in(request: &Request) -> Option<(Collection, String, Write)> {
    let (name, id, write) = match (request.path, request.method.as_str()) {
        ([name], "POST") => (name, time_ordered_id(Timestamp::now()), Write::Create),
        ([name, id], "PUT") => (name, id.to_string(), Write::Replace),
        ([name, id], "PATCH") => (name, id.to_string(), Write::Patch),
        ([name, id], "DELETE") => (name, id.to_string(), Write::Delete),
        _ => return None,
    };
    Some((collection_named(name)?, id, write))
}

fn read(operation: &Operation, directory: &Directory, request: &Request) -> scim::Result<Value> {
    let wrong_method = || scim::Error::new(405, format!("{} is not allowed there", request.method));
    let (path, query) = match (request.path, request.method.as_str()) {
        ([path @ .., ".search"], "POST") => (path, Query::from_search_request(request.body)?),
        (path, "GET") => (path, Query::from_parameters(request.parameters)?),
        _ => return Err(wrong_method()),
    };
    if let Some(document) = scim::discovery(&base_url(operation), path) {
        return document;
    }
    match (path, path.first().and_then(|name| collection_named(name))) {
        ([], _) => Ok(query.list(directory.user_resources(&query).chain(directory.group_resources(&query)))),
        ([_], Some(Collection::Users)) => Ok(query.list(directory.user_resources(&query))),
        ([_], Some(Collection::Groups)) => Ok(query.list(directory.group_resources(&query))),
        ([_, id], Some(collection)) => Ok(query.project(resource(directory, collection, id)?)),
        _ => Err(scim::Error::not_found("there is no such endpoint")),
    }
}

fn resource(directory: &Directory, collection: Collection, id: &str) -> scim::Result<Value> {
    match collection {
        Collection::Users => Ok(directory.user_resource(id, directory.user(id)?)),
        Collection::Groups => Ok(directory.group_resource(id, directory.group(id)?)),
    }
}

struct Change<'a> {
    operation: &'a Operation,
    provider: &'a Name,
    collection: Collection,
    id: &'a str,
    write: Write,
    body: &'a [u8],
}

impl Change<'_> {
    /// Whether it deactivates or deletes an active user.
    fn ends_access(&self, directory: &Directory) -> bool {
        self.collection == Collection::Users
            && directory.user(self.id).is_ok_and(|old| old.user.active)
            && users::written(directory, self.id, self.write, self.body)
                .is_ok_and(|new| new.is_none_or(|new| !new.active))
    }

    /// The inner error is SCIM's own, and leaves the draft as it was.
    fn make(&self, draft: &mut Draft) -> Result<scim::Result<()>, Error> {
        let base = draft.base().shared();
        let directory = Directory::new(self.operation, &base.records, self.provider);
        let Self { id, write, body, .. } = *self;
        let made = match self.collection {
            Collection::Users => users::written(&directory, id, write, body).map(|user| match user {
                Some(user) => draft.put_scim_user(id, user),
                None => draft.remove_scim_user(id),
            }),
            Collection::Groups => groups::written(&directory, id, write, body).map(|group| match group {
                Some(group) => draft.put_scim_group(id, group),
                None => draft.remove_scim_group(id),
            }),
        };
        match made {
            Ok(drafted) => drafted.map(Ok),
            Err(error) => {
                // A deactivation that failed must be findable by someone who never sees the provider's own log.
                self.operation.refuse_scim(id, Error::bad_input(&error));
                Ok(Err(error))
            }
        }
    }
}
