//! The part of a list across all namespaces that a person may see, when that is not all of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use keelward_kubernetes::masking::Form;
use keelward_policy::{
    Kubernetes, Match, Names, Request,
    rbac::Namespaces,
    syntax::{Pattern, Principal, PrincipalKind},
};

use super::routed::Routed;
use crate::{DataAction, Operation, Right};

/// What a person may see of one kind of object. It has at least one namespace.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Portion {
    /// Each namespace in which they may see any.
    pub namespaces: BTreeMap<String, Shown>,
    /// What one of their allows gives in all namespaces at once, before denies. One request can then serve every
    /// namespace that is shown in just that way.
    pub everywhere: Option<Shown>,
}

/// What is shown of one namespace.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shown {
    /// The names of the objects.
    pub names: Names,
    /// Whether they are Secrets whose values the person may not see.
    pub is_masked: bool,
}

impl Operation {
    /// Whether a person is asking for themselves. A program would take a part of a list for the whole, and so would
    /// Helm, or the API, on a person's behalf.
    pub fn is_by_person(&self) -> bool {
        self.caller().is_ok_and(|caller| {
            let is_relayed = caller.acting_for.is_some() || caller.job.is_some() || caller.request_id.is_some();
            caller.principal.kind() == PrincipalKind::Person && !is_relayed
        })
    }
}

impl Routed<'_> {
    /// Whether the request lists or watches the objects of every namespace.
    pub fn spans_namespaces(&self) -> bool {
        self.attributes.namespace.is_none() && self.class().is_namespaced() && self.lists()
    }

    fn lists(&self) -> bool {
        matches!(&*self.attributes.verb, "list" | "watch") && self.attributes.subresource().is_empty()
    }

    /// Whether the principal may have all of what the request asks for, in this form.
    pub fn is_wholly_allowed(&self, principal: &Principal, form: Form) -> bool {
        self.maskings(form)
            .iter()
            .any(|is_masked| self.state.allows(principal, self.right_to_list(*is_masked, self.place())))
    }

    /// What the principal may see of a request that [spans namespaces](Routed::spans_namespaces), if anything.
    pub fn portion(&self, principal: &Principal, form: Form, namespaces: &Namespaces) -> Option<Portion> {
        let now = Timestamp::now();
        let patterns = self.state.policy.name_patterns(principal, now);

        let mut portion = Portion { namespaces: BTreeMap::new(), everywhere: None };
        for (name, labels) in namespaces {
            if self.reveals_secrets() && self.cluster.withholds_secrets_of(name) {
                continue;
            }
            let place = Kubernetes { namespace: Some(name), namespace_labels: Some(labels), ..self.place() };
            let mut best = None;
            for &is_masked in self.maskings(form) {
                if let Some((names, _)) = self.allowed_names(principal, is_masked, place, &patterns, now) {
                    let is_whole = names == Names::ALL;
                    best = Some(Shown { names, is_masked });
                    if is_whole {
                        break;
                    }
                }
            }
            if let Some(shown) = best {
                portion.namespaces.insert(name.clone(), shown);
            }
        }
        if portion.namespaces.is_empty() {
            return None;
        }

        let mut maskings = self.maskings(form).iter().copied();
        let is_masked = maskings.find(|is_masked| self.allow_of_some(principal, *is_masked).is_some());
        portion.everywhere = is_masked.map(|is_masked| Shown { names: Names::ALL, is_masked });
        Some(portion)
    }

    /// An allow that gives the principal some of the objects of a list or a watch. In all namespaces at once it must
    /// give them all, but for denies.
    pub fn allow_of_some(&self, principal: &Principal, is_masked: bool) -> Option<Match> {
        let policy = &self.state.policy;
        let now = Timestamp::now();
        if !self.lists() || (is_masked && !self.reveals_secrets()) || policy.is_locked(principal) {
            return None;
        }
        if self.spans_namespaces() {
            return policy
                .matching_allows(&self.request_to_list(principal, is_masked, self.place())?, now)
                .into_iter()
                .min();
        }
        let patterns = policy.name_patterns(principal, now);
        let (_, allow) = self.allowed_names(principal, is_masked, self.place(), &patterns, now)?;
        Some(allow)
    }

    /// The right to list the objects at a place, whole or masked.
    pub(crate) fn right_to_list<'p>(&self, is_masked: bool, place: Kubernetes<'p>) -> Right<'p> {
        if is_masked { Right::Data(DataAction::ReadSecretMetadata, place) } else { self.right_at(place) }
    }

    fn request_to_list<'p>(
        &self,
        principal: &'p Principal,
        is_masked: bool,
        place: Kubernetes<'p>,
    ) -> Option<Request<'p>> {
        self.right_to_list(is_masked, place).request(self.state.policy.catalogue(), principal).ok()
    }

    fn allowed_names(
        &self,
        principal: &Principal,
        is_masked: bool,
        place: Kubernetes,
        patterns: &[&Pattern],
        now: Timestamp,
    ) -> Option<(Names, Match)> {
        self.state.policy.allowed_names(&self.request_to_list(principal, is_masked, place)?, patterns, now)
    }

    /// Whether the objects may be served whole, masked, or either way. The better way comes first.
    fn maskings(&self, form: Form) -> &'static [bool] {
        if !self.reveals_secrets() {
            return &[false];
        }
        match form {
            Form::Whole => &[false],
            Form::Masked => &[true],
            Form::Summary | Form::Description => &[false, true],
        }
    }
}
