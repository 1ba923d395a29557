"""Tool calls and their results, as each LLM provider writes them."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import pydantic

from skillway._errors import MeshError
from skillway._json import Arguments

ToolFormat = Literal["openai", "openai-responses", "anthropic", "gemini"]
ModelReply = Mapping[str, Any] | pydantic.BaseModel


class ToolCall(NamedTuple):
    id: str | None
    name: str
    arguments: Arguments


def calls_in(tool_format: ToolFormat, reply: ModelReply) -> list[ToolCall]:
    fields = reply.model_dump(by_alias=True) if isinstance(reply, pydantic.BaseModel) else reply
    match tool_format:
        case "openai" if "role" in fields or "tool_calls" in fields:
            functions = ((call["id"], call.get("function")) for call in fields.get("tool_calls") or ())
            return [ToolCall(id, function["name"], function.get("arguments")) for id, function in functions if function]
        case "openai-responses" if "output" in fields:
            items = (item for item in fields["output"] if item["type"] == "function_call")
            return [ToolCall(item["call_id"], item["name"], item["arguments"]) for item in items]
        case "anthropic" if "content" in fields:
            blocks = fields["content"] if isinstance(fields["content"], list) else ()
            return [ToolCall(use["id"], use["name"], use["input"]) for use in blocks if use["type"] == "tool_use"]
        case "gemini" if "role" in fields or "parts" in fields:
            calls = (part.get("functionCall") or part.get("function_call") for part in fields.get("parts") or ())
            return [ToolCall(call.get("id"), call["name"], call.get("args")) for call in calls if call]
    raise ValueError(f"this is not a model's reply in the format {tool_format!r}; see run_tool_calls")


def messages_for(tool_format: ToolFormat, results: list[tuple[ToolCall, str | MeshError]]) -> list[dict[str, Any]]:
    items = [_item(tool_format, call, result) for call, result in results]
    if tool_format in ("openai", "openai-responses") or not items:
        return items
    return [{"role": "user", "content" if tool_format == "anthropic" else "parts": items}]


def _item(tool_format: ToolFormat, call: ToolCall, result: str | MeshError) -> dict[str, Any]:
    failed = isinstance(result, MeshError)
    text = _error_json(result) if isinstance(result, MeshError) else result
    match tool_format:
        case "openai":
            return {"role": "tool", "tool_call_id": call.id, "content": text}
        case "openai-responses":
            return {"type": "function_call_output", "call_id": call.id, "output": text}
        case "anthropic":
            return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}
        case "gemini":
            response = json.loads(text) if failed else {"output": json.loads(text)}
            return {
                "functionResponse": {"name": call.name, "response": response} | ({"id": call.id} if call.id else {})
            }


def _error_json(error: MeshError) -> str:
    facts = {name: getattr(error, name) for name in ("reason", "message", "handler", "approval_id", "fallback_message")}
    return json.dumps({"error": {name: value for name, value in facts.items() if value}}, ensure_ascii=False)
