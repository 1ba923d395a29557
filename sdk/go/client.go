package skillway

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/metadata"

	wire "skillway.example/sdk/skillwayv1"
)

const (
	// How long one router may take over a request that runs no skill.
	patience     = 30 * time.Second
	openPatience = 3 * time.Second
	// A router that has just started holds a selection for up to a minute, and an LLM may then take its time.
	selectPatience = 2 * time.Minute
	askPatience    = 24 * time.Hour
)

// ClientOptions says which routers to call, and as whom. A setting left zero comes from its SKILLWAY_* variable.
type ClientOptions struct {
	Router []string
	Token  string
	TLS    TLS
}

// Client is a connection to the mesh, made on first use and made again when lost. It is safe for concurrent use.
// What the mesh or a skill refuses is a [*MeshError].
type Client struct {
	*session
	userToken string
}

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

// NewClient checks the settings. It does not connect.
func NewClient(options ClientOptions) (*Client, error) {
	if len(options.Router) == 0 {
		options.Router = []string{setting("ROUTER", "http://127.0.0.1:7400")}
	}
	config, err := options.TLS.config()
	if err != nil {
		return nil, err
	}
	routers, err := newPeers(options.Router, cmp.Or(options.Token, setting("TOKEN", "")), config)
	if err != nil {
		return nil, err
	}
	return &Client{session: &session{routers: routers}}, nil
}

// ForUser returns a client on the same connection that acts for the end user with this JWT.
func (c *Client) ForUser(jwt string) *Client { return &Client{session: c.session, userToken: jwt} }

// Close disconnects once the open calls have ended.
func (c *Client) Close() {
	if stream := c.stream.Load(); stream != nil {
		stream.retire()
	}
	c.routers.abandon(nil, "")
}

// Select picks the skill for a request in plain words; with tags, among the skills that have one of them.
// Pick is empty when none fits.
func (c *Client) Select(ctx context.Context, text string, tags ...string) (*wire.SelectResponse, error) {
	return c.SelectWith(ctx, &wire.SelectRequest{Text: text, Tags: tags})
}

// SelectWith is Select with earlier turns or known fields.
func (c *Client) SelectWith(ctx context.Context, request *wire.SelectRequest) (*wire.SelectResponse, error) {
	response := &wire.SelectResponse{}
	return response, c.routers.request(c.asUser(ctx), selectPatience, wire.Router_Select_FullMethodName, request, response)
}

// Ask picks a skill, has the router's LLM fill in its arguments, and calls it. Outcome says how far that came.
// It may run a skill, so it is never sent twice.
func (c *Client) Ask(ctx context.Context, request *wire.AskRequest) (*wire.AskResponse, error) {
	if err := c.findRouter(ctx); err != nil {
		return nil, err
	}
	response := &wire.AskResponse{}
	err := c.routers.try(c.asUser(ctx), askPatience, wire.Router_Ask_FullMethodName, request, response)
	if failure, ok := errors.AsType[*MeshError](err); ok && unreachable(failure) && !failure.NeverRan() {
		err = outcomeUnknown(failure.Message)
	}
	return response, err
}

// ListSkills returns every skill that this caller may call; with tags, only those that have one of them.
func (c *Client) ListSkills(ctx context.Context, tags ...string) (skills []*wire.Skill, err error) {
	request := &wire.ListSkillsRequest{Tags: tags, PageSize: 1000}
	for {
		page, err := unary[wire.ListSkillsResponse](ctx, c, wire.Router_ListSkills_FullMethodName, request)
		if err != nil {
			return nil, err
		}
		skills = append(skills, page.Skills...)
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return skills, nil
		}
	}
}

// GetSkill returns one skill with its whole contract.
func (c *Client) GetSkill(ctx context.Context, name string) (*wire.GetSkillResponse, error) {
	return unary[wire.GetSkillResponse](ctx, c, wire.Router_GetSkill_FullMethodName, &wire.GetSkillRequest{Name: name})
}

// ReadSkill returns a skill's bundled file; with an empty path, its instructions and the list of its files.
func (c *Client) ReadSkill(ctx context.Context, name, path string) (*wire.FileContent, error) {
	var data []byte
	for {
		request := &wire.ReadSkillRequest{Name: name, Path: path, Offset: uint64(len(data))}
		response, err := unary[wire.ReadSkillResponse](ctx, c, wire.Router_ReadSkill_FullMethodName, request)
		if err != nil {
			return nil, err
		}
		piece := response.GetContent()
		if data = append(data, piece.GetData()...); len(piece.GetData()) == 0 || uint64(len(data)) >= piece.GetSize() {
			return &wire.FileContent{Data: data, Size: piece.GetSize(), Files: piece.GetFiles()}, nil
		}
	}
}

// WaitApproval waits for a decision on one of this caller's approvals, and returns it as it then stands.
func (c *Client) WaitApproval(ctx context.Context, id string, wait time.Duration) (*wire.Approval, error) {
	for started := time.Now(); ; {
		left := max(0, min(wait-time.Since(started), patience/2))
		request := &wire.WaitApprovalRequest{Id: id, WaitMs: uint64(left.Milliseconds())}
		response, err := unary[wire.WaitApprovalResponse](ctx, c, wire.Router_WaitApproval_FullMethodName, request)
		if response.GetApproval().GetState() != wire.ApprovalState_APPROVAL_STATE_PENDING || request.WaitMs == 0 {
			return response.GetApproval(), err
		}
	}
}

// ConfirmApproval passes on the end user's answer to one of this caller's approvals. It needs the scope
// confirm_for_user.
func (c *Client) ConfirmApproval(ctx context.Context, id, user string, confirmed bool) (*wire.Approval, error) {
	request := &wire.ConfirmApprovalRequest{Id: id, User: user, Confirmed: confirmed}
	response, err := unary[wire.ConfirmApprovalResponse](ctx, c, wire.Router_ConfirmApproval_FullMethodName, request)
	return response.GetApproval(), err
}

func (c *Client) asUser(ctx context.Context) context.Context {
	if c.userToken == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "x-user-token", c.userToken)
}

func unary[Response any](ctx context.Context, c *Client, method string, request any) (*Response, error) {
	response := new(Response)
	if err := c.routers.request(c.asUser(ctx), patience, method, request, response); err != nil {
		return nil, err
	}
	return response, nil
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
