// One role in the benchmark that sdk/tests/bench_rig.py describes.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	skillway "skillway.example/sdk"
)

type terms struct {
	A int `json:"a"`
	B int `json:"b"`
}

type payload struct {
	Text    string `json:"text"`
	Records []struct {
		ID   int      `json:"id"`
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	} `json:"records"`
	Floats []float64 `json:"floats"`
	IDs    []int64   `json:"ids"`
}

func (p payload) items() int { return len(p.Text) + len(p.Records) + len(p.Floats) + len(p.IDs) }

func add(_ context.Context, in terms) (int, error)        { return in.A + in.B, nil }
func echo(_ context.Context, in payload) (payload, error) { return in, nil }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func contract(name string) skillway.Contract {
	return skillway.Contract{Name: name, Description: "A skill named " + name + ".", SideEffects: []string{}}
}

func main() {
	switch role, address, number := os.Args[1], os.Args[2], must(strconv.Atoi(os.Args[3])); role {
	case "worker":
		must(0, skillway.Run(skillway.NewSkill(contract("add"), add), skillway.NewSkill(contract("echo"), echo)))
	case "many-skills":
		skills := make([]skillway.Skill, number)
		for index := range skills {
			skills[index] = skillway.NewSkill(contract(fmt.Sprint("add_", index)), add)
		}
		must(0, skillway.Run(skills...))
	case "plain-server":
		servePlain(address)
	case "client":
		client := must(skillway.NewClient(skillway.ClientOptions{Router: []string{address}}))
		makeCalls(client.Call, func() { must(client.ListSkills(context.Background())) }, number)
	default:
		makeCalls(plainCaller(address), nil, number)
	}
}
