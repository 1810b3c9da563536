package intake

import (
	"sync"
	"time"
)

// A link is a throttle that all connections share evenly. It lies behind socket
// buffers of any size: a body is read at once, and then crosses the link even if
// its client has given up. That is the worst case for a sender.
type link struct {
	mu     sync.Mutex
	rate   int // bytes a second; 0 for no limit
	freeAt time.Time
}

// SetRate throttles the bodies of all requests together to so many bytes a second. 0 lifts that.
func (s *Server) SetRate(rate int) {
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.link.rate = rate
}

func (l *link) throttled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rate > 0
}

// carry takes turns with other bodies, a packet at a time.
func (l *link) carry(bytes int) {
	const packet = 1500
	for turn := time.Now(); bytes > 0; time.Sleep(time.Until(turn)) {
		l.mu.Lock()
		// A fast link has longer turns, as a sleep cannot be that short.
		size := min(bytes, max(packet, l.rate/500))
		if l.rate == 0 {
			size = bytes
		} else {
			if l.freeAt.After(turn) {
				turn = l.freeAt
			}
			turn = turn.Add(time.Duration(size) * time.Second / time.Duration(l.rate))
			l.freeAt = turn
		}
		l.mu.Unlock()
		bytes -= size
	}
}
