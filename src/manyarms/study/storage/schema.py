"""The tables of a stored study, as the steps from each format to the next.

A new study is made by the same steps, so that it cannot differ from one that was upgraded.
docs/storage.md describes the format.
"""

FORMAT = 4
RELATIONS = "study", "events", "snapshot", "closings", "targets", "requests"

FORMAT_1 = [
    "CREATE TABLE {study} (format INTEGER NOT NULL, plan TEXT NOT NULL)",
    """CREATE TABLE {events} (
        number {key} PRIMARY KEY, kind TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
        ticket BIGINT, action TEXT, context TEXT, detail TEXT, value DOUBLE PRECISION)""",
    "CREATE UNIQUE INDEX {closings} ON {events} (ticket) WHERE kind <> 'ask'",
    "CREATE TABLE {snapshot} (number BIGINT NOT NULL, code TEXT NOT NULL, data {bytes} NOT NULL)",
]
_TO_FORMAT_2 = [
    "ALTER TABLE {events} ADD COLUMN tags TEXT",
    "ALTER TABLE {events} ADD COLUMN probability DOUBLE PRECISION",
    "ALTER TABLE {events} ADD COLUMN target BIGINT",
    "ALTER TABLE {events} ADD COLUMN request TEXT",
    "ALTER TABLE {events} ADD COLUMN token BIGINT",
    "CREATE INDEX {targets} ON {events} (target) WHERE target IS NOT NULL",
    "CREATE UNIQUE INDEX {requests} ON {events} (request) WHERE request IS NOT NULL",
]
# Format 3 changed only the plan.
_TO_FORMAT_4 = [
    "ALTER TABLE {events} ADD COLUMN stamp BIGINT",
    "ALTER TABLE {events} ADD COLUMN origin TEXT",
    "ALTER TABLE {events} ADD COLUMN slot INTEGER",
    "ALTER TABLE {events} ADD COLUMN count BIGINT",
    "ALTER TABLE {events} ADD COLUMN squares DOUBLE PRECISION",
    "ALTER TABLE {events} ADD COLUMN sem DOUBLE PRECISION",
    "ALTER TABLE {events} ADD COLUMN metrics TEXT",
    "ALTER TABLE {events} ADD COLUMN vectors {bytes}",
]
POSTGRES_KEYS = [
    "ALTER TABLE {study} ADD PRIMARY KEY (format)",
    "ALTER TABLE {snapshot} ADD PRIMARY KEY (number)",
]
# SQLite cannot add a key to a table that exists.
SQLITE_KEYS = [
    "CREATE TABLE manyarms_unkeyed AS SELECT * FROM {study}",
    "DROP TABLE {study}",
    "CREATE TABLE {study} (format INTEGER NOT NULL PRIMARY KEY, plan TEXT NOT NULL)",
    "INSERT INTO {study} SELECT format, plan FROM manyarms_unkeyed",
    "DROP TABLE manyarms_unkeyed",
    "DROP TABLE {snapshot}",
    """CREATE TABLE {snapshot} (
        number BIGINT NOT NULL PRIMARY KEY, code TEXT NOT NULL, data {bytes} NOT NULL)""",
]


def upgrade(stored: int, keys: list[str]) -> list[str]:
    """The statements that bring a study in the format `stored` up to date."""
    if stored == FORMAT:
        return []
    steps = _TO_FORMAT_2 if stored == 1 else []
    # Last, since a database that publishes its tables updates none that lacks a key.
    return [*steps, *_TO_FORMAT_4, *keys, f"UPDATE {{study}} SET format = {FORMAT}"]
