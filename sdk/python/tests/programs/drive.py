"""A client that takes its orders as lines of JSON, as sdk/tests/driver.py describes."""

import asyncio
import json
import sys

from skillway import AsyncClient, MeshError, Verdict


def say(**line):
    print(json.dumps(line), flush=True)


async def carry_out(client, id, op, skill, text, arguments, user, key, traceparent, timeout_ms, approval_ms):
    match op:
        case "list":
            return [each.name for each in await client.list_skills()]
        case "get":
            return (await client.get_skill(skill)).contract_json
        case "read":
            return (await client.read_skill(skill)).data.decode()
        case "select":
            return (await client.select(text)).pick
        case "feedback":
            return list((await client.feedback([Verdict(text=each, skill=skill) for each in text.split(",")])).ids)
        case "watch":
            async for change in client.watch_skills():
                for event in [f"+{each.name}" for each in change.changed] + [f"-{name}" for name in change.removed]:
                    say(id=id, progress=event)
        case "plan":
            report = await client.run_plan(arguments, idempotency_key=key, on_event=lambda _: say(id=id, progress=""))
            return report.output_json
        case "tools":
            return await client.tools(skill, text or None)
        case "tool_calls":
            return await client.run_tool_calls(skill, arguments)
        case "ask":
            response = await client.ask(text, known=arguments)
            return [response.skill, response.output_json]
    return await client.call(
        skill,
        arguments,
        user=user,
        idempotency_key=key,
        traceparent=traceparent,
        timeout=timeout_ms / 1000 or None,
        wait_for_approval=approval_ms / 1000,
        on_progress=lambda progress: say(id=id, progress=progress.message),
    )


async def answer(client, order):
    try:
        say(id=order["id"], output=await carry_out(client, **order))
    except MeshError as error:
        facts = {"reason": type(error).reason, "retry_after_ms": error.retry_after * 1000}
        say(id=order["id"], error=vars(error) | facts | {"paths": [each.path for each in error.violations]})


async def main():
    running = {}
    async with AsyncClient() as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            order = json.loads(line)
            if order["op"] == "cancel":
                running[order["id"]].cancel()
            else:
                running[order["id"]] = asyncio.create_task(answer(client, order))


asyncio.run(main())
