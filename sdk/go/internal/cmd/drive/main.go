// A client that takes its orders as lines of JSON, as sdk/tests/driver.py describes.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	skillway "skillway.example/sdk"
	"skillway.example/sdk/skillwayv1"
)

type order struct {
	ID                                      int
	Op, Skill, Text, User, Key, Traceparent string
	Arguments                               json.RawMessage
	TimeoutMs                               time.Duration `json:"timeout_ms"`
	ApprovalMs                              time.Duration `json:"approval_ms"`
}

func (o order) say(kind string, value any) {
	line, _ := json.Marshal(map[string]any{"id": o.ID, kind: value})
	fmt.Println(string(line))
}

func (o order) carryOut(ctx context.Context, client *skillway.Client) (output any, err error) {
	switch o.Op {
	case "list":
		skills, err := client.ListSkills(ctx)
		names := []string{}
		for _, skill := range skills {
			names = append(names, skill.Name)
		}
		return names, err
	case "get":
		skill, err := client.GetSkill(ctx, o.Skill)
		return skill.GetContractJson(), err
	case "read":
		content, err := client.ReadSkill(ctx, o.Skill, "")
		return string(content.GetData()), err
	case "select":
		selection, err := client.Select(ctx, o.Text)
		return selection.GetPick(), err
	case "feedback":
		var verdicts []*skillwayv1.Verdict
		for text := range strings.SplitSeq(o.Text, ",") {
			verdicts = append(verdicts, &skillwayv1.Verdict{Text: text, Skill: o.Skill})
		}
		stored, err := client.Feedback(ctx, verdicts...)
		return stored.GetIds(), err
	case "watch":
		for change, err := range client.WatchSkills(ctx) {
			if err != nil {
				return nil, err
			}
			for _, skill := range change.Changed {
				o.say("progress", "+"+skill.Name)
			}
			for _, name := range change.Removed {
				o.say("progress", "-"+name)
			}
		}
	case "plan":
		request := &skillwayv1.RunPlanRequest{PlanJson: string(o.Arguments), IdempotencyKey: o.Key}
		report, err := client.RunPlan(ctx, request, func(*skillwayv1.RunPlanResponse) { o.say("progress", "") })
		return report.GetOutputJson(), err
	case "ask":
		response, err := client.Ask(ctx, &skillwayv1.AskRequest{Text: o.Text, KnownJson: string(o.Arguments)})
		return []string{response.GetSkill(), response.GetOutputJson()}, err
	}
	answer, err := client.Invoke(ctx, skillway.Request{
		Skill: o.Skill, Arguments: o.Arguments, User: o.User, IdempotencyKey: o.Key, Traceparent: o.Traceparent,
		WaitForApproval: o.ApprovalMs * time.Millisecond,
		OnProgress:      func(progress *skillwayv1.Progress) { o.say("progress", progress.Message) },
	})
	if err == nil {
		err = answer.Decode(&output)
	}
	return output, err
}

func (o order) answer(ctx context.Context, client *skillway.Client) {
	output, err := o.carryOut(ctx, client)
	if failure, ok := errors.AsType[*skillway.MeshError](err); ok {
		paths := []string{}
		for _, violation := range failure.Violations {
			paths = append(paths, violation.Path)
		}
		o.say("error", map[string]any{
			"reason": failure.Reason, "message": failure.Message, "handler": failure.Handler, "run_id": failure.RunID,
			"approval_id": failure.ApprovalID, "skill_code": failure.SkillCode, "paths": paths,
			"retry_after_ms": failure.RetryAfter.Milliseconds(),
		})
	} else if err == nil {
		o.say("output", output)
	}
}

func main() {
	client, err := skillway.NewClient(skillway.ClientOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	running := map[int]context.CancelFunc{}
	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var next order
		if err := orders.Decode(&next); err != nil {
			log.Fatal(err)
		}
		if next.Op == "cancel" {
			running[next.ID]()
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(next.TimeoutMs*time.Millisecond, time.Hour))
		running[next.ID] = cancel
		go next.answer(ctx, client)
	}
}
