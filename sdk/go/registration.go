package skillway

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	wire "skillway.example/sdk/skillwayv1"
)

const (
	// A batch of contracts stays well under the 4 MiB that a request holds.
	batchBytes        = 1 << 20
	batchSkills       = 1000
	registerPatience  = 15 * time.Second
	heartbeatPatience = 1500 * time.Millisecond
)

// registration tells a registry about the worker's skills, and keeps its lease.
type registration struct {
	registries                            *peers
	skills                                []Skill
	workerID, address, callToken, buildID string
	interval                              time.Duration
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}

func jitteredBackoff(base, most time.Duration, failures int) time.Duration {
	half := min(base<<min(failures, 20), most) / 2
	return half + rand.N(half)
}

// join registers, waiting for a registry if none is up.
func (r *registration) join(ctx context.Context) error {
	for failures := 0; ; failures++ {
		err := r.register(ctx)
		if !unreachable(err) && !errors.Is(err, ErrUnknownForm) {
			return err
		}
		if failures%10 == 0 {
			slog.Warn("waiting for a registry", "cause", err)
		}
		if err := pause(ctx, jitteredBackoff(50*time.Millisecond, time.Second, failures)); err != nil {
			return err
		}
	}
}

// keepAlive renews the lease until ctx is done, and registers again whenever it has lapsed.
func (r *registration) keepAlive(ctx context.Context) {
	request := &wire.HeartbeatRequest{WorkerId: r.workerID}
	for failures, wait := 0, r.interval; pause(ctx, wait) == nil; {
		err := r.registries.request(ctx, heartbeatPatience, wire.Registry_Heartbeat_FullMethodName, request, &wire.HeartbeatResponse{})
		if errors.Is(err, ErrNotRegistered) {
			err = r.register(ctx)
		}
		if err == nil || ctx.Err() != nil {
			failures, wait = 0, r.interval
			continue
		}
		if failures%30 == 0 {
			slog.Warn("cannot renew the lease; calls are still served", "cause", err)
		}
		failures++
		wait = jitteredBackoff(r.interval/8, r.interval, failures)
	}
}

func (r *registration) leave(ctx context.Context) {
	request := &wire.DeregisterRequest{WorkerId: r.workerID}
	err := r.registries.request(ctx, heartbeatPatience, wire.Registry_Deregister_FullMethodName, request, &wire.DeregisterResponse{})
	if err != nil {
		slog.Warn("cannot deregister, so the lease is left to lapse", "cause", err)
	}
}

func (r *registration) register(ctx context.Context) error {
	var batch, offers []*wire.SkillOffer
	bytes := 0
	for index, skill := range r.skills {
		text, err := skill.Contract.text()
		if err != nil {
			return refusal(ErrInvalidContract, "caller", skill.Contract.Name+": "+err.Error())
		}
		batch = append(batch, &wire.SkillOffer{Contract: &wire.SkillOffer_ContractJson{ContractJson: text}})
		if bytes += len(text); bytes < batchBytes && len(batch) < batchSkills && index < len(r.skills)-1 {
			continue
		}
		stored, err := r.send(ctx, batch, true)
		if err != nil {
			return err
		}
		for _, result := range stored.Results {
			offers = append(offers, &wire.SkillOffer{Contract: &wire.SkillOffer_FormId{FormId: result.FormId}, BuildId: r.buildID})
		}
		batch, bytes = nil, 0
	}
	response, err := r.send(ctx, offers, false)
	if err == nil {
		r.interval = time.Duration(max(response.HeartbeatIntervalMs, 100)) * time.Millisecond
	}
	return err
}

func (r *registration) send(ctx context.Context, offers []*wire.SkillOffer, contractsOnly bool) (*wire.RegisterResponse, error) {
	request := &wire.RegisterRequest{
		WorkerId: r.workerID, Address: r.address, CallToken: r.callToken,
		ServesStream: true, Skills: offers, ContractsOnly: contractsOnly,
	}
	response := &wire.RegisterResponse{}
	return response, r.registries.request(ctx, registerPatience, wire.Registry_Register_FullMethodName, request, response)
}
