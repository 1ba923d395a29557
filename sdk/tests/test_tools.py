"""Running a model's tool calls. The replies are written here, in each provider's documented shape."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from driver import Driver
from programs import ROOT, run

pytestmark = pytest.mark.usefixtures("called_skills")

CALLS = [("1", {"city": "Oslo"}), ("2", {"city": "Atlantis"})]
RESULT = '"Sunny in Oslo"'
ERROR = {"error": {"reason": "SKILL_ERROR", "message": "no such city", "handler": "ran"}}
TEXTS = [("1", RESULT), ("2", ERROR)]

OPENAI_CALLS = [{"id": id, "function": {"name": "forecast", "arguments": json.dumps(each)}} for id, each in CALLS]
EXCHANGES = {
    "openai": (
        {"role": "assistant", "tool_calls": OPENAI_CALLS},
        [{"role": "tool", "tool_call_id": id, "content": text} for id, text in TEXTS],
    ),
    "openai-responses": (
        {"output": [{"type": "function_call", "call_id": call["id"], **call["function"]} for call in OPENAI_CALLS]},
        [{"type": "function_call_output", "call_id": id, "output": text} for id, text in TEXTS],
    ),
    "anthropic": (
        {
            "content": [
                {"type": "text"},
                *({"type": "tool_use", "id": id, "name": "forecast", "input": each} for id, each in CALLS),
            ]
        },
        [
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": id == "2"}
                    for id, text in TEXTS
                ],
            }
        ],
    ),
    "gemini": (
        {"parts": [{"functionCall": {"name": "forecast", "args": each}} for _, each in CALLS]},
        [
            {
                "role": "user",
                "parts": [
                    {"functionResponse": {"name": "forecast", "response": each}}
                    for each in ({"output": "Sunny in Oslo"}, ERROR)
                ],
            }
        ],
    ),
}


def with_errors_read(fields):
    return {name: json.loads(value) if str(value).startswith('{"error"') else value for name, value in fields.items()}


@pytest.mark.parametrize("language", ["python", "typescript"])
def test_results_and_errors_come_back_as_each_provider_wants_them(mesh, language):
    with Driver(language, mesh.agent) as client:
        for provider, (reply, expected) in EXCHANGES.items():
            assert '"forecast"' in json.dumps(client.output(provider, op="tools"))
            messages = client.output(provider, reply, op="tool_calls")
            assert json.loads(json.dumps(messages), object_hook=with_errors_read) == expected
        assert client.output("openai", {"role": "assistant", "content": "Done."}, op="tool_calls") == []
        assert client.output("anthropic", op="tools", text="weather forecast for a city")[0]["name"] == "forecast"


class ScriptedModel(BaseHTTPRequestHandler):
    """Calls the first tool that it is offered, then repeats the result."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": request["messages"][-1]["content"]}
        if len(request["messages"]) == 1:
            function = {"name": request["tools"][0]["function"]["name"], "arguments": '{"city": "Oslo"}'}
            message["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())


def test_the_example_agent(mesh):
    with HTTPServer(("127.0.0.1", 0), ScriptedModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        settings = mesh.agent | {"LLM_URL": f"http://127.0.0.1:{model.server_port}", "LLM_MODEL": "scripted"}
        done = run(sys.executable, ROOT / "examples/agent/agent.py", "weather forecast for a city", settings=settings)
        model.shutdown()
    assert done.stdout.strip() == RESULT
