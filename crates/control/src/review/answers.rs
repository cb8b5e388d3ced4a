//! The questions that a caller can ask.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{
    Operation, Result, State,
    actions::{Look, ReviewAccess},
};
use keelward_policy::{
    Decision, Question,
    catalogue::Listed,
    review::{Access, Holder},
    routes::WithRoutes,
    syntax::Principal,
};

use super::completion::Completer;
use crate::control::Control;

/// Decides each question. Anyone may ask about themselves, and one question about someone else makes the whole batch
/// take `platform/access/review`.
///
/// Each question gets its own answer, or its own error. One that could not be read keeps its place and its error.
pub async fn check(
    control: &Control,
    operation: &Operation,
    questions: Vec<Result<Question>>,
) -> Result<Vec<Result<WithRoutes<Decision>>>> {
    let state = control.authority().state()?;
    let principals: Vec<&Principal> = questions.iter().flatten().map(|question| &question.principal).collect();
    operation.look(&state, Look::QuestionsAbout(&principals))?;

    let caller = operation.principal()?;
    let mut completer = Completer::new(control, &state);
    let mut answers = Vec::new();
    for question in questions {
        let answer = match question {
            Ok(mut question) => {
                // The holder of a narrowed token is answered about that token.
                if question.principal == *caller {
                    question.principal = caller.clone();
                }
                decide(&state, &mut completer, question).await
            }
            Err(error) => Err(error),
        };
        answers.push(answer);
    }
    Ok(answers)
}

async fn decide(state: &State, completer: &mut Completer<'_>, mut question: Question) -> Result<WithRoutes<Decision>> {
    completer.complete(&mut question).await?;
    let request = question.request(state.policy.catalogue())?;
    let mut decision = state.policy.explain_with_routes(&request, Timestamp::now());
    add_standing(state, &question.principal, decision.answer.allowed, &mut decision.answer.reason);
    Ok(decision)
}

/// Adds to the engine's reason what it does not know. To it, a departure is one more lock, and nobody has to sign in.
fn add_standing(state: &State, who: &Principal, is_allowed: bool, reason: &mut String) {
    if let Some(why) = state.records.why_departed(who) {
        *reason = format!("{who} has left: {why}");
    } else if is_allowed && let Err(why) = state.records.check_teams_are_known(who) {
        // The command line and the console find the condition by "; but ".
        *reason = format!("{reason}; but {why}");
    }
}

/// Everyone for whom a binding allows the question, or who has an indirect route. It takes `platform/access/review`.
///
/// With `at`, it goes by the policy, teams, grants and locks of that moment. Namespaces have the labels of today.
pub async fn who_can(
    control: &Control,
    operation: &Operation,
    mut question: Question,
    at: Option<Timestamp>,
) -> Result<Vec<WithRoutes<Holder>>> {
    let current = control.authority().state()?;
    let permit = ReviewAccess::permit(operation, &current)?;
    let state = match at {
        Some(time) => Arc::new(control.ledger().state_at_time(&permit, time).await?),
        None => current.shared(),
    };

    Completer::new(control, &state).complete(&mut question).await?;
    let request = question.request(state.policy.catalogue())?;
    let mut holders = state.policy.who_can_with_routes(&request, at.unwrap_or_else(Timestamp::now));
    for Holder { principal, allowed, reason, .. } in holders.iter_mut().map(|holder| &mut holder.answer) {
        if let Ok(who) = principal.parse() {
            add_standing(&state, &who, *allowed, reason);
        }
    }
    Ok(holders)
}

/// All that one principal holds, is denied and may ask for. With `None` that is the caller, and anyone else takes
/// `platform/access/review`.
pub fn access(control: &Control, operation: &Operation, principal: Option<&Principal>) -> Result<Access> {
    let state = control.authority().state()?;
    let caller = operation.principal()?;
    let who = principal.unwrap_or(caller);
    operation.look(&state, Look::AccessOf(who))?;
    Ok(state.policy.access(who, Timestamp::now()))
}

/// The catalogue of actions, for whoever holds any right.
pub fn actions(control: &Control, operation: &Operation) -> Result<Vec<Listed>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::Actions)?;
    Ok(state.policy.catalogue().listing())
}
