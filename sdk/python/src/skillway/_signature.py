"""Reads a function's type hints: the schemas, and the ways from JSON text and back."""

import inspect
import json
import re
from collections.abc import Callable
from typing import Any, Self, get_args, get_type_hints

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from skillway._context import Context
from skillway._errors import SkillError
from skillway._json import adapter_for

_LONG_NUMBER = re.compile(r"[\d.]{17}")


class _Digits(float):
    """A float that prints as it was written. pydantic makes a Decimal from that text, which would else be rounded."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __str__(self) -> str:
        return self._text


class _SchemaWriter(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        # A title that repeats a property's name only costs a model tokens.
        return False


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function, include_extras=True)
        self._context_names = []
        parameters = []
        for name, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"`{name}` cannot be given by name, as a skill's arguments are")
            if Context in (hint, *get_args(hint)):
                self._context_names.append(name)
            else:
                parameters.append(parameter.replace(kind=max(parameter.kind, parameter.KEYWORD_ONLY), annotation=hint))
        self._names = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]

        # pydantic reads the arguments for this stand-in, which has the function's parameters but for the context.
        def collect(**arguments: Any) -> dict[str, Any]:
            return arguments

        vars(collect)["__signature__"] = inspect.Signature(parameters)
        collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        self._arguments: pydantic.TypeAdapter[dict[str, Any]] = adapter_for(collect)
        self._takes_decimals = "'type': 'decimal'" in repr(self._arguments.core_schema)
        self._result = adapter_for(hints.get("return", Any))

    def schemas(self) -> dict[str, Any]:
        schemas = {"input_schema": self._arguments.json_schema(schema_generator=_SchemaWriter)}
        if schemas["input_schema"].get("additionalProperties") is not False:
            # Among `**others`, the name of a parameter that has an alias would replace its checked value.
            properties = schemas["input_schema"]["properties"]
            properties |= {name: False for name in self._names if name not in properties}
        if output := self._result.json_schema(mode="serialization", schema_generator=_SchemaWriter):
            schemas["output_schema"] = output
        return schemas

    def read(self, arguments_json: str, context: Context) -> dict[str, Any]:
        """The keywords to call the function with."""
        try:
            if self._takes_decimals and _LONG_NUMBER.search(arguments_json):
                arguments = self._arguments.validate_python(json.loads(arguments_json, parse_float=_Digits))
            else:
                arguments = self._arguments.validate_json(arguments_json)
        except pydantic.ValidationError as error:
            # A validator can refuse what the schema admits.
            problems = (f"/{'/'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise SkillError(f"cannot read the arguments: {'; '.join(problems)}") from None
        for name in self._context_names:
            arguments[name] = context
        return arguments

    def write(self, result: Any) -> bytes:
        return self._result.dump_json(result, by_alias=True, warnings=False)
