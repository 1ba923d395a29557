"""The skills that `skillway test --conformance` calls."""

from skillway import Context, RetryableError, SkillError, Worker

READS = ["read:orders"]
worker = Worker()
states: dict[str, str] = {}

worker.on_start(lambda: print("starting", flush=True))
worker.on_stop(lambda: print("stopped", flush=True))


@worker.skill(raw=True, side_effects=READS)
async def echo(arguments_json: str, context: Context) -> str:
    return arguments_json


@worker.skill(side_effects=READS, cache={"class": "pure"})
async def successor(id: int) -> dict[str, int]:
    return {"id": id + 1}


@worker.skill(side_effects=READS)
def whoami(context: Context) -> dict[str, object]:
    names = ["run_id", "principal", "user", "user_verified", "conversation", "idempotency_key", "attempt"]
    fields = {name: getattr(context, name) for name in [*names, "traceparent", "tracestate"]}
    return fields | {"credentials": dict(context.credentials), "dependency_results": dict(context.dependency_results)}


@worker.skill(side_effects=READS)
async def fail(kind: str) -> None:
    if kind == "error":
        raise SkillError("order not found", code="no_order", fallback_message="No such order.")
    raise RetryableError("try again") if kind == "retryable" else TimeoutError("a secret")


@worker.skill(side_effects=READS)
def report(context: Context) -> None:
    context.progress(1, 2, "half")
    context.emit("fetch")
    context.emit("done")
    context.side_effect("read:orders")
    context.used_tokens(3, 4)
    context.metric("rows", 2.5)


@worker.skill(side_effects=READS)
def wait(tag: str, ms: int, context: Context) -> str:
    states[tag] = "running"
    states[tag] = "stopped" if context.wait(ms / 1000) else "finished"
    return states[tag]


@worker.skill(side_effects=READS)
def state(tag: str) -> str:
    return states.get(tag, "unknown")


worker.run()
