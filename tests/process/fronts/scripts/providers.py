"""Holds exported tools to the rules that the providers state in their errors, and to Google's own request types."""

import json
import sys

from google.genai.types import Tool
from jsonschema import Draft202012Validator

exports = json.loads(sys.argv[1])
[gemini] = exports["gemini"]
for schemas in [
    [tool["function"]["parameters"] for tool in exports["openai"]],
    [tool["parameters"] for tool in exports["openai-responses"]],
    [tool["input_schema"] for tool in exports["anthropic"]],
    [function.parameters_json_schema for function in Tool.model_validate(gemini).function_declarations],
]:
    for schema in schemas:
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
        assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}
    assert schemas[0]["properties"] == {
        "additionalProperties": {"type": "string"},
        "list": {"type": "array", "items": {}},
        "a": {"type": "integer"},
    }
