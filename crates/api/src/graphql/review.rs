//! Questions about access.

use async_graphql::{Context, Json, Object};
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Result};
use keelward_policy::{Question, syntax::Principal};
use serde_json::Value;

use super::{Begin, COSTLY, parse, view, views};
use crate::service::{permit_member, review};

views! {
    pub struct Decision {
        allowed: bool,
        reason: String,
        /// Denies first.
        matched: Vec<Matched>,
        nearest_misses: Vec<String>,
        /// The AccessPolicies under which the principal could ask for this.
        requestable: Vec<String>,
        /// Set, in place of all else, when the question made no sense.
        error: Option<String>,
    }

    pub struct Matched {
        binding: String,
        rule: String,
        deny: bool,
        role: String,
        scope: String,
        /// A team, a wildcard, or the principal's own ID.
        through: String,
        /// The just-in-time request, when `binding` is an AccessPolicy.
        grant: Option<String>,
    }

    pub struct Holder {
        principal: String,
        /// False when a deny or a lock overrides their bindings.
        allowed: bool,
        reason: String,
        matched: Vec<Matched>,
    }

    pub struct Access {
        principal: String,
        locked: bool,
        teams: Vec<String>,
        allows: Vec<Holding>,
        denies: Vec<Holding>,
        requestable: Vec<Holding>,
    }

    /// What one rule of one binding gives or refuses.
    pub struct Holding {
        binding: String,
        role: String,
        rule: String,
        through: String,
        scope: String,
        within: Vec<String>,
        expires_at: Option<Timestamp>,
        actions: Vec<String>,
    }

    pub struct CatalogueAction {
        name: String,
        /// What it acts on: `namespaced`, `cluster-scoped`, a platform type, or `nothing`.
        on: String,
        data: bool,
        /// The Kubernetes rules that it carries.
        rules: Vec<String>,
    }
}

/// A question without `as` is about the caller.
fn question(mut value: Value, caller: &Principal) -> Result<Question> {
    value.as_object_mut().into_iter().for_each(|fields| _ = fields.entry("as").or_insert(caller.as_str().into()));
    serde_json::from_value(value).map_err(Error::bad_input)
}

#[derive(Default)]
pub struct ReviewQuery;

#[Object]
impl ReviewQuery {
    /// Decides each question: `{as, action, resource, target}`, as `keelward check --batch` takes them. Labels that
    /// are left out are filled in. Asking about others takes `platform/access/review`.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn check(
        &self,
        context: &Context<'_>,
        #[graphql(validator(max_items = 5000))] questions: Vec<Json<Value>>,
    ) -> Result<Vec<Decision>> {
        let operation = context.operation()?;
        let caller = operation.principal()?;
        let answers =
            review::check(&operation, questions.into_iter().map(|value| question(value.0, caller)).collect()).await?;
        answers
            .into_iter()
            .map(|answer| {
                answer.map_or_else(|error| Ok(Decision { error: Some(error.to_string()), ..Decision::default() }), view)
            })
            .collect()
    }

    /// Everyone for whom a binding allows the question, now or `at` an earlier time.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn who_can(
        &self,
        context: &Context<'_>,
        question: Json<Value>,
        at: Option<Timestamp>,
    ) -> Result<Vec<Holder>> {
        let operation = context.operation()?;
        view(review::who_can(&operation, self::question(question.0, operation.principal()?)?, at).await?)
    }

    /// Everything that one principal holds, is denied, and may ask for. By default, the caller.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn access(&self, context: &Context<'_>, principal: Option<String>) -> Result<Access> {
        let (operation, state) = context.begin()?;
        let (me, who) = (operation.principal()?, parse::<Principal>(principal)?);
        let _permit = operation.read(
            &state,
            if who.as_ref().is_none_or(|who| who == me) {
                Ask::own("access/read", "")
            } else {
                Ask::to(review::REVIEW)
            },
        )?;
        view(state.policy.access(who.as_ref().unwrap_or(me), Timestamp::now()))
    }

    /// The catalogue.
    async fn actions(&self, context: &Context<'_>) -> Result<Vec<CatalogueAction>> {
        let (operation, state) = context.begin()?;
        permit_member(&operation, &state, "catalogue/read").and_then(|_| view(state.policy.catalogue().listing()))
    }
}
