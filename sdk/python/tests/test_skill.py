import asyncio
import datetime
import pickle
from decimal import Decimal
from typing import Annotated

import pydantic
import pytest

from skillway import Context, SetupError, Skill, SkillError, Worker, errors


class Node(pydantic.BaseModel):
    day: datetime.date
    children: list["Node"] = []


def test_the_contract_comes_from_the_function():
    def find(schema: str, context: Context, _limit: Annotated[int, pydantic.Field(gt=0)] = 5) -> list[str]:
        """Finds tables."""
        return [schema, context.user][:_limit]

    skill = Skill(find, side_effects=[], timeout="3s")
    assert skill.contract == {
        "name": "find",
        "description": "Finds tables.",
        "side_effects": [],
        "timeout": "3s",
        "input_schema": {
            "type": "object",
            "additionalProperties": False,
            "required": ["schema"],
            "properties": {
                "schema": {"type": "string"},
                "_limit": {"type": "integer", "exclusiveMinimum": 0, "default": 5},
            },
        },
        "output_schema": {"type": "array", "items": {"type": "string"}},
    }
    assert skill.test({"schema": "a"}, Context(user="ada")) == ["a", "ada"]
    with pytest.raises(SkillError, match="/_limit"):
        skill.test({"schema": "a", "_limit": 0})


def test_other_arguments_cannot_replace_one_that_has_an_alias():
    def send(sender: Annotated[int, pydantic.Field(alias="from")], **others: str) -> list[object]:
        return [sender, others]

    assert Skill(send).contract["input_schema"]["properties"] == {"from": {"type": "integer"}, "sender": False}
    assert Skill(send).test({"from": 1, "to": "ada"}) == [1, {"to": "ada"}]


def test_models_may_be_recursive_and_handlers_async():
    async def first_child(tree: Node) -> Node:
        await asyncio.sleep(0)
        return tree.children[0]

    tree = {"day": "2026-01-01", "children": [{"day": "2026-01-02"}]}
    assert Skill(first_child).test({"tree": tree}) == {"day": "2026-01-02", "children": []}


def test_integers_and_decimals_keep_their_digits():
    def same(count: int, price: Decimal, ratio: float) -> tuple[int, Decimal, float]:
        return count, price, ratio

    result = Skill(same).test(
        '{"count": 123456789012345678901234567890, "price": 0.12345678901234567891, "ratio": 0.5}'
    )
    assert result == [123456789012345678901234567890, "0.12345678901234567891", 0.5]


def test_a_context_keeps_what_a_handler_reports_and_hides_credentials():
    context = Context(credentials={"api": "secret"}, dependency_results={"auth": "[9007199254740993]"})
    context.progress(1, 2, "half\ud800")
    context.side_effect("write:a")
    context.side_effect("write:a")
    assert ([each.message for each in context.progress_reports], context.side_effects) == (["half?"], ["write:a"])
    assert context.dependency("auth") == [9007199254740993]
    assert "secret" not in repr(context)


def test_mistakes_in_a_definition_are_named():
    def opaque(lock: asyncio.Lock): ...
    def positional(*numbers: int): ...
    def fine(): ...

    worker = Worker()
    worker.skill(fine)
    for function, cause in [(opaque, "no JSON Schema"), (positional, "numbers"), (fine, "two skills named fine")]:
        with pytest.raises(SetupError, match=cause):
            worker.skill(function)


def test_an_error_can_cross_processes():
    error = pickle.loads(pickle.dumps(errors.RateLimited("slow down", retry_after=2)))
    assert (type(error), error.retry_after, str(error)) == (errors.RateLimited, 2, "RATE_LIMITED: slow down")
