package skillway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	wire "skillway.example/sdk/skillwayv1"
)

const openPatience = 3 * time.Second

// session holds a client's stream, and opens another when that is lost.
type session struct {
	routers *peers
	stream  atomic.Pointer[callStream]

	mu      sync.Mutex
	opening *opening
}

// opening is one attempt to open the stream, whose outcome all who wait for it share.
type opening struct {
	done   chan struct{}
	stream *callStream
	err    error
}

func (s *session) openStream(ctx context.Context) (*callStream, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if stream := s.stream.Load(); stream != nil && stream.takesCalls() {
		return stream, nil
	}
	s.mu.Lock()
	if s.opening == nil {
		s.opening = &opening{done: make(chan struct{})}
		go s.open(s.opening)
	}
	attempt := s.opening
	s.mu.Unlock()
	select {
	case <-attempt.done:
		return attempt.stream, attempt.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) open(attempt *opening) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.opening = nil
		close(attempt.done)
	}()
	if last := s.stream.Load(); last != nil && last.takesCalls() {
		attempt.stream = last
		return
	} else if last != nil {
		s.routers.abandon(last.conn, "")
	}
	if attempt.err = s.findRouter(context.Background()); attempt.err == nil {
		attempt.stream, attempt.err = openCallStream(s.routers)
		s.stream.Store(attempt.stream)
	}
}

// findRouter connects with a harmless request: gRPC does not tell a refused connection from one that broke mid-call.
func (s *session) findRouter(ctx context.Context) error {
	probe := &wire.ListSkillsRequest{PageSize: 1}
	err := s.routers.request(ctx, openPatience, wire.Router_ListSkills_FullMethodName, probe, &wire.ListSkillsResponse{})
	if failure, ok := err.(*MeshError); ok {
		failure.Status, failure.Handler = "rejected", "never_ran"
	}
	return err
}
