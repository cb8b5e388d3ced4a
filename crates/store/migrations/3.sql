CREATE INDEX audit_access_request ON audit (({accessRequest}), id) WHERE {accessRequest} IS NOT NULL;

-- How far each reader of the audit log has come, as the ID of a record.
CREATE TABLE cursors (
    name TEXT PRIMARY KEY,
    position BIGINT NOT NULL
);
