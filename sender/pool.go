package sender

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxConnectionAge makes a busy output follow a name that has moved.
const maxConnectionAge = 2 * time.Minute

type connection struct {
	*http.ClientConn
	socket    net.Conn
	opened    time.Time
	idleSince time.Time
	requests  int
	closed    atomic.Bool
}

// openSockets counts the connections of all senders.
var openSockets atomic.Int64

// OpenConnections is the number of descriptors that all senders hold for connections.
func OpenConnections() int { return int(openSockets.Load()) }

// Close may be called again.
func (c *connection) Close() error {
	if !c.closed.Swap(true) {
		openSockets.Add(-1)
	}
	return c.ClientConn.Close()
}

// reset also discards what the socket has not sent. After a plain close, those
// bytes would still load a slow link, and arrive beside their retry.
func (c *connection) reset() {
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = c.socket.Close()
}

// A pool keeps idle connections. http.Transport's own cannot be told to dial
// anew for one request, nor to retire a connection by its age.
type pool struct {
	network *Network
	limit   func() int // of connections, idle or not

	mu       sync.Mutex
	idle     []*connection // the most recently used last
	busy     int
	failures int // in a row
	closed   bool
	sweep    *time.Timer // nil unless a sweep is due
}

// take returns an idle connection, or nil if the caller is to dial. Either way, put must follow.
func (p *pool) take(reuse bool) (c *connection) {
	p.update(func() {
		p.busy++
		if last := len(p.idle) - 1; reuse && last >= 0 {
			c = p.idle[last]
			p.idle = slices.Delete(p.idle, last, last+1)
		}
	})
	return c
}

// put keeps a connection if its request was answered as an intake answers.
func (p *pool) put(c *connection, healthy bool) {
	if c != nil && !healthy {
		_ = c.Close()
	}
	p.update(func() {
		p.busy--
		p.failures++
		if healthy {
			p.failures = 0
			c.idleSince = time.Now()
			c.requests++
			p.idle = append(p.idle, c)
		}
	})
}

// distrust closes the idle connections, and those that come back before the next healthy one.
func (p *pool) distrust() { p.update(func() { p.failures = failuresToDistrust }) }

// failuresToDistrust in a row suggest that the idle connections lead to the same trouble.
const failuresToDistrust = 2

// update makes a change, with no unusable connection in the pool before or after it.
func (p *pool) update(change func()) {
	p.mu.Lock()
	closing := p.takeUnusable()
	change()
	closing = append(closing, p.takeUnusable()...)
	if idleTimeout := p.network.IdleTimeout; len(p.idle) > 0 && idleTimeout > 0 && p.sweep == nil {
		p.sweep = time.AfterFunc(time.Until(p.idle[0].idleSince.Add(idleTimeout)), func() { p.update(func() { p.sweep = nil }) })
	} else if p.closed && p.sweep != nil {
		p.sweep.Stop()
	}
	p.mu.Unlock()
	for _, c := range closing {
		_ = c.Close()
	}
}

func (p *pool) takeUnusable() (unusable []*connection) {
	now, n := time.Now(), p.network
	surplus := len(p.idle)
	if !p.closed && surplus > 0 {
		surplus += p.busy - p.limit()
	}
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool {
		if len(unusable) >= surplus && p.failures < failuresToDistrust && now.Sub(c.opened) < maxConnectionAge &&
			(n.IdleTimeout == 0 || now.Sub(c.idleSince) < n.IdleTimeout) && (n.MaxRequests == 0 || c.requests < n.MaxRequests) {
			return false
		}
		unusable = append(unusable, c)
		return true
	})
	return unusable
}

// close ends the idle connections, and each that is put from now on.
func (p *pool) close() { p.update(func() { p.closed = true }) }
