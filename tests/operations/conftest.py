import pytest

from tests.operations.services import outside_postgres


@pytest.fixture(scope="session")
def outside():
    with outside_postgres() as postgres:
        yield postgres
