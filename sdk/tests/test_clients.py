"""Each SDK's client against real routers."""

import json
import sys

import pytest

from driver import Driver
from programs import SKILLWAY, Process, eventually, run

TRACE = "0af7651916cd43dd8448eb211c80319c"
TRACEPARENT = f"00-{TRACE}-00ad6b7169203331-01"


@pytest.fixture(scope="module", autouse=True)
def worker(mesh, called_skills, tmp_path_factory):
    guide = tmp_path_factory.mktemp("skills") / "guide"
    guide.mkdir()
    (guide / "SKILL.md").write_text("---\nname: guide\ndescription: A style guide.\n---\nWrite plainly.\n")
    mesh.enter_context(
        Process(SKILLWAY, "worker", guide, "--listen=127.0.0.1:0", settings=mesh.worker, cwd=guide.parent)
    )
    mesh.wait_for("guide")


@pytest.fixture(scope="module")
def client(mesh, language):
    with Driver(language, mesh.agent) as driver:
        yield driver


def test_large_integers_keep_their_digits_and_their_own_cache_entries(client):
    for number in [9007199254740992, 9007199254740993, -9007199254740993, 9007199254740992]:
        assert client.output("same", {"id": number}) == {"id": number}


def test_many_calls_share_a_stream_and_get_their_own_answers(client):
    orders = [client.begin("forecast", {"city": str(number)}) for number in range(200)]
    assert [client.answer(order)["output"] for order in orders] == [f"Sunny in {number}" for number in range(200)]


def test_progress_comes_before_the_result(client):
    order = client.begin("forecast", {"city": "Oslo"})
    assert (client.answer(order), client.progress[order]) == ({"output": "Sunny in Oslo"}, ["looking"])


def test_a_payload_past_the_limit_fails_alone(mesh, client, tag):
    held = client.begin("hold", tag)
    text = "aé字😀" * (5 * 2**20 // 10)
    assert client.output("same", {"text": text}) == {"text": text}
    assert client.error("same", {"text": "x" * 17 * 2**20})["reason"] == "TOO_LARGE"
    client.output("count", tag | {"release": True})
    assert client.answer(held) == {"output": 1}


def test_errors_are_typed(client):
    own = client.error("forecast", {"city": "Atlantis"})
    assert [own[fact] for fact in ("reason", "message", "skill_code", "handler")] == [
        "SKILL_ERROR",
        "no such city",
        "no_city",
        "ran",
    ]
    invalid = client.error("forecast", {"city": 1})
    assert [invalid[fact] for fact in ("reason", "paths", "handler")] == ["INVALID_ARGUMENTS", ["/city"], "never_ran"]
    assert own["run_id"] and invalid["run_id"]
    assert client.error("missing")["reason"] == client.error("missing", op="get")["reason"] == "UNKNOWN_SKILL"
    client.answer(client.begin("rare"))
    limited = client.error("rare")
    assert limited["reason"] == "RATE_LIMITED" and limited["retry_after_ms"] > 60_000


def test_the_user_and_the_trace_reach_the_handler(client):
    user, traceparent = client.output("whose", user="ada", traceparent=TRACEPARENT)
    assert (user, traceparent.split("-")[1]) == ("ada", TRACE)


def test_a_deadline_and_a_cancel_reach_the_handler(mesh, client, tag):
    # On a busy machine, a short deadline can pass before the handler begins.
    for timeout_ms in (300, 3000, 30_000):
        assert client.error("hold", tag, timeout_ms=timeout_ms)["reason"] == "TIMEOUT"
        if client.output("count", tag):
            break
    mesh.wait_for_run(tag["tag"] + " cancelled")
    other = tag["tag"] + "-2"
    order = client.begin("hold", {"tag": other})
    mesh.wait_for_run(other)
    client.begin(op="cancel", id=order)
    mesh.wait_for_run(other + " cancelled")


def test_it_lists_reads_selects_and_asks(client):
    assert {"forecast", "guide"} <= set(client.output(op="list"))
    assert json.loads(client.output("hold", op="get"))["side_effects"] == ["write:orders"]
    assert "Write plainly." in client.output("guide", op="read")
    assert client.output(op="select", text="weather forecast for a city") == "forecast"
    assert client.output("", {"city": "Oslo"}, op="ask", text="weather forecast for a city")[0] == "forecast"


@pytest.mark.parametrize("sdk", ["python", "typescript", "go"])
def test_feedback_changes_picks_and_needs_its_scope(mesh, sdk):
    # More verdicts than one request holds.
    texts = [f"{sdk} phrase {number}" for number in range(500)] + [f"quux{sdk}"]
    with Driver(sdk, mesh.agent) as agent, Driver(sdk, mesh.teacher) as teacher:
        assert agent.error("whose", op="feedback", text=texts[-1])["reason"] == "PERMISSION_DENIED"
        assert agent.output(op="select", text=texts[-1]) == ""
        assert len(set(teacher.output("whose", op="feedback", text=",".join(texts)))) == len(texts)
        assert agent.output(op="select", text=texts[-1]) == "whose"


def test_it_runs_a_plan(client):
    step = {"id": "first", "skill": "same", "arguments": {"id": 9007199254740993}}
    order = client.begin("", {"steps": [step], "output": {"$from": "first"}}, op="plan")
    assert json.loads(client.answer(order)["output"]) == step["arguments"]
    assert client.progress[order]
    assert client.error("", {"steps": [step | {"skill": "missing"}]}, op="plan")["handler"] == "never_ran"


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_it_waits_for_an_approval(mesh, client, tag, decision):
    undecided = client.error("send", {"to": tag["tag"]}, approval_ms=50)
    assert undecided["reason"] == "NEEDS_APPROVAL"
    mesh.command("deny", undecided["approval_id"], settings=mesh.operator)
    order = client.begin("send", {"to": tag["tag"] + "-2"}, approval_ms=30_000)
    (pending,) = eventually("an approval is asked for", lambda: mesh.command("approvals", settings=mesh.operator))
    mesh.command(decision, pending["id"], settings=mesh.operator)
    if decision == "approve":
        assert client.answer(order) == {"output": f"sent to {tag['tag']}-2"}
    else:
        assert client.answer(order)["error"]["reason"] == "APPROVAL_DENIED"


@pytest.mark.parametrize(
    ("setting", "reason"), [("SKILLWAY_TOKEN", "UNAUTHENTICATED"), ("SKILLWAY_TLS_CA", "UNAVAILABLE")]
)
def test_a_wrong_token_or_an_untrusted_router_runs_nothing(mesh, language, setting, reason):
    with Driver(language, mesh.agent | {setting: "wrong" if setting == "SKILLWAY_TOKEN" else ""}) as stranger:
        error = stranger.error("same")
    assert (error["reason"], error["handler"]) == (reason, "never_ran")


def test_one_python_client_serves_several_event_loops(mesh):
    script = """if True:
        import asyncio, skillway
        client = skillway.AsyncClient()
        for number in range(3):
            print(asyncio.run(client.call("same", {"n": number}))["n"])
    """
    done = run(sys.executable, "-c", script, settings=mesh.agent)
    assert (done.stdout.split(), done.stderr) == (["0", "1", "2"], "")


def test_the_blocking_python_client_watches_and_works_after_a_fork(mesh):
    script = """if True:
        import multiprocessing, skillway
        client = skillway.Client()
        def watch():
            print("hold" in [skill.name for skill in next(client.watch_skills()).changed], flush=True)
        child = multiprocessing.get_context("fork").Process(target=watch)
        child.start()
        child.join()
        watch()
    """
    done = run(sys.executable, "-c", script, settings=mesh.agent)
    assert (done.stdout.split(), done.stderr) == (["True", "True"], "")


def test_a_python_handler_passes_its_trace_on_through_the_blocking_client(mesh):
    with Driver("python", mesh.agent) as client:
        arguments = {"router": mesh.router.url, "token": mesh.agent["SKILLWAY_TOKEN"]}
        assert TRACE in client.output("relay", arguments, traceparent=TRACEPARENT)[1]
