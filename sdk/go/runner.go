package skillway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	wire "skillway.example/sdk/skillwayv1"
)

const (
	maxFailureBytes   = 16 << 10
	maxIdleGoroutines = 256
)

type skillKey struct{ name, version string }

type servedSkill struct {
	Skill
	running atomic.Int64
}

// runner runs calls within their limits, and turns whatever happens into a response.
type runner struct {
	skills   map[skillKey]*servedSkill
	maxCalls int64
	running  atomic.Int64
	handlers sync.WaitGroup
	// jobs reaches the goroutines that wait for another call.
	jobs chan func()
	idle atomic.Int64
}

func newRunner(skills []Skill, maxCalls int) (*runner, error) {
	r := &runner{skills: map[skillKey]*servedSkill{}, maxCalls: int64(maxCalls), jobs: make(chan func())}
	for _, skill := range skills {
		key := skillKey{skill.Contract.Name, skill.Contract.Version}
		if skill.mistake != nil {
			return nil, fmt.Errorf("the types of %s give no JSON Schema: %w", key.name, skill.mistake)
		}
		if r.skills[key] != nil {
			return nil, fmt.Errorf("the worker has two skills named %s", key.name)
		}
		r.skills[key] = &servedSkill{Skill: skill}
	}
	return r, nil
}

// spawn runs job on a goroutine of its own. Goroutines are kept, because growing a new stack costs as much as a
// small call does; they end when stop does.
func (r *runner) spawn(stop context.Context, job func()) {
	select {
	case r.jobs <- job:
	default:
		r.handlers.Go(func() {
			for job != nil {
				job()
				job = nil
				if r.idle.Add(1) <= maxIdleGoroutines {
					select {
					case job = <-r.jobs:
					case <-stop.Done():
					}
				}
				r.idle.Add(-1)
			}
		})
	}
}

func notStarted(message string) *wire.ExecuteResponse {
	return &wire.ExecuteResponse{Outcome: &wire.ExecuteResponse_NotStarted{NotStarted: &wire.NotStarted{Message: message}}}
}

// withDeadline returns the context for a call's handler.
func withDeadline(ctx context.Context, request *wire.ExecuteRequest) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(min(request.GetContext().GetTimeoutMs(), 1<<40), 30_000)
	return context.WithTimeout(ctx, time.Duration(timeout)*time.Millisecond)
}

func (r *runner) run(ctx context.Context, request *wire.ExecuteRequest, onProgress func(*wire.Progress)) *wire.ExecuteResponse {
	skill := r.skills[skillKey{request.Skill, request.Version}]
	if skill == nil {
		return notStarted("the worker does not have this skill")
	}
	defer r.running.Add(-1)
	if r.running.Add(1) > r.maxCalls {
		return notStarted("the worker is full")
	}
	defer skill.running.Add(-1)
	if running := skill.running.Add(1); request.MaxConcurrency > 0 && running > int64(request.MaxConcurrency) {
		return notStarted("the skill is at its max_concurrency")
	}

	call := &Call{CallContext: request.Context, OnProgress: onProgress}
	output, err := skill.runSafely(WithCall(ctx, call), request.ArgumentsJson)
	reports := call.Reports()
	response := &wire.ExecuteResponse{StateEvents: reports.StateEvents, SideEffects: reports.SideEffects, Metrics: reports.Metrics}
	if reports.InputTokens|reports.OutputTokens != 0 {
		response.TokenUse = &wire.TokenUse{Input: reports.InputTokens, Output: reports.OutputTokens}
	}
	switch {
	case err != nil:
		response.Outcome = &wire.ExecuteResponse_Failure{Failure: failureFor(ctx, err, request)}
	case len(output) > maxPayloadBytes:
		response.Outcome = &wire.ExecuteResponse_Failure{Failure: &wire.Failure{Kind: wire.FailureKind_FAILURE_KIND_TOO_LARGE}}
	default:
		response.Outcome = &wire.ExecuteResponse_OutputJson{OutputJson: output}
	}
	return response
}

func (s *servedSkill) runSafely(ctx context.Context, argumentsJSON string) (output string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if output, err = s.Handler(ctx, argumentsJSON); err == nil && !utf8.ValidString(output) {
		err = errors.New("the result is not UTF-8")
	}
	return output, err
}

func failureFor(ctx context.Context, err error, request *wire.ExecuteRequest) *wire.Failure {
	failure := &wire.Failure{Kind: wire.FailureKind_FAILURE_KIND_CRASH, Message: clip(fmt.Sprint(err), maxFailureBytes)}
	if ctx.Err() != nil {
		failure.Kind, failure.Message = wire.FailureKind_FAILURE_KIND_TIMEOUT, "stopped at its deadline"
	} else if own, ok := errors.AsType[*SkillError](err); ok && own != nil {
		failure.Kind = wire.FailureKind_FAILURE_KIND_SKILL_ERROR
		if own.Retryable {
			failure.Kind = wire.FailureKind_FAILURE_KIND_RETRYABLE
		}
		// Only its own message: what wraps it was not written for the caller.
		failure.Message, failure.Code = clip(own.Message, maxFailureBytes), clip(own.Code, maxFailureBytes)
		failure.FallbackMessage = clip(own.FallbackMessage, maxFailureBytes)
	} else {
		slog.Error("a handler crashed", "skill", request.Skill, "run_id", request.GetContext().GetRunId(), "cause", err)
	}
	return failure
}
