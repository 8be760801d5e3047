import json
import subprocess
from pathlib import Path

import pytest

from rollback_hooks.base.system import locations
from tests.support import Project

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))


class Frozen(Project):
    """What a release stored, unpacked and given the paths of this test."""

    def __init__(self, release, top):
        subprocess.run(["tar", "--no-same-owner", "-xpf", release / "data.tar.xz", "-C", top], check=True)
        super().__init__(top / "project")
        recorded = json.loads((release / "answers.json").read_text())
        self.answers = json.loads(json.dumps(recorded["answers"]).replace(recorded["made in"], str(top)))
        self.python = recorded["python"]
        (store,) = (top / "data/stores").glob("project-*")
        self.store_folder = store.rename(locations.store_for(self.root))
        for path in (self.store_folder / locations.STORE_MARKER, *top.glob("home/.openclaw/*/manifests/*.manifest")):
            path.write_text(path.read_text().replace(recorded["made in"], str(top)))

    def assert_answers_are_as_recorded(self, ask=None):
        for question, recorded in self.answers.items():
            assert known_part((ask or self.json)(*question.split()), recorded) == recorded, question


def known_part(answer, recorded):
    """An answer without the fields that have been added since."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {name: known_part(value, recorded[name]) for name, value in answer.items() if name in recorded}
    if isinstance(answer, list) and isinstance(recorded, list) and len(answer) == len(recorded):
        return list(map(known_part, answer, recorded))
    return answer


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def frozen(release, tmp_path):
    with Frozen(release, tmp_path) as project:
        yield project
