//! Turning the users and groups of an RBAC binding into people and Teams.

use std::collections::BTreeSet;

use keelward_policy::{
    object::Kind,
    rbac::{Id, Subject},
    syntax::{People, Principal},
};
use serde::Serialize;
use serde_json::json;

use super::{importer::Importer, text::valid_name};
use crate::{subjects::is_system, titles::binding_title};

/// The `subjects` of a RoleBinding in the draft.
#[derive(Default, Serialize)]
pub(super) struct DraftSubjects {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    people: Vec<Principal>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    teams: Vec<String>,
}

impl DraftSubjects {
    /// Whether none of the binding's subjects could be carried over.
    pub fn is_empty(&self) -> bool {
        self.people.is_empty() && self.teams.is_empty()
    }
}

impl Importer<'_> {
    /// Carries over the subjects that stand for people, and adds a Team for each group. System components and
    /// `system:masters` are passed over in silence. Any other subject that is left out gets a note.
    pub(super) fn import_subjects(&mut self, binding: &Id, subjects: &BTreeSet<Subject>) -> DraftSubjects {
        let mut imported = DraftSubjects::default();
        for subject in subjects {
            if is_system(subject) || matches!(subject, Subject::Group(name) if name == "system:masters") {
                continue;
            }
            match subject {
                Subject::User(name) => match self.person(name) {
                    Some(person) => imported.people.push(person),
                    None => self.note_left_out(binding, subject, "its name is no e-mail address; see --user-prefix"),
                },
                Subject::Group(name) if name.starts_with("system:") => {
                    let reason = "it takes in machines or strangers; for all people, write people: [\"*\"]";
                    self.note_left_out(binding, subject, reason);
                }
                Subject::Group(name) => imported.teams.push(self.add_team(name)),
                Subject::ServiceAccount(..) => self.note_left_out(binding, subject, "workloads keep their own RBAC"),
            }
        }
        imported
    }

    /// The one person whom a user name stands for. A user who is called `*` must not become everyone.
    fn person(&self, user: &str) -> Option<Principal> {
        if user.starts_with("system:") {
            return None;
        }
        let unprefixed = user.strip_prefix(self.options.user_prefix.as_str())?;
        match unprefixed.parse::<People>() {
            Ok(People::One(person)) => Some(person),
            _ => None,
        }
    }

    /// Adds an empty Team for the group, and returns its name.
    fn add_team(&mut self, group: &str) -> String {
        let team = match group.strip_prefix(self.options.group_prefix.as_str()) {
            // The team `admins` is bound to everything already, and a group without the prefix is not its namesake
            // with the prefix. Both get a name of their own.
            Some("admins") | None => valid_name(&format!("{group} (group)")),
            Some(unprefixed) => valid_name(unprefixed),
        };
        let description = format!("The group {group}. Map it in an IdentityProvider, or list its members");
        self.draft.add(Kind::Team, &team, json!({"description": description}));
        team
    }

    fn note_left_out(&mut self, binding: &Id, subject: &Subject, reason: &str) {
        self.draft.note(&binding_title(binding), &format!("left out {subject}: {reason}"));
    }
}
