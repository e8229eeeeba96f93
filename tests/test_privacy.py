"""Judder and its dependencies report to no one."""

import os
import subprocess
import sys

import numpy as np
import pytest

from judder.physics import BearingRig

DIAGNOSE = "judder.diagnose('a.npz', rpm=1800, bearing=6205)"
ROUTES = {
    "command": ["-m", "judder", "diagnose", "a.npz", "--rpm", "1800", "--bearing", "6205"],
    "library": ["-c", f"import judder; {DIAGNOSE}"],
    # As a worker meets Judder: by unpickling one of its objects.
    "worker": ["-c", "import pickle; pickle.loads(b'cjudder.model.graph\\nGraph\\n.')"],
}


def run_in_empty_home(folder, arguments, **settings):
    """What a process prints, and the files that it leaves in its home and temporary folders.

    It inherits almost nothing, since ONNX Runtime keeps quiet wherever it sees a variable like CI.
    """
    home = folder / "home"
    home.mkdir()
    env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    env |= dict.fromkeys(["HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR", "TEMP"], str(home))
    out = subprocess.check_output([sys.executable, *arguments], cwd=folder, env=env | settings)
    return out.decode(), list(home.rglob("*"))


@pytest.mark.parametrize("route", ROUTES)
def test_a_run_leaves_no_device_id_or_event_queue(route, tmp_path):
    recording = BearingRig("outer", seed=0).record(duration_s=1)
    np.savez(tmp_path / "a.npz", x=recording.samples, fs=recording.sample_rate)
    _, left = run_in_empty_home(tmp_path, ROUTES[route], ORT_DISABLE_TELEMETRY="0")
    assert left == []


def test_a_download_of_weights_tells_nothing_of_this_machine(tmp_path):
    program = "import judder, huggingface_hub.constants as c; print(c.HF_HUB_DISABLE_TELEMETRY)"
    assert run_in_empty_home(tmp_path, ["-c", program])[0].strip() == "True"
