import sys
import uuid

import pytest

from meshes import Secured
from programs import ROOT, SDKS, Process


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    with Secured(tmp_path_factory.mktemp("secured")) as secured:
        yield secured


@pytest.fixture(scope="module")
def called_skills(mesh):
    with Process(sys.executable, ROOT / "sdk/tests/called_skills.py", settings=mesh.worker):
        mesh.wait_for("hold")
        yield


@pytest.fixture(scope="module", params=SDKS)
def language(request):
    return request.param


@pytest.fixture
def tag():
    return {"tag": uuid.uuid4().hex}
