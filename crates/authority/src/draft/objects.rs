//! Changing the written policy.

use std::sync::Arc;

use itertools::Itertools;
use keelward_policy::{
    Invalid, Item, Problem,
    load::{MAX_BYTES, MAX_OBJECTS},
    object::{Key, Kind, Object, Objects},
    review::Change,
    syntax::{Name, ScopePath},
};

use super::{commit::SecretName, staging::Draft};
use crate::{
    Error, Permit, Records, Result, Right, Settings, State, SystemJob, Verb,
    actions::ReviewAccess,
    judge::{Allowance, Entry},
};

/// The set of the objects that come from the policy cluster.
pub const FOLLOWED_SET: &str = "policy-cluster";

impl Settings {
    /// The cluster that a set's objects are followed from, if they are.
    pub fn followed_from(&self, set: Option<&Name>) -> Option<&str> {
        match set {
            Some(set) if set.as_str() == FOLLOWED_SET => self.policy_cluster.as_deref(),
            _ => None,
        }
    }
}

impl Draft<'_> {
    /// Creates or replaces an object, which takes `create` or `update` on it.
    ///
    /// The object holds only marks of its credentials. `new_credentials` has the value of each that is new, after the
    /// name of its field. `joins_set` is a set that the object is not in yet.
    pub fn put_object(
        &mut self,
        object: Arc<Object>,
        new_credentials: Vec<(String, String)>,
        joins_set: Option<&Name>,
    ) -> Result<()> {
        let key = object.key.clone();
        let old = self.base.records.objects.get(&key).cloned();
        // An update must be allowed both where the object is and where it is going.
        if let Some(old) = &old
            && old.as_item() != object.as_item()
        {
            let allowance = self.judge_object(Verb::Update, &key, &old.as_item(), joins_set)?;
            self.edit(allowance, "");
        }
        let verb = if old.is_some() { Verb::Update } else { Verb::Create };
        let item = object.as_item();
        let allowance = self
            .judge_object(verb, &key, &item, joins_set)
            .map_err(|error| error.reworded(|why| why + &self.note_on_place(verb, &item)))?;
        if let Some(set) = joins_set
            && let Some(other) = self.base.records.sets.get(&key)
        {
            let invalid = Invalid::new(format!("it belongs to the set {other}, so {set} cannot take it"));
            return Err(Error::Policy(vec![Problem::from(invalid.hint("prune it from its set first")).of(&key)]));
        }

        let kept_secrets = secrets_of(&object);
        for secret in old.as_deref().map(secrets_of).unwrap_or_default() {
            if !kept_secrets.contains(&secret) {
                self.set_secret(secret, None);
            }
        }
        for (field, value) in new_credentials {
            self.set_secret(SecretName::Credential(key.clone(), field), Some(value.into()));
        }

        let now = self.now;
        self.has_unchecked_objects = true;
        let records = self.edit(allowance, "");
        // A notification is told only of what happens after this.
        if old.is_none()
            && key.kind == Kind::Notification
            && let Some(itself) = key.principal()
        {
            records.cut_off(&itself, now);
        }
        if let Some(set) = joins_set {
            records.sets.insert(key.clone(), set.clone());
        }
        records.objects.insert(key, object);
        Ok(())
    }

    /// Removes an object, which takes `delete` on it.
    pub fn remove_object(&mut self, key: &Key) -> Result<()> {
        let allowance = self.judge_object(Verb::Delete, key, &self.base.item(key), None)?;
        if key.is_builtin() && !self.base.records.objects.contains_key(key) {
            return Err(Error::bad_input("built-in objects are read-only"));
        }
        for secret in secrets_of(self.base.find_object(key)?) {
            self.set_secret(secret, None);
        }

        let now = self.now;
        self.has_unchecked_objects = true;
        let records = self.edit(allowance, "");
        records.objects.remove(key);
        records.sets.remove(key);
        // Its tokens go with it, and do not come back with a namesake.
        if let Some(principal) = key.principal() {
            records.cut_off(&principal, now);
        }
        Ok(())
    }

    /// Applies the rules for the policy as a whole, and returns the changes to it: nobody grants what they do not
    /// hold, and the result has no new error. [`Draft::finish`] does this if nobody has.
    pub fn check_policy(&mut self) -> Result<Vec<Change>> {
        check_size(&self.base.records, &self.records)?;
        let next = self.preview();
        let before = &self.base.policy;
        let changes = before.changes_to(&next.policy);
        // Whoever can write the followed objects writes the policy, so there the cluster's own RBAC is the check.
        if !self.operation.is_job(&SystemJob::PolicyFollower) {
            let author = self.operation.principal()?;
            for change in &changes {
                if let Err(problem) = before.check_grant(&next.policy, change, author, self.now) {
                    let why = format!("{}: {}", change.key, problem.message);
                    return Err(self.judge().refuse_right(Right::Item(verb_of(change), &change.key.as_item()), why));
                }
            }
        }
        let objections = before.objections_to(&next.policy, self.now);
        if !objections.is_empty() {
            return Err(Error::Policy(objections));
        }
        self.has_unchecked_objects = false;
        Ok(changes)
    }

    /// What to add to the refusal of a binding that is refused for its path. That path is the author's own word, so
    /// naming it tells them nothing of what is stored.
    fn note_on_place(&self, verb: Verb, item: &Item) -> String {
        let (Some(refused), Ok(author)) = (&item.scope, self.operation.principal()) else { return String::new() };
        let allowed = self.base.paths_allowing(author, verb, item);
        if allowed.is_empty() || allowed.iter().any(|path| path.contains(refused)) {
            return String::new();
        }
        let is_outermost = |path: &&&ScopePath| !allowed.iter().any(|other| other != *path && other.contains(path));
        let own = allowed.iter().filter(is_outermost).join(", ");
        format!(". Its scope is {refused}, and yours must be at or below one of: {own}")
    }

    /// The follower may write any object. A caller needs the right, and may not touch what is followed.
    fn judge_object(&self, verb: Verb, key: &Key, item: &Item, joins_set: Option<&Name>) -> Result<Allowance> {
        let judge = self.judge();
        if self.operation.is_job(&SystemJob::PolicyFollower) {
            let action = format!("platform/{}/{verb}", key.kind.resource_type());
            return judge.by_rule(Entry::new(&action).named(&key.reference().to_string()));
        }
        let allowance = judge.by_policy(Right::Item(verb, item))?;
        let settings = self.operation.authority().settings();
        let own_set = self.base.records.sets.get(key);
        if let Some(cluster) = settings.followed_from(own_set).or(settings.followed_from(joins_set)) {
            let why = format!("{key} is followed from the cluster {cluster}, and is read-only here");
            return Err(judge.refuse_right(Right::Item(verb, item), why));
        }
        if settings.audit_connection.as_ref() == Some(key) && !judge.allows(Right::ReadAudit) {
            let why = format!("the audit log is sent to {key}, so changing it also takes platform/audit/read");
            return Err(judge.refuse_right(Right::Item(verb, item), why));
        }
        Ok(allowance)
    }
}

impl Permit<ReviewAccess> {
    /// The state that an edit of the policy objects would lead to, whoever made it.
    pub fn imagine(&self, base: &crate::Snapshot, edit: impl FnOnce(&mut Objects)) -> Arc<State> {
        let mut draft = Draft::new(self.operation(), base.clone());
        edit(&mut draft.records_mut().objects);
        draft.preview()
    }
}

fn verb_of(change: &Change) -> Verb {
    match (&change.before, &change.after) {
        (None, _) => Verb::Create,
        (Some(_), Some(_)) => Verb::Update,
        (Some(_), None) => Verb::Delete,
    }
}

fn secrets_of(object: &Object) -> Vec<SecretName> {
    if !object.key.kind.holds_credentials() {
        return Vec::new();
    }
    let fields = object.spec.credentials_by_field().into_keys();
    fields.map(|field| SecretName::Credential(object.key.clone(), field)).collect()
}

/// What is stored has the limits of one input, so that it can always be exported and applied again. A policy that is
/// over them already may still shrink.
pub(crate) fn check_size(before: &Records, after: &Records) -> Result<()> {
    let over = |limit: String| Err(Error::bad_input(format!("the stored policy would be over the limit of {limit}")));
    if after.objects.len() > MAX_OBJECTS.max(before.objects.len()) {
        return over(format!("{MAX_OBJECTS} objects"));
    }
    let size = size_as_stored(after)?;
    if size > MAX_BYTES && size > size_as_stored(before)? {
        return over(format!("{} MiB", MAX_BYTES >> 20));
    }
    Ok(())
}

fn size_as_stored(records: &Records) -> Result<usize> {
    records.objects.values().map(|object| Ok(serde_json::to_vec(object).map_err(Error::internal)?.len())).sum()
}
