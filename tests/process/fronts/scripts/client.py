"""Uses a mesh with the official Python client."""

import sys

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

url, binary, router = sys.argv[1:]


async def check(server, mode):
    answers, questions = [False, True], []
    changed = anyio.Semaphore(0)

    async def elicit(_, params):
        questions.append(params.message)
        return ElicitResult(action="accept", content={"approve": answers.pop(0)})

    async def hear(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            changed.release()

    async with Client(server, mode=mode, elicitation_callback=elicit, message_handler=hear) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["total"].annotations.read_only_hint and tools["pay"].annotations.open_world_hint
        assert tools["total"].output_schema["properties"] == {"total": {}}
        exact = {"total": 2**80 + 1}
        assert (await client.call_tool("total", exact)).structured_content == exact
        for name, arguments, words in [
            ("total", {}, "order not found"),
            ("pay", {"amount": "5"}, "/amount"),
            ("pay", {"amount": 5}, "APPROVAL_DENIED"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and words in result.content[0].text, result
        assert (await client.call_tool("pay", {"amount": 6})).structured_content == {"amount": 6}
        assert '"amount": 6' in questions[1]

        with anyio.CancelScope() as call:

            async def cancel(*_):
                call.cancel()

            await client.call_tool("wait", {}, progress_callback=cancel)
        assert call.cancelled_caught

        async def follow(notice):
            for is_there in (True, False):
                await client.call_tool("toggle", {})
                await notice()
                while any(tool.name == "late" for tool in (await client.list_tools()).tools) != is_there:
                    await notice()

        if mode == "legacy":
            await follow(changed.acquire)
        else:
            async with client.listen(tools_list_changed=True) as subscription:
                await follow(aiter(subscription).__anext__)


async def main():
    for server in (url, StdioServerParameters(command=binary, args=["mcp", "--router", router])):
        for mode in ("auto", "legacy"):
            print(server, mode, flush=True)
            with anyio.fail_after(60):
                await check(server, mode)


anyio.run(main)
