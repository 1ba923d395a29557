package skillway

import (
	"context"
	"fmt"
	"sync"

	"skillway.example/sdk/internal/outbox"
	wire "skillway.example/sdk/skillwayv1"
)

// streamLost says that the stream ended after the call was written.
type streamLost struct{ error }

type openCall struct {
	// progress drops reports when the caller falls behind, so that it holds up no other call.
	progress chan *wire.Progress
	ended    chan struct{}
	output   pieces
	sent     bool
	response *wire.InvokeResponse
	err      error
}

// outcome runs on the caller's goroutine, so that joining a large result holds up no other call.
func (c *openCall) outcome() (*wire.InvokeResponse, error) {
	if c.response != nil {
		c.response.OutputJson = c.output.join(c.response.OutputJson)
	}
	return c.response, c.err
}

// callStream carries many calls on one InvokeStream.
type callStream struct {
	conn   *connection
	outbox *outbox.Outbox[*wire.InvokeStreamRequest]

	mu      sync.Mutex
	calls   map[uint64]*openCall
	lastID  uint64
	retired bool
}

func openCallStream(routers *peers) (*callStream, error) {
	conn, err := routers.acquire()
	if err != nil {
		return nil, err
	}
	s := &callStream{conn: conn, calls: map[uint64]*openCall{}}
	s.outbox = outbox.New(func(id uint64, piece string) *wire.InvokeStreamRequest {
		return &wire.InvokeStreamRequest{Id: id, Frame: &wire.InvokeStreamRequest_ArgumentsPart{ArgumentsPart: piece}}
	})
	go func() {
		defer routers.release(conn)
		rpc, err := wire.NewRouterClient(conn).InvokeStream(routers.authorize(context.Background()))
		if err == nil {
			go s.write(rpc)
			err = s.read(rpc)
		}
		s.fail(err)
	}()
	return s, nil
}

func (s *callStream) takesCalls() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.retired
}

// retire takes no more calls, and closes the stream when the open ones have ended.
func (s *callStream) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired = true; len(s.calls) == 0 {
		s.outbox.Close()
	}
}

// call takes over request.
func (s *callStream) call(ctx context.Context, request *wire.InvokeRequest, onProgress func(*wire.Progress)) (*wire.InvokeResponse, error) {
	call := &openCall{ended: make(chan struct{})}
	if onProgress != nil {
		call.progress = make(chan *wire.Progress, 64)
	}
	id, err := s.begin(call, request)
	if err != nil {
		return nil, err
	}
	for {
		select {
		case progress := <-call.progress:
			onProgress(progress)
		case <-call.ended:
			for len(call.progress) > 0 {
				onProgress(<-call.progress)
			}
			return call.outcome()
		case <-ctx.Done():
			s.mu.Lock()
			s.end(id, nil, ctx.Err(), true)
			s.mu.Unlock()
			return call.outcome()
		}
	}
}

func (s *callStream) begin(call *openCall, request *wire.InvokeRequest) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return 0, refusal(ErrUnavailable, "mesh", "the router closed the stream")
	}
	if len(s.calls) >= maxOpenCalls {
		return 0, refusal(ErrOverloaded, "mesh", fmt.Sprint("a client has ", maxOpenCalls, " open calls at most"))
	}
	s.lastID++
	s.calls[s.lastID] = call
	s.outbox.Push(s.lastID, &wire.InvokeStreamRequest{Id: s.lastID, Frame: &wire.InvokeStreamRequest_Call{Call: request}}, &request.ArgumentsJson)
	return s.lastID, nil
}

// end needs the lock held.
func (s *callStream) end(id uint64, response *wire.InvokeResponse, err error, cancel bool) {
	call := s.calls[id]
	if call == nil {
		return
	}
	delete(s.calls, id)
	call.response, call.err = response, err
	close(call.ended)
	if cancel || !call.sent {
		s.outbox.DiscardPieces(id)
		s.outbox.Push(id, &wire.InvokeStreamRequest{Id: id, Frame: &wire.InvokeStreamRequest_Cancel{Cancel: &wire.Cancel{}}}, nil)
	}
	if s.retired && len(s.calls) == 0 {
		s.outbox.Close()
	}
}

func (s *callStream) fail(cause error) {
	s.retire()
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, call := range s.calls {
		if call.sent {
			s.end(id, nil, streamLost{cause}, false)
		} else {
			s.end(id, nil, refusal(ErrUnavailable, "mesh", cause.Error()), false)
		}
	}
}

func (s *callStream) write(rpc wire.Router_InvokeStreamClient) {
	defer rpc.CloseSend()
	for {
		frame, ok := s.outbox.Next()
		if !ok {
			return
		}
		if frame.GetCall() != nil && !s.markSent(frame.Id) {
			continue
		}
		// The reader sees the same failure, and ends the calls.
		if rpc.Send(frame) != nil {
			return
		}
	}
}

func (s *callStream) markSent(id uint64) (stillOpen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := s.calls[id]
	if call != nil {
		call.sent = true
	}
	return call != nil
}

func (s *callStream) read(rpc wire.Router_InvokeStreamClient) error {
	for {
		frame, err := rpc.Recv()
		if err != nil {
			return err
		}
		if frame.GetDraining() != nil {
			s.retire()
		}
		s.take(frame)
	}
}

func (s *callStream) take(response *wire.InvokeStreamResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := s.calls[response.Id]
	if call == nil {
		return
	}
	switch frame := response.Frame.(type) {
	case *wire.InvokeStreamResponse_Result:
		s.end(response.Id, frame.Result, nil, false)
	case *wire.InvokeStreamResponse_Error:
		s.end(response.Id, nil, fromFrame(frame.Error), false)
	case *wire.InvokeStreamResponse_OutputPart:
		if call.output.add(frame.OutputPart); call.output.bytes > maxPayloadBytes {
			s.end(response.Id, nil, mayHaveRun(ErrTooLarge, "the result is over 64 MiB"), true)
		}
	case *wire.InvokeStreamResponse_Progress:
		select {
		case call.progress <- frame.Progress:
		default:
		}
	}
}
