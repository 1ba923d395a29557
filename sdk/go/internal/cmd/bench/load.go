package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"
)

type caller func(ctx context.Context, skill string, arguments, result any) error

func load(lanes []func(), seconds float64) [][]int64 {
	until := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	times := make([][]int64, len(lanes))
	var running sync.WaitGroup
	for index, step := range lanes {
		running.Go(func() {
			for started := time.Now(); times[index] == nil || started.Before(until); started = time.Now() {
				step()
				times[index] = append(times[index], time.Since(started).Microseconds())
			}
		})
	}
	running.Wait()
	return times
}

func makeCalls(call caller, list func(), inFlight int) {
	if len(os.Args) < 5 {
		takeOrders(call, list)
		return
	}
	lanes := slices.Repeat([]func(){func() {
		var sum int
		if err := call(context.Background(), "add", terms{41, 1}, &sum); err != nil || sum != 42 {
			log.Fatal(sum, err)
		}
	}}, inFlight)
	load(lanes, 1)
	seconds := must(strconv.ParseFloat(os.Args[4], 64))
	fmt.Println(float64(len(slices.Concat(load(lanes, seconds)...))) / seconds)
}

func takeOrders(call caller, list func()) {
	step := func(op string, value *payload) {
		var back payload
		switch op {
		case "list":
			list()
			return
		case "json":
			must(0, json.Unmarshal(must(json.Marshal(value)), &back))
		default:
			ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
			defer cancel()
			must(0, call(ctx, "echo", value, &back))
		}
		if back.items() != value.items() {
			log.Fatal("the payload came back changed")
		}
	}
	values := map[string]*payload{}
	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var order struct {
			Op      string
			Files   []string
			Seconds float64
		}
		must(0, orders.Decode(&order))
		var lanes []func()
		for _, file := range order.Files {
			if values[file] == nil {
				values[file] = &payload{}
				must(0, json.Unmarshal(must(os.ReadFile(file)), values[file]))
			}
			lanes = append(lanes, func() { step(order.Op, values[file]) })
		}
		fmt.Println(string(must(json.Marshal(load(lanes, order.Seconds)))))
	}
}
