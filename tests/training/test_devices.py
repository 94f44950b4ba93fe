import json
import os
import socket
import subprocess
import sys

import pytest

from tests.basics import ROOT, run_python
from tests.training.processes import finish, last_step, start_training, wait_until

pytestmark = pytest.mark.tensorflow


def cluster():
    """The environments of two workers on loopback."""
    with socket.socket() as first, socket.socket() as second:
        for each in first, second:
            each.bind(("127.0.0.1", 0))
        workers = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    tasks = [
        {"cluster": {"worker": workers}, "task": {"type": "worker", "index": i}} for i in (0, 1)
    ]
    return [{"TF_CONFIG": json.dumps(task), "no_proxy": "127.0.0.1"} for task in tasks]


@pytest.mark.slow
@pytest.mark.parametrize("accumulate", [0, 2])
def test_two_devices_train_like_one(accumulate):
    assert max(json.loads(run_python("-m", "tests.training.on_devices", accumulate))) < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("data", ["packed", "stream"])
def test_two_devices_share_packed_rows_and_a_stream(data):
    assert max(json.loads(run_python("-m", "tests.training.on_devices", 0, data))) < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("accumulate", [0, 2])
def test_two_devices_take_the_muon_steps_of_one(accumulate):
    assert max(json.loads(run_python("-m", "tests.training.on_devices", accumulate, "muon"))) < 1e-3


@pytest.fixture
def workers():
    started = []
    yield started
    for process in started:
        process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("accumulate", ["0", "2"])
def test_two_workers_train_like_one_device(workers, accumulate):
    command = [sys.executable, "-m", "tests.training.on_devices", accumulate]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    workers += [subprocess.Popen(command, cwd=ROOT, env=os.environ | e, **pipes) for e in cluster()]
    for process in workers:
        out, errors = process.communicate(timeout=600)
        assert process.returncode == 0, errors[-3000:]
        assert max(json.loads(out)) < 1e-5


@pytest.mark.slow
def test_a_job_with_a_killed_worker_resumes(tmp_path, workers):
    folder = tmp_path / "run"
    workers += [start_training(folder, "--steps", 60, **each) for each in cluster()]
    wait_until(lambda: last_step(folder) >= 5, workers[0])
    workers[1].kill()
    assert "A worker is lost" in workers[0].communicate(timeout=600)[1]
    step = last_step(folder)

    workers += [start_training(folder, "--steps", 60, **each) for each in cluster()]
    first, second = map(finish, workers[2:])
    assert f"Resuming from step {step}." in first
    assert "Resuming" not in second
    assert step < last_step(folder) == 60
    assert (folder / "model.keras").exists()
