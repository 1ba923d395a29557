package skillway

import (
	"context"
	"encoding/json"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
)

type node struct {
	Name     string           `json:"name"`
	Children []node           `json:"children"`
	Parent   *node            `json:"parent"`
	ByName   map[string]*node `json:"by_name"`
}

type awkward struct {
	Bytes  []byte           `json:"bytes"`
	Counts map[int]int      `json:"counts"`
	Big    big.Int          `json:"big"`
	Raw    *json.RawMessage `json:"raw"`
	At     *time.Time       `json:"at"`
	Nodes  []node           `json:"nodes"`
}

func TestASchemaAdmitsWhatEncodingJSONWrites(t *testing.T) {
	raw, now := json.RawMessage(`[1]`), time.Now()
	tree := node{Children: []node{{Parent: &node{}}}, ByName: map[string]*node{"a": nil, "b": {}}}
	full := awkward{Bytes: []byte{1}, Counts: map[int]int{1: 2}, Raw: &raw, At: &now, Nodes: []node{tree}}
	for _, value := range []any{&awkward{}, &full, &tree, &[]node{tree}} {
		if err := validate(t, reflect.TypeOf(value).Elem(), value); err != nil {
			t.Errorf("%T: %v", value, err)
		}
	}
	wrong := map[string]any{"name": "", "parent": nil, "by_name": nil, "children": []any{map[string]any{"name": 1}}}
	if validate(t, reflect.TypeFor[node](), wrong) == nil {
		t.Error("a child with a wrong name was admitted")
	}
}

func validate(t *testing.T, of reflect.Type, value any) error {
	schema, err := schemaOf(of)
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var written any
	if text, err := encode(value); err != nil || json.Unmarshal([]byte(text), &written) != nil {
		t.Fatal(text, err)
	}
	return resolved.Validate(written)
}

func TestNumbersKeepTheirDigitsInAnAny(t *testing.T) {
	same := NewSkill(Contract{}, func(_ context.Context, in map[string]any) (any, error) { return in, nil })
	const text = `{"id":9007199254740993,"x":0.12345678901234567890123}`
	if got, err := same.Handler(t.Context(), text); got != text {
		t.Fatal(got, err)
	}
}

func TestNoSideEffectsDiffersFromUndeclared(t *testing.T) {
	for want, contract := range map[string]Contract{
		`{"name":"a"}`:                   {Name: "a"},
		`{"name":"a","side_effects":[]}`: {Name: "a", SideEffects: []string{}},
		`{"cost":1,"name":"a"}`:          {Name: "a", More: map[string]any{"cost": 1}},
	} {
		if got, err := contract.text(); got != want {
			t.Error(got, err)
		}
	}
}

func TestATypeWithNoSchemaStopsTheWorker(t *testing.T) {
	skill := NewSkill(Contract{Name: "pipe"}, func(context.Context, struct{ C chan int }) (any, error) { return nil, nil })
	if err := (Worker{Skills: []Skill{skill}}).Serve(t.Context()); err == nil || !strings.Contains(err.Error(), "pipe") {
		t.Fatal(err)
	}
}
