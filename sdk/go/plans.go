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
	var report *wire.PlanReport
	untilReport := func(event *wire.RunPlanResponse) bool {
		if report = event.GetReport(); report == nil && onEvent != nil {
			onEvent(event)
		}
		return report == nil
	}
	var lost error
	for moves := 0; ; moves++ {
		err := follow(ctx, c, wire.RouterClient.RunPlan, request, untilReport)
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
