//! Choosing the actions that stand for a role's rules.

use itertools::Itertools;
use keelward_policy::catalogue::{Action, Catalogue};

use super::{coverage::Coverage, text::short_list};

/// The actions that a role is given on the objects of one name, or on all objects.
pub(super) struct Selection<'a> {
    /// The actions, ordered by name.
    pub actions: Vec<&'a Action>,
    /// Where those give less or more than the rules did.
    pub notes: Vec<String>,
}

impl<'a> Selection<'a> {
    /// Selects the actions that the rules hold whole and, with `round_up`, those that they hold in part.
    pub fn new(catalogue: &'a Catalogue, coverage: &Coverage, round_up: bool) -> Self {
        let touched = catalogue.iter().map(|(_, action)| action).filter(|action| coverage.touches(action));
        let (whole, partial): (Vec<&Action>, Vec<&Action>) =
            touched.partition(|action| coverage.lacking(action).is_empty());

        let mut selection = Self { actions: whole, notes: Vec::new() };
        if coverage.name.is_some() && !round_up {
            selection.leave_out_proxies();
        }
        selection.note_ephemeral_containers(coverage);
        selection.settle_partial_actions(partial, coverage, round_up);
        selection.leave_out_secret_changes_without_reveal();

        selection.actions.sort_by(|a, b| a.name.cmp(&b.name));
        selection
    }

    /// To RBAC, `web` and `web:9090` are two names. To Keelward they are one object, so a proxy to it would give more.
    fn leave_out_proxies(&mut self) {
        for action in self.actions.extract_if(.., |action| action.name.ends_with("/proxy")) {
            self.notes.push(format!("left out {}, which would open every port, unless you --round-up", action.name));
        }
    }

    fn note_ephemeral_containers(&mut self, coverage: &Coverage) {
        if self.actions.iter().any(|action| coverage.gains_ephemeral_containers(action)) {
            let note = "k8s/pods/exec also allows `kubectl debug`; the role can already run, change and enter pods";
            self.notes.push(note.to_owned());
        }
    }

    /// Leaves out or rounds up the actions of which the role holds only some parts.
    fn settle_partial_actions(&mut self, partial: Vec<&'a Action>, coverage: &Coverage, round_up: bool) {
        let (only_read, roundable): (Vec<&Action>, Vec<&Action>) =
            partial.into_iter().partition(|action| coverage.would_gain_writes(action));

        if !only_read.is_empty() {
            let names = short_list(only_read.iter().map(|action| &action.name));
            self.notes.push(format!("left out the reading parts of {names}, since each would also allow changes"));
        }
        if roundable.is_empty() {
            return;
        }

        let described = short_list(roundable.iter().map(|action| {
            let lacking = coverage.lacking(action).iter().join(", ");
            format!("{} (lacks {lacking})", action.name)
        }));
        if round_up {
            self.notes.push(format!("rounded up to {described}"));
            self.actions.extend(roundable);
        } else {
            self.notes.push(format!("left out, unless you --round-up, its parts of {described}"));
        }
    }

    /// Kubernetes can answer a change to a Secret with its value, so Keelward gives changes only with `reveal`.
    fn leave_out_secret_changes_without_reveal(&mut self) {
        if self.actions.iter().any(|action| action.name == "k8s/secrets/reveal") {
            return;
        }
        let count_before = self.actions.len();
        self.actions.retain(|action| !action.name.starts_with("k8s/secrets/"));
        if self.actions.len() < count_before {
            self.notes.push("left out changing Secrets, which Keelward gives only with k8s/secrets/reveal".to_owned());
        }
    }
}
