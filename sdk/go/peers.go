package skillway

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

// connection closes when its last user releases it.
type connection struct {
	*grpc.ClientConn
	address address
	users   int
}

// peers are interchangeable servers, and a connection to one of them.
type peers struct {
	token string
	tls   *tls.Config

	mu        sync.Mutex
	addresses []address
	leader    string
	current   *connection
}

func newPeers(written []string, token string, config *tls.Config) (*peers, error) {
	p := &peers{token: strings.TrimSpace(token), tls: config}
	if strings.ContainsFunc(p.token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("the token has a character that no token has")
	}
	for text := range strings.SplitSeq(strings.Join(written, ","), ",") {
		parsed, err := parseAddress(text)
		if err != nil {
			return nil, err
		}
		p.addresses = slices.Insert(p.addresses, rand.IntN(len(p.addresses)+1), parsed)
	}
	return p, nil
}

func (p *peers) authorize(ctx context.Context) context.Context {
	if p.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+p.token)
}

// acquire returns the current connection, which the caller must release.
func (p *peers) acquire() (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		next, err := parseAddress(p.leader)
		if err != nil {
			next = p.addresses[0]
		}
		security := insecure.NewCredentials()
		if next.scheme == "https" {
			security = credentials.NewTLS(p.tls)
		}
		conn, err := grpc.NewClient("dns:///"+next.hostAndPort,
			grpc.WithTransportCredentials(security),
			grpc.WithNoProxy(),
			grpc.WithDisableServiceConfig(),
			grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}`),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 2 * time.Second}),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
			grpc.WithInitialWindowSize(streamWindow),
			grpc.WithInitialConnWindowSize(connectionWindow),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxPayloadBytes+envelopeBytes)),
		)
		if err != nil {
			return nil, err
		}
		p.current = &connection{ClientConn: conn, address: next, users: 1}
	}
	p.current.users++
	return p.current, nil
}

func (p *peers) release(conn *connection) {
	p.mu.Lock()
	conn.users--
	unused := conn.users == 0
	p.mu.Unlock()
	if unused {
		conn.Close()
	}
}

// abandon moves later requests from conn, or with nil from the current connection, to another server.
// Those that are under way go on.
func (p *peers) abandon(conn *connection, leader string) {
	p.mu.Lock()
	left := p.current
	if left == nil || (conn != nil && conn != left) {
		p.mu.Unlock()
		return
	}
	p.current, p.leader = nil, leader
	if index := slices.Index(p.addresses, left.address); index >= 0 {
		p.addresses = append(slices.Delete(p.addresses, index, index+1), left.address)
	}
	p.mu.Unlock()
	p.release(left)
}

// try makes one unary request, and leaves a server that is unavailable or does not lead.
func (p *peers) try(ctx context.Context, patience time.Duration, method string, request, response any) error {
	conn, err := p.acquire()
	if err != nil {
		return err
	}
	defer p.release(conn)
	limited, cancel := context.WithTimeout(p.authorize(ctx), patience)
	defer cancel()
	if err = conn.Invoke(limited, method, request, response); err == nil {
		return nil
	}
	return p.failure(ctx, conn, err)
}

// failure reads a gRPC error, and leaves conn if it is to blame.
func (p *peers) failure(ctx context.Context, conn *connection, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure := fromStatus(err)
	if unreachable(failure) {
		failure.Message = conn.address.String() + ": " + failure.Message
		p.abandon(conn, failure.leader)
	}
	return failure
}

// request makes a unary request that is safe to repeat, on another server if one fails or is slower than patience.
func (p *peers) request(ctx context.Context, patience time.Duration, method string, request, response any) (err error) {
	p.mu.Lock()
	tries := len(p.addresses) + 2
	p.mu.Unlock()
	for range tries {
		if err = p.try(ctx, patience, method, request, response); !unreachable(err) {
			break
		}
	}
	return err
}

func unreachable(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrNotLeader)
}
