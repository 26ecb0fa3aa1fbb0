import pytest

from tests.support.tiny import make_tiny_model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("tiny"), initializer_range=0.3))
