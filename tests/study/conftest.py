import os
import uuid

import pytest

from manyarms.study import agent


@pytest.fixture
def postgres():
    """The URL of an empty schema."""
    url = os.environ.get("MANYARMS_TEST_POSTGRES")
    if not url:
        pytest.skip("no PostgreSQL server: MANYARMS_TEST_POSTGRES is not set")
    import psycopg

    schema = "test_" + uuid.uuid4().hex
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}?options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    return request.getfixturevalue("postgres") if request.param == "postgres" else tmp_path / "s.db"


@pytest.fixture
def interpreted(monkeypatch):
    """Saves compiling, where it is not the point."""
    monkeypatch.setattr(agent, "is_compiled", lambda state: False)
