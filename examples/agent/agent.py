"""An agent loop on any OpenAI-compatible API, with the Python SDK and a running mesh.

LLM_URL=http://localhost:8080/v1 LLM_MODEL=NAME [LLM_API_KEY=KEY] python agent.py "How much disk space is left?"
"""

import json
import os
import sys
import urllib.request
from typing import Any

from skillway import Client

MAX_TURNS = 10


def complete(messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> dict[str, Any]:
    body = {"model": os.environ["LLM_MODEL"], "messages": messages} | ({"tools": tools} if tools else {})
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get('LLM_API_KEY', 'none')}"}
    request = urllib.request.Request(f"{os.environ['LLM_URL']}/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=120) as response:
        return dict(json.load(response)["choices"][0]["message"])


def main(task: str) -> None:
    with Client() as mesh:
        # Only the shortlist for this task, so that the prompt stays small however many skills there are.
        tools = mesh.tools("openai", task)
        messages: list[dict[str, Any]] = [{"role": "user", "content": task}]
        for _ in range(MAX_TURNS):
            reply = complete(messages, tools)
            results = mesh.run_tool_calls("openai", reply)
            if not results:
                return print(reply["content"])
            messages += [reply, *results]
    sys.exit(f"no answer after {MAX_TURNS} turns")


if __name__ == "__main__":
    main(sys.argv[1])
