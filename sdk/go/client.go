package skillway

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	wire "skillway.example/sdk/skillwayv1"
)

const (
	// How long one router may take over a request that runs no skill.
	patience = 30 * time.Second
	// A router that has just started holds a selection for up to a minute, and an LLM may then take its time.
	selectPatience = 2 * time.Minute
	askPatience    = 24 * time.Hour

	verdictsARequest = 500
	skillsAPage      = 1000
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

// Feedback confirms or corrects picks, and returns when that is in effect. It needs the scope feedback.
func (c *Client) Feedback(ctx context.Context, verdicts ...*wire.Verdict) (*wire.FeedbackResponse, error) {
	all := &wire.FeedbackResponse{}
	for some := range slices.Chunk(verdicts, verdictsARequest) {
		stored, err := unary[wire.FeedbackResponse](ctx, c, wire.Router_Feedback_FullMethodName, &wire.FeedbackRequest{Verdicts: some})
		if err != nil {
			return nil, err
		}
		all.Ids, all.Notice = append(all.Ids, stored.Ids...), cmp.Or(stored.Notice, all.Notice)
	}
	return all, nil
}

// ListSkills returns every skill that this caller may call; with tags, only those that have one of them.
func (c *Client) ListSkills(ctx context.Context, tags ...string) (skills []*wire.Skill, err error) {
	request := &wire.ListSkillsRequest{Tags: tags, PageSize: skillsAPage}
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

// WatchSkills yields the list of skills, then every change to it. When the router goes away it ends in [ErrUnavailable].
func (c *Client) WatchSkills(ctx context.Context) iter.Seq2[*wire.WatchSkillsResponse, error] {
	return func(yield func(*wire.WatchSkillsResponse, error) bool) {
		more := func(change *wire.WatchSkillsResponse) bool { return yield(change, nil) }
		if err := follow(ctx, c, wire.RouterClient.WatchSkills, &wire.WatchSkillsRequest{}, more); err != nil {
			yield(nil, err)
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

// follow reads a router's stream for as long as more returns true. Any other end is an error.
func follow[Request, Response any](
	ctx context.Context,
	c *Client,
	method func(wire.RouterClient, context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Response], error),
	request Request,
	more func(*Response) bool,
) error {
	if err := c.findRouter(ctx); err != nil {
		return err
	}
	conn, err := c.routers.acquire()
	if err != nil {
		return err
	}
	defer c.routers.release(conn)
	ctx, cancel := context.WithCancel(c.routers.authorize(c.asUser(ctx)))
	defer cancel()
	stream, err := method(wire.NewRouterClient(conn), ctx, request)
	for err == nil {
		var response *Response
		if response, err = stream.Recv(); err == nil && !more(response) {
			return nil
		}
	}
	return c.routers.failure(ctx, conn, err)
}
