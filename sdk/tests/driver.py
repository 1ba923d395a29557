"""Drives an SDK's client, so that one set of tests serves every language.

The `drive` program reads one order a line, with the fields of DEFAULTS and an `id`, and carries them out at once on one
client. It answers each with {"id", "output"} or {"id", "error"}, after any {"id", "progress"}. The order `cancel`
stops the earlier order with that id. Rust's program has no `feedback`, `watch` or tools.
"""

import itertools
import json
from collections import defaultdict

from programs import Process, program

DEFAULTS = dict.fromkeys(["skill", "text", "user", "key", "traceparent"], "")
DEFAULTS |= {"op": "call", "arguments": {}, "timeout_ms": 0, "approval_ms": 0}


class Driver(Process):
    def __init__(self, language, settings):
        super().__init__(*program(language, "drive"), settings=settings)
        self._ids = itertools.count(1)
        self._answers = {}
        self.progress = defaultdict(list)

    def begin(self, skill="", arguments=None, **fields):
        order = DEFAULTS | {"id": next(self._ids), "skill": skill, "arguments": arguments or {}} | fields
        print(json.dumps(order, ensure_ascii=False), file=self.popen.stdin, flush=True)
        return order["id"]

    def _read_line(self):
        line = json.loads(self.line())
        if "progress" in line:
            self.progress[line["id"]].append(line["progress"])
        else:
            self._answers[line.pop("id")] = line

    def answer(self, order):
        while order not in self._answers:
            self._read_line()
        return self._answers[order]

    def wait_for_progress(self, order, message):
        while message not in self.progress[order]:
            assert order not in self._answers, self._answers[order]
            self._read_line()

    def output(self, *arguments, **fields):
        answer = self.answer(self.begin(*arguments, **fields))
        assert "output" in answer, answer
        return answer["output"]

    def error(self, *arguments, **fields):
        return self.answer(self.begin(*arguments, **fields))["error"]
