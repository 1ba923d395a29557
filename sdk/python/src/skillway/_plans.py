"""Following one plan on the routers."""

from collections.abc import Awaitable, Callable

import grpc

from skillway import errors
from skillway._errors import from_status, outcome_unknown
from skillway._peers import Peers
from skillway.v1.plan_pb2 import PlanReport, RunPlanRequest, RunPlanResponse
from skillway.v1.router_pb2_grpc import RouterStub

# How many routers one plan is offered to.
_MAX_TRIES = 4

Metadata = tuple[tuple[str, str], ...]
OnEvent = Callable[[RunPlanResponse], None] | None


async def run_plan(
    routers: Peers[RouterStub],
    find_router: Callable[[], Awaitable[None]],
    request: RunPlanRequest,
    metadata: Metadata,
    on_event: OnEvent,
) -> PlanReport:
    lost: errors.MeshError | None = None
    tries = 0
    while True:
        tries += 1
        try:
            await find_router()
            return await _follow(routers, request, metadata, on_event)
        except errors.MeshError as error:
            unavailable = isinstance(error, errors.Unavailable)
            if unavailable and not error.never_ran and not request.dry_run:
                lost = outcome_unknown(error.message)
            if not unavailable or tries == _MAX_TRIES or (lost and not request.idempotency_key):
                raise lost or error from None


async def _follow(
    routers: Peers[RouterStub], request: RunPlanRequest, metadata: Metadata, on_event: OnEvent
) -> PlanReport:
    connection = routers.acquire()
    rpc = connection.stub.RunPlan(request, metadata=routers.metadata + metadata)
    try:
        while isinstance(event := await rpc.read(), RunPlanResponse):
            if event.HasField("report"):
                return event.report
            if on_event:
                on_event(event)
        raise errors.Unavailable("the stream ended early", "failed", handler="may_have_run")
    except grpc.aio.AioRpcError as failed:
        if isinstance(error := from_status(failed), errors.Unavailable):
            await routers.abandon(connection)
        raise error from None
    finally:
        rpc.cancel()
        await connection.release()
