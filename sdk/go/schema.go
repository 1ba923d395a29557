package skillway

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// SchemaProvider is implemented by a type that gives its own schema, such as an enumeration or a bounded number.
type SchemaProvider interface {
	JSONSchema() *jsonschema.Schema
}

// schemaBuilder tells the inference about the types for which it and encoding/json would disagree.
type schemaBuilder struct {
	options jsonschema.ForOptions
	// visiting is true for the types on the path from the root, and false for those that are done.
	visiting  map[reflect.Type]bool
	recursive map[reflect.Type]string
}

// schemaText returns a json.RawMessage, which is far smaller than a Schema, or nil as schemaOf does.
func schemaText(of reflect.Type, forArguments bool) (any, error) {
	schema, err := schemaOf(of)
	if schema == nil {
		return nil, err
	}
	// Arguments are never null, though a nil map or pointer would be.
	if forArguments && len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	text, err := json.Marshal(schema)
	return json.RawMessage(text), err
}

// schemaOf returns nil for a type that admits any value.
func schemaOf(root reflect.Type) (*jsonschema.Schema, error) {
	b := schemaBuilder{visiting: map[reflect.Type]bool{}, recursive: map[reflect.Type]string{}}
	b.options.TypeSchemas = map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.Number](): {Type: "number"},
		reflect.TypeFor[big.Int]():     {Type: "integer"},
		reflect.TypeFor[time.Time]():   {Type: "string", Format: "date-time"},
	}
	if err := b.visit(root); err != nil {
		return nil, err
	}
	schema, err := jsonschema.ForType(root, &b.options)
	if err != nil || reflect.ValueOf(*schema).IsZero() {
		return nil, err
	}
	for recursive, name := range b.recursive {
		if schema.Defs == nil {
			schema.Defs = map[string]*jsonschema.Schema{}
		}
		if schema.Defs[name], err = jsonschema.ForType(unnamed(recursive), &b.options); err != nil {
			return nil, err
		}
		schema.Defs[name].Type, schema.Defs[name].Types = "", []string{"null", "object"}
	}
	return schema, nil
}

func (b *schemaBuilder) visit(t reflect.Type) error {
	known := b.options.TypeSchemas
	if visiting, seen := b.visiting[t]; seen || known[t] != nil {
		if visiting && t.Kind() == reflect.Struct && known[t] == nil {
			b.recursive[t] = fmt.Sprint("type", len(b.recursive)+1)
			known[t] = &jsonschema.Schema{Type: "object", Ref: "#/$defs/" + b.recursive[t]}
		}
		return nil
	}
	if t.Kind() == reflect.Pointer {
		err := b.visit(t.Elem())
		if element := known[t.Elem()]; element != nil && reflect.ValueOf(*element).IsZero() {
			// Behind a pointer, the inference would narrow "anything" to "null".
			element.Types = []string{"null", "boolean", "number", "string", "array", "object"}
		}
		return err
	}
	switch value := reflect.New(t).Interface().(type) {
	case SchemaProvider:
		known[t] = value.JSONSchema()
		return nil
	case json.Marshaler:
		known[t] = &jsonschema.Schema{}
		return nil
	case encoding.TextMarshaler:
		known[t] = &jsonschema.Schema{Type: "string"}
		return nil
	}
	b.visiting[t] = t.Kind() == reflect.Struct
	defer func() { b.visiting[t] = false }()
	return b.visitParts(t)
}

func (b *schemaBuilder) visitParts(t reflect.Type) error {
	switch t.Kind() {
	case reflect.Struct:
		for _, field := range jsonFields(t) {
			if err := b.visit(field.Type); err != nil {
				return err
			}
		}
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
			b.options.TypeSchemas[t] = &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
		}
		// Not remembered as seen: a struct may come round to itself through the slice that led to it.
		if t.Name() == "" {
			delete(b.visiting, t)
		}
		return b.visit(t.Elem())
	case reflect.Map:
		if t.Name() == "" {
			delete(b.visiting, t)
		}
		if err := b.visit(t.Elem()); err != nil {
			return err
		}
		values, err := jsonschema.ForType(t.Elem(), &b.options)
		// A nil map is written as null.
		b.options.TypeSchemas[t] = &jsonschema.Schema{Types: []string{"null", "object"}, AdditionalProperties: values}
		return err
	}
	return nil
}

func jsonFields(t reflect.Type) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() && !field.Anonymous && field.Tag.Get("json") != "-" {
			fields = append(fields, reflect.StructField{Name: field.Name, Type: field.Type, Tag: field.Tag})
		}
	}
	return fields
}

// unnamed returns a struct with the same fields, which the inference does not take for the recursive one.
func unnamed(t reflect.Type) reflect.Type { return reflect.StructOf(jsonFields(t)) }
