package sending

import (
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

// move makes the intake's name lead to a new server, and returns the old one.
func (r *rig) move() *server {
	old := r.server
	r.server = r.newServer()
	r.locked(func() { r.dial = r.connect })
	return old
}

// warmUp leaves more than 100 idle connections.
func (r *rig) warmUp() {
	r.t.Helper()
	r.send(150_000)
	r.arrive(r.sent, time.Second)
	if connections := r.Stats().Connections; connections < 100 {
		r.t.Fatalf("only %d connections", connections)
	}
}

func TestRetryDialsAnew(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.warmUp()
		old := r.move()
		old.SetFault(status(503))
		r.send(10)
		r.arrive(10, time.Second)
		if failed := old.Stats().Statuses[503]; failed != 1 {
			t.Errorf("%d requests went to the old server", failed)
		}
		r.expectEachOnce()
	})
}

func TestFailuresInARowCloseTheIdleConnections(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.warmUp()
		old := r.move()
		old.SetFault(status(503))
		r.send(2000)
		r.arrive(2000, time.Second)
		r.send(100_000)
		r.arrive(102_000, 3*time.Second)
		if failed := old.Stats().Statuses[503]; failed != 2 {
			t.Errorf("%d requests went to the old server", failed)
		}
	})
}

func TestOneTimeoutClosesTheIdleConnections(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.warmUp()
		r.move().SetFault(intake.Always(intake.Reply{Hang: true}))
		r.send(10)
		r.arrive(10, 31*time.Second)
		r.send(5000)
		r.arrive(5010, oneTrip)
	})
}

func TestHealthyConnectionIsReusedAndRenewed(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.stream(1, time.Second, time.Minute)
		old := r.move()
		r.stream(1, time.Second, 70*time.Second)
		if old.Stats().Connections != 1 || r.Stats().Entries == 0 {
			t.Errorf("the old server has %+v, and the new one %+v", old.Stats(), r.Stats())
		}
		r.expectEachOnce()
	})
}

func TestConnectionLimits(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*sender.Config)
		connections int
	}{
		"net.keepalive_max_recycle":  {func(c *sender.Config) { c.Network.MaxRequests = 3 }, 4},
		"net.keepalive_idle_timeout": {func(c *sender.Config) { c.Network.IdleTimeout = time.Second / 2 }, 12},
	} {
		run(t, setup{sender: c.change}, func(r *rig) {
			r.stream(1, time.Second, 12*time.Second)
			if connections := r.Stats().Connections; connections != c.connections {
				t.Errorf("%s: %d connections", name, connections)
			}
		})
	}
}

func TestSilentConnectionsCostOneTimeout(t *testing.T) {
	for _, each := range []int{10, 5000} {
		run(t, setup{}, func(r *rig) {
			r.warmUp()
			before := r.sent
			r.move().SetFault(intake.Always(intake.Reply{Hang: true}))
			r.stream(each, time.Second, 32*time.Second)
			if r.Stats().Entries == 0 {
				t.Fatal("nothing has arrived after one timeout")
			}
			// Each request that had begun by then has a timeout of its own.
			r.stream(each, time.Second, 30*time.Second)
			r.arrive(r.sent-before, time.Second)
			r.expectEachOnce()
		})
	}
}

func TestEachHandshakeEndsAtTheConnectTimeout(t *testing.T) {
	for name, c := range map[string]struct{ proxy, scheme string }{
		"SOCKS": {"socks5", "http"}, "CONNECT": {"http", "https"}, "TLS": {"", "https"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, setup{sender: func(config *sender.Config) {
				config.MaxInFlight, config.URL.Scheme = 2, c.scheme
				if c.proxy != "" {
					config.Network.Proxy = &url.URL{Scheme: c.proxy, Host: "proxy.test:1080"}
				}
			}}, func(r *rig) {
				r.dial = func() net.Conn {
					near, far := net.Pipe()
					go func() { _, _ = io.Copy(io.Discard, far) }()
					return near
				}
				r.send(5000)
				time.Sleep(9900 * time.Millisecond)
				early := read(r, &r.dials)
				time.Sleep(time.Second)
				if late := read(r, &r.dials); early != 2 || late != 4 {
					t.Errorf("%d connections before the timeout, and %d after it", early, late)
				}
			})
		})
	}
}

func TestForbiddenThroughAPlainProxyNamesTheProxy(t *testing.T) {
	for proxy, named := range map[*url.URL]bool{nil: false, {Scheme: "http", Host: "proxy.test:3128"}: true} {
		run(t, setup{sender: func(c *sender.Config) { c.Network.Proxy = proxy }}, func(r *rig) {
			r.SetFault(status(403))
			r.stream(1, time.Second, time.Second)
			if advice := read(r, &r.advice)[0]; strings.Contains(advice, "proxy") != named || !strings.Contains(advice, "apikey") {
				t.Error(advice)
			}
		})
	}
}
