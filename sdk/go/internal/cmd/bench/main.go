// One role in the benchmark that sdk/tests/bench.py describes.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	skillway "skillway.example/sdk"
	"skillway.example/sdk/skillwayv1"
)

type terms struct {
	A int `json:"a"`
	B int `json:"b"`
}

func add(_ context.Context, in terms) (int, error) { return in.A + in.B, nil }

type plain struct {
	skillwayv1.UnimplementedWorkerServer
}

func (plain) Execute(ctx context.Context, request *skillwayv1.ExecuteRequest) (*skillwayv1.ExecuteResponse, error) {
	var in terms
	err := json.Unmarshal([]byte(request.ArgumentsJson), &in)
	output := &skillwayv1.ExecuteResponse_OutputJson{OutputJson: string(must(json.Marshal(must(add(ctx, in)))))}
	return &skillwayv1.ExecuteResponse{Outcome: output}, err
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func load(call func(in terms, sum *int) error) {
	inFlight, rate := must(strconv.Atoi(os.Args[3])), 0.0
	for _, length := range []time.Duration{time.Second, must(time.ParseDuration(os.Args[4] + "s"))} {
		var lanes sync.WaitGroup
		var calls atomic.Int64
		started := time.Now()
		for range inFlight {
			lanes.Go(func() {
				for a, sum := 0, 0; time.Since(started) < length; a++ {
					if err := call(terms{a, 1}, &sum); err != nil || sum != a+1 {
						log.Fatal(sum, err)
					}
					calls.Add(1)
				}
			})
		}
		lanes.Wait()
		rate = float64(calls.Load()) / time.Since(started).Seconds()
	}
	fmt.Println(rate)
}

func main() {
	ctx := context.Background()
	switch role, address := os.Args[1], os.Args[2]; role {
	case "worker":
		must(0, skillway.Run(skillway.NewSkill(skillway.Contract{Name: "add", SideEffects: []string{}}, add)))
	case "client":
		client := must(skillway.NewClient(skillway.ClientOptions{Router: []string{address}}))
		load(func(in terms, sum *int) error { return client.Call(ctx, "add", in, sum) })
	case "plain-server":
		server := grpc.NewServer()
		skillwayv1.RegisterWorkerServer(server, plain{})
		must(0, server.Serve(must(net.Listen("tcp", address))))
	default:
		client := skillwayv1.NewWorkerClient(must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))))
		load(func(in terms, sum *int) error {
			request := &skillwayv1.ExecuteRequest{Skill: "add", ArgumentsJson: string(must(json.Marshal(in)))}
			return json.Unmarshal([]byte(must(client.Execute(ctx, request)).GetOutputJson()), sum)
		})
	}
}
