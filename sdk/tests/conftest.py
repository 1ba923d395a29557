import pytest

from meshes import Secured


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    with Secured(tmp_path_factory.mktemp("secured")) as secured:
        yield secured
