package skillway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"skillway.example/sdk/skillwayv1"
)

const (
	maxReports     = 1024
	maxReportBytes = 64
)

// Call is what a handler knows about its call, and its way to report on it. It is safe for concurrent use.
// A test makes its own and passes it through [WithCall].
type Call struct {
	// CallContext has the run id, principal, user, conversation, key, trace and credentials.
	*skillwayv1.CallContext
	// OnProgress takes what the handler passes to Progress.
	OnProgress func(*skillwayv1.Progress)

	mu      sync.Mutex
	reports Reports
}

// Reports is what a handler has reported.
type Reports struct {
	StateEvents, SideEffects  []string
	InputTokens, OutputTokens uint64
	Metrics                   map[string]float64
}

type callKey struct{}

// WithCall returns a context in which [CallFrom] finds call, and whose trace a [Client] passes on.
func WithCall(ctx context.Context, call *Call) context.Context {
	if call.CallContext == nil {
		call.CallContext = &skillwayv1.CallContext{}
	}
	return context.WithValue(ctx, callKey{}, call)
}

// CallFrom returns the call that a handler was given ctx for, or an empty one.
func CallFrom(ctx context.Context) *Call {
	if call, ok := ctx.Value(callKey{}).(*Call); ok {
		return call
	}
	return &Call{CallContext: &skillwayv1.CallContext{}}
}

// String leaves out the credentials.
func (c *Call) String() string { return "run " + c.GetRunId() }

// Dependency reads the result of one of the contract's dependencies into result.
func (c *Call) Dependency(skill string, result any) error {
	text, ok := c.GetDependencyResults()[skill]
	if !ok {
		return fmt.Errorf("%s is not a dependency of this skill", skill)
	}
	return decode(text, result)
}

// Progress tells the caller how far the call has come. A total of 0 means that it is unknown.
func (c *Call) Progress(done, total float64, message string) {
	if c.OnProgress != nil {
		c.OnProgress(&skillwayv1.Progress{Done: done, Total: total, Message: clip(message, 1024)})
	}
}

// Emit reports an event of the skill's state machine.
func (c *Call) Emit(event string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.reports.StateEvents) < maxReports {
		c.reports.StateEvents = append(c.reports.StateEvents, clip(event, maxReportBytes))
	}
}

// SideEffect reports a side effect that the call has had, such as "write:orders".
func (c *Call) SideEffect(effect string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	effect = clip(effect, maxReportBytes)
	if len(c.reports.SideEffects) < maxReports && !slices.Contains(c.reports.SideEffects, effect) {
		c.reports.SideEffects = append(c.reports.SideEffects, effect)
	}
}

// UsedTokens adds to the LLM tokens that the call has spent.
func (c *Call) UsedTokens(input, output uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports.InputTokens += input
	c.reports.OutputTokens += output
}

// Metric sets this call's value for a metric that the contract's observability declares.
func (c *Call) Metric(name string, value float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reports.Metrics == nil {
		c.reports.Metrics = map[string]float64{}
	}
	if _, known := c.reports.Metrics[name]; known || len(c.reports.Metrics) < maxReports {
		c.reports.Metrics[clip(name, maxReportBytes)] = value
	}
}

// Reports returns what has been reported so far.
func (c *Call) Reports() Reports {
	c.mu.Lock()
	defer c.mu.Unlock()
	reports := c.reports
	reports.Metrics = maps.Clone(reports.Metrics)
	return reports
}

// clip also drops invalid UTF-8, which protobuf refuses at the cost of the whole stream.
func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
