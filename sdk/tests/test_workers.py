"""Each language's worker: against the conformance suite, and in a real mesh."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from programs import LANGUAGES, ROOT, SDKS, SKILLWAY, Process, eventually, program, run


def conformance(*command):
    return run(SKILLWAY, "test", "--json", "--conformance", "--", *command, check=False)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_worker_conforms(language):
    done = conformance(*program(language, "conformance"))
    assert done.returncode == 0, done.stdout + done.stderr
    skipped = {case["over"] for case in json.loads(done.stdout)["cases"] if case["result"] != "passed"}
    assert skipped == ({"stream"} if language == "java" else set())


def test_the_suite_fails_a_worker_that_rounds_numbers(tmp_path):
    source = (ROOT / "sdk/python/tests/programs/conformance.py").read_text()
    (tmp_path / "rounding.py").write_text(source.replace("id + 1", "int(float(id + 1))"))
    done = conformance(sys.executable, tmp_path / "rounding.py")
    failed = {case["name"] for case in json.loads(done.stdout)["cases"] if case["result"] == "failed"}
    assert (done.returncode, failed) == (1, {"numbers keep their digits"})


def test_the_suite_shows_why_a_worker_did_not_start():
    done = conformance(sys.executable, "-c", "raise SystemExit('no database')")
    assert done.returncode == 1 and "no database" in done.stderr


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_life_of_a_worker_in_a_secured_mesh(mesh, language):
    with Process(*program(language, "conformance"), settings=mesh.worker) as worker:
        assert worker.line() == "starting"
        mesh.wait_for("successor")

        answers = [mesh.call("successor", id=9007199254740990 + last) for last in (2, 3, 3)]
        assert [answer["output"]["id"] - 9007199254740990 for answer in answers] == [3, 4, 4]
        assert [answer["cached"] for answer in answers] == [False, False, True]

        caller = mesh.call("whoami", "--user=ada")["output"]
        assert (caller["principal"], caller["user"]) == ("agent", "ada")
        errors = [mesh.call("fail", kind=kind)["error"] for kind in ("error", "retryable", "crash")]
        assert [error["reason"] for error in errors] == ["SKILL_ERROR", "SKILL_UNAVAILABLE", "SKILL_CRASHED"]
        assert "secret" not in json.dumps(errors)

        worker.popen.send_signal(signal.SIGSTOP)
        eventually("the lease lapses", lambda: not mesh.skills())
        worker.popen.send_signal(signal.SIGCONT)
        eventually("it serves again", lambda: mesh.call("echo")["status"] == "success")

        with ThreadPoolExecutor() as threads:
            running = threads.submit(mesh.call, "wait", tag="last", ms=1000)
            eventually("the call runs", lambda: mesh.call("state", tag="last")["output"] != "unknown")
            assert worker.stop() == (143 if language == "java" else 0)
            assert running.result()["output"] == "finished"
        assert worker.line() == "stopped"
        eventually("its skills are gone", lambda: not mesh.skills())


@pytest.mark.parametrize("language", SDKS)
def test_a_worker_that_cannot_serve_safely_says_why_and_exits(mesh, language):
    no_tls = dict.fromkeys(["SKILLWAY_TLS_CERT", "SKILLWAY_TLS_KEY", "SKILLWAY_TLS_MUTUAL"], "")
    for settings, cause in [
        ({"SKILLWAY_TOKEN": "wrong"}, "token"),
        ({"SKILLWAY_LISTEN": "0.0.0.0:0", "SKILLWAY_TOKEN": ""}, "no credentials"),
        ({"SKILLWAY_LISTEN": "0.0.0.0:0"} | no_tls, "without TLS"),
        ({"SKILLWAY_LISTEN": "0.0.0.0:0"}, "SKILLWAY_ADVERTISE"),
        ({"SKILLWAY_DRAIN_TIME": "soon"}, "SKILLWAY_DRAIN_TIME"),
    ]:
        done = run(*program(language, "conformance"), settings=mesh.worker | settings, check=False)
        assert done.returncode == 1 and cause in done.stderr, done.stderr
