"""Starts each system's worker with its best thread setting, and has the systems take turns."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from generation.files import REFERENCE_PYTHON


class Cell(NamedTuple):
    beam_size: int
    batch_size: int
    length: int = 0  # of every output, if it is fixed


class Timing(NamedTuple):
    speeds: list[float]  # in each round, sources a second
    outputs: list
    mebibytes: int  # the process's peak so far

    @property
    def speed(self):
        return statistics.median(self.speeds)


class System:
    def __init__(self, name, files, precision):
        self.name, self.path, self._processes = name, files.path(name, precision), {}
        self._tokenizer = files.folder / "tokenizer.json"

    def use(self, workers, threads):
        """Each setting has a process of its own."""
        self.setting = workers, threads
        if self.setting in self._processes:
            return
        python = sys.executable if self.name in ("onnx", "saved_model") else REFERENCE_PYTHON
        script = Path(__file__).with_name("worker.py")
        command = [
            python,
            script,
            self.name,
            self.path,
            self._tokenizer,
            str(workers),
            str(threads),
        ]
        pipe = subprocess.PIPE
        self._processes[self.setting] = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True
        )

    def use_its_best(self, cell, sources):
        """Tries all cores on one batch, against one thread for each batch that is in flight."""
        cores = len(os.sched_getaffinity(0))
        count = max(cores * cell.batch_size, len(sources) // 8)
        usual = sorted(sources, key=len)[(len(sources) - count) // 2 :][:count]
        speeds = {}
        # The first turn warms up. With short outputs, no one long row keeps a worker waiting.
        for setting in [(1, cores), (cores if cell.batch_size > 1 else 1, 1)] * 2:
            self.use(*setting)
            speeds[setting] = self.run(cell._replace(length=12), usual).speed
        self.use(*max(speeds, key=speeds.get))

    def run(self, cell, sources):
        """At batch size 1 each source is a call of its own, as a server would get them."""
        calls = [[source] for source in sources] if cell.batch_size == 1 else [sources]
        request = {"calls": calls, "options": cell._asdict()}
        process = self._processes[self.setting]
        print(json.dumps(request), file=process.stdin, flush=True)
        seconds, outputs, mebibytes = json.loads(process.stdout.readline())
        return Timing([len(outputs) / seconds], outputs, mebibytes)

    def stop(self):
        while self._processes:
            self._processes.popitem()[1].communicate()


def in_turn(systems, cell, sources, rounds):
    """Each round runs every system once, so that a slow spell of the machine meets them all."""
    by_round = [[system.run(cell, sources) for system in systems] for _ in range(rounds)]
    return [
        own[-1]._replace(speeds=[each.speed for each in own]) for own in zip(*by_round, strict=True)
    ]
