package skillway

import (
	"cmp"
	"context"
	"errors"

	wire "skillway.example/sdk/skillwayv1"
)

// RunPlan checks and runs a plan, calling onEvent, unless it is nil, as its steps begin, progress and end.
// If the router is lost, a plan with a key goes on at another; one without ends in [ErrOutcomeUnknown].
func (c *Client) RunPlan(ctx context.Context, request *wire.RunPlanRequest, onEvent func(*wire.RunPlanResponse)) (*wire.PlanReport, error) {
	var lost error
	for moves := 0; ; moves++ {
		report, err := c.followPlan(ctx, request, onEvent)
		failure, ok := errors.AsType[*MeshError](err)
		if !ok {
			return report, err
		}
		if unreachable(err) && !failure.NeverRan() && !request.DryRun {
			lost = outcomeUnknown(failure.Message)
		}
		if !unreachable(err) || moves == maxMoves || (lost != nil && request.IdempotencyKey == "") {
			return nil, cmp.Or(lost, err)
		}
	}
}

func (c *Client) followPlan(ctx context.Context, request *wire.RunPlanRequest, onEvent func(*wire.RunPlanResponse)) (*wire.PlanReport, error) {
	if err := c.findRouter(ctx); err != nil {
		return nil, err
	}
	conn, err := c.routers.acquire()
	if err != nil {
		return nil, err
	}
	defer c.routers.release(conn)
	ctx, cancel := context.WithCancel(c.routers.authorize(c.asUser(ctx)))
	defer cancel()
	events, err := wire.NewRouterClient(conn).RunPlan(ctx, request)
	for err == nil {
		var event *wire.RunPlanResponse
		if event, err = events.Recv(); event.GetReport() != nil {
			return event.GetReport(), nil
		} else if err == nil && onEvent != nil {
			onEvent(event)
		}
	}
	return nil, c.routers.failure(ctx, conn, err)
}
