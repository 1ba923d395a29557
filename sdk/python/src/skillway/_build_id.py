"""Names the code that this process runs. Replicas share the name, and so share cached results."""

import hashlib
import secrets
import sys
from collections.abc import Iterable
from pathlib import Path

from skillway._skill import Skill


def build_id(skills: Iterable[Skill]) -> str:
    """A digest of every imported Python file outside the standard library; random if a skill has no file."""
    files = {name: _source(name) for name in sorted(sys.modules) if name.split(".")[0] not in sys.stdlib_module_names}
    if not all(files.get(skill.function.__module__) for skill in skills):
        return secrets.token_hex(8)
    digest = hashlib.sha256()
    for file in filter(None, files.values()):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _source(module: str) -> Path | None:
    # Through __dict__, because asking a lazy module for an attribute would load it.
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and file.endswith(".py") and Path(file).is_file() else None
