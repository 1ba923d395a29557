"""Following one plan on the routers."""

from collections.abc import Callable
from contextlib import aclosing

from skillway import errors
from skillway._errors import outcome_unknown
from skillway._peers import Metadata, Peers
from skillway._session import MAX_MOVES, find_router
from skillway.v1.plan_pb2 import PlanReport, RunPlanRequest, RunPlanResponse
from skillway.v1.router_pb2_grpc import RouterStub

OnEvent = Callable[[RunPlanResponse], None] | None


async def run_plan(
    routers: Peers[RouterStub], request: RunPlanRequest, metadata: Metadata, on_event: OnEvent
) -> PlanReport:
    lost: errors.MeshError | None = None
    moves = 0
    while True:
        try:
            await find_router(routers)
            async with aclosing(routers.follow(lambda router: router.RunPlan, request, metadata)) as events:
                while not (event := await anext(events)).HasField("report"):
                    if on_event:
                        on_event(event)
            report: PlanReport = event.report
            return report
        except errors.MeshError as error:
            unavailable = isinstance(error, errors.Unavailable)
            if unavailable and not error.never_ran and not request.dry_run:
                lost = outcome_unknown(error.message)
            if not unavailable or moves == MAX_MOVES or (lost and not request.idempotency_key):
                raise lost or error from None
        moves += 1
