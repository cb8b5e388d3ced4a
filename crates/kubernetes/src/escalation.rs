//! Reading why an API server refused a request for want of rights. It says so only in its message.

use itertools::iproduct;
use keelward_policy::catalogue::Permission;

const ESCALATION: &str = "is attempting to grant RBAC permissions not currently held:";
const AGGREGATION: &str = "must have cluster-admin privileges to use the aggregationRule";

/// What the caller of a request lacks in the cluster's RBAC.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lack {
    /// The right to make the request at all.
    Request,
    /// These permissions, which the role or binding that they wrote would hand on.
    Permissions(Vec<Permission>),
    /// What only `cluster-admin` has: the role that they wrote has a rule about URLs, or aggregates others.
    Everything,
}

impl Lack {
    /// Reads the message of a 403. It is `None` for a refusal that more rights would not lift, as by a quota.
    pub fn in_message(message: &str) -> Option<Self> {
        if message.contains(AGGREGATION) {
            return Some(Self::Everything);
        }
        if let Some((_, rules)) = message.split_once(ESCALATION) {
            if rules.contains("NonResourceURLs:") {
                return Some(Self::Everything);
            }
            return Some(Self::Permissions(rules.lines().flat_map(permissions_in).collect()));
        }
        let is_from_authorizer = message.contains(" is forbidden: User \"") && message.contains("\" cannot ");
        is_from_authorizer.then_some(Self::Request)
    }
}

/// The permissions of a rule such as `{APIGroups:[""], Resources:["pods"], Verbs:["get" "list"]}`.
fn permissions_in(rule: &str) -> Vec<Permission> {
    let list = |field: &str| -> Vec<&str> {
        let Some((_, rest)) = rule.split_once(&format!("{field}:[")) else { return Vec::new() };
        let quoted = rest.split(']').next().unwrap_or_default();
        quoted.split(' ').map(|entry| entry.trim_matches('"')).collect()
    };
    let parts = iproduct!(list("APIGroups"), list("Resources"), list("Verbs"));
    parts.map(|(group, resource, verb)| Permission::new(group, resource, verb)).collect()
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_refusal_for_want_of_rights_is_told_from_any_other() {
        let granting =
            |rules: &str| format!("roles \"x\" is forbidden: user \"u\" (groups=[\"g\"]) {ESCALATION}\n{rules}");
        let two_rules = concat!(
            r#"{APIGroups:[""], Resources:["pods"], ResourceNames:["web"], Verbs:["get" "list"]}"#,
            "\n",
            r#"{APIGroups:["apps"], Resources:["*"], Verbs:["*"]}"#
        );
        let lacking = [("", "pods", "get"), ("", "pods", "list"), ("apps", "*", "*")];
        let lacking = lacking.map(|(group, resource, verb)| Permission::new(group, resource, verb));
        let cases = [
            (granting(two_rules), Some(Lack::Permissions(lacking.into()))),
            (granting(r#"{NonResourceURLs:["/metrics"], Verbs:["get"]}"#), Some(Lack::Everything)),
            (format!("clusterroles \"x\" is forbidden: {AGGREGATION}"), Some(Lack::Everything)),
            (r#"widgets is forbidden: User "u" cannot list resource "widgets""#.into(), Some(Lack::Request)),
            (r#"pods "web" is forbidden: exceeded quota: small"#.into(), None),
        ];
        check_each(cases, |(message, expected)| assert_eq!(Lack::in_message(&message), expected));
    }
}
