"""Saving a run's state, resuming from it, and rolling back to an earlier one."""

import time

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_muon import LeanMuon
from keras_seq2seq.backend.keras_optimizers import inner_optimizer
from keras_seq2seq.errors import InputError
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.objectives.optimizers import rate_factor, scale_rate
from keras_seq2seq.training.checkpoint_files import CheckpointFiles
from keras_seq2seq.training.divergence import finite
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.progress import Progress
from keras_seq2seq.training.variables import state_variables, values_of
from keras_seq2seq.training.workers import Workers


class Checkpointer:
    """`progress` is the newest checkpoint's at once. The model gets its state in `start`."""

    def __init__(self, folder: RunFolder, model: Seq2Seq) -> None:
        self._folder, self._model = folder, model
        self._files = CheckpointFiles(folder)
        newest = self._files.newest()
        if newest is None and folder.model.exists():
            raise InputError(
                f"{folder.path} has a model but no checkpoint, so its run cannot go on. Train in "
                "another folder, --from this one."
            )
        self.progress = newest or Progress()

    def start(self, workers: Workers) -> None:
        """Resumes from the newest checkpoint, or else saves the first."""
        model = self._model
        # Its variables look like Adam's, so a checkpoint would not tell them apart.
        self._folder.require(optimizer={"muon": isinstance(inner_optimizer(model), LeanMuon)})
        if not model.optimizer.built:
            with backend.scope_of(model):
                model.optimizer.build(model.trainable_variables)
        began = time.monotonic()
        newest = self._files.newest() if self._folder.started else None
        step = newest.step if newest else -1
        if workers.any(abs(workers.mean([step])[0] - step) > 1e-3)[0]:
            raise InputError(f"The workers see different files in {self._folder.path}. Share it.")
        if newest is None:
            assert model.tokenizer is not None
            self._folder.start(model.tokenizer)
            self.save()
        else:
            self._restore(newest)
            self._folder.say(f"Resuming from step {newest.step}.")
        self._note_saved(began)  # reading one takes about as long as writing

    def minutes_since_saving(self) -> float:
        return (time.monotonic() - self._saved_at) / 60

    def save(self) -> None:
        began = time.monotonic()
        backend.attach_state(self._model)
        self.progress.rate_factor = rate_factor(self._model)
        state = finite(values_of(state_variables(self._model)))
        self._files.save(self._model, state, self.progress)
        self._note_saved(began)

    def mark_sound(self) -> None:
        """Makes the last checkpoint the one to roll back to."""
        self.progress.sound_step = self._saved_step

    def roll_back(self) -> bool:
        """Restores the last sound checkpoint, and deletes later ones. False if none is whole."""
        if sound := self._files.go_back(self.progress.sound_step):
            self._restore(sound)
        return sound is not None

    def reload(self) -> None:
        """Undoes what has happened to the variables since this step was saved."""
        self._files.restore(self._model, self.progress.step)

    def _restore(self, progress: Progress) -> None:
        self._files.restore(self._model, progress.step)
        scale_rate(self._model, progress.rate_factor / rate_factor(self._model))
        vars(self.progress).update(vars(progress))  # in place, since the dataset reads it

    def _note_saved(self, began: float) -> None:
        self._saved_at, self._saved_step = time.monotonic(), self.progress.step
        self.seconds_to_save = self._saved_at - began
