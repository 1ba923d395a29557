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
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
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
