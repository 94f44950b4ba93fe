import random
import time

import numpy as np
import pytest

import keras_seq2seq as ks
from tests.training.processes import finish, last_state, last_step, start_training, wait_until


@pytest.mark.slow
def test_a_killed_run_ends_like_one_that_was_left_alone(tmp_path):
    kills = 10
    steps, folder, draw = 40 * kills, tmp_path / "killed", random.Random(0)
    finish(start_training(tmp_path / "alone", "--steps", steps))

    def saving():
        return any(folder.glob("checkpoints/.unfinished-*"))

    cut_saves = 0
    for kill in range(kills):
        step = last_step(folder)
        # A shorter plan at first: asking for more must change nothing either.
        process = start_training(folder, "--steps", steps - kills + kill)
        goal = max(step, 0) + draw.randint(1, 25)
        wait_until(lambda goal=goal: last_step(folder) >= goal, process)
        if kill % 2:
            time.sleep(draw.uniform(0, 0.2))
        else:
            wait_until(saving, process)
        process.kill()
        assert (f"Resuming from step {step}." in process.communicate()[1]) == (kill > 0)
        cut_saves += saving()
    step = last_step(folder)
    assert f"Resuming from step {step}." in finish(start_training(folder, "--steps", steps))

    assert cut_saves > 0 and not saving()
    assert last_step(folder) == steps
    np.testing.assert_equal(last_state(folder), last_state(tmp_path / "alone"))
    killed, alone = (ks.load_model(each, compile=False) for each in (folder, tmp_path / "alone"))
    np.testing.assert_equal(killed.get_weights(), alone.get_weights())
