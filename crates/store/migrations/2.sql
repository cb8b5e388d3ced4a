-- The audit records of each revision, until a writer has moved them into the chain. A commit to the ledger therefore
-- never waits for the lock on `audit_ends`.
CREATE TABLE audit_outbox (
    revision BIGINT PRIMARY KEY,
    body TEXT NOT NULL,
    mac TEXT NOT NULL
);

-- Each index ends with the ID, so that a search reads its matches in order and stops at its limit.
DROP INDEX audit_time;
CREATE INDEX audit_time ON audit (time, id);
CREATE INDEX audit_principal ON audit (principal, id);
CREATE INDEX audit_cluster ON audit (cluster, id) WHERE cluster <> '';
CREATE INDEX audit_namespace ON audit (({namespace}), id) WHERE {namespace} IS NOT NULL;
CREATE INDEX audit_name ON audit (({name}), id) WHERE {name} IS NOT NULL;
