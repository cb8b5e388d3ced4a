-- One schema for SQLite and PostgreSQL. Times are milliseconds since 1970.

-- Each change to the ledger. Two writers cannot both insert the next number, which is what orders them.
CREATE TABLE revisions (
    revision BIGINT PRIMARY KEY,
    time BIGINT NOT NULL,
    author TEXT NOT NULL,
    summary TEXT NOT NULL
);

-- Everything that a decision depends on. A row holds from revision `since` to just before `until`.
CREATE TABLE records (
    name TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT,
    body TEXT NOT NULL,
    PRIMARY KEY (name, since)
);
CREATE INDEX records_since ON records (since);
CREATE INDEX records_until ON records (until) WHERE until IS NOT NULL;

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    sealed TEXT NOT NULL
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    principal TEXT NOT NULL,
    expires BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX tokens_principal ON tokens (principal);

-- What replicas tell each other and nobody keeps: sign-ins under way, cluster status, leases.
CREATE TABLE notes (
    name TEXT PRIMARY KEY,
    expires BIGINT NOT NULL,
    body TEXT NOT NULL
);

-- The columns between `id` and `body` repeat fields of the body, for filters.
CREATE TABLE audit (
    id {rowid} PRIMARY KEY,
    time BIGINT NOT NULL,
    principal TEXT NOT NULL,
    cluster TEXT NOT NULL,
    action TEXT NOT NULL,
    outcome TEXT NOT NULL,
    body TEXT NOT NULL,
    mac TEXT NOT NULL
);
CREATE INDEX audit_time ON audit (time);

-- One row: both ends of the audit chain, signed. Writers lock it.
CREATE TABLE audit_ends (
    id BIGINT PRIMARY KEY,
    body TEXT NOT NULL
);

-- The catalogue. An item is filed under each of its facets, so that a search reads only what might match.
CREATE TABLE items (
    item TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
CREATE TABLE facets (
    facet TEXT NOT NULL,
    item TEXT NOT NULL,
    PRIMARY KEY (facet, item)
);
CREATE INDEX facets_item ON facets (item);

-- Playbook runs, deliveries and schedules.
CREATE TABLE tasks (
    name TEXT PRIMARY KEY,
    queue TEXT NOT NULL,
    time BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX tasks_queue ON tasks (queue, time);
