//! What every request passes through, over HTTP or a WebSocket: limits on the way in, error codes on the way out.

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use async_graphql::{
    Name, Request, Response, SchemaBuilder, ServerError, ServerResult, Value,
    async_trait::async_trait,
    extensions::{Extension, ExtensionContext, ExtensionFactory, NextPrepareRequest, NextRequest, NextSubscribe},
    parser::types::{ExecutableDocument, Selection},
};
use futures::{StreamExt, stream::BoxStream};
use keelward_authority::Error;

/// Large inputs belong in variables.
const LONGEST_QUERY: usize = 64 << 10;
/// The parser recurses before any limit below applies, so these are counted in the raw text.
const MOST_BRACKETS: usize = 400;
/// Fragments multiply, and validation expands them before it measures depth or complexity.
const MOST_SELECTIONS: usize = 2000;
/// The usual introspection query is 15 deep.
const DEEPEST: usize = 16;
const MOST_REPEATED: usize = 32 << 20;
const COSTLIEST: usize = 1000;

pub(super) fn install<Q, M, S>(builder: SchemaBuilder<Q, M, S>) -> SchemaBuilder<Q, M, S> {
    builder.limit_depth(DEEPEST).limit_complexity(COSTLIEST).limit_directives(8).extension(Guardrails)
}

struct Guardrails;

impl ExtensionFactory for Guardrails {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(Self)
    }
}

#[async_trait]
impl Extension for Guardrails {
    async fn prepare_request(
        &self,
        context: &ExtensionContext<'_>,
        mut request: Request,
        next: NextPrepareRequest<'_>,
    ) -> ServerResult<Request> {
        match exceeded_limit(&mut request)? {
            Some(limit) => Err(ServerError::new(format!("the query is over the limit of {limit}"), None)),
            None => next.run(context, request).await,
        }
    }

    async fn request(&self, context: &ExtensionContext<'_>, next: NextRequest<'_>) -> Response {
        with_error_codes(next.run(context).await)
    }

    fn subscribe<'s>(
        &self,
        context: &ExtensionContext<'_>,
        stream: BoxStream<'s, Response>,
        next: NextSubscribe<'_>,
    ) -> BoxStream<'s, Response> {
        next.run(context, stream).map(with_error_codes).boxed()
    }
}

/// The first limit that a query is over, in words.
fn exceeded_limit(request: &mut Request) -> ServerResult<Option<String>> {
    if request.query.len() > LONGEST_QUERY {
        return Ok(Some(format!("{} KiB; put large inputs in variables", LONGEST_QUERY >> 10)));
    }
    if request.query.matches(['{', '[', '(']).count() > MOST_BRACKETS {
        return Ok(Some(format!("{MOST_BRACKETS} opening brackets")));
    }
    let weights: HashMap<Name, usize> =
        request.variables.iter().map(|(name, value)| (name.clone(), weight(value))).collect();
    let document = request.parsed_query()?;
    if selections(document).nth(MOST_SELECTIONS).is_some() {
        return Ok(Some(format!("{MOST_SELECTIONS} fields and fragments, once expanded")));
    }
    if weight_of_uses(document, &weights) > weights.values().sum::<usize>() + MOST_REPEATED {
        return Ok(Some(format!("{} MiB for variables that are used more than once", MOST_REPEATED >> 20)));
    }
    Ok(None)
}

/// About how many bytes a value takes in memory.
fn weight(value: &Value) -> usize {
    let inside: usize = match value {
        Value::String(text) => text.len(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + weight(value)).sum(),
        _ => 0,
    };
    size_of::<Value>() + inside
}

/// The weight of a variable for each place in which it is used, since each is given a copy.
fn weight_of_uses(document: &ExecutableDocument, weights: &HashMap<Name, usize>) -> usize {
    let mut total = 0;
    for selection in selections(document) {
        let Selection::Field(field) = selection else { continue };
        for (_, argument) in &field.node.arguments {
            let Ok(_) = argument.node.clone().into_const_with(|variable| {
                total += weights.get(&variable).copied().unwrap_or(0);
                Ok::<_, Infallible>(Value::Null)
            });
        }
    }
    total
}

/// Every selection, as often as it is reached. With fragments in a cycle it has no end.
fn selections(document: &ExecutableDocument) -> impl Iterator<Item = &Selection> {
    let operations = document.operations.iter().map(|(_, operation)| &operation.node.selection_set);
    let fragments = document.fragments.values().map(|fragment| &fragment.node.selection_set);
    let mut open: Vec<_> = operations.chain(fragments).map(|set| set.node.items.iter()).collect();
    std::iter::from_fn(move || {
        loop {
            let Some(selection) = open.last_mut()?.next() else {
                open.pop();
                continue;
            };
            let inner = match &selection.node {
                Selection::Field(field) => Some(&field.node.selection_set),
                Selection::InlineFragment(fragment) => Some(&fragment.node.selection_set),
                Selection::FragmentSpread(spread) => {
                    document.fragments.get(&spread.node.fragment_name.node).map(|named| &named.node.selection_set)
                }
            };
            if let Some(inner) = inner {
                open.push(inner.node.items.iter());
            }
            return Some(&selection.node);
        }
    })
}

fn with_error_codes(mut response: Response) -> Response {
    for error in &mut response.errors {
        match &*error.message {
            "Query is nested too deep." => error.message = format!("the query is over the limit of {DEEPEST} levels"),
            "Query is too complex." => error.message = format!("the query is over the complexity limit of {COSTLIEST}"),
            _ => {}
        }
        let ours = error.source::<Error>().cloned();
        let extensions = error.extensions.get_or_insert_default();
        extensions.set("code", ours.as_ref().map_or("BAD_INPUT", Error::code));
        if let Some(Error::Policy(problems)) = ours {
            extensions.set("problems", async_graphql::to_value(problems).unwrap_or_default());
        }
    }
    response
}
