//! The mark on a binding that says when some of its subjects must leave it.
//!
//! The projector writes it in the same request as the subjects, so no grant is ever in a cluster without its end. An
//! agent that has lost the server acts on it. Agents of an earlier release read it too, so it is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use keelward_policy::rbac::Subject;
use kube_core::ObjectMeta;
use serde_json::Value;

/// The annotation that holds the mark, and the label by which marked bindings are found.
pub const EXPIRES: &str = "keelward.dev/expires";
/// Stands for every subject of the binding.
const EVERYONE: &str = "*";
/// Kubernetes takes 256 KiB of annotations.
const LONGEST_MARK: usize = 200 << 10;

/// By the time at which they leave, subjects such as `User oidc:ana@acme.example`.
type Departures = BTreeMap<Timestamp, Vec<String>>;

/// The mark for a binding's deadlines. If they are too many to write, all of its subjects leave at the first.
pub fn mark_for(deadlines: &BTreeMap<Subject, Timestamp>) -> String {
    let to_text = |departures: &Departures| serde_json::to_string(departures).expect("a time is written as text");
    let mut departures = Departures::new();
    for (subject, deadline) in deadlines {
        departures.entry(*deadline).or_default().push(subject.to_string());
    }
    let mark = to_text(&departures);
    match departures.into_keys().next() {
        Some(first) if mark.len() > LONGEST_MARK => to_text(&[(first, vec![EVERYONE.into()])].into()),
        _ => mark,
    }
}

/// Puts a mark on a rendered binding.
pub fn put_mark(binding: &mut Value, mark: &str) {
    binding["metadata"]["labels"][EXPIRES] = "true".into();
    binding["metadata"]["annotations"][EXPIRES] = mark.into();
}

/// The mark that an agent would find on a binding.
pub fn mark_on(metadata: &ObjectMeta) -> Option<&str> {
    metadata.labels.as_ref()?.get(EXPIRES)?;
    Some(metadata.annotations.as_ref()?.get(EXPIRES)?)
}

/// When a mark has each of these subjects leave. One that cannot be read has none of them leave.
pub fn deadlines_in<'a>(mark: &str, subjects: &'a BTreeSet<Subject>) -> BTreeMap<&'a Subject, Timestamp> {
    let departures: Departures = serde_json::from_str(mark).unwrap_or_default();
    let mut by_name = BTreeMap::new();
    for (time, names) in &departures {
        by_name.extend(names.iter().map(|name| (name.as_str(), *time)));
    }
    let mut deadlines = BTreeMap::new();
    for subject in subjects {
        if let Some(time) = by_name.get(subject.to_string().as_str()).or(by_name.get(EVERYONE)) {
            deadlines.insert(subject, *time);
        }
    }
    deadlines
}

/// What [`take_out_expired`] found.
#[derive(Debug, Default, PartialEq)]
pub struct Expiry {
    /// The subjects that it took out.
    pub removed: Vec<String>,
    /// When the next must go.
    pub next: Option<Timestamp>,
}

/// Takes the subjects whose time has come out of a binding, as a cluster gives it. It changes nothing else.
pub fn take_out_expired(binding: &mut Value, now: Timestamp) -> serde_json::Result<Expiry> {
    let mark = binding["metadata"]["annotations"][EXPIRES].as_str().unwrap_or_default();
    let departures: Departures = serde_json::from_str(mark)?;
    let due: Vec<&String> = departures.range(..=now).flat_map(|(_, subjects)| subjects).collect();

    let mut expiry = Expiry { removed: Vec::new(), next: departures.keys().copied().find(|time| *time > now) };
    if let Some(Value::Array(subjects)) = binding.get_mut("subjects") {
        subjects.retain(|subject| {
            let field = |name: &str| subject[name].as_str().unwrap_or_default();
            let name = format!("{} {}", field("kind"), field("name"));
            let is_due = due.iter().any(|due| **due == name || *due == EVERYONE);
            if is_due {
                expiry.removed.push(name);
            }
            !is_due
        });
    }
    Ok(expiry)
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn binding(mark: &str) -> Value {
        let subjects = [("User", "ana"), ("Group", "ana"), ("User", "ben")];
        let mut binding = json!({"subjects": subjects.map(|(kind, name)| json!({"kind": kind, "name": name}))});
        put_mark(&mut binding, mark);
        binding
    }

    #[test]
    fn each_subject_leaves_at_its_own_time_and_one_without_a_deadline_stays() {
        let mark = mark_for(&[(Subject::User("ana".into()), at(10)), (Subject::User("ben".into()), at(20))].into());
        // Never change this text: agents that read it stay in clusters.
        assert_eq!(mark, r#"{"1970-01-01T00:00:10Z":["User ana"],"1970-01-01T00:00:20Z":["User ben"]}"#);
        let cases = [(9, vec![], Some(10)), (10, vec!["User ana"], Some(20)), (99, vec!["User ana", "User ben"], None)];
        check_each(cases, |(now, removed, next)| {
            let mut binding = binding(&mark);
            let expiry = take_out_expired(&mut binding, at(now)).unwrap();
            assert_eq!(expiry.removed, removed);
            assert_eq!(expiry.next, next.map(at));
            assert_eq!(binding["subjects"].as_array().unwrap().len(), 3 - removed.len());
        });
    }

    #[test]
    fn too_many_deadlines_end_the_whole_binding_at_the_first() {
        let many = (0..10_000).map(|number| (Subject::User(format!("p{number}")), at(10 + number))).collect();
        let mark = mark_for(&many);
        assert!(mark.len() < 100);
        assert_eq!(take_out_expired(&mut binding(&mark), at(9)).unwrap().removed.len(), 0);
        assert_eq!(take_out_expired(&mut binding(&mark), at(10)).unwrap().removed.len(), 3);
    }
}
