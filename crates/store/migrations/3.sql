CREATE INDEX audit_access_request ON audit (({accessRequest}), id) WHERE {accessRequest} IS NOT NULL;
