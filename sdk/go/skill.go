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
	var mistake error
	for _, side := range []struct {
		schema *any
		of     reflect.Type
	}{{&contract.InputSchema, reflect.TypeFor[In]()}, {&contract.OutputSchema, reflect.TypeFor[Out]()}} {
		if *side.schema != nil {
			continue
		}
		schema, err := schemaOf(side.of)
		if mistake = errors.Join(mistake, err); schema == nil {
			continue
		}
		// Arguments are never null, though a nil map or pointer would be.
		if side.schema == &contract.InputSchema && len(schema.Types) == 2 && schema.Types[0] == "null" {
			schema.Type, schema.Types = schema.Types[1], nil
		}
		*side.schema = schema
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
	return Skill{Contract: contract, Handler: run, mistake: mistake}
}
