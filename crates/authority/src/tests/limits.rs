//! Repeated refusals, and the size of what is stored.

use std::sync::Arc;

use keelward_policy::{
    load::MAX_OBJECTS,
    object::{Key, Kind},
};

use super::{ADMIN, STRANGER, authority};
use crate::{Records, actions::ReadAudit, draft::check_size};

#[test]
fn the_same_refusal_is_recorded_five_times_and_then_counted() {
    let test = authority();
    let read_as = |who| ReadAudit::permit(&test.operation(who), &test.state()).is_ok();
    for _ in 0..20 {
        assert!(!read_as(STRANGER) && read_as(ADMIN));
        // A new revision does not make it another refusal.
        test.overwrite(|_| {});
    }
    test.authority.record_folded_refusals();
    let records = test.audit.take();
    let counts =
        |who| records.iter().filter(|record| record.principal == who).map(|record| record.count).collect::<Vec<_>>();
    assert_eq!(counts(STRANGER), [None, None, None, None, None, Some(15)]);
    assert_eq!(counts(ADMIN), [None; 20]);
}

#[test]
fn the_stored_policy_may_not_grow_past_the_limit_and_may_shrink_towards_it() {
    let team = authority().state().records.of_kind(Kind::Team).next().cloned().unwrap();
    let with_teams = |count: usize| {
        let key = |number| Key::new(Kind::Team, None, format!("t{number}").parse().unwrap());
        let objects =
            (0..count).map(|number| (key(number), Arc::clone(&team))).collect::<std::collections::BTreeMap<_, _>>();
        Records { objects: objects.into(), ..Records::default() }
    };
    let (at_limit, over) = (with_teams(MAX_OBJECTS), with_teams(MAX_OBJECTS + 1));
    let refusal = check_size(&at_limit, &over).unwrap_err();
    assert_eq!(refusal.to_string(), "the stored policy would be over the limit of 200000 objects");
    assert!(check_size(&over, &over).is_ok());
}
