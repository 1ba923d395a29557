"""The client: calls skills through any of several routers."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Self, TypeVar, Unpack

from skillway import errors
from skillway._call import Answer, Arguments, CallOptions, encode, request_for
from skillway._call_stream import CallStream, StreamLost
from skillway._errors import outcome_unknown
from skillway._peers import Peers
from skillway._plans import OnEvent, run_plan
from skillway._settings import Tls, addresses, setting, tls_settings
from skillway._tools import ModelReply, ToolCall, ToolFormat, calls_in, messages_for
from skillway.v1 import router_pb2 as wire
from skillway.v1.approval_pb2 import APPROVAL_STATE_PENDING, Approval
from skillway.v1.call_pb2 import FileContent
from skillway.v1.plan_pb2 import PlanReport, RunPlanRequest
from skillway.v1.router_pb2_grpc import RouterStub
from skillway.v1.selection_pb2 import AskRequest, AskResponse, SelectRequest, SelectResponse

T = TypeVar("T")

# How long one router may take over a request that runs no skill.
_PATIENCE = 30
_OPEN_PATIENCE = 3
# A router that has just started holds a selection for up to a minute, and an LLM may then take its time.
_SELECT_PATIENCE = 120
# How often a call is moved to another router.
_MAX_MOVES = 4
# The router gets this long past the deadline to report it, as its error has the run id.
_DEADLINE_GRACE = 0.25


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
        self._stream: CallStream | None = None
        self._opening: asyncio.Task[CallStream] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Disconnects once the open calls have ended."""
        if self._stream:
            self._stream.retire()
        await self._routers.close()

    async def call(self, skill: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Any:
        """Calls a skill and returns its result, or raises one of `skillway.errors`."""
        return (await self.invoke(skill, arguments, **options)).output

    async def invoke(self, skill: str, arguments: Arguments = None, **options: Unpack[CallOptions]) -> Answer:
        """Like `call`, with the run id and the exact JSON text. Cancelling it cancels the call, unless it has a key."""
        request, arguments_json = request_for(skill, options), encode(arguments)
        request.user_token = request.user_token or self._user_token
        try:
            return await self._send_in_time(request, arguments_json, options)
        except errors.NeedsApproval as error:
            wait = options.get("wait_for_approval")
            if not wait:
                raise
            approval = await self.wait_approval(error.approval_id, wait, user_token=request.user_token)
            if approval.state == APPROVAL_STATE_PENDING:
                raise
        request.approval_id = approval.id
        return await self._send_in_time(request, arguments_json, options)

    async def select(self, /, text: str, *, known: Arguments = None, **fields: Any) -> SelectResponse:
        """Picks the skill for a request in plain words; `pick` is empty when none fits.

        `known` has the argument values at hand. `fields` are those of `SelectRequest`, such as `tags` and `turns`.
        """
        request = SelectRequest(text=text, known_json=encode(known) if known else "", **fields)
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
        request = AskRequest(text=text, known_json=encode(known) if known else "", **fields)
        if timeout is not None:
            request.timeout_ms = max(1, int(timeout * 1000))
        patience = request.timeout_ms / 1000 + 1 if request.timeout_ms else None
        await self._find_router()
        try:
            response: AskResponse = await self._routers.request(
                lambda router: router.Ask, request, patience, self._as_user(), repeatable=False
            )
        except errors.Unavailable as error:
            raise error if error.never_ran else outcome_unknown(error.message) from None
        return response

    async def run_plan(self, /, plan: Arguments, *, on_event: OnEvent = None, **fields: Any) -> PlanReport:
        """Checks and runs a plan. `fields` are those of `RunPlanRequest`, such as `dry_run` and `idempotency_key`.

        If the router is lost, a plan with a key goes on at another; one without ends in `OutcomeUnknown`.
        """
        request = RunPlanRequest(plan_json=encode(plan), **fields)
        return await run_plan(self._routers, self._find_router, request, self._as_user(), on_event)

    async def tools(self, tool_format: ToolFormat, text: str | None = None) -> list[dict[str, Any]]:
        """The `tools` of a request to an LLM provider: the shortlist for `text`, or else every skill."""
        if text is None:
            arrays = [page.tools_json for page in await self._pages(wire.ListSkillsRequest(tool_format=tool_format))]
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
        return [skill for page in await self._pages(wire.ListSkillsRequest(tags=tags)) for skill in page.skills]

    async def _pages(self, request: wire.ListSkillsRequest) -> list[wire.ListSkillsResponse]:
        pages: list[wire.ListSkillsResponse] = []
        while not pages or request.page_token:
            pages.append(await self._request(lambda router: router.ListSkills, request))
            request.page_token = pages[-1].next_page_token
        return pages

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

    def _as_user(self, user_token: str = "") -> tuple[tuple[str, str], ...]:
        user_token = user_token or self._user_token
        return (("x-user-token", user_token),) if user_token else ()

    async def _send_in_time(self, request: wire.InvokeRequest, arguments_json: str, options: CallOptions) -> Answer:
        timeout = options.get("timeout")
        if timeout is None:
            return await self._send(request, arguments_json, options, None)
        try:
            async with asyncio.timeout(max(timeout, 0) + _DEADLINE_GRACE):
                return await self._send(request, arguments_json, options, time.monotonic() + timeout)
        except TimeoutError:
            raise errors.Timeout("no router answered by the deadline", "timeout", handler="may_have_run") from None

    async def _send(
        self, request: wire.InvokeRequest, arguments_json: str, options: CallOptions, deadline: float | None
    ) -> Answer:
        """Sends the call again only when it was never sent, the router says that it never began, or it has a key."""
        lost: errors.MeshError | None = None
        moves = 0
        while True:
            stream = None
            try:
                stream = self._stream if self._stream and self._stream.takes_calls else await self._reopen()
                if deadline is not None:
                    request.timeout_ms = int(max(1, min(1000 * (deadline - time.monotonic()), 1 << 40)))
                return await stream.call(request, arguments_json, options.get("on_progress"))
            except StreamLost as cause:
                lost = outcome_unknown(str(cause))
                if not request.idempotency_key or moves == _MAX_MOVES:
                    raise lost from None
            except errors.MeshError as error:
                if not error.never_ran:
                    raise
                if not stream or not isinstance(error, errors.Unavailable) or moves == _MAX_MOVES:
                    # A refusal of a later try says nothing of the one that was lost.
                    raise lost or error from None
            moves += 1
            if stream:
                stream.retire()

    async def _reopen(self) -> CallStream:
        if not self._opening or self._opening.done():
            self._opening = asyncio.create_task(self._open())
        return await asyncio.shield(self._opening)

    async def _open(self) -> CallStream:
        if self._stream:
            await self._routers.abandon(self._stream.connection)
        await self._find_router()
        self._stream = CallStream(self._routers)
        return self._stream

    async def _find_router(self) -> None:
        """Connects with a harmless request: gRPC does not tell a refused connection from one that broke mid-call."""
        try:
            probe = wire.ListSkillsRequest(page_size=1)
            await self._routers.request(lambda router: router.ListSkills, probe, _OPEN_PATIENCE)
        except errors.MeshError as error:
            error.status, error.handler = "rejected", "never_ran"
            raise
