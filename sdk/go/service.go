package skillway

import (
	"context"
	"crypto/subtle"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"skillway.example/sdk/internal/outbox"
	wire "skillway.example/sdk/skillwayv1"
)

// Calls are still taken this long after Draining. They may have been on their way when it was sent.
const drainNotice = 5 * time.Second

// workerService is the gRPC service that routers call.
type workerService struct {
	wire.UnimplementedWorkerServer
	runner    *runner
	callToken string
	// serving is done when the worker begins to drain.
	serving context.Context
}

func (s *workerService) admit(ctx context.Context) error {
	presented := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")
	if subtle.ConstantTimeCompare([]byte(presented), []byte("Bearer "+s.callToken)) != 1 {
		return status.Error(codes.Unauthenticated, "a worker takes calls only from routers")
	}
	return nil
}

func (s *workerService) Execute(ctx context.Context, request *wire.ExecuteRequest) (*wire.ExecuteResponse, error) {
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := withDeadline(ctx, request)
	defer cancel()
	return s.runner.run(ctx, request, nil), nil
}

func (s *workerService) ReadFile(ctx context.Context, request *wire.ReadFileRequest) (*wire.ReadFileResponse, error) {
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	return nil, status.Errorf(codes.NotFound, "%s has no instructions or files", request.Skill)
}

func (s *workerService) ExecuteStream(rpc wire.Worker_ExecuteStreamServer) error {
	if err := s.admit(rpc.Context()); err != nil {
		return err
	}
	if err := rpc.SendHeader(nil); err != nil {
		return err
	}
	stream := &routerStream{runner: s.runner, serving: s.serving, running: map[uint64]context.CancelFunc{}}
	stream.outbox = outbox.New(func(id uint64, piece string) *wire.ExecuteStreamResponse {
		return &wire.ExecuteStreamResponse{Id: id, Frame: &wire.ExecuteStreamResponse_OutputPart{OutputPart: piece}}
	})
	// This context also ends when the method returns.
	context.AfterFunc(rpc.Context(), stream.abort)
	defer context.AfterFunc(s.serving, stream.drain)()
	go stream.read(rpc)
	for {
		frame, ok := stream.outbox.Next()
		if !ok {
			return nil
		}
		if err := rpc.Send(frame); err != nil {
			return err
		}
	}
}

// routerStream holds the calls of one router connection.
type routerStream struct {
	runner  *runner
	serving context.Context
	outbox  *outbox.Outbox[*wire.ExecuteStreamResponse]

	mu      sync.Mutex
	running map[uint64]context.CancelFunc
	retired bool
}

func (s *routerStream) read(rpc wire.Worker_ExecuteStreamServer) {
	defer s.retire()
	// Arguments that are coming in pieces; nil once their call has been refused.
	arriving, arrivingBytes := map[uint64]*pieces{}, 0
	takePieces := func(id uint64) (taken pieces, refused bool) {
		gathered, found := arriving[id]
		delete(arriving, id)
		if gathered == nil {
			return pieces{}, found
		}
		arrivingBytes -= gathered.bytes
		return *gathered, false
	}
	for {
		request, err := rpc.Recv()
		if err != nil {
			return
		}
		switch id := request.Id; frame := request.Frame.(type) {
		case *wire.ExecuteStreamRequest_Call:
			if arguments, refused := takePieces(id); !refused {
				s.start(id, frame.Call, arguments)
			}
		case *wire.ExecuteStreamRequest_ArgumentsPart:
			if _, found := arriving[id]; !found {
				arriving[id] = &pieces{}
			}
			if gathered := arriving[id]; gathered != nil {
				gathered.add(frame.ArgumentsPart)
				arrivingBytes += len(frame.ArgumentsPart)
			}
			if arrivingBytes > 2*maxPayloadBytes {
				takePieces(id)
				arriving[id] = nil
				s.answer(id, notStarted("too many large arguments"))
			}
		case *wire.ExecuteStreamRequest_Cancel:
			takePieces(id)
			s.end(id, nil)
			s.outbox.DiscardPieces(id)
		}
		s.outbox.WaitForRoom()
	}
}

func (s *routerStream) start(id uint64, request *wire.ExecuteRequest, arguments pieces) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		s.answer(id, notStarted("the worker is stopping"))
		return
	}
	ctx, cancel := withDeadline(context.Background(), request)
	s.running[id] = cancel
	report := func(progress *wire.Progress) {
		if ctx.Err() == nil && !s.outbox.BackedUp() {
			s.outbox.Push(id, &wire.ExecuteStreamResponse{Id: id, Frame: &wire.ExecuteStreamResponse_Progress{Progress: progress}}, nil)
		}
	}
	s.runner.spawn(s.serving, func() {
		request.ArgumentsJson = arguments.join(request.ArgumentsJson)
		s.end(id, s.runner.run(ctx, request, report))
	})
}

// end forgets a running call, and sends its response if there is one.
func (s *routerStream) end(id uint64, response *wire.ExecuteResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[id]; cancel != nil {
		cancel()
		delete(s.running, id)
		if response != nil {
			s.answer(id, response)
		}
	}
	if s.retired && len(s.running) == 0 {
		s.outbox.Close()
	}
}

func (s *routerStream) answer(id uint64, response *wire.ExecuteResponse) {
	var payload *string
	if output, ok := response.Outcome.(*wire.ExecuteResponse_OutputJson); ok {
		payload = &output.OutputJson
	}
	s.outbox.Push(id, &wire.ExecuteStreamResponse{Id: id, Frame: &wire.ExecuteStreamResponse_Result{Result: response}}, payload)
}

func (s *routerStream) drain() {
	s.outbox.Push(0, &wire.ExecuteStreamResponse{Frame: &wire.ExecuteStreamResponse_Draining{Draining: &wire.Draining{}}}, nil)
	time.AfterFunc(drainNotice, s.retire)
}

// retire takes no more calls, and ends the stream when the running ones are answered.
func (s *routerStream) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired = true; len(s.running) == 0 {
		s.outbox.Close()
	}
}

func (s *routerStream) abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cancel := range s.running {
		cancel()
	}
	s.retired = true
	s.outbox.Close()
}
