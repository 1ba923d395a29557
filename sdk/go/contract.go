package skillway

import (
	"encoding/json"
	"maps"
)

// Contract is what skill.yaml would say. The registry checks it. Times are text, such as "500ms".
type Contract struct {
	Name          string   `json:"name"`
	Version       string   `json:"version,omitzero"`
	Description   string   `json:"description,omitzero"`
	WhenToUse     string   `json:"when_to_use,omitzero"`
	WhenNotToUse  string   `json:"when_not_to_use,omitzero"`
	Tags          []string `json:"tags,omitzero"`
	Keywords      []string `json:"keywords,omitzero"`
	RequiresTags  []string `json:"requires_tags,omitzero"`
	Examples      []string `json:"examples,omitzero"`
	Priority      int      `json:"priority,omitzero"`
	PreferOver    []string `json:"prefer_over,omitzero"`
	Optional      bool     `json:"optional,omitzero"`
	InputSchema   any      `json:"input_schema,omitzero"`
	OutputSchema  any      `json:"output_schema,omitzero"`
	Preconditions []Check  `json:"preconditions,omitzero"`
	Assertions    []Check  `json:"assertions,omitzero"`
	Redact        []string `json:"redact,omitzero"`
	Summary       string   `json:"summary,omitzero"`

	// SideEffects is empty for none at all. A skill that leaves it nil needs an approval for every call.
	SideEffects    []string  `json:"side_effects,omitzero"`
	Idempotent     *bool     `json:"idempotent,omitzero"`
	Permissions    []string  `json:"permissions,omitzero"`
	Credentials    []string  `json:"credentials,omitzero"`
	Timeout        string    `json:"timeout,omitzero"`
	Retry          Retry     `json:"retry,omitzero"`
	RateLimit      RateLimit `json:"rate_limit,omitzero"`
	MaxConcurrency int       `json:"max_concurrency,omitzero"`
	ColdStart      string    `json:"cold_start,omitzero"`
	Cache          Cache     `json:"cache,omitzero"`
	Dependencies   []string  `json:"dependencies,omitzero"`

	// More holds any other field under its name in skill.yaml, such as "aliases", "fallback" or "state_machine".
	More map[string]any `json:"-"`
}

// Check is a named Jinja expression that must be true.
type Check struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
	Severity   string `json:"severity,omitzero"`
}

// Retry says how an idempotent skill is tried again.
type Retry struct {
	MaxAttempts int    `json:"max_attempts"`
	Backoff     string `json:"backoff,omitzero"`
}

// RateLimit says how often a skill may run, with rates such as "50/s".
type RateLimit struct {
	Rate      string `json:"rate,omitzero"`
	Burst     int    `json:"burst,omitzero"`
	PerCaller string `json:"per_caller,omitzero"`
}

// Cache says who shares a skill's results (class "pure", "fresh" or "user"), and for how long.
type Cache struct {
	Class string `json:"class"`
	TTL   string `json:"ttl,omitzero"`
}

func (c Contract) text() (string, error) {
	text, err := json.Marshal(c)
	if err != nil || len(c.More) == 0 {
		return string(text), err
	}
	var typed map[string]json.RawMessage
	if err := json.Unmarshal(text, &typed); err != nil {
		return "", err
	}
	fields := maps.Clone(c.More)
	for name, value := range typed {
		fields[name] = value
	}
	text, err = json.Marshal(fields)
	return string(text), err
}
