//! The rules, each with a caller whom it refuses and one whom it allows.

mod agents;
mod changes;
mod ledger;
mod limits;
mod permits;

use crate::{audit::Outcome, testing::TestAuthority};

const ADMIN: &str = "boss@x.example";
const READER: &str = "ana@x.example";
const STRANGER: &str = "nobody@x.example";

/// Ana reads everything, and may ask Bo for more.
const POLICY: &str = "
{apiVersion: keelward.dev/v1, kind: Team, metadata: {name: admins}, spec: {members: [boss@x.example]}}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: ana-reads}
spec: {role: keelward-builtin/reader, subjects: {people: [ana@x.example]}}
---
apiVersion: keelward.dev/v1
kind: AccessPolicy
metadata: {name: more}
spec:
  role: keelward-builtin/contributor
  eligible: {people: [ana@x.example]}
  approvers: {people: [ana@x.example, bo@x.example]}
  maxDuration: 1h
";

fn authority() -> TestAuthority {
    TestAuthority::new(POLICY)
}

/// Who, what and how it went, for each record since this was last called.
fn recorded(test: &TestAuthority) -> Vec<(String, String, Outcome)> {
    test.audit.take().into_iter().map(|record| (record.principal, record.action, record.outcome)).collect()
}
