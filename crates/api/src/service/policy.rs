//! Changing the written policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::Itertools;
use keelward_authority::{Ask, Draft, Error, Operation, Permit, Records, Result, State};
use keelward_policy::{
    Invalid, Item, Problem,
    load::{Bundle, Source},
    object::{Key, Kind, Object, Objects, Spec},
    review::Change,
    syntax::Name,
};

use super::{credentials, impact::Impact, review::REVIEW};

/// The set of the objects that come from the policy cluster.
pub(super) const FOLLOWED_SET: &str = "policy-cluster";

pub struct Applied {
    pub impact: Option<Impact>,
    /// The revision that holds the result. After a dry run, the one that it was tried on.
    pub revision: i64,
    pub changes: Vec<Change>,
    pub unchanged: usize,
    pub warnings: Vec<Problem>,
    pub not_in_force: Vec<NotInForce>,
}

/// An object that was applied, and does nothing.
#[derive(serde::Serialize)]
pub struct NotInForce {
    object: String,
    deny: bool,
    reason: String,
}

#[derive(Default)]
pub struct Options {
    pub dry_run: bool,
    /// The set that the objects belong to.
    pub set: Option<Name>,
    /// Removes the set's other objects.
    pub prune: bool,
    /// The sets that deleted objects return to.
    pub former_sets: BTreeMap<Key, Name>,
}

/// Objects to write and keys to remove, all or nothing.
pub(super) struct Edit<'a> {
    pub puts: &'a Objects,
    pub removals: Vec<Key>,
    pub options: &'a Options,
    pub summary: &'a str,
}

pub async fn apply(operation: &Operation, sources: Vec<Source>, options: Options) -> Result<Applied> {
    let _permit = super::permit_member(operation, &*operation.authority().state()?, "policy/apply")?;
    let bundle = tokio::task::block_in_place(|| Bundle::load(sources));
    match (&options.set, bundle.is_whole()) {
        (_, false) => return Err(Error::Policy(bundle.report([]))),
        // Pruning by an empty folder is far more often a wrong path than a wish to delete everything.
        _ if bundle.objects.is_empty() => return Err(Error::bad_input("there are no objects to apply")),
        (None, _) if options.prune => return Err(Error::bad_input("pruning needs the name of a set")),
        _ => {}
    }
    match run(operation, Edit { puts: &bundle.objects, removals: Vec::new(), options: &options, summary: "apply" })
        .await
    {
        Ok(applied) => Ok(Applied { warnings: bundle.report(applied.warnings), ..applied }),
        Err(Error::Policy(problems)) => Err(Error::Policy(bundle.report(problems))),
        Err(other) => Err(other),
    }
}

pub async fn delete(operation: &Operation, key: Key, dry_run: bool) -> Result<Applied> {
    let options = Options { dry_run, ..Options::default() };
    run(operation, Edit { puts: &Objects::new(), removals: vec![key], options: &options, summary: "delete" }).await
}

/// Makes the written policy what it was at `revision`, as a new revision. Locks, grants and tokens stay as they are.
pub async fn roll_back(operation: &Operation, revision: i64, dry_run: bool) -> Result<Applied> {
    let authority = operation.authority();
    let state = authority.state()?;
    let permit = operation.read(&state, Ask::to(REVIEW))?;
    if !(1..=state.revision).contains(&revision) {
        return Err(Error::NotFound(format!("there is no revision {revision}")));
    }
    let Records { objects: mut then, sets: former_sets, .. } = authority.state_at(revision, &permit).await?.records;
    let is_ours = |key: &Key| {
        [&state.records.sets, &former_sets].iter().all(|sets| followed_from(operation, sets.get(key)).is_none())
    };
    then.retain(|key, _| is_ours(key));
    let removals =
        state.records.objects.keys().filter(|key| !then.contains_key(key) && is_ours(key)).cloned().collect();
    let lost = then.extract_if(.., |key, object| !credentials::renew_marks(object, state.records.objects.get(key)));
    let left =
        Invalid::new("it is left as it is: its credentials of that time are gone").hint("apply it with their values");
    let left = lost.map(|(key, _)| Problem::from(left.clone()).of(&key).warning()).collect_vec();
    let (options, summary) =
        (Options { dry_run, former_sets, ..Options::default() }, format!("roll back to {revision}"));
    let applied = run(operation, Edit { puts: &then, removals, options: &options, summary: &summary }).await?;
    Ok(Applied { warnings: [left, applied.warnings].concat(), ..applied })
}

/// The cluster that a set's objects are followed from, if they are.
fn followed_from<'a>(operation: &'a Operation, set: Option<&Name>) -> Option<&'a str> {
    operation
        .authority()
        .settings()
        .policy_cluster
        .as_deref()
        .filter(|_| set.is_some_and(|set| set.as_str() == FOLLOWED_SET))
}

pub(super) async fn run(operation: &Operation, edit: Edit<'_>) -> Result<Applied> {
    let reviewing = operation
        .authority()
        .state()
        .map(|state| operation.allows(&state, Ask::to(REVIEW)).then(|| operation.read(&state, Ask::to(REVIEW))))?;
    let stage =
        |draft: &mut Draft| edit.stage(operation, draft).map(|changes| (draft.base.clone(), draft.preview(), changes));
    let (revision, (before, after, changes)) = if edit.options.dry_run {
        (operation.authority().state()?.revision, operation.rehearse(stage)?)
    } else {
        operation.change(stage).await.map(|(state, staged)| (state.revision, staged))?
    };
    let now = jiff::Timestamp::now();
    let warnings = tokio::task::block_in_place(|| {
        let mut warnings = after.policy.warnings(now, |key| edit.puts.contains_key(key));
        // A change can spoil objects that it does not touch, such as a deny that a new allow leads around.
        if !changes.is_empty() && reviewing.is_some() {
            let others = after.policy.warnings(now, |key| !edit.puts.contains_key(key));
            let warned: BTreeSet<_> = others.iter().filter_map(|warning| warning.object.as_ref()).collect();
            let known = before.policy.warnings(now, |key| warned.contains(key));
            let known: BTreeSet<_> = known.into_iter().map(|known| (known.object, known.message)).collect();
            warnings
                .extend(others.into_iter().filter(|new| !known.contains(&(new.object.clone(), new.message.clone()))));
        }
        warnings
    });
    let unchanged = edit.puts.len() - changes.iter().filter(|change| change.after.is_some()).count();
    let not_in_force = not_in_force(edit.puts, &before, &after, now);
    let impact = reviewing.transpose()?.map(|permit| Impact { operation: operation.clone(), before, after, permit });
    Ok(Applied { revision, changes, unchanged, warnings, not_in_force, impact })
}

/// A binding that has run out since it was first applied has done what it was written for, and is left out.
fn not_in_force(applied: &Objects, before: &State, after: &State, now: jiff::Timestamp) -> Vec<NotInForce> {
    let inert = applied.iter().filter_map(|(key, object)| {
        let reason = if before.records.objects.get(key) == Some(object) {
            after.policy.why_not_in_force(key)
        } else {
            after.policy.why_never_in_force(key, now)
        };
        let deny = matches!(&object.spec, Spec::RoleBinding(binding) if binding.deny);
        Some(NotInForce { object: key.to_string(), deny, reason: reason? })
    });
    inert.collect()
}

impl Edit<'_> {
    fn stage(&self, operation: &Operation, draft: &mut Draft) -> Result<Vec<Change>> {
        let base = draft.base;
        for object in self.puts.values() {
            self.put(operation, draft, object)?;
        }
        let of_set = base.records.sets.iter().filter(|(key, set)| {
            self.options.prune && Some(*set) == self.options.set.as_ref() && !self.puts.contains_key(key)
        });
        for key in self.removals.iter().chain(of_set.map(|(key, _)| key)) {
            let permit = self.permit(operation, draft, "delete", key, &base.item(key))?;
            remove(draft, key, permit)?;
        }

        let (next, now) = (draft.preview(), draft.now);
        let changes = base.policy.changes_to(&next.policy);
        for change in &changes {
            if let Ok(author) = operation.principal()
                && let Err(problem) = base.policy.check_grant(&next.policy, change, author, now)
            {
                let refusal = Error::Refused(format!("{}: {}", change.key, problem.message));
                return Err(operation
                    .refuse(Ask::item(&action(change.verb(), change.key.kind), &change.key.as_item()), refusal));
            }
        }
        let objections = base.policy.objections_to(&next.policy, now);
        if !objections.is_empty() {
            return Err(Error::Policy(objections));
        }
        let listed = changes.iter().take(3).map(|change| format!("{} {}", change.verb(), change.key)).join(", ");
        match changes.len() {
            0 => {}
            1..=3 => draft.summarize(format!("{}: {listed}", self.summary)),
            count => draft.summarize(format!("{}: {listed} and {} more", self.summary, count - 3)),
        }
        Ok(changes)
    }

    /// The follower is no principal, and only it may touch what it follows.
    fn permit(&self, operation: &Operation, draft: &mut Draft, verb: &str, key: &Key, item: &Item) -> Result<Permit> {
        if operation.principal().is_err() {
            return draft.permit(Ask::own(&action(verb, key.kind), &key.reference().to_string()));
        }
        let permit = draft.permit(Ask::item(verb, item))?;
        match followed_from(operation, draft.base.records.sets.get(key))
            .or(followed_from(operation, self.options.set.as_ref()))
        {
            Some(cluster) => Err(operation.refuse(
                Ask::item(verb, item),
                Error::Refused(format!("{key} is followed from the cluster {cluster}, and is read-only here")),
            )),
            None => Ok(permit),
        }
    }

    fn put(&self, operation: &Operation, draft: &mut Draft, object: &Arc<Object>) -> Result<()> {
        let (base, key) = (draft.base, &object.key);
        let (old, old_set) = (base.records.objects.get(key), base.records.sets.get(key));
        // To hear that a credential is unchanged is to have guessed it.
        let verb = if credentials::has_values(object) { "update" } else { "read" };
        let (object, secrets) = credentials::seal(operation, object, old)?;
        let former_set = self.options.former_sets.get(key).filter(|_| old.is_none());
        let joins_set = self.options.set.as_ref().or(former_set).filter(|set| old_set != Some(set));
        // Someone may apply a whole folder of which only a part is theirs, as long as the rest is as it was.
        let may_know = || operation.principal().is_err() || operation.allows(base, Ask::item(verb, &object.as_item()));
        if old == Some(&object) && joins_set.is_none() && may_know() {
            return Ok(());
        }
        // An update must be allowed both where the object is and where it is going.
        if let Some(old) = old.filter(|old| old.as_item() != object.as_item()) {
            let _permit = self.permit(operation, draft, "update", key, &old.as_item())?;
        }
        let permit =
            self.permit(operation, draft, if old.is_some() { "update" } else { "create" }, key, &object.as_item())?;
        if let (Some(set), Some(other)) = (joins_set, old_set) {
            let invalid = Invalid::new(format!("it belongs to the set {other}, so {set} cannot take it"));
            return Err(Error::Policy(vec![Problem::from(invalid.hint("prune it from its set first")).of(key)]));
        }
        let store = operation.authority().store();
        let dropped = old
            .into_iter()
            .flat_map(|old| credentials::rows(old))
            .filter(|row| !credentials::rows(&object).contains(row));
        dropped.for_each(|row| draft.set_secret(row, None, &permit));
        for (row, value) in secrets {
            draft.set_secret(row.clone(), Some(store.seal(&row, &value)?), &permit);
        }
        let (now, records) = (draft.now, draft.records(&permit));
        // A notification is told only of what happens after this.
        records.cutoffs.extend(
            key.principal().filter(|_| old.is_none() && key.kind == Kind::Notification).map(|itself| (itself, now)),
        );
        records.sets.extend(joins_set.map(|set| (key.clone(), set.clone())));
        records.objects.insert(key.clone(), object);
        Ok(())
    }
}

fn action(verb: &str, kind: Kind) -> String {
    format!("platform/{}/{verb}", kind.resource_type())
}

fn remove(draft: &mut Draft, key: &Key, permit: Permit) -> Result<()> {
    let (old, now) = (draft.base.records.objects.get(key), draft.now);

    let Some(old) = old else {
        return Err(if key.is_builtin() {
            Error::bad_input("built-in objects are read-only")
        } else {
            Error::NotFound(format!("{key} does not exist"))
        });
    };
    credentials::rows(old).into_iter().for_each(|row| draft.set_secret(row, None, &permit));
    let records = draft.records(&permit);
    records.objects.remove(key);
    records.sets.remove(key);
    // Its tokens go with it, and do not come back with a namesake.
    records.cutoffs.extend(key.principal().map(|principal| (principal, now)));
    Ok(())
}

/// The objects of a kind that the caller may read.
pub fn readable<'a>(
    operation: &Operation,
    state: &'a State,
    kind: Kind,
    namespace: Option<&Name>,
    name: Option<Name>,
) -> Result<Vec<&'a Arc<Object>>> {
    if let Some(name) = name {
        let key = Key::new(kind, namespace.cloned(), name);
        let object = state.policy.objects().get(&key);
        let _permit = operation.read(state, Ask::item("read", &state.item(&key)))?;
        return object.map(|object| vec![object]).ok_or_else(|| Error::NotFound(format!("{key} does not exist")));
    }

    let objects = state.policy.objects().values().filter(|object| object.key.is_among(kind, namespace));
    let may_read = operation.filter(state, "read", kind.resource_type())?;
    let objects: Vec<_> = objects.filter(|object| may_read(&object.as_item())).collect();
    // Whoever can see none of them, and could not if there were any, is told so and not shown an empty list.
    let (any, action) = (Item::any(kind.resource_type()), action("read", kind));
    let _permit = operation.read(
        state,
        if objects.is_empty() { Ask::item(&action, &any) } else { Ask::own("policy/list", kind.plural()) },
    )?;
    Ok(objects)
}
