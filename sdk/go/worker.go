package skillway

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"skillway.example/sdk/skillwayv1"
)

// After deregistering, how long the worker stays open for the routers that have yet to hear of it.
const newsDelay = 100 * time.Millisecond

// Worker serves skills to routers and keeps them registered. A setting left zero comes from its SKILLWAY_* variable.
type Worker struct {
	Skills []Skill
	// OnStart runs before the worker registers. If it fails, the worker does not start.
	OnStart func(context.Context) error
	// OnStop runs after the last call has ended.
	OnStop func(context.Context) error

	Registry       []string
	Listen         string
	Advertise      string
	Token          string
	TLS            TLS
	AllowPlaintext bool
	BuildID        string
	MaxCalls       int
	DrainTime      time.Duration
}

// Run serves skills with the settings in the SKILLWAY_* variables; see [Worker.Run].
func Run(skills ...Skill) error { return Worker{Skills: skills}.Run() }

// Run serves until SIGTERM or SIGINT, then drains. A second signal ends the process at once.
func (w Worker) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	return w.Serve(ctx)
}

// Serve serves until ctx is done, then leaves the mesh and lets the running calls finish.
func (w Worker) Serve(ctx context.Context) (err error) {
	config, err := w.complete()
	if err != nil {
		return err
	}
	registries, err := newPeers(w.Registry, w.Token, config)
	if err != nil {
		return err
	}
	defer registries.abandon(nil, "")
	runner, err := newRunner(w.Skills, w.MaxCalls)
	if err != nil {
		return err
	}
	listener, url, err := w.bind(len(config.Certificates) > 0)
	if err != nil {
		return err
	}
	defer listener.Close()
	if w.OnStart != nil {
		if err := w.OnStart(ctx); err != nil {
			return fmt.Errorf("OnStart: %w", err)
		}
	}
	if w.OnStop != nil {
		defer func() { err = errors.Join(err, w.OnStop(context.WithoutCancel(ctx))) }()
	}

	callToken := rand.Text()
	defer w.serveCalls(listener, config, runner, callToken)()
	lease := &registration{
		registries: registries, skills: w.Skills,
		workerID: rand.Text(), address: url, callToken: callToken, buildID: w.BuildID,
	}
	if err := lease.join(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	slog.Info("serving", "skills", len(w.Skills), "url", url)
	lease.keepAlive(ctx)
	lease.leave(context.WithoutCancel(ctx))
	time.Sleep(newsDelay)
	return nil
}

// complete fills in the settings that were left zero.
func (w *Worker) complete() (*tls.Config, error) {
	if len(w.Registry) == 0 {
		w.Registry = []string{setting("REGISTRY", "http://127.0.0.1:7410")}
	}
	w.Listen = cmp.Or(w.Listen, setting("LISTEN", "127.0.0.1:0"))
	w.Advertise = cmp.Or(w.Advertise, setting("ADVERTISE", ""))
	w.Token = cmp.Or(w.Token, setting("TOKEN", ""))
	if w.BuildID = cmp.Or(w.BuildID, setting("BUILD_ID", "")); w.BuildID == "" {
		w.BuildID = programDigest()
	}
	config, err := w.TLS.config()
	return config, errors.Join(
		err,
		fill(&w.AllowPlaintext, "ALLOW_PLAINTEXT", "false", strconv.ParseBool),
		fill(&w.MaxCalls, "MAX_CALLS", "4096", strconv.Atoi),
		fill(&w.DrainTime, "DRAIN_TIME", "60s", time.ParseDuration),
	)
}

// programDigest names this program. Replicas share it, and so share cached results.
func programDigest() string {
	path, _ := os.Executable()
	code, err := os.ReadFile(path)
	if err != nil {
		return rand.Text()
	}
	digest := sha256.Sum256(code)
	return hex.EncodeToString(digest[:8])
}

// bind opens the worker's port, unless that would expose it, and returns the URL for routers.
func (w *Worker) bind(secure bool) (net.Listener, string, error) {
	wanted, err := net.ResolveTCPAddr("tcp", w.Listen)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("cannot listen on %s: %w", w.Listen, err)
	case !wanted.IP.IsLoopback() && w.Token == "":
		return nil, "", fmt.Errorf("refusing to listen on %s, beyond loopback, with no credentials; set SKILLWAY_TOKEN", w.Listen)
	case !wanted.IP.IsLoopback() && !secure && !w.AllowPlaintext:
		return nil, "", fmt.Errorf("refusing to listen on %s, beyond loopback, without TLS; set SKILLWAY_TLS_CERT and "+
			"SKILLWAY_TLS_KEY, or SKILLWAY_ALLOW_PLAINTEXT=true if a proxy or the network encrypts for you", w.Listen)
	case (wanted.IP == nil || wanted.IP.IsUnspecified()) && w.Advertise == "":
		return nil, "", fmt.Errorf("routers cannot connect to %s; say where they reach the worker in SKILLWAY_ADVERTISE", w.Listen)
	}
	listener, err := net.ListenTCP("tcp", wanted)
	if err != nil {
		return nil, "", err
	}
	url := cmp.Or(w.Advertise, listener.Addr().String())
	if strings.Contains(url, "://") {
		return listener, url, nil
	}
	if _, _, err := net.SplitHostPort(url); err != nil {
		url = net.JoinHostPort(strings.Trim(url, "[]"), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	if secure {
		return listener, "https://" + url, nil
	}
	return listener, "http://" + url, nil
}

// serveCalls starts the gRPC server, and returns the function that drains it.
func (w *Worker) serveCalls(listener net.Listener, config *tls.Config, runner *runner, callToken string) (drain func()) {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxPayloadBytes + envelopeBytes),
		grpc.InitialWindowSize(streamWindow),
		grpc.InitialConnWindowSize(connectionWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if len(config.Certificates) > 0 {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	server := grpc.NewServer(options...)
	serving, announce := context.WithCancel(context.Background())
	skillwayv1.RegisterWorkerServer(server, &workerService{runner: runner, callToken: callToken, serving: serving})
	go server.Serve(listener)
	return func() {
		announce()
		drained := make(chan struct{})
		go func() {
			server.GracefulStop()
			runner.handlers.Wait()
			close(drained)
		}()
		select {
		case <-drained:
		case <-time.After(w.DrainTime):
			slog.Warn("stopping with calls still running")
			// Stop waits for GracefulStop, which waits for any handler that ignores its context.
			go server.Stop()
		}
	}
}
