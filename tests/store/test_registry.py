from contextlib import closing

import apsw
import pytest

from hestia.main import store_modules
from hestia.store import packing, upgrade
from hestia.store.sqlite import registry_of

REGISTRY = registry_of(store_modules())


@pytest.fixture
def database():
    with closing(apsw.Connection(":memory:")) as database:
        packing.add_functions(database)
        for step in upgrade.steps().values():
            database.execute(step.read_text("utf-8")).fetchall()
        yield database


def gaps(database):
    """Where the registry and the schema differ."""
    sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    tables = {name for (name,) in database.execute(sql)}
    found = [
        f"{name} has no TableRules in the RULES of its module" for name in tables - REGISTRY.by_name.keys()
    ]
    found += [f"{name} is not in the schema" for name in REGISTRY.by_name.keys() - tables]
    for rules in (rules for rules in REGISTRY.tables if rules.name in tables):
        kinds = dict(database.execute("SELECT name, type FROM pragma_table_info(?)", (rules.name,)))
        texts = {name for name, kind in kinds.items() if kind in ("TEXT", "BLOB", "ANY")}
        listed = {*rules.plain.split(), *(rules.erasing.columns if rules.erasing else ())}
        found += [f"{rules.name}.{name} is neither erased nor plain" for name in texts - listed]
        named = {*listed, *rules.paths, *rules.paths_in_json}
        found += [f"{rules.name}.{name} is no text column" for name in named - texts]
        if "profile" not in kinds and rules.profile_deleted is None:
            found.append(f"{rules.name} does not say what deleting a profile does")
        if "session" in kinds and rules.session_pruned is None:
            found.append(f"{rules.name} does not say what pruning a session does")
    return sorted(found)


def test_the_registry_has_every_table_and_text_column(database):
    assert gaps(database) == []


def test_what_a_migration_adds_is_named(database):
    database.execute(
        "CREATE TABLE recipes (text TEXT); ALTER TABLE inbox ADD COLUMN summary TEXT; "
        "ALTER TABLE rooms ADD COLUMN session TEXT; DROP TABLE skipped_messages"
    )
    assert gaps(database) == [
        "inbox.summary is neither erased nor plain",
        "recipes has no TableRules in the RULES of its module",
        "rooms does not say what pruning a session does",
        "rooms.session is neither erased nor plain",
        "skipped_messages is not in the schema",
    ]


def test_every_statement_runs_on_the_schema(database):
    values = {"profile": "ada", "former": "ada (deleted 1)", "session": "s", "key": "k"}
    statements = [*REGISTRY.when_profile_is_deleted(), *REGISTRY.when_session_is_pruned()]
    for rules in REGISTRY.tables:
        statements += [*rules.without_secrets, *rules.without_key]
        statements.append(f"SELECT {REGISTRY.owner_of(rules.name)} FROM {rules.name}")
    for statement in statements:
        assert database.execute(statement, values).fetchall() == []
