package skillway

import "strings"

// pieces gathers a large payload. Joining once at the end copies it once, where a growing buffer would many times.
type pieces struct {
	parts []string
	bytes int
}

func (p *pieces) add(part string) { p.parts, p.bytes = append(p.parts, part), p.bytes+len(part) }

func (p *pieces) join(last string) string {
	if p.parts == nil {
		return last
	}
	return strings.Join(append(p.parts, last), "")
}
