// The skills that `skillway test --conformance` calls.
package main

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	skillway "skillway.example/sdk"
)

type identified struct {
	ID int64 `json:"id"`
}

type tagged struct {
	Tag string `json:"tag"`
	Ms  int    `json:"ms,omitempty"`
}

var states sync.Map

func successor(_ context.Context, in identified) (identified, error) {
	return identified{in.ID + 1}, nil
}

func whoami(ctx context.Context, _ struct{}) (map[string]any, error) {
	call := skillway.CallFrom(ctx)
	return map[string]any{
		"run_id": call.RunId, "principal": call.Principal, "user": call.User, "user_verified": call.UserVerified,
		"conversation": call.Conversation, "idempotency_key": call.IdempotencyKey, "traceparent": call.Traceparent,
		"tracestate": call.Tracestate, "credentials": call.Credentials, "dependency_results": call.DependencyResults,
		"attempt": call.Attempt,
	}, nil
}

func fail(_ context.Context, in map[string]string) (any, error) {
	switch in["kind"] {
	case "error":
		return nil, &skillway.SkillError{Message: "order not found", Code: "no_order", FallbackMessage: "No such order."}
	case "retryable":
		return nil, fmt.Errorf("a secret: %w", skillway.Retryablef("try again"))
	}
	panic("a secret \xff")
}

func report(ctx context.Context, _ struct{}) (any, error) {
	call := skillway.CallFrom(ctx)
	call.Progress(1, 2, "half")
	call.Emit("fetch")
	call.Emit("done")
	call.SideEffect("read:orders")
	call.UsedTokens(3, 4)
	call.Metric("rows", 2.5)
	return nil, nil
}

func wait(ctx context.Context, in tagged) (string, error) {
	states.Store(in.Tag, "running")
	select {
	case <-ctx.Done():
		states.Store(in.Tag, "stopped")
		return "", ctx.Err()
	case <-time.After(time.Duration(in.Ms) * time.Millisecond):
		states.Store(in.Tag, "finished")
		return "finished", nil
	}
}

func state(_ context.Context, in tagged) (any, error) {
	value, _ := states.LoadOrStore(in.Tag, "unknown")
	return value, nil
}

func main() {
	named := func(name string) skillway.Contract {
		return skillway.Contract{Name: name, SideEffects: []string{"read:orders"}}
	}
	say := func(word string) func(context.Context) error {
		return func(context.Context) error {
			_, err := fmt.Println(word)
			return err
		}
	}
	cached := named("successor")
	cached.Cache.Class = "pure"
	worker := skillway.Worker{OnStart: say("starting"), OnStop: say("stopped"), Skills: []skillway.Skill{
		{Contract: named("echo"), Handler: func(_ context.Context, text string) (string, error) { return text, nil }},
		skillway.NewSkill(cached, successor),
		skillway.NewSkill(named("whoami"), whoami),
		skillway.NewSkill(named("fail"), fail),
		skillway.NewSkill(named("report"), report),
		skillway.NewSkill(named("wait"), wait),
		skillway.NewSkill(named("state"), state),
	}}
	if err := worker.Run(); err != nil {
		log.Fatal(err)
	}
}
