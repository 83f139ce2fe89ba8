import pytest

from tests.support.driver import Driver


@pytest.fixture
def core():
    return Driver()
