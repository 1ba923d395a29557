package skillway

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"

	"skillway.example/sdk/skillwayv1"
)

// SkillError is a handler's considered answer, such as "order not found", which the caller reads.
// Any other error is logged, and the caller gets only the run id.
type SkillError struct {
	Message string
	// Code is the skill's own name for the error, for programs to decide on.
	Code string
	// FallbackMessage is fit to show to the end user.
	FallbackMessage string
	// Retryable marks a passing fault. The router tries again if the skill is idempotent.
	Retryable bool
}

func (e *SkillError) Error() string { return e.Message }

// Failf returns a [SkillError] that is never retried.
func Failf(format string, values ...any) error {
	return &SkillError{Message: fmt.Sprintf(format, values...)}
}

// Retryablef returns a [SkillError] for a passing fault.
func Retryablef(format string, values ...any) error {
	return &SkillError{Message: fmt.Sprintf(format, values...), Retryable: true}
}

// Reason is the stable name of a failure: errors.Is(err, skillway.ErrRateLimited).
type Reason string

func (r Reason) Error() string { return string(r) }

// MeshError tells why a call gave no result.
type MeshError struct {
	Reason  Reason
	Message string
	// Status is failed, timeout, rejected or schema_violation.
	Status string
	// Blame is caller, skill or mesh.
	Blame string
	// Handler is never_ran, ran or may_have_run.
	Handler         string
	RunID           string
	RetryAfter      time.Duration
	Violations      []*skillwayv1.Violation
	ApprovalID      string
	SkillCode       string
	FallbackMessage string
	// LastState and LastEvent tell where a handler with a state machine was last known to be.
	LastState, LastEvent string

	leader string
}

func (e *MeshError) Error() string { return string(e.Reason) + ": " + e.Message }

// Is matches the error's reason, and for a timeout context.DeadlineExceeded too.
func (e *MeshError) Is(target error) bool {
	return target == e.Reason || (target == context.DeadlineExceeded && e.Reason == ErrTimeout)
}

// NeverRan reports whether it is certain that the handler never began, so that the call is safe to make again.
func (e *MeshError) NeverRan() bool { return e.Handler == "never_ran" }

func refusal(reason Reason, blame, message string) *MeshError {
	return &MeshError{Reason: reason, Message: message, Status: "rejected", Blame: blame, Handler: "never_ran"}
}

func mayHaveRun(reason Reason, message string) *MeshError {
	return &MeshError{Reason: reason, Message: message, Status: "failed", Blame: "mesh", Handler: "may_have_run"}
}

func outcomeUnknown(cause string) *MeshError {
	return mayHaveRun(ErrOutcomeUnknown, "the router was lost during the call: "+cause)
}

func fromFrame(wire *skillwayv1.Error) *MeshError {
	label := func(value fmt.Stringer, prefix string) string {
		return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
	}
	return &MeshError{
		Reason:          Reason(wire.Reason),
		Message:         wire.Message,
		Status:          label(wire.Status, "RUN_STATUS_"),
		Blame:           label(wire.Blame, "BLAME_"),
		Handler:         label(wire.Handler, "HANDLER_"),
		RunID:           wire.RunId,
		RetryAfter:      time.Duration(wire.RetryAfterMs) * time.Millisecond,
		Violations:      wire.Violations,
		ApprovalID:      wire.ApprovalId,
		SkillCode:       wire.SkillCode,
		FallbackMessage: wire.FallbackMessage,
		LastState:       wire.LastState,
		LastEvent:       wire.LastEvent,
	}
}

// A status without the mesh's ErrorInfo comes from the transport, and proves nothing about the handler.
func fromStatus(err error) *MeshError {
	failed := status.Convert(err)
	result := mayHaveRun(ErrUnavailable, failed.Message())
	for _, detail := range failed.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			if facts := detail.Metadata; detail.Domain == "skillway" {
				result.Reason, result.RunID, result.ApprovalID = Reason(detail.Reason), facts["run_id"], facts["approval_id"]
				result.Status, result.Blame, result.Handler = facts["status"], facts["blame"], facts["handler"]
				result.FallbackMessage, result.leader = facts["fallback_message"], facts["leader"]
				result.LastState, result.LastEvent = facts["last_state"], facts["last_event"]
			}
		case *errdetails.RetryInfo:
			result.RetryAfter = detail.RetryDelay.AsDuration()
		case *errdetails.BadRequest:
			for _, each := range detail.FieldViolations {
				result.Violations = append(result.Violations, &skillwayv1.Violation{Path: each.Field, Expected: each.Description})
			}
		}
	}
	return result
}
