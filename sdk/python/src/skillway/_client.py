"""The client: calls skills through any of several routers."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, Self, TypeVar, Unpack

from skillway import errors
from skillway._call import Answer, CallOptions, request_for
from skillway._errors import outcome_unknown
from skillway._json import Arguments, as_field, encode
from skillway._peers import Metadata, Peers
from skillway._plans import OnEvent, run_plan
from skillway._session import Session, find_router
from skillway._settings import Tls, addresses, setting, tls_settings
from skillway._tools import ModelReply, ToolCall, ToolFormat, calls_in, messages_for
from skillway.v1 import router_pb2 as wire
from skillway.v1.approval_pb2 import APPROVAL_STATE_PENDING, Approval
from skillway.v1.call_pb2 import FileContent
from skillway.v1.plan_pb2 import PlanReport, RunPlanRequest
from skillway.v1.router_pb2_grpc import RouterStub
from skillway.v1.selection_pb2 import (
    AskRequest,
    AskResponse,
    FeedbackRequest,
    FeedbackResponse,
    SelectRequest,
    SelectResponse,
    Verdict,
)

T = TypeVar("T")

# How long one router may take over a request that runs no skill.
_PATIENCE = 30
# A router that has just started holds a selection for up to a minute, and an LLM may then take its time.
_SELECT_PATIENCE = 120
_VERDICTS_A_REQUEST = 500
_SKILLS_A_PAGE = 1000


class AsyncClient:
    """A connection to the mesh, made on first use and made again when lost.

    A setting that is not given comes from its SKILLWAY_* variable. With `user_token`, the client acts for the end user
    with that JWT, and sees only what both may call.
    """

    def __init__(
        self,
        router: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        tls: Tls | None = None,
        user_token: str = "",
    ) -> None:
        routers = addresses(router or setting("ROUTER", "http://127.0.0.1:7400"))
        self._routers = Peers(routers, token or setting("TOKEN"), tls or tls_settings(), RouterStub)
        self._user_token = user_token
        self._session = Session(self._routers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Disconnects once the open calls have ended."""
        self._session.close()
        await self._routers.close()

    async def call(self, skill: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Any:
        """Calls a skill and returns its result, or raises one of `skillway.errors`."""
        return (await self.invoke(skill, arguments, **options)).output

    async def invoke(self, skill: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Answer:
        """Like `call`, with the run id and the exact JSON text. Cancelling it cancels the call, unless it has a key."""
        request, encoded = request_for(skill, options), encode(arguments)
        request.user_token = request.user_token or self._user_token
        try:
            return await self._session.call(request, encoded, options)
        except errors.NeedsApproval as error:
            wait = options.get("wait_for_approval")
            if not wait:
                raise
            approval = await self.wait_approval(error.approval_id, wait, user_token=request.user_token)
            if approval.state == APPROVAL_STATE_PENDING:
                raise
        request.approval_id = approval.id
        return await self._session.call(request, encoded, options)

    async def select(self, /, text: str, *, known: Arguments = None, **fields: Any) -> SelectResponse:
        """Picks the skill for a request in plain words; `pick` is empty when none fits.

        `known` has the argument values at hand. `fields` are those of `SelectRequest`, such as `tags` and `turns`.
        """
        request = SelectRequest(text=text, known_json=as_field(encode(known)) if known else "", **fields)
        response: SelectResponse = await self._routers.request(
            lambda router: router.Select, request, _SELECT_PATIENCE, self._as_user()
        )
        return response

    async def ask(
        self, /, text: str, *, known: Arguments = None, timeout: float | None = None, **fields: Any
    ) -> AskResponse:
        """Picks a skill, has the router's LLM fill in its arguments, and calls it. `outcome` says how far that came.

        `fields` are those of `AskRequest`. It may run a skill, so it is never sent twice.
        """
        request = AskRequest(text=text, known_json=as_field(encode(known)) if known else "", **fields)
        if timeout is not None:
            request.timeout_ms = max(1, int(timeout * 1000))
        patience = request.timeout_ms / 1000 + 1 if request.timeout_ms else None
        await find_router(self._routers)
        try:
            response: AskResponse = await self._routers.request(
                lambda router: router.Ask, request, patience, self._as_user(), repeatable=False
            )
        except errors.Unavailable as error:
            raise error if error.never_ran else outcome_unknown(error.message) from None
        return response

    async def feedback(self, verdicts: Sequence[Verdict]) -> FeedbackResponse:
        """Confirms or corrects picks, and returns when that is in effect. Needs the scope `feedback`."""
        stored = FeedbackResponse()
        for start in range(0, len(verdicts), _VERDICTS_A_REQUEST):
            request = FeedbackRequest(verdicts=verdicts[start : start + _VERDICTS_A_REQUEST])
            stored.MergeFrom(await self._request(lambda router: router.Feedback, request))
        return stored

    async def run_plan(self, /, plan: Arguments, *, on_event: OnEvent = None, **fields: Any) -> PlanReport:
        """Checks and runs a plan. `fields` are those of `RunPlanRequest`, such as `dry_run` and `idempotency_key`.

        If the router is lost, a plan with a key goes on at another; one without ends in `OutcomeUnknown`.
        """
        request = RunPlanRequest(plan_json=as_field(encode(plan)), **fields)
        return await run_plan(self._routers, request, self._as_user(), on_event)

    async def tools(self, tool_format: ToolFormat, text: str | None = None) -> list[dict[str, Any]]:
        """The `tools` of a request to an LLM provider: the shortlist for `text`, or else every skill."""
        if text is None:
            arrays = [page.tools_json for page in await self._pages(tool_format=tool_format)]
        else:
            arrays = [(await self.select(text, tool_format=tool_format)).tools_json]
        return [tool for array in arrays for tool in json.loads(array or "[]")]

    async def run_tool_calls(
        self, tool_format: ToolFormat, reply: ModelReply, **options: Unpack[CallOptions]
    ) -> list[dict[str, Any]]:
        """Runs the tool calls in a model's reply at once, and returns the messages to append; none if it has no calls.

        `reply` is `choices[0].message` for openai, the response for openai-responses and anthropic, and
        `candidates[0].content` for gemini. A failed call becomes an error that the model can read.
        """

        async def run(number: int, call: ToolCall) -> tuple[ToolCall, str | errors.MeshError]:
            own = options.copy()
            if key := options.get("idempotency_key"):
                own["idempotency_key"] = f"{key}/{number}"
            try:
                return call, (await self.invoke(call.name, call.arguments, **own)).output_json
            except errors.MeshError as error:
                return call, error

        running = (run(number, call) for number, call in enumerate(calls_in(tool_format, reply)))
        return messages_for(tool_format, await asyncio.gather(*running))

    async def list_skills(self, tags: Sequence[str] = ()) -> list[wire.Skill]:
        """Every skill that this caller may call; with `tags`, only those that have one of them."""
        return [skill for page in await self._pages(tags=tags) for skill in page.skills]

    async def _pages(self, **fields: Any) -> list[wire.ListSkillsResponse]:
        request = wire.ListSkillsRequest(page_size=_SKILLS_A_PAGE, **fields)
        pages: list[wire.ListSkillsResponse] = []
        while not pages or request.page_token:
            pages.append(await self._request(lambda router: router.ListSkills, request))
            request.page_token = pages[-1].next_page_token
        return pages

    async def watch_skills(self) -> AsyncGenerator[wire.WatchSkillsResponse, None]:
        """The list of skills, then every change to it. When the router goes away it raises `Unavailable`."""
        await find_router(self._routers)
        watch = self._routers.follow(lambda router: router.WatchSkills, wire.WatchSkillsRequest(), self._as_user())
        async with aclosing(watch):
            async for change in watch:
                yield change

    async def get_skill(self, name: str) -> wire.GetSkillResponse:
        """One skill with its whole contract."""
        request = wire.GetSkillRequest(name=name)
        response: wire.GetSkillResponse = await self._request(lambda router: router.GetSkill, request)
        return response

    async def read_skill(self, name: str, path: str = "") -> FileContent:
        """A skill's bundled file; with no `path`, its instructions and the list of its files."""
        data = bytearray()
        while True:
            request = wire.ReadSkillRequest(name=name, path=path, offset=len(data))
            piece = (await self._request(lambda router: router.ReadSkill, request)).content
            data += piece.data
            if not piece.data or len(data) >= piece.size:
                return FileContent(data=bytes(data), size=piece.size, files=piece.files)

    async def wait_approval(self, approval_id: str, seconds: float, *, user_token: str = "") -> Approval:
        """Waits for a decision on one of this caller's approvals, and returns it as it then stands."""
        deadline = time.monotonic() + seconds
        while True:
            wait_ms = int(1000 * max(0, min(deadline - time.monotonic(), _PATIENCE / 2)))
            request = wire.WaitApprovalRequest(id=approval_id, wait_ms=wait_ms)
            approval: Approval = (await self._request(lambda router: router.WaitApproval, request, user_token)).approval
            if approval.state != APPROVAL_STATE_PENDING or not wait_ms:
                return approval

    async def confirm_approval(self, approval_id: str, user: str, confirmed: bool) -> Approval:
        """Passes on the end user's answer to one of this caller's approvals. Needs the scope `confirm_for_user`."""
        request = wire.ConfirmApprovalRequest(id=approval_id, user=user, confirmed=confirmed)
        response: wire.ConfirmApprovalResponse = await self._request(lambda router: router.ConfirmApproval, request)
        return response.approval

    async def _request(
        self, method: Callable[[RouterStub], Callable[..., Awaitable[T]]], message: Any, user_token: str = ""
    ) -> T:
        return await self._routers.request(method, message, _PATIENCE, self._as_user(user_token))

    def _as_user(self, user_token: str = "") -> Metadata:
        user_token = user_token or self._user_token
        return (("x-user-token", user_token),) if user_token else ()
