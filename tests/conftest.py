import tempfile

import pytest
from hypothesis import settings
from servers import Server

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="module")
def own_server():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        yield server
        server.stop()
