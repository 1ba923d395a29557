"""Each SDK's client when a router is lost, drains or goes silent."""

import signal
from contextlib import ExitStack

import pytest

from driver import Driver
from programs import SDKS, Process, eventually, free_address, program

pytestmark = pytest.mark.usefixtures("called_skills")


@pytest.fixture
def failing_over(mesh, language):
    """A client that is connected to the first router, and the two routers that it knows."""
    spare = free_address()
    first = mesh.add_router()
    with Driver(language, mesh.agent | {"SKILLWAY_ROUTER": f"https://{spare},{first.url}"}) as driver:
        eventually("the router serves", lambda: "output" in driver.answer(driver.begin("same")))
        yield driver, first, lambda: mesh.add_router(spare)


def test_a_lost_router_never_makes_a_call_run_twice(mesh, failing_over, tag):
    client, first, add_spare = failing_over
    order = client.begin("hold", tag)
    with add_spare():
        mesh.wait_for_run(tag["tag"])
        first.kill()
        error = client.answer(order)["error"]
        assert (error["reason"], error["handler"]) == ("OUTCOME_UNKNOWN", "may_have_run")
        assert client.output("count", tag) == 1
    assert client.error("same")["reason"] in ("UNAVAILABLE", "OUTCOME_UNKNOWN")
    assert client.error("same")["handler"] == "never_ran"


def test_a_call_with_a_key_follows_to_the_next_router(mesh, failing_over, tag):
    client, first, add_spare = failing_over
    order = client.begin("hold", tag, key=tag["tag"])
    with add_spare():
        mesh.wait_for_run(tag["tag"])
        first.kill()
        # Only the next router can say this: it found the key, and would not run the call again.
        assert "with this key" in client.answer(order)["error"]["message"]
        assert client.output("count", tag) == 1


def test_a_draining_router_finishes_its_calls_and_new_ones_move(mesh, failing_over, tag):
    client, first, add_spare = failing_over
    order = client.begin("hold", tag)
    with add_spare():
        mesh.wait_for_run(tag["tag"])
        first.popen.terminate()
        for _ in range(100):
            assert client.output("count", tag) == 1
        client.output("count", tag | {"release": True})
        assert client.answer(order) == {"output": 1}
        assert first.popen.wait(30) == 0
        assert client.output("count", tag) == 1


def test_a_plan_without_a_key_is_not_sent_again(mesh, failing_over, tag):
    client, first, add_spare = failing_over
    order = client.begin("", {"steps": [{"id": "first", "skill": "hold", "arguments": tag}]}, op="plan")
    with add_spare():
        mesh.wait_for_run(tag["tag"])
        first.kill()
        assert client.answer(order)["error"]["reason"] == "OUTCOME_UNKNOWN"


def test_a_silent_router_is_given_up_and_a_draining_one_is_waited_for(mesh, tag):
    """All languages at once, because silence takes a quarter of a minute to notice."""
    with ExitStack() as running:

        def hold_calls(router, name):
            held = []
            for language in SDKS:
                client = running.enter_context(Driver(language, mesh.agent | {"SKILLWAY_ROUTER": router.url}))
                own = f"{tag['tag']} {name} {language}"
                held.append((client, client.begin("hold", {"tag": own}), own))
                mesh.wait_for_run(own)
            return held

        draining, silent = (running.enter_context(mesh.add_router()) for _ in range(2))
        patient, lost = hold_calls(draining, "draining"), hold_calls(silent, "silent")
        draining.popen.terminate()
        silent.popen.send_signal(signal.SIGSTOP)
        for client, order, _ in lost:
            assert client.answer(order)["error"]["reason"] == "OUTCOME_UNKNOWN", client.popen.args
        for client, order, own in patient:
            mesh.call("count", tag=own, release=True)
            assert client.answer(order) == {"output": 1}, client.popen.args


@pytest.mark.parametrize("language", ["python", "typescript", "go"])
def test_a_watch_tells_of_changes_until_its_router_goes_away(mesh, language):
    with mesh.add_router() as router, Driver(language, mesh.agent | {"SKILLWAY_ROUTER": router.url}) as client:
        watch = client.begin(op="watch")
        client.wait_for_progress(watch, "+hold")
        with Process(*program("go", "conformance"), settings=mesh.worker) as worker:
            client.wait_for_progress(watch, "+successor")
            worker.stop()
        client.wait_for_progress(watch, "-successor")
        router.stop()
        assert client.answer(watch)["error"]["reason"] == "UNAVAILABLE"
