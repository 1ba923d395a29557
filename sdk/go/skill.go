// Package skillway writes Skillway workers and calls the router.
package skillway

import (
	"context"
	"errors"
	"reflect"
)

// Skill is a contract and the function that fulfils it.
type Skill struct {
	Contract Contract
	// Handler takes and returns JSON text. [NewSkill] makes one from a typed function.
	Handler func(ctx context.Context, argumentsJSON string) (string, error)

	// mistake is reported when the worker starts.
	mistake error
}

// NewSkill returns a skill whose schemas come from the handler's types, unless the contract has its own.
// A field is required unless it has omitempty or omitzero, and a `jsonschema:"..."` tag describes it.
func NewSkill[In, Out any](contract Contract, handler func(context.Context, In) (Out, error)) Skill {
	var inputMistake, outputMistake error
	if contract.InputSchema == nil {
		contract.InputSchema, inputMistake = schemaText(reflect.TypeFor[In](), true)
	}
	if contract.OutputSchema == nil {
		contract.OutputSchema, outputMistake = schemaText(reflect.TypeFor[Out](), false)
	}
	run := func(ctx context.Context, argumentsJSON string) (string, error) {
		var input In
		if err := decode(argumentsJSON, &input); err != nil {
			// A schema admits a little more than a Go type does, such as 1.0 for an integer.
			return "", Failf("cannot read the arguments: %v", err)
		}
		output, err := handler(ctx, input)
		if err != nil {
			return "", err
		}
		// Through a pointer, or a big.Int in it would be written as {}.
		return encode(&output)
	}
	return Skill{Contract: contract, Handler: run, mistake: errors.Join(inputMistake, outputMistake)}
}
