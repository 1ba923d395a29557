"""A function with its contract."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Self, Unpack, get_args, get_type_hints

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from skillway._call import Arguments, encode
from skillway._context import Context
from skillway._contract import Contract
from skillway._errors import SetupError, SkillError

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


class Skill:
    """A plain or async function whose parameters are the arguments, and whose docstring is the description.

    With `raw`, the function is `(arguments_json: str, context: Context) -> str`, and the schemas are yours to give.
    """

    def __init__(self, function: Callable[..., Any], *, raw: bool = False, **contract: Unpack[Contract]) -> None:
        self.function = function
        self.name = contract.get("name") or function.__name__
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function))
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise SetupError(f"{self.name} is a generator; return one result, and report with Context.progress")
        self._raw = raw
        self.contract: dict[str, Any] = {"name": self.name, "description": inspect.getdoc(function) or ""}
        try:
            self.contract |= {} if raw else self._read_signature()
        except (pydantic.PydanticUserError, NameError) as error:
            raise SetupError(f"the type hints of {self.name} give no JSON Schema: {error}") from None
        self.contract |= contract

    def _read_signature(self) -> dict[str, Any]:
        hints = get_type_hints(self.function, include_extras=True)
        self._context_names: list[str] = []
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        self._takes_others = False
        for name, parameter in inspect.signature(self.function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise SetupError(f"{self.name} cannot be given `{name}` by name, as a skill's arguments are")
            if parameter.kind is parameter.VAR_KEYWORD:
                self._takes_others = True
            elif Context in (hint, *get_args(hint)):
                self._context_names.append(name)
            else:
                # Under its own name, a parameter such as `schema` or `_id` would clash with pydantic's.
                field = f"skillway_{len(fields)}"
                default = ... if parameter.default is parameter.empty else parameter.default
                own_alias = FieldInfo.from_annotated_attribute(hint, default).alias
                fields[field] = (Annotated[hint, pydantic.Field(alias=own_alias or name)], default)
                self._names[field] = name
        config = pydantic.ConfigDict(extra="allow" if self._takes_others else "forbid")
        self._arguments: type[pydantic.BaseModel] = pydantic.create_model("Arguments", __config__=config, **fields)
        self._takes_decimals = "'type': 'decimal'" in repr(self._arguments.__pydantic_core_schema__)
        self._result: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(hints.get("return", Any))
        schemas = {"input_schema": self._arguments.model_json_schema(schema_generator=_SchemaWriter)}
        del schemas["input_schema"]["title"]
        if output := self._result.json_schema(mode="serialization", schema_generator=_SchemaWriter):
            schemas["output_schema"] = output
        return schemas

    def begin(self, arguments_json: str, context: Context) -> Any:
        """Calls the function; an async one returns its coroutine."""
        if self._raw:
            return self.function(arguments_json, context)
        try:
            if self._takes_decimals and _LONG_NUMBER.search(arguments_json):
                parsed = self._arguments.model_validate(json.loads(arguments_json, parse_float=_Digits))
            else:
                parsed = self._arguments.model_validate_json(arguments_json)
        except pydantic.ValidationError as error:
            # A validator can refuse what the schema admits.
            problems = (f"/{'/'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise SkillError(f"cannot read the arguments: {'; '.join(problems)}") from None
        arguments = {self._names[field]: value for field, value in parsed.__dict__.items()}
        if self._takes_others:
            arguments = {**(parsed.model_extra or {}), **arguments}
        for name in self._context_names:
            arguments[name] = context
        return self.function(**arguments)

    def encode(self, result: Any) -> str:
        """The function's result as JSON text. Whether it fits the schema is for the router to say."""
        if not self._raw:
            return self._result.dump_json(result, by_alias=True, warnings=False).decode()
        if not isinstance(result, str):
            raise TypeError(f"a raw skill returns JSON text, not {type(result).__name__}")
        return result

    def test(self, arguments: Arguments = None, context: Context | None = None) -> Any:
        """Runs the skill through JSON as a worker does, with no mesh and none of the router's checks."""
        result = self.begin(encode(arguments), context or Context())
        return pydantic_core.from_json(self.encode(asyncio.run(result) if self.is_async else result))
