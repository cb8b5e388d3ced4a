//! The answers to questions about a policy, written for people.

use std::collections::BTreeMap;

use itertools::Itertools;
use keelward_policy::{
    Decision, Matched,
    catalogue::Listed,
    review::{Access, Holder, Holding, Outcome},
    routes::{IndirectRoute, WithRoutes},
};

fn verdict(allowed: bool) -> &'static str {
    if allowed { "allowed" } else { "refused" }
}

/// A decision, with the bindings that led to it, those that nearly matched, and how to ask for the access.
pub fn decision(decision: &Decision) -> String {
    let mut lines = vec![format!("{}: {}", verdict(decision.allowed), decision.reason)];
    for matched in &decision.matched {
        let effect = if matched.deny { "deny" } else { "allow" };
        lines.push(format!("  {effect:5} {}", matched_rule(matched)));
    }
    for miss in &decision.nearest_misses {
        lines.push(format!("  nearly {miss}"));
    }
    for policy in &decision.requestable {
        lines.push(format!("  to ask for it: keelward request create {policy} --reason \"...\""));
    }
    lines.join("\n")
}

/// The same, with each way around it.
pub fn decision_with_routes(found: &WithRoutes<Decision>) -> String {
    let routes = found.indirect.iter().map(|route| format!("\n  but   {}", indirect_route(route)));
    decision(&found.answer) + &routes.collect::<String>()
}

fn indirect_route(route: &IndirectRoute) -> String {
    format!("{}: {}, by {}", route.how, route.actions.join(", "), route.bindings.join(", "))
}

fn matched_rule(matched: &Matched) -> String {
    let Matched { binding, rule, role, scope, through, grant, .. } = matched;
    let mut text = format!("{binding}: {role} (rule {rule}) at {scope}, through {through}");
    if let Some(request_id) = grant {
        text += &format!(", by request {request_id}");
    }
    text
}

/// A line of `who-can`: the principal, whether they can, and either how or why not.
pub fn holder_row(found: &WithRoutes<Holder>) -> [String; 3] {
    let holder = &found.answer;
    let principal = holder.principal.clone();
    if let [first, others @ ..] = &found.indirect[..] {
        let more = if others.is_empty() { String::new() } else { format!("; `check` lists {} more", others.len()) };
        [principal, "indirectly".to_owned(), indirect_route(first) + &more]
    } else if holder.allowed {
        // The reason names one binding, and after that whatever the principal must do first.
        let condition = holder.reason.split_once("; but ").map(|(_, condition)| format!("but {condition}"));
        [principal, "yes".to_owned(), holder.matched.iter().map(matched_rule).chain(condition).join("; ")]
    } else {
        [principal, "no".to_owned(), holder.reason.clone()]
    }
}

/// A line of `actions`: the action, what it acts on, and the Kubernetes rules that it carries.
pub fn action_row(action: &Listed) -> [String; 3] {
    let carries = if action.data { "(data action)".to_owned() } else { action.rules.join("; ") };
    [action.name.clone(), action.on.clone(), carries]
}

/// All that a principal holds, is denied, and may ask for.
pub fn access(access: &Access) -> String {
    let mut text = access.principal.to_string();
    if !access.teams.is_empty() {
        text += &format!(", in {}", access.teams.join(", "));
    }
    if access.locked {
        text += ", IS LOCKED";
    }

    let sections = [
        holdings_section("Allowed", &access.allows),
        holdings_section("Denied, whatever else they hold", &access.denies),
        holdings_section("May ask for", &access.requestable),
    ]
    .concat();
    if sections.is_empty() { format!("{text}, holds nothing") } else { format!("{text}{sections}") }
}

fn holdings_section(title: &str, holdings: &[Holding]) -> String {
    if holdings.is_empty() {
        return String::new();
    }
    format!("\n{title}:{}", holdings.iter().map(holding_entry).join(""))
}

fn holding_entry(holding: &Holding) -> String {
    let Holding { binding, role, rule, scope, through, .. } = holding;
    let mut entry = format!("\n  {binding}: {role} (rule {rule}) at {scope}");
    for limit in &holding.within {
        entry += &format!(", {limit}");
    }
    if let Some(end) = holding.expires_at {
        entry += &format!(", until {end:.0}");
    }
    entry += &format!(", through {through}");

    for (verbs, types) in types_by_verbs(&holding.actions) {
        entry += &format!("\n    {verbs}: {}", types.join(" "));
    }
    entry
}

/// Groups the types that have the same verbs, so that a long list of actions takes few lines.
///
/// `k8s/pods/read` and `k8s/services/read` become `"read"`, with `["k8s/pods", "k8s/services"]`.
fn types_by_verbs(actions: &[String]) -> BTreeMap<String, Vec<&str>> {
    let mut verbs_by_type: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for action in actions {
        if let Some((resource_type, verb)) = action.rsplit_once('/') {
            verbs_by_type.entry(resource_type).or_default().push(verb);
        }
    }

    let mut grouped: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (resource_type, verbs) in verbs_by_type {
        grouped.entry(verbs.join(", ")).or_default().push(resource_type);
    }
    grouped
}

/// The result of `keelward test`: each case that failed, and then the totals.
pub fn test_outcomes(outcomes: &[Outcome]) -> String {
    let failures = outcomes.iter().filter(|outcome| !outcome.passed).map(failed_case).collect_vec();
    format!("{}{} passed, {} failed", failures.concat(), outcomes.len() - failures.len(), failures.len())
}

fn failed_case(outcome: &Outcome) -> String {
    let mut expected = verdict(outcome.expect).to_owned();
    if let Some(why) = &outcome.why {
        expected += &format!(" ({why})");
    }
    format!("{}: expected {expected}, but it is {}\n", outcome.at, decision(&outcome.decision))
}
