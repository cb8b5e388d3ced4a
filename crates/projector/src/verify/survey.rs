//! Questions that come from the policy: one for each class of principal, action and place.

use std::collections::HashSet;

use keelward_policy::syntax::Principal;

use super::{question::Question, view::PolicyView};

pub(super) fn questions<'a>(view: &PolicyView<'a>, principals: &'a [Principal]) -> Vec<Question<'a>> {
    let policy = &view.state.policy;
    let actions = policy.distinct_actions();
    let places = view.places();

    let mut questions = Vec::new();
    for who in policy.distinct_principals(principals, view.now) {
        let mut classes_of_place = HashSet::new();
        for &namespace in &places {
            // Two namespaces are of one class if the policy gives this principal the same answers in both.
            let answers: Vec<bool> =
                actions.iter().map(|action| view.allows_action(who, *action, namespace, None)).collect();
            if !classes_of_place.insert((namespace.is_some(), answers)) {
                continue;
            }
            for id in &actions {
                let action = &policy.catalogue()[*id];
                if namespace.is_none() || action.class.is_namespaced() {
                    questions.push(Question { who, permission: action.carries[0].clone(), namespace, name: None });
                }
            }
        }
    }
    questions
}
