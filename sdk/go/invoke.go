package skillway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"
	"unicode/utf8"

	wire "skillway.example/sdk/skillwayv1"
)

// How often a call or a plan is moved to another router.
const maxMoves = 4

// Request is a call, with all that can be set on it. Its deadline is the context's.
type Request struct {
	Skill string
	// Arguments is written by encoding/json; use json.RawMessage for JSON text. Nil means {}.
	Arguments any

	User string
	// UserToken is the end user's JWT. Only the scopes that both the caller and the user hold then count.
	UserToken    string
	Conversation string
	// IdempotencyKey makes the call run once however often it is sent, which lets the client send it again when a
	// router is lost.
	IdempotencyKey string
	ApprovalID     string
	Credentials    map[string]string
	// Labels are facts about the user that variants can decide on.
	Labels map[string]string
	// Traceparent and Tracestate default to those of the handler whose context is passed.
	Traceparent, Tracestate string

	// WaitForApproval is how long to wait for the decision, if the call needs an approval, and then make it.
	WaitForApproval time.Duration
	// OnProgress is called on the calling goroutine.
	OnProgress func(*wire.Progress)
}

// Answer is a skill's result, with the rest of what the router said.
type Answer struct{ *wire.InvokeResponse }

// Decode reads the result. Into an `any`, numbers are read as json.Number, which keeps their digits.
func (a Answer) Decode(result any) error { return decode(a.OutputJson, result) }

func answerFor(response *wire.InvokeResponse, err error) (Answer, error) {
	if err == nil && response.Error != nil {
		err = fromFrame(response.Error)
	}
	return Answer{response}, err
}

// Call calls a skill, and reads its result into result unless that is nil.
func (c *Client) Call(ctx context.Context, skill string, arguments, result any) error {
	answer, err := c.Invoke(ctx, Request{Skill: skill, Arguments: arguments})
	if err != nil || result == nil {
		return err
	}
	return answer.Decode(result)
}

// Invoke makes a call. The end of ctx cancels it, unless it has a key; a passed deadline is both [ErrTimeout] and
// context.DeadlineExceeded.
func (c *Client) Invoke(ctx context.Context, request Request) (Answer, error) {
	arguments, err := c.prepare(ctx, &request)
	if err != nil {
		return Answer{}, err
	}
	response, err := c.send(ctx, &request, arguments)
	if failure, ok := errors.AsType[*MeshError](err); ok && failure.Reason == ErrNeedsApproval && request.WaitForApproval > 0 {
		approval, waitErr := c.ForUser(request.UserToken).WaitApproval(ctx, failure.ApprovalID, request.WaitForApproval)
		if waitErr != nil || approval.State == wire.ApprovalState_APPROVAL_STATE_PENDING {
			return Answer{}, errors.Join(err, waitErr)
		}
		request.ApprovalID = approval.Id
		response, err = c.send(ctx, &request, arguments)
	}
	if err == context.DeadlineExceeded {
		late := mayHaveRun(ErrTimeout, "no answer by the deadline")
		late.Status = "timeout"
		err = late
	}
	return answerFor(response, err)
}

// prepare fills in the request's defaults, and returns its arguments as text.
func (c *Client) prepare(ctx context.Context, r *Request) (string, error) {
	r.UserToken = cmp.Or(r.UserToken, c.userToken)
	if parent, ok := ctx.Value(callKey{}).(*Call); ok && r.Traceparent == "" {
		r.Traceparent, r.Tracestate = parent.Traceparent, parent.Tracestate
	}
	arguments, err := encode(r.Arguments)
	if err != nil {
		return "", refusal(ErrInvalidArguments, "caller", "the arguments are "+err.Error())
	}
	// Nil, or a nil map or pointer.
	if arguments == "null" {
		arguments = "{}"
	}
	// A frame that cannot be written, or is past the router's limit, would end the stream and the other calls with it.
	texts := []string{r.Skill, r.User, r.UserToken, r.Conversation, r.IdempotencyKey, r.ApprovalID, r.Traceparent, r.Tracestate}
	for name, secret := range r.Credentials {
		texts = append(texts, name, secret)
	}
	for name, value := range r.Labels {
		texts = append(texts, name, value)
	}
	bytes, valid := 0, utf8.ValidString(arguments)
	for _, text := range texts {
		bytes, valid = bytes+len(text)+4, valid && utf8.ValidString(text)
	}
	if !valid {
		return "", refusal(ErrInvalidRequest, "caller", "the call has text that is not UTF-8")
	}
	if bytes > envelopeBytes/2 {
		return "", refusal(ErrTooLarge, "caller", "the call's names, ids and credentials are over 128 KiB")
	}
	return arguments, nil
}

func (r *Request) message(ctx context.Context, arguments string) *wire.InvokeRequest {
	message := &wire.InvokeRequest{
		Skill: r.Skill, ArgumentsJson: arguments, User: r.User, UserToken: r.UserToken, Conversation: r.Conversation,
		IdempotencyKey: r.IdempotencyKey, ApprovalId: r.ApprovalID, Credentials: maps.Clone(r.Credentials),
		Traceparent: r.Traceparent, Tracestate: r.Tracestate, Labels: maps.Clone(r.Labels),
	}
	if deadline, ok := ctx.Deadline(); ok {
		message.TimeoutMs = uint64(max(1, time.Until(deadline).Milliseconds()))
	}
	return message
}

// send sends the call again only when it was never sent, the router says that it never began, or it has a key.
func (c *Client) send(ctx context.Context, request *Request, arguments string) (*wire.InvokeResponse, error) {
	var lost error
	for moves := 0; ; moves++ {
		stream, err := c.openStream(ctx)
		if err != nil {
			return nil, cmp.Or(lost, err)
		}
		response, err := stream.call(ctx, request.message(ctx, arguments), request.OnProgress)
		if cause, ok := err.(streamLost); ok {
			lost = outcomeUnknown(cause.Error())
			if request.IdempotencyKey == "" || moves == maxMoves {
				return nil, lost
			}
		} else if failure, ok := err.(*MeshError); !ok || !failure.NeverRan() {
			return response, err
		} else if failure.Reason != ErrUnavailable || moves == maxMoves {
			// A refusal of a later try says nothing of the one that was lost.
			return nil, cmp.Or(lost, err)
		}
		stream.retire()
	}
}
