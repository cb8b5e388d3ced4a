"""A long audit log, written with SQL. Its rows are a second apart and end now. Their chain does not verify."""

import time
from dataclasses import dataclass

from ..measure import timed
from .databases import Database, Postgres

# Only the oldest rows have these values, so a search that reads from the newest finds them last.
RARE_ROWS = 10
RARE = {"principal": "rare@acme.example", "cluster": "rare-cluster", "namespace": "rare-namespace", "name": "rare-name"}
COMMON = {
    "principal": "'person-' || (n % 5000) || '@acme.example'",
    "cluster": "'cluster-' || (n % 100)",
    "namespace": "'ns-' || (n % 1000)",
    "name": "'web-' || (n % 50000)",
}


@dataclass(frozen=True)
class Dialect:
    numbers: str
    json_object: str
    timestamp: str
    columns: str
    indexes: str


SQLITE = Dialect(
    numbers="WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {rows}) SELECT n FROM up",
    json_object="json_object({})",
    timestamp="strftime('%Y-%m-%dT%H:%M:%SZ', seconds, 'unixepoch')",
    columns="SELECT name FROM pragma_table_info('audit')",
    indexes="SELECT name, replace(sql, char(10), ' ') FROM sqlite_schema WHERE tbl_name = 'audit' AND type = 'index'",
)
POSTGRES = Dialect(
    numbers="SELECT generate_series(1::bigint, {rows}) AS n",
    # The server writes no spaces between the parts of an object, and PostgreSQL's indexes rely on that.
    json_object="json_strip_nulls(json_build_object({}))::text",
    timestamp="to_timestamp(seconds)",
    columns="SELECT column_name FROM information_schema.columns WHERE table_name = 'audit'",
    indexes="""SELECT indexname, replace(indexdef, chr(10), ' ') FROM pg_indexes
        WHERE tablename = 'audit' AND indexname <> 'audit_pkey'""",
)


def _insert(dialect: Dialect, present: list[str], rows: int, start: int) -> str:
    """Fills those of its columns that the table has, so that it serves every version of the schema."""
    searched = {field: f'"{field}"' for field in RARE} | {"action": "'k8s/pods/read'", "outcome": "'allowed'"}
    fields = searched | {
        "time": dialect.timestamp,
        "operation": "'get pods'",
        "resource": "'kubernetes'",
        "binding": "'default/binding-' || (n % 10000)",
        "policyVersion": "1",
        "requestId": "'00000000-0000-4000-8000-' || (100000000000 + n)",
        "credential": "'0123456789abcdef'",
        "client": "'127.0.0.1'",
    }
    body = dialect.json_object.format(", ".join(f"'{field}', {value}" for field, value in fields.items()))
    known = searched | {"id": "n", "time": "seconds * 1000", "body": body, "mac": f"'{'0' * 64}'"}
    columns = {column: value for column, value in known.items() if column in present}

    values = [f"CASE WHEN n <= {RARE_ROWS} THEN '{RARE[field]}' ELSE {COMMON[field]} END AS {field}" for field in RARE]
    numbers = dialect.numbers.format(rows=rows)
    source = f"SELECT n, {start} + n AS seconds, {', '.join(values)} FROM ({numbers}) AS numbers"
    return f"INSERT INTO audit ({', '.join(columns)}) SELECT {', '.join(columns.values())} FROM ({source}) AS source"


@dataclass(frozen=True)
class Log:
    # The time of the newest rare row, in seconds since 1970.
    rare_until: int
    indexing_seconds: float


def replace_log(database: Database, rows: int) -> Log:
    """The servers must be stopped."""
    dialect = POSTGRES if isinstance(database, Postgres) else SQLITE
    start = int(time.time()) - rows
    present = [column for [column] in database.run(dialect.columns)]

    # Building an index at the end is several times quicker than keeping it up.
    indexes = database.run(dialect.indexes)
    for name, _ in indexes:
        database.run(f"DROP INDEX {name}")
    database.run("DELETE FROM audit")
    database.run(_insert(dialect, present, rows, start))
    indexing_seconds = sum(timed(database.run, definition) for _, definition in indexes)

    # The chain's signed head names a row that has gone. A server that finds no signature goes on from the last row.
    database.run("UPDATE audit_ends SET body = '{}'")
    if isinstance(database, Postgres):
        # Autovacuum would otherwise do this in the middle of a measurement.
        database.run("VACUUM ANALYZE audit")
    return Log(start + RARE_ROWS, indexing_seconds)
