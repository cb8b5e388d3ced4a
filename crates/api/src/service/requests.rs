//! Just-in-time access: asking, answering and ending.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{AccessRequest, Ask, Closure, Draft, Error, Operation, Permit, Phase, Result, State};
use keelward_policy::{
    Narrowing,
    object::{AccessPolicySpec, Key, Spec},
    syntax::{Duration, Principal},
};

const MOST_OPEN: usize = 20;
const LONGEST_REASON: usize = 1000;

pub fn offer<'a>(state: &'a State, key: &Key) -> Option<&'a AccessPolicySpec> {
    match &state.records.objects.get(key)?.spec {
        Spec::AccessPolicy(offer) => Some(offer),
        _ => None,
    }
}

fn is_approver(state: &State, request: &AccessRequest, who: &Principal) -> bool {
    let approvers = offer(state, &request.policy).and_then(|offer| offer.approvers.as_ref());
    approvers.is_some_and(|approvers| state.policy.selects(approvers, who)) && !state.policy.is_locked(who)
}

/// Why the caller may not approve or deny the request, if they may not.
pub fn bar_to_answering(state: &State, request: &AccessRequest, who: &Principal) -> Option<String> {
    match request.phase(Timestamp::now()) {
        _ if request.requester == *who => Some("nobody answers their own request".into()),
        _ if !is_approver(state, request, who) => {
            Some(format!("{who} is not among the approvers of {}", request.policy))
        }
        Phase::Pending => None,
        phase => Some(format!("the request is {}", format!("{phase:?}").to_lowercase())),
    }
}

/// Its requester, its approvers, and whoever may edit its AccessPolicy or lock its requester.
pub fn may_revoke(operation: &Operation, state: &State, request: &AccessRequest) -> bool {
    let offer = state.records.objects.get(&request.policy).map(|offer| offer.as_item());
    operation.principal().is_ok_and(|who| request.requester == *who || is_approver(state, request, who))
        || offer.is_some_and(|offer| operation.allows(state, Ask::item("update", &offer)))
        || operation.allows(state, Ask::to(super::locks::LOCK))
}

pub fn list(operation: &Operation, state: &State) -> Result<Vec<Arc<AccessRequest>>> {
    let _permit = operation.read(state, Ask::own("request/list", ""))?;
    let sees_all = operation.allows(state, Ask::to(super::review::REVIEW));
    let mut requests: Vec<_> = state
        .records
        .requests
        .values()
        .filter(|request| sees_all || may_revoke(operation, state, request))
        .cloned()
        .collect();
    requests.sort_by_key(|request| std::cmp::Reverse(request.created_at));
    Ok(requests)
}

pub fn check_reason(reason: &str) -> Result<()> {
    if reason.chars().count() > LONGEST_REASON {
        return Err(Error::bad_input(format!("a reason has at most {LONGEST_REASON} characters")));
    }
    Ok(())
}

type Changed = (Arc<State>, Arc<AccessRequest>);

fn store(draft: &mut Draft, mut request: AccessRequest, permit: &Permit) -> Arc<AccessRequest> {
    // The duration runs from the last approval. An approver who has since lost that standing does not count.
    if let Some(offer) = offer(draft.base, &request.policy).filter(|_| request.phase(draft.now) == Phase::Pending)
        && request.approved_by.iter().filter(|who| is_approver(draft.base, &request, who)).count()
            >= offer.approvals_needed()
    {
        request.ends_at = Some(draft.now + request.duration.min(offer.max_duration).signed());
    }
    let reason = request.closed.as_ref().map_or(&request.reason, |closure| &closure.reason);
    let phase = format!("{:?}", request.phase(draft.now)).to_lowercase();
    draft.explain(format!("{} for {} ({}) is {phase}: {reason}", request.policy, request.requester, request.duration));
    let request = Arc::new(request);
    draft.records(permit).requests.insert(request.id.clone(), request.clone());
    request
}

pub async fn create(
    operation: &Operation,
    policy: Key,
    duration: Option<Duration>,
    reason: String,
    narrowing: Narrowing,
) -> Result<Changed> {
    let (who, id) = (operation.principal()?, hex::encode(rand::random::<[u8; 6]>()));
    let ask = Ask::own("request/create", &id);
    let before = operation.authority().state()?;
    if let Some(offer) = before.policy.offers_to(who).into_iter().find(|offer| *offer.key() == policy) {
        super::narrowing::check(operation, &before, offer, &narrowing).await?;
    }
    let change = operation.change(|draft| {
        let (state, now) = (draft.base, draft.now);
        let is_eligible = state.policy.offers_to(who).iter().any(|offer| *offer.key() == policy);
        let Some(offer) = offer(state, &policy).filter(|_| is_eligible) else {
            return Err(operation.refuse(
                ask,
                Error::Refused(format!("{who} is not eligible for {policy}, or it does not exist or is not Ready")),
            ));
        };
        let duration = duration.unwrap_or(offer.max_duration);
        check_reason(&reason)?;
        if reason.trim().is_empty() {
            return Err(Error::bad_input("a request needs a reason"));
        }
        if duration > offer.max_duration {
            return Err(Error::bad_input(format!("{policy} gives at most {}", offer.max_duration)));
        }
        let open = state.records.requests.values().filter(|open| open.requester == *who && open.is_open(now));
        if open.count() >= MOST_OPEN {
            return Err(Error::bad_input(format!("one principal has at most {MOST_OPEN} open requests")));
        }
        let (permit, (approved_by, ends_at, closed)) = (draft.permit(ask)?, Default::default());
        let (id, policy, requester, reason, narrowing) =
            (id.clone(), policy.clone(), who.clone(), reason.clone(), narrowing.clone());
        Ok(store(
            draft,
            AccessRequest {
                id,
                policy,
                requester,
                reason,
                duration,
                narrowing,
                created_at: now,
                approved_by,
                ends_at,
                closed,
            },
            &permit,
        ))
    });
    let (state, request) = change.await?;
    if request.ends_at.is_some() {
        tracing::warn!(requester = %who, policy = %request.policy, reason = ?request.reason, "on-call access was taken without approval");
    }
    Ok((state, request))
}

pub enum Answer {
    Approve,
    Deny(String),
    Revoke(String),
}

pub async fn answer(operation: &Operation, id: &str, answer: Answer) -> Result<Changed> {
    let who = operation.principal()?;
    let (action, closing) = match &answer {
        Answer::Approve => ("request/approve", None),
        Answer::Deny(reason) => ("request/deny", Some(reason)),
        Answer::Revoke(reason) => ("request/revoke", Some(reason)),
    };
    closing.into_iter().try_for_each(|reason| check_reason(reason))?;
    let change = operation.change(|draft| {
        let (state, ask) = (draft.base, Ask::own(action, id));
        let mut request =
            (**state.records.requests.get(id).ok_or_else(|| Error::NotFound(format!("there is no request {id:?}")))?)
                .clone();
        let bar = match answer {
            Answer::Revoke(_) if !may_revoke(operation, state, &request) => {
                Some(format!("{who} may not revoke that request"))
            }
            Answer::Revoke(_) => (!request.is_open(draft.now)).then(|| "the request has ended already".into()),
            Answer::Approve if request.approved_by.contains(who) => Some(format!("{who} has approved it already")),
            _ => bar_to_answering(state, &request, who),
        };
        let permit = bar.map_or_else(|| draft.permit(ask), |bar| Err(operation.refuse(ask, Error::Refused(bar))))?;
        match closing {
            None => request.approved_by.push(who.clone()),
            Some(reason) => {
                request.closed = Some(Closure {
                    by: who.to_string(),
                    at: draft.now,
                    reason: reason.clone(),
                    denied: matches!(answer, Answer::Deny(_)),
                })
            }
        }
        Ok(store(draft, request, &permit))
    });
    change.await
}
