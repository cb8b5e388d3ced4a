//! The answer to a request, in a form that costs nothing to make or to copy.

use super::directory::SubjectId;

/// Whether a request is allowed, and why. [`Policy::reason`](crate::Policy::reason) puts it into words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// This allowing binding matches, and nothing overrides it. Every other verdict is a refusal.
    Allowed(Match),
    /// This denying binding matches. It makes no difference whether an allowing one does too.
    Denied(Match),
    /// No allowing binding matches, or the principal's limit does not allow it.
    NotGranted,
    /// The principal is locked, so no binding was looked at.
    Locked,
    /// The playbook action is allowed, but `read` on its target is not.
    TargetUnreadable,
}

impl Verdict {
    /// Whether the request may go ahead.
    pub fn is_allowed(self) -> bool {
        matches!(self, Self::Allowed(_))
    }

    /// The allow or the deny that decided the request, if a binding did.
    pub fn deciding(self) -> Option<Match> {
        match self {
            Self::Allowed(found) | Self::Denied(found) => Some(found),
            Self::NotGranted | Self::Locked | Self::TargetUnreadable => None,
        }
    }
}

/// A rule of a binding that matches a request, and the subject through which it does.
///
/// It holds positions in the policy that gave it, and means nothing to any other. Pass it to that policy's
/// [`binding`](crate::Policy::binding) to get the binding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match {
    /// A position in `Policy::bindings`.
    pub(crate) binding: u32,
    /// A position in the rules of the binding's Role.
    pub(crate) rule: u32,
    pub(crate) subject: SubjectId,
}
