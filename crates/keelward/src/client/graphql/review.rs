//! Questions about the policy in force.
//!
//! The answers are turned into the types of `keelward_policy`, so that they print just as answers from local files do.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use keelward_policy::{
    Decision, Matched,
    catalogue::Listed,
    review::{Access, Holder, Holding},
    routes::{IndirectRoute, WithRoutes},
    syntax::Principal,
};
use serde_json::Value;

use super::{
    operation::UNREADABLE_ANSWER,
    scalars::{DateTime, Json},
    schema,
};
use crate::client::Client;

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Decision")]
struct DecisionFragment {
    allowed: bool,
    reason: String,
    matched: Vec<MatchedFragment>,
    nearest_misses: Vec<String>,
    requestable: Vec<String>,
    indirect: Vec<RouteFragment>,
    /// Set when the question made no sense. The other fields then mean nothing.
    error: Option<String>,
}

impl DecisionFragment {
    fn into_result(self) -> Result<WithRoutes<Decision>> {
        let Self { allowed, reason, matched, nearest_misses, requestable, indirect, error } = self;
        if let Some(error) = error {
            bail!("{error}");
        }
        let answer = Decision { allowed, reason, matched: convert_all(matched), nearest_misses, requestable };
        Ok(WithRoutes { answer, indirect: convert_all(indirect) })
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "IndirectRoute")]
struct RouteFragment {
    actions: Vec<String>,
    bindings: Vec<String>,
    how: String,
}

impl From<RouteFragment> for IndirectRoute {
    fn from(RouteFragment { actions, bindings, how }: RouteFragment) -> Self {
        Self { actions, bindings, how }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Matched")]
struct MatchedFragment {
    binding: String,
    rule: String,
    deny: bool,
    role: String,
    scope: String,
    through: String,
    grant: Option<String>,
}

impl From<MatchedFragment> for Matched {
    fn from(fragment: MatchedFragment) -> Self {
        let MatchedFragment { binding, rule, deny, role, scope, through, grant } = fragment;
        Self { binding, rule, deny, role, scope, through, grant }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Holder")]
struct HolderFragment {
    principal: String,
    allowed: bool,
    reason: String,
    matched: Vec<MatchedFragment>,
    indirect: Vec<RouteFragment>,
}

impl From<HolderFragment> for WithRoutes<Holder> {
    fn from(fragment: HolderFragment) -> Self {
        let HolderFragment { principal, allowed, reason, matched, indirect } = fragment;
        Self {
            answer: Holder { principal, allowed, reason, matched: convert_all(matched) },
            indirect: convert_all(indirect),
        }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Access")]
struct AccessFragment {
    principal: String,
    locked: bool,
    teams: Vec<String>,
    allows: Vec<HoldingFragment>,
    denies: Vec<HoldingFragment>,
    requestable: Vec<HoldingFragment>,
}

impl AccessFragment {
    fn parse(self) -> Result<Access> {
        Ok(Access {
            principal: self.principal.parse::<Principal>().context(UNREADABLE_ANSWER)?,
            locked: self.locked,
            teams: self.teams,
            allows: convert_all(self.allows),
            denies: convert_all(self.denies),
            requestable: convert_all(self.requestable),
        })
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Holding")]
struct HoldingFragment {
    binding: String,
    role: String,
    rule: String,
    through: String,
    scope: String,
    within: Vec<String>,
    expires_at: Option<DateTime>,
    actions: Vec<String>,
}

impl From<HoldingFragment> for Holding {
    fn from(fragment: HoldingFragment) -> Self {
        let HoldingFragment { binding, role, rule, through, scope, within, expires_at, actions } = fragment;
        Self { binding, role, rule, through, scope, within, expires_at: expires_at.map(|time| time.0), actions }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "CatalogueAction")]
struct ActionFragment {
    name: String,
    on: String,
    data: bool,
    rules: Vec<String>,
}

impl From<ActionFragment> for Listed {
    fn from(fragment: ActionFragment) -> Self {
        let ActionFragment { name, on, data, rules } = fragment;
        Self { name, on, data, rules }
    }
}

fn convert_all<Fragment, T: From<Fragment>>(fragments: Vec<Fragment>) -> Vec<T> {
    fragments.into_iter().map(T::from).collect()
}

#[derive(cynic::QueryVariables)]
struct CheckVariables {
    questions: Vec<Json>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "CheckVariables")]
struct CheckQuery {
    #[arguments(questions: $questions)]
    check: Vec<DecisionFragment>,
}

#[derive(cynic::QueryVariables)]
struct WhoCanVariables {
    question: Json,
    at: Option<DateTime>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "WhoCanVariables")]
struct WhoCanQuery {
    #[arguments(question: $question, at: $at, indirect: true)]
    who_can: Vec<HolderFragment>,
}

#[derive(cynic::QueryVariables)]
struct AccessVariables<'a> {
    principal: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "AccessVariables")]
struct AccessQuery {
    #[arguments(principal: $principal)]
    access: AccessFragment,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct ActionsQuery {
    actions: Vec<ActionFragment>,
}

impl Client {
    /// Decides each question. One that makes no sense gets an error of its own, and does not fail the others.
    pub async fn check(&self, questions: &[Value]) -> Result<Vec<Result<WithRoutes<Decision>>>> {
        let questions = questions.iter().cloned().map(Json).collect();
        let answer: CheckQuery = self.query(CheckVariables { questions }).await?;
        Ok(answer.check.into_iter().map(DecisionFragment::into_result).collect())
    }

    /// Everyone for whom a binding allows the question or who has an indirect route, at present or `at` an earlier time.
    pub async fn who_can(&self, question: Value, at: Option<Timestamp>) -> Result<Vec<WithRoutes<Holder>>> {
        let answer: WhoCanQuery =
            self.query(WhoCanVariables { question: Json(question), at: at.map(DateTime) }).await?;
        Ok(convert_all(answer.who_can))
    }

    /// All that a principal holds, is denied, and may ask for. By default the principal is the caller.
    pub async fn access(&self, principal: Option<&str>) -> Result<Access> {
        let answer: AccessQuery = self.query(AccessVariables { principal }).await?;
        answer.access.parse()
    }

    /// Every action that the server's policy knows.
    pub async fn actions(&self) -> Result<Vec<Listed>> {
        let answer: ActionsQuery = self.query(()).await?;
        Ok(convert_all(answer.actions))
    }
}
