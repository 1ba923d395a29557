package skillway

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"skillway.example/sdk/skillwayv1"
)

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
