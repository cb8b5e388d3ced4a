//! Questions about access.

use async_graphql::{Context, Json, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{Error, Result};
use keelward_control::review;
use keelward_policy::{
    Question,
    catalogue::Listed,
    routes::{self, WithRoutes},
    syntax::Principal,
};
use serde_json::Value;

use super::context::{Begin, COSTLY, parse};

#[derive(SimpleObject)]
pub struct Decision {
    allowed: bool,
    reason: String,
    /// Denies first.
    matched: Vec<Matched>,
    nearest_misses: Vec<String>,
    /// The AccessPolicies under which the principal could ask for this.
    requestable: Vec<String>,
    /// For a refusal of `k8s/secrets/reveal`: the ways in which the principal could still get at the Secret.
    indirect: Vec<IndirectRoute>,
    /// Set, in place of all else, when the question made no sense.
    error: Option<String>,
}

impl From<Result<WithRoutes<keelward_policy::Decision>>> for Decision {
    fn from(answer: Result<WithRoutes<keelward_policy::Decision>>) -> Self {
        match answer {
            Ok(WithRoutes { answer: decision, indirect }) => Self {
                allowed: decision.allowed,
                reason: decision.reason,
                matched: decision.matched.into_iter().map(Matched::from).collect(),
                nearest_misses: decision.nearest_misses,
                requestable: decision.requestable,
                indirect: indirect.into_iter().map(IndirectRoute::from).collect(),
                error: None,
            },
            Err(error) => Self {
                allowed: false,
                reason: String::new(),
                matched: Vec::new(),
                nearest_misses: Vec::new(),
                requestable: Vec::new(),
                indirect: Vec::new(),
                error: Some(error.to_string()),
            },
        }
    }
}

#[derive(SimpleObject)]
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

impl From<keelward_policy::Matched> for Matched {
    fn from(matched: keelward_policy::Matched) -> Self {
        let keelward_policy::Matched { binding, rule, deny, role, scope, through, grant } = matched;
        Self { binding, rule, deny, role, scope, through, grant }
    }
}

/// One way to come by a Secret's value without reading the Secret.
#[derive(SimpleObject)]
pub struct IndirectRoute {
    /// The principal's actions that it takes.
    actions: Vec<String>,
    /// The RoleBindings and AccessPolicies that give those.
    bindings: Vec<String>,
    /// Such as "can change the image of a running pod".
    how: String,
}

impl From<routes::IndirectRoute> for IndirectRoute {
    fn from(routes::IndirectRoute { actions, bindings, how }: routes::IndirectRoute) -> Self {
        Self { actions, bindings, how }
    }
}

#[derive(SimpleObject)]
pub struct Holder {
    principal: String,
    /// False when a deny or a lock overrides their bindings.
    allowed: bool,
    reason: String,
    matched: Vec<Matched>,
    /// As in a `Decision`.
    indirect: Vec<IndirectRoute>,
}

impl From<WithRoutes<keelward_policy::review::Holder>> for Holder {
    fn from(WithRoutes { answer: holder, indirect }: WithRoutes<keelward_policy::review::Holder>) -> Self {
        Self {
            indirect: indirect.into_iter().map(IndirectRoute::from).collect(),
            principal: holder.principal,
            allowed: holder.allowed,
            reason: holder.reason,
            matched: holder.matched.into_iter().map(Matched::from).collect(),
        }
    }
}

#[derive(SimpleObject)]
pub struct Access {
    principal: String,
    locked: bool,
    teams: Vec<String>,
    allows: Vec<Holding>,
    denies: Vec<Holding>,
    requestable: Vec<Holding>,
}

impl From<keelward_policy::review::Access> for Access {
    fn from(access: keelward_policy::review::Access) -> Self {
        Self {
            principal: access.principal.to_string(),
            locked: access.locked,
            teams: access.teams,
            allows: access.allows.into_iter().map(Holding::from).collect(),
            denies: access.denies.into_iter().map(Holding::from).collect(),
            requestable: access.requestable.into_iter().map(Holding::from).collect(),
        }
    }
}

/// What one rule of one binding gives or refuses.
#[derive(SimpleObject)]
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

impl From<keelward_policy::review::Holding> for Holding {
    fn from(holding: keelward_policy::review::Holding) -> Self {
        Self {
            binding: holding.binding,
            role: holding.role,
            rule: holding.rule,
            through: holding.through,
            scope: holding.scope,
            within: holding.within,
            expires_at: holding.expires_at,
            actions: holding.actions,
        }
    }
}

#[derive(SimpleObject)]
pub struct CatalogueAction {
    name: String,
    /// What it acts on: `namespaced`, `cluster-scoped`, a platform type, or `nothing`.
    on: String,
    data: bool,
    /// The Kubernetes rules that it carries.
    rules: Vec<String>,
}

impl From<Listed> for CatalogueAction {
    fn from(Listed { name, on, data, rules }: Listed) -> Self {
        Self { name, on, data, rules }
    }
}

/// Reads a question. One without `as` is about the caller.
fn read_question(mut value: Value, caller: &Principal) -> Result<Question> {
    if let Some(fields) = value.as_object_mut()
        && !fields.contains_key("as")
    {
        fields.insert("as".into(), caller.as_str().into());
    }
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
        let questions = questions.into_iter().map(|question| read_question(question.0, caller)).collect();
        let answers = review::check(context.control()?, &operation, questions).await?;
        Ok(answers.into_iter().map(Decision::from).collect())
    }

    /// Everyone for whom a binding allows the question, now or `at` an earlier time. With `indirect`, also those who
    /// have only an indirect route to a Secret.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn who_can(
        &self,
        context: &Context<'_>,
        question: Json<Value>,
        at: Option<Timestamp>,
        #[graphql(default)] indirect: bool,
    ) -> Result<Vec<Holder>> {
        let operation = context.operation()?;
        let question = read_question(question.0, operation.principal()?)?;
        let mut holders = review::who_can(context.control()?, &operation, question, at).await?;
        if !indirect {
            holders.retain(|holder| holder.answer.matched.iter().any(|matched| !matched.deny));
            holders.sort_by_cached_key(|holder| (!holder.answer.allowed, holder.answer.principal.clone()));
        }
        Ok(holders.into_iter().map(Holder::from).collect())
    }

    /// Everything that one principal holds, is denied, and may ask for. By default, the caller.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn access(&self, context: &Context<'_>, principal: Option<String>) -> Result<Access> {
        let operation = context.operation()?;
        let principal = parse::<Principal>(principal)?;
        Ok(review::access(context.control()?, &operation, principal.as_ref())?.into())
    }

    /// The catalogue.
    async fn actions(&self, context: &Context<'_>) -> Result<Vec<CatalogueAction>> {
        let actions = review::actions(context.control()?, &context.operation()?)?;
        Ok(actions.into_iter().map(CatalogueAction::from).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Decision, Error, Principal, read_question};

    #[test]
    fn a_question_is_about_the_caller_only_if_it_names_nobody() {
        let caller: Principal = "ana@acme.example".parse().unwrap();

        let about_nobody = json!({"action": "platform/audit/read"});
        assert_eq!(read_question(about_nobody, &caller).unwrap().principal, caller);

        let about_ben = json!({"as": "ben@acme.example", "action": "platform/audit/read"});
        assert_eq!(read_question(about_ben, &caller).unwrap().principal.as_str(), "ben@acme.example");

        let about_null = json!({"as": null, "action": "platform/audit/read"});
        assert!(matches!(read_question(about_null, &caller), Err(Error::BadInput(_))));
    }

    #[test]
    fn a_question_that_made_no_sense_is_not_allowed() {
        let decision = Decision::from(Err(Error::bad_input("no such action")));
        assert!(!decision.allowed);
        assert_eq!(decision.error.as_deref(), Some("no such action"));
    }
}
