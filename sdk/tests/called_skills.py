"""The worker that the client tests call."""

import asyncio
from collections import Counter, defaultdict

from skillway import Client, Context, SkillError, Worker

worker = Worker()
runs: Counter[str] = Counter()
gates: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)


@worker.skill(side_effects=[], cache={"class": "pure"})
async def same(**arguments):
    return arguments


@worker.skill(side_effects=[])
async def forecast(city: str, context: Context) -> str:
    """Gives the weather forecast for a city."""
    context.progress(1, 2, "looking")
    if city == "Atlantis":
        raise SkillError("no such city", code="no_city")
    return f"Sunny in {city}"


@worker.skill(side_effects=["write:orders"], timeout="5m")
async def hold(tag: str) -> int:
    runs[tag] += 1
    try:
        await gates[tag].wait()
    except asyncio.CancelledError:
        runs[f"{tag} cancelled"] += 1
        raise
    return runs[tag]


@worker.skill(side_effects=[])
async def count(tag: str, release: bool = False) -> int:
    if release:
        gates[tag].set()
    return runs[tag]


@worker.skill(side_effects=["send:email"])
async def send(to: str) -> str:
    return f"sent to {to}"


@worker.skill(side_effects=[], rate_limit={"rate": "1/h"})
async def rare() -> None: ...


@worker.skill(side_effects=[])
async def whose(context: Context) -> list[str]:
    return [context.user, context.traceparent]


@worker.skill(side_effects=[])
def relay(router: str, token: str) -> list[str]:
    with Client(router, token=token) as client:
        return client.call("whose")


worker.run()
