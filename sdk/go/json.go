package skillway

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// holdsAny caches, by type, whether a value of it can have an interface in it.
var holdsAny sync.Map

// decode reads numbers into an `any` as json.Number, which keeps their digits. That takes a Decoder, which is slower.
func decode(text string, value any) error {
	of := reflect.TypeOf(value)
	needsNumbers, known := holdsAny.Load(of)
	if !known {
		needsNumbers = of == nil || reachesInterface(of, map[reflect.Type]bool{})
		holdsAny.Store(of, needsNumbers)
	}
	if needsNumbers == false {
		return json.Unmarshal([]byte(text), value)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(value)
}

func reachesInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return reachesInterface(t.Elem(), seen)
	case reflect.Struct:
		for index := range t.NumField() {
			if reachesInterface(t.Field(index).Type, seen) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

func encode(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("not JSON: %w", err)
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}
