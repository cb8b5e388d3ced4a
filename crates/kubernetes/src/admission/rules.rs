//! Whom the admission policy judges, and the checks that it makes.

use itertools::Itertools;
use k8s_openapi::api::admissionregistration::v1::{MatchCondition, Validation};
use keelward_policy::{
    rbac::GATEWAY_GROUP,
    routes::{Seal, SealedPrincipals},
};

use super::{
    cel::{GROUPS, USER, any, in_parts, list, quote},
    names::ADMISSION_PREFIX,
};

/// Who is judged. The gateway says so by a group, and someone who has signed in directly is known by their name.
///
/// All conditions must hold. So each has a part of the sorted names, and lets through those outside its range.
pub(super) fn match_conditions(seal: &Seal, who: &SealedPrincipals, user_prefix: &str) -> Vec<MatchCondition> {
    let in_implicit_team = any(who.implicit_teams.iter().map(|team| match team.trim_end_matches('*') {
        "" => format!("{USER}.lastIndexOf(':') == {}", user_prefix.len() - 1),
        provider => format!("{USER}.startsWith({})", quote(&[user_prefix, provider].concat())),
    }));
    let parts = in_parts(who.exceptions.iter().map(|principal| format!("{user_prefix}{principal}")).sorted());

    let mut conditions = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let mut by_name = vec![format!("{in_implicit_team} != ({USER} in {})", list(part))];
        if index > 0 {
            by_name.insert(0, format!("{USER} < {}", quote(&part[0])));
        }
        if let Some(next) = parts.get(index + 1) {
            by_name.insert(0, format!("{USER} >= {}", quote(&next[0])));
        }
        let expression = format!(
            "{} || ({USER}.startsWith({}) && ({} in {GROUPS} ? {} in {GROUPS} : {}))",
            is_probe(),
            quote(user_prefix),
            quote(GATEWAY_GROUP),
            quote(&seal.group()),
            any(by_name)
        );
        conditions.push(MatchCondition { name: format!("who-{index}"), expression });
    }
    conditions
}

fn is_probe() -> String {
    let name = format!("request.?name.orValue('').startsWith({})", quote(ADMISSION_PREFIX));
    format!("(request.resource.resource == 'configmaps' && request.?dryRun.orValue(false) && {name})")
}

/// The checks, each with the words of its refusal. `probes` are the names of the ConfigMaps that are refused to all.
pub(super) fn validations(seal: &Seal, user_prefix: &str, probes: &[String]) -> Vec<Validation> {
    let denied = format!(" is denied that by {}, which closes the indirect routes to its Secrets: ", seal.deny);
    let validation = |expression: String, why: &str| Validation {
        expression,
        message: Some(format!("keelward: you{}this is one", denied.replacen(" is ", " are ", 1))),
        message_expression: Some(format!(
            "'keelward: ' + {USER}.substring({}) + {} + {why}",
            user_prefix.len(),
            quote(&denied)
        )),
        reason: Some("Forbidden".into()),
    };
    let probe = Validation {
        expression: format!("!({} && request.name in {})", is_probe(), list(probes)),
        message: Some("keelward: this admission policy is in force".into()),
        reason: Some("Forbidden".into()),
        ..Default::default()
    };
    let mut validations = vec![probe, validation("variables.objection == ''".into(), "variables.objection")];

    // The exposure lags behind the cluster's RBAC, and stands still while Keelward is down. These do neither.
    let secrets_at = "size(variables.sealed) > 0 ? variables.home : ''";
    for (verb, resource, namespace) in
        [("get", "secrets", secrets_at), ("list", "secrets", secrets_at), ("create", "pods", "variables.home")]
    {
        let account = "authorizer.serviceAccount(variables.home, variables.account)";
        let check = format!("{account}.group('').resource('{resource}').namespace({namespace}).check('{verb}')");
        validations
            .push(validation(format!("variables.account == '' || !{check}.allowed()"), "variables.accountReaches"));
    }
    validations
}
