// Package outbox queues the frames that wait to be written on a call stream.
package outbox

import (
	"slices"
	"sync"
	"unicode/utf8"
)

// PartBytes is the size of the pieces in which longer payloads travel.
const PartBytes = 64 << 10

const (
	maxQueuedFrames = 4096
	maxQueuedBytes  = 16 << 20
)

type entry[Frame any] struct {
	id      uint64
	frame   Frame
	bytes   int
	pending string
}

// Outbox gives out small frames first; large payloads follow a piece at a time.
type Outbox[Frame any] struct {
	part         func(id uint64, piece string) Frame
	mu           sync.Mutex
	filled, room sync.Cond
	small, large []entry[Frame]
	bytes        int
	closed       bool
}

// New returns an outbox that wraps pieces with part.
func New[Frame any](part func(id uint64, piece string) Frame) *Outbox[Frame] {
	o := &Outbox[Frame]{part: part}
	o.filled.L, o.room.L = &o.mu, &o.mu
	return o
}

// Push queues a frame. If it has a payload, which must be valid UTF-8, a long one is taken out and sent ahead.
func (o *Outbox[Frame]) Push(id uint64, frame Frame, payload *string) {
	queued := entry[Frame]{id: id, frame: frame}
	if payload != nil {
		queued.bytes = len(*payload)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if queued.bytes > PartBytes {
		queued.pending, *payload = *payload, ""
		o.large = append(o.large, queued)
	} else {
		o.small = append(o.small, queued)
	}
	o.bytes += queued.bytes
	o.filled.Signal()
}

// DiscardPieces takes back what is left of a call's large payload.
func (o *Outbox[Frame]) DiscardPieces(id uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if index := slices.IndexFunc(o.large, func(e entry[Frame]) bool { return e.id == id }); index >= 0 {
		o.bytes -= o.large[index].bytes
		o.large = slices.Delete(o.large, index, index+1)
	}
}

// Close makes Next return false once the queue is empty.
func (o *Outbox[Frame]) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.filled.Signal()
	o.room.Signal()
}

func (o *Outbox[Frame]) backedUp() bool {
	return len(o.small) >= maxQueuedFrames || o.bytes >= maxQueuedBytes
}

// BackedUp reports whether the reader at the other end has fallen behind.
func (o *Outbox[Frame]) BackedUp() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.backedUp()
}

// WaitForRoom blocks while the outbox is backed up.
func (o *Outbox[Frame]) WaitForRoom() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.backedUp() && !o.closed {
		o.room.Wait()
	}
}

// Next waits for the next frame to write.
func (o *Outbox[Frame]) Next() (frame Frame, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.room.Signal()
	for len(o.small)+len(o.large) == 0 {
		if o.closed {
			return frame, false
		}
		o.filled.Wait()
	}
	queue := &o.small
	if len(o.small) == 0 {
		queue = &o.large
	}
	first := &(*queue)[0]
	if rest := first.pending; rest != "" {
		end := min(len(rest), PartBytes)
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end--
		}
		first.pending = rest[end:]
		return o.part(first.id, rest[:end]), true
	}
	frame, o.bytes = first.frame, o.bytes-first.bytes
	*first, *queue = entry[Frame]{}, (*queue)[1:]
	return frame, true
}
