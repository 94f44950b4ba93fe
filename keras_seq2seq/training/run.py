"""A training run that can stop at any moment and go on exactly."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.corpus.pairs import file_names, placed_pairs
from keras_seq2seq.data.batches import MAX_SHAPES, BatchOptions
from keras_seq2seq.data.dataset import Epochs
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.layers.positions import LocalPositions
from keras_seq2seq.models.fit_defaults import default_batch_tokens, training_batches
from keras_seq2seq.models.interface import manifest_of, network_of, settings_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.models.speech import fix_language, framing_tokenizer
from keras_seq2seq.models.task import check_language
from keras_seq2seq.runtime.provenance import Trained
from keras_seq2seq.training.checkpoints import Checkpoints
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.progress import MONITORS, Policy, monitored_log
from keras_seq2seq.training.run_callback import RunCallback
from keras_seq2seq.training.validation import MOST_REFERENCES, Validation, survey

SIDES = ("encoder", "decoder")
OUTER_ARGUMENTS = ("tie_embeddings", "scale_embeddings", "logit_scale", "share_bos_eos")
_NO_ARCHITECTURE = ("name", "dtype", "trainable")
_PAST_THE_END = 10**9


class Run:
    """A training in a folder, which stock `model.fit` can leave at any moment and go on with.

    It gives `fit` its dataset, first epoch and callback. The callback validates after each epoch,
    saves checkpoints, and leaves the best weights in the model and in `model.keras`. The same code
    again resumes, also in a new process, and more `epochs` train further.

    Args:
        folder: Where checkpoints, the history and `model.keras` go.
        model: A model with a tokenizer. When `fit` starts, it gets the last checkpoint's state.
        pairs: The training pairs.
        valid: The validation pairs. By default some training pairs are held out.
        hold_out: How many distinct sources to hold out. By default 4%, and 1,000 at most.
        max_shapes, subword_sampling, seed, too_long: As for `make_dataset`.
        batch_tokens, learn_copying, vary_case: Likewise. By default a run goes on as it began. A
            new one has both switches on, and 2048 tokens, or fewer for short strings or a
            pretrained model.
        pack: Likewise. By default rows are packed if the model takes that and it saves work.
        max_source_length, max_target_length: Likewise, but never more than the model takes.
        monitor: The log that ranks epochs: "val_loss", or any score of `evaluate`, such as
            "val_bleu", "val_exact_match", "val_character_error_rate" or "val_rougeL". By default
            it is "val_chrf", and for speech "val_wer".
        average: The final weights are the mean of this many best epochs, unless the best one
            alone scores higher. Without validation they are the mean of the last ones.
        patience: Stop after this many validations without a new best.
        validation_freq: Epochs from one validation to the next.
        checkpoint_minutes: The longest time between checkpoints. Each epoch ends with one too.
        samples: How many outputs to print after each validation.

    Attributes:
        dataset: `fit`'s `x`. It yields ((source, target), target, token weights), each of
            [rows, length], from the batch at which the run stands. `len` gives an epoch's steps.
        callback: Goes first in `fit`'s `callbacks`. It adds "val_loss", "val_bleu", "val_chrf" and
            `monitor` to the logs, for the callbacks after it. Speech has "val_wer" and "val_cer".

    Raises:
        ValueError: The folder holds a run with other data, batches or another model, or another
            process is training in it.

    Example:
        >>> import keras_seq2seq as ks
        >>> pairs = [("one", "eins"), ("two", "zwei"), ("three", "drei")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
        >>> model = ks.Seq2Seq(ks.TransformerEncoder(1, 8), ks.TransformerDecoder(1, 8), tokenizer)
        >>> model.compile()
        >>> run = ks.Run("numbers", model, pairs, valid=[("ten", "zehn")], max_shapes=1, samples=0)
        >>> options = dict(initial_epoch=run.initial_epoch, callbacks=[run.callback], verbose=0)
        >>> _ = model.fit(run.dataset, epochs=2, **options)
        >>> [(logs["epoch"], logs["step"]) for logs in run.history]
        [(1, 1), (2, 2)]
        >>> run.best_score == max(logs["val_chrf"] for logs in run.history)
        True

        The same arguments again find the run where it stands:

        >>> again = ks.Run("numbers", model, pairs, valid=[("ten", "zehn")], max_shapes=1)
        >>> again.step, again.initial_epoch
        (2, 2)
    """

    def __init__(
        self,
        folder: PathLike | RunFolder,
        model: Seq2Seq,
        pairs: Iterable[Any],
        valid: Iterable[Any] | None = None,
        *,
        hold_out: int | None = None,
        batch_tokens: int | None = None,
        max_shapes: int = MAX_SHAPES,
        pack: bool | None = None,
        subword_sampling: float = 0.0,
        learn_copying: bool | None = None,
        vary_case: bool | None = None,
        seed: int = 0,
        max_source_length: int = 1024,
        max_target_length: int = 1024,
        too_long: str = "skip",
        monitor: str | None = None,
        average: int = 1,
        patience: int | None = None,
        validation_freq: int = 1,
        checkpoint_minutes: float = 5.0,
        samples: int = 2,
    ) -> None:
        tokenizer, manifest = model.tokenizer, manifest_of(model)
        monitor = monitored_log(monitor or ("wer" if manifest.transcribes else "chrf"))
        policy = Policy(monitor, average, patience, validation_freq, checkpoint_minutes, samples)
        if tokenizer is None:
            raise InputError("A Run needs a model with a tokenizer.")
        check_language(model)  # before the slow part
        if hold_out is not None and (hold_out < 0 or valid is not None):
            raise InputError("Give validation pairs, or a number to hold out that is 0 or more.")
        limits = LengthLimits(max_source_length, max_target_length, too_long).within(manifest)
        folder = folder if isinstance(folder, RunFolder) else RunFolder(folder)
        pairs = list(pairs) if hasattr(pairs, "__next__") else pairs  # it is read twice
        tokenizer = framing_tokenizer(model, pairs)
        fix_language(model, tokenizer)
        batch_tokens = folder.chosen("batch_tokens", batch_tokens, None)
        options = BatchOptions(
            default_batch_tokens(model, pairs) if batch_tokens is None else batch_tokens,
            max_shapes,
            seed=seed,
            pack=folder.chosen("pack", pack, None),
            subword_sampling=subword_sampling,
            learn_copying=bool(folder.chosen("learn_copying", learn_copying, True)),
            vary_case=bool(folder.chosen("vary_case", vary_case, True)),
        )

        found = survey(placed_pairs(pairs), hold_out if valid is None else 0)
        valid_pairs = found.held_out_pairs() if valid is None else list(placed_pairs(valid))
        folder.require(
            training_data=found.fingerprint,
            validation_data=survey(valid_pairs, 0).fingerprint,
            monitor=monitor,
            **asdict(limits),
            **{name: value for name, value in asdict(options).items() if value is not None},
        )
        folder.require_tokenizer(tokenizer)
        _require_architecture(folder, model)
        if options.pack:
            network_of(model).check_can_pack()
        if not valid_pairs and hold_out is None:
            notify("There are too few pairs to hold some out, so the run has no validation.")
        if found.left_out:
            notify(
                f"A held-out source keeps {MOST_REFERENCES} targets, so {found.left_out:,} pairs "
                "neither train nor validate. Give validation pairs to train on them."
            )
        if patience and not valid_pairs:
            notify("The run has no validation, so patience cannot end it.")

        validation = None
        if valid_pairs:
            validation = Validation(model, valid_pairs, limits, options.batch_tokens, monitor)
        training = found.rest(placed_pairs(pairs))
        cache = folder.cache(limits) if folder.writes else None
        encoded = EncodedPairs(training, tokenizer, limits, manifest.sources, cache)
        batches = training_batches(model, encoded, options)
        folder.require(pack=batches.packed)
        identity = ascii((folder.path.resolve().name, found.fingerprint)).encode()
        record = Trained(
            files=file_names(pairs),
            pairs=len(encoded.lengths),
            validation_pairs=len(valid_pairs),
            run=hashlib.sha256(identity).hexdigest()[:16],
        )
        checkpoints = Checkpoints(folder, model)
        self.callback = RunCallback(checkpoints, batches, validation, policy, record)
        self.dataset = Epochs(batches, lambda: checkpoints.progress.step).dataset()

    @property
    def step(self) -> int:
        """The number of batches done, over all starts of the run."""
        return self.callback.progress.step

    @property
    def initial_epoch(self) -> int:
        """The number of whole epochs done, for `fit`'s argument of this name.

        Once patience has run out it is past any `epochs`, so that `fit` trains no further.
        """
        if self.callback.out_of_patience():
            return _PAST_THE_END
        return self.step // self.callback.batches.steps_per_epoch

    @property
    def history(self) -> list[dict[str, float]]:
        """The logs of every epoch so far, each with its "epoch", from 1, and its "step".

        Unlike the `History` that `fit` returns, it has the epochs of earlier starts too.
        """
        return [dict(row) for row in self.callback.progress.history]

    @property
    def best_score(self) -> float | None:
        """The best value of `monitor` so far, or None before the first validation.

        Give it to a `ModelCheckpoint`, so that after a resume no worse model replaces its file.
        """
        best = self.callback.progress.best
        if not (self.callback.validation and best):
            return None
        return MONITORS[self.callback.policy.monitor] * best[0][0]


def _require_architecture(folder: RunFolder, model: Seq2Seq) -> None:
    """The arguments that decide what the weights mean. A checkpoint adds their shapes."""
    described = {name: settings_of(model).arguments[name] for name in OUTER_ARGUMENTS}
    unbiased = {}
    for side in SIDES:
        layer = getattr(model, side)
        described[side] = type(layer).__name__
        for key, value in layer.get_config().items():
            if isinstance(value, str | int | float | None) and key not in _NO_ARCHITECTURE:
                described[f"{side}.{key}"] = value
        # The code that began it may name no positions, and have had these by default.
        was_sinusoidal = folder.record.get(f"{side}.positions") == "sinusoidal"
        if was_sinusoidal and isinstance(getattr(layer, "positions", None), LocalPositions):
            described[f"{side}.positions"], unbiased[side] = "sinusoidal", layer.positions
    folder.require(**described)  # first, so that a refused model stays as it was
    for side, positions in unbiased.items():
        notify(f"The run's {side} began with sinusoidal positions, and keeps them.")
        positions.drop_bias()
