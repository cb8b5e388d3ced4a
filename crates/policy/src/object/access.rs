//! Roles, and the two ways of giving one: a RoleBinding and an AccessPolicy.

use std::{collections::HashSet, num::NonZeroU8};

use jiff::Timestamp;

use super::{Check, require, spec};
use crate::{
    Invalid, Problem,
    syntax::{AutomationKind, Duration, Name, Pattern, People, Reference, ScopePath},
};

spec! {
    /// A named set of actions.
    pub struct RoleSpec {
        pub description: Option<String>,
        pub display_name: Option<String>,
        pub icon: Option<String>,
        pub rules: Vec<RuleSpec>,
    }

    #[derive(Default)]
    pub struct RuleSpec {
        /// Unique in the Role.
        pub name: String,
        pub description: Option<String>,
        /// One action, in place of `actions`.
        pub action: Option<String>,
        /// Control actions. `*` matches any run of characters.
        pub actions: Vec<String>,
        /// Exceptions to `actions`, inside this rule only.
        pub not_actions: Vec<String>,
        /// Actions that Keelward alone serves: Secret metadata and Helm.
        pub data_actions: Vec<String>,
        pub not_data_actions: Vec<String>,
        /// What the actions may be used on. Omitted means any resource.
        pub resource: Option<ScopeRef>,
        /// What playbooks may be run against.
        pub target: Option<ScopeRef>,
    }

    pub struct ScopeRef {
        /// A Scope, as `name` or `namespace/name`.
        pub scope_ref: Reference,
    }

    /// Gives a Role to subjects at a place or, with `deny`, refuses it to them.
    pub struct RoleBindingSpec {
        pub description: Option<String>,
        pub display_name: Option<String>,
        pub icon: Option<String>,
        /// A Role, as `name` or `namespace/name`.
        pub role: Reference,
        pub subjects: Subjects,
        /// Those among `subjects` whom the binding passes over.
        pub except: Option<Box<Subjects>>,
        /// `/`, `/<boundary>` or `/<boundary>/<group>`.
        #[serde(default)]
        pub scope: ScopePath,
        pub constraint: Option<Box<Constraint>>,
        pub expires_at: Option<Timestamp>,
        /// A deny beats every allow.
        pub deny: bool,
    }

    /// Narrows every rule of the Role.
    pub struct Constraint {
        pub resource: Option<ScopeRef>,
        pub target: Option<ScopeRef>,
    }

    /// Lets the eligible ask for a Role for a limited time.
    pub struct AccessPolicySpec {
        pub description: Option<String>,
        pub role: Reference,
        #[serde(default)]
        pub scope: ScopePath,
        pub constraint: Option<Box<Constraint>>,
        pub eligible: Subjects,
        /// Omitted: a request is active at once, and is announced.
        pub approvers: Option<Subjects>,
        /// How many different approvers must agree. The default is one.
        pub approvals: Option<NonZeroU8>,
        pub max_duration: Duration,
    }

    #[derive(Default)]
    pub struct Subjects {
        /// E-mail addresses, `<provider>:<username>`, `<provider>:*`, or `*` alone for all people.
        pub people: Vec<People>,
        pub teams: Vec<Name>,
        pub services: Vec<Name>,
        pub playbooks: Vec<Automations>,
        pub notifications: Vec<Automations>,
        pub scrapers: Vec<Automations>,
        pub canaries: Vec<Automations>,
        pub topologies: Vec<Automations>,
        pub plugins: Vec<Automations>,
    }

    /// An omitted field, or `*`, matches any.
    pub struct Automations {
        pub namespace: Option<Pattern>,
        pub name: Option<Pattern>,
    }
}

impl Automations {
    fn parts(&self) -> [&Pattern; 2] {
        [&self.namespace, &self.name].map(|part| part.as_ref().unwrap_or(&Pattern::Any))
    }

    pub(crate) fn is_open_ended(&self) -> bool {
        self.parts().contains(&&Pattern::Any)
    }
}

impl Subjects {
    pub(crate) fn automations(&self) -> impl Iterator<Item = (AutomationKind, &Automations)> {
        use AutomationKind::*;
        [
            (Playbook, &self.playbooks),
            (Notification, &self.notifications),
            (Scraper, &self.scrapers),
            (Canary, &self.canaries),
            (Topology, &self.topologies),
            (Plugin, &self.plugins),
        ]
        .into_iter()
        .flat_map(|(kind, list)| list.iter().map(move |selected| (kind, selected)))
    }

    /// Every entry, spelled as the ID that it selects, with `*` for an open part.
    pub fn ids(&self) -> impl Iterator<Item = String> {
        let people = self.people.iter().map(People::to_string);
        let teams = self.teams.iter().map(|team| format!("team:{team}"));
        let services = self.services.iter().map(|service| format!("service:{service}"));
        let automations = self.automations().map(|(kind, selected)| {
            let [namespace, name] = selected.parts();
            format!("{kind}:{namespace}/{name}")
        });
        people.chain(teams).chain(services).chain(automations)
    }

    fn check(&self, field: &str, problems: &mut Vec<Problem>) {
        if self.people.len() > 1 && self.people.contains(&People::Everyone) {
            problems.push(Invalid::new("\"*\" must be the only entry of `people`").at(format!("{field}.people")));
        }
        for part in self.automations().flat_map(|(_, selected)| selected.parts()) {
            let text = part.to_string();
            if *part != Pattern::Any && text.parse::<Name>().is_err() {
                let invalid = Invalid::new(format!("{text:?} cannot select automation"));
                problems.push(invalid.hint("write an exact name or \"*\"").at(field));
            }
        }
    }
}

impl Check for RoleSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.rules, "spec.rules", problems);
        let mut names = HashSet::new();
        for (index, rule) in self.rules.iter().enumerate() {
            let mut report = |message: String| problems.push(Invalid::new(message).at(format!("spec.rules[{index}]")));
            let name = &rule.name;
            if !names.insert(name) {
                report(format!("two rules are named {name:?}"));
            }
            if rule.action.is_some() && !rule.actions.is_empty() {
                report(format!("rule {name:?} has both `action` and `actions`"));
            }
            if rule.action.is_none() && rule.actions.is_empty() && rule.data_actions.is_empty() {
                report(format!("rule {name:?} has no `action`, `actions` or `dataActions`"));
            }
        }
    }
}

impl Check for RoleBindingSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        self.subjects.check("spec.subjects", problems);
        self.except.iter().for_each(|except| except.check("spec.except", problems));
    }
}

impl Check for AccessPolicySpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        self.eligible.check("spec.eligible", problems);
        match &self.approvers {
            Some(approvers) => approvers.check("spec.approvers", problems),
            None if self.approvals.is_some() => problems.push(
                Invalid::new("`approvals` is set, but there are no `approvers`")
                    .hint("name the approvers, or remove `approvals` to let requests activate at once")
                    .at("spec.approvals"),
            ),
            None => {}
        }
    }
}

impl AccessPolicySpec {
    pub fn approvals_needed(&self) -> usize {
        self.approvers.as_ref().map_or(0, |_| self.approvals.map_or(1, |count| count.get().into()))
    }
}
