// Package sending joins the real batcher, sender and spool to the stand-in
// intake, in memory and on a fake clock. No time in it is the machine's.
package sending

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"datadoglogs/batcher"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
	"datadoglogs/test/intake"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	goleak.VerifyTestMain(m)
}

const (
	roundTrip = 230 * time.Millisecond
	batchWait = 25 * time.Millisecond

	// oneTrip is the most that a chunk takes on a healthy link.
	oneTrip = roundTrip + batchWait + time.Millisecond
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// A server is an intake behind pipes.
type server struct {
	*intake.Server
	arrivals chan net.Conn
	closed   chan struct{}
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.arrivals:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *server) Close() error   { close(s.closed); return nil }
func (s *server) Addr() net.Addr { return &net.UnixAddr{Name: "intake.test"} }

func (s *server) connect() net.Conn {
	near, far := net.Pipe()
	s.arrivals <- far
	return near
}

// A setup changes the plugin's defaults.
type setup struct {
	sender  func(*sender.Config)
	batcher func(*batcher.Config)
	root    string // of the spool; by default it is in memory
	limits  spool.Limits
	noSpool bool          // it is never opened, as while another process has it
	expiry  time.Duration // of each chunk, as where flushes block
}

// roomy takes all that a test sends.
var roomy = spool.Limits{Bytes: 1e9}

func waitForIntake(c *sender.Config) { c.WaitForIntake = true }

func retryTimeout(timeout time.Duration) func(*sender.Config) {
	return func(c *sender.Config) { c.RetryTimeout = timeout }
}

func maxInFlight(requests int) func(*sender.Config) {
	return func(c *sender.Config) { c.MaxInFlight = requests }
}

// A rig is one output and its intake.
type rig struct {
	*server
	t       tester
	setup   setup
	sender  *sender.Sender
	batcher *batcher.Batcher
	spool   *spool.Spool
	budget  *batcher.Budget
	spools  *spool.Registry
	retired []*sender.Sender
	servers []*server
	sent    int
	began   time.Time

	mu        sync.Mutex
	dial      func() net.Conn
	dials     int
	open      int // chunks
	results   map[batcher.Result]int
	longest   time.Duration // that a chunk was open
	drops     map[sender.Reason]int
	lastDrop  sender.Drop
	advice    []string
	truncated int
	status    sender.Status
	wasDown   bool
	spooled   bool
	spoolErrs []error
}

func newRig(t tester, s setup) *rig {
	r := &rig{t: t, began: time.Now(), setup: s, results: map[batcher.Result]int{}, drops: map[sender.Reason]int{}}
	r.server = r.newServer()
	r.dial = r.connect
	r.restart()
	return r
}

// restart is a new process, after the last one has exited.
func (r *rig) restart() {
	if r.spools != nil {
		r.spools.Close()
	}
	budget := batcher.NewBudget(32 << 20)
	r.budget = budget
	r.spools = &spool.Registry{Owner: func(spool.Identity, []spool.Identity) int { return 0 }, NewBudget: func() spool.Budget { return budget.Join() }}
	r.startOutput()
}

func (r *rig) newServer() *server {
	s := &server{arrivals: make(chan net.Conn, 1024), closed: make(chan struct{})}
	s.Server, _ = intake.Start(intake.Config{Listener: s, Delay: roundTrip}) // fails only to listen
	r.servers = append(r.servers, s)
	return s
}

func (r *rig) startOutput() {
	shorten := func(entry []byte, limit int) []byte { return append(bytes.Clone(entry[:limit-2]), `"}`...) }
	config := sender.Config{
		URL: &url.URL{Scheme: "http", Host: "intake.test", Path: "/api/v2/logs"}, APIKey: func() string { return intake.Key },
		Compression: sender.Compression{Codec: sender.None}, MaxInFlight: 160, RequestTimeout: 30 * time.Second, Shorten: shorten,
		Network: sender.Network{
			Dialer: net.Dialer{Timeout: 10 * time.Second}, IdleTimeout: 55 * time.Second,
			Dial: func(context.Context, string, string) (conn net.Conn, _ error) {
				r.locked(func() { r.dials++; conn = r.dial() })
				return conn, nil
			},
		},
	}
	batching := batcher.Config{Wait: batchWait, Budget: r.budget, Shorten: shorten}
	if r.setup.sender != nil {
		r.setup.sender(&config)
	}
	if r.setup.batcher != nil {
		r.setup.batcher(&batching)
	}
	r.spool = spool.NewSpool(r.setup.root, r.setup.limits)
	r.sender = sender.New(config, r.spool, r)
	if !r.setup.noSpool {
		section := spool.Section{Root: r.setup.root, Spool: r.spool, Log: slog.New(slog.DiscardHandler), Failed: r.SpoolFailed}
		r.spools.Assign(spool.Configuration{Sections: []spool.Section{section}, Orphaned: func(int) {}})
		synctest.Wait()
	}
	r.batcher = batcher.New(batching, r.sender, r)
}

// reload replaces the output as a hot reload does, and returns the old sender.
func (r *rig) reload() *sender.Sender {
	old := r.sender
	old.SetReloading(true)
	synctest.Wait()
	r.batcher.Drain(time.Now().Add(time.Second))
	r.batcher.Close()
	old.Retire()
	r.retired = append(r.retired, old)
	r.startOutput()
	return old
}

// exit is SIGTERM with a grace period of 5 s. It returns how long the stop took.
func (r *rig) exit() time.Duration {
	began := time.Now()
	deadline := began.Add(5 * time.Second)
	r.sender.BeginExit(deadline)
	r.batcher.Drain(deadline)
	r.batcher.Close()
	r.sender.Drain(deadline)
	<-r.sender.Abort()
	return time.Since(began)
}

func (r *rig) close() {
	r.batcher.Close()
	for _, each := range append(r.retired, r.sender) {
		<-each.Abort()
	}
	r.spools.Close()
	for _, s := range r.servers {
		s.SetRate(0)
		s.Server.Close()
	}
	// Replies that hold for a client that is gone have yet to end.
	time.Sleep(24 * time.Hour)
}

func run(t *testing.T, s setup, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, s)
		defer r.close()
		test(r)
	})
}

func (r *rig) locked(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}

// read returns something that the rig's lock guards, once all has settled at this instant.
func read[T any](r *rig, value *T) (result T) {
	synctest.Wait()
	r.locked(func() { result = *value })
	return result
}

func (r *rig) dropped(reason sender.Reason) (entries int) {
	r.locked(func() { entries = r.drops[reason] })
	return entries
}

func (r *rig) RequestStarted() {}

func (r *rig) RequestEnded(attempt sender.Attempt) {
	if attempt.Failure != nil {
		r.locked(func() { r.advice = append(r.advice, attempt.Failure.Advice) })
	}
}

func (r *rig) Truncated(string)      { r.locked(func() { r.truncated++ }) }
func (r *rig) SpoolFailed(err error) { r.locked(func() { r.spoolErrs = append(r.spoolErrs, err) }) }
func (r *rig) Panicked(err error)    { r.t.Errorf("%v", err) }

func (r *rig) Dropped(drop sender.Drop) {
	r.locked(func() { r.drops[drop.Reason], r.lastDrop = r.drops[drop.Reason]+drop.Entries, drop })
}

func (r *rig) StatusChanged(status sender.Status) {
	r.locked(func() {
		r.status, r.wasDown, r.spooled = status, r.wasDown || status.Down, r.spooled || status.Entries > 0
	})
}

// A source makes numbered entries of one size.
type source struct{ next, end, size int }

func (s *source) Next([]byte) (batcher.Entry, error) {
	if s.next == s.end {
		return batcher.Entry{}, io.EOF
	}
	head := fmt.Sprintf(`{"n":%d,"p":"`, s.next)
	s.next++
	return batcher.Entry{JSON: []byte(head + strings.Repeat("x", max(s.size-len(head)-2, 0)) + `"}`)}, nil
}

func (s *source) Remaining() int { return s.end - s.next }
func (s *source) Tag() string    { return "app" }

// send submits a chunk of entries of 30 bytes, as large as a compressed record.
func (r *rig) send(count int) { r.sendSized(count, 30) }

func (r *rig) sendSized(count, size int) {
	began, expires := time.Now(), time.Time{}
	if r.setup.expiry > 0 {
		expires = began.Add(r.setup.expiry)
	}
	r.locked(func() { r.open++ })
	r.batcher.Submit(&source{r.sent, r.sent + count, size}, expires, func(result batcher.Result) {
		r.locked(func() {
			r.open--
			r.results[result]++
			r.longest = max(r.longest, time.Since(began))
		})
	})
	r.sent += count
}

// stream sends a chunk in each interval.
func (r *rig) stream(count int, interval, length time.Duration) {
	for range length / interval {
		r.send(count)
		time.Sleep(interval)
	}
}

// within waits for a condition.
func (r *rig) within(limit time.Duration, what string, condition func() bool) {
	r.t.Helper()
	began := time.Now()
	for synctest.Wait(); !condition(); synctest.Wait() {
		left := limit - time.Since(began)
		if left <= 0 {
			r.t.Fatalf("%s: not within %s; of %d entries, the intake has %+v", what, limit, r.sent, r.Stats())
		}
		time.Sleep(min(left, max(time.Since(began)/100, time.Millisecond)))
	}
}

func (r *rig) arrive(entries int, limit time.Duration) {
	r.t.Helper()
	r.within(limit, fmt.Sprint(entries, " entries"), func() bool { return r.Stats().Entries >= entries })
}

func (r *rig) tally() intake.Tally {
	r.t.Helper()
	var arrived []int
	for _, s := range r.servers {
		if stats := s.Stats(); len(stats.Violations)+stats.Discarded > 0 {
			r.t.Fatalf("bad requests: %+v", stats)
		}
		for _, request := range s.Accepted() {
			arrived = append(arrived, request.Numbers...)
		}
	}
	return intake.Count(r.sent, arrived)
}

func (r *rig) hasArrived(n int) bool {
	return slices.ContainsFunc(r.Accepted(), func(request *intake.Request) bool {
		return request.Numbers[0] <= n && n <= request.Numbers[len(request.Numbers)-1] && slices.Contains(request.Numbers, n)
	})
}

// expectAllBut waits long enough for a repeat to show, and checks that each entry
// arrived once, except for exactly the bad ones.
func (r *rig) expectAllBut(bad func(n int) bool) {
	r.t.Helper()
	time.Sleep(5 * time.Minute)
	tally := r.tally()
	var want []int
	for n := range r.sent {
		if bad(n) {
			want = append(want, n)
		}
	}
	if !slices.Equal(tally.Missing, want) || len(tally.Twice) > 0 || read(r, &r.open) > 0 {
		r.t.Errorf("%v; want %d missing; %d chunks are open", tally.Err(), len(want), read(r, &r.open))
	}
}

func (r *rig) expectEachOnce() {
	r.t.Helper()
	r.expectAllBut(func(int) bool { return false })
	if left := read(r, &r.status).Entries; left > 0 {
		r.t.Errorf("%d entries still wait", left)
	}
}

func goroutines() int {
	synctest.Wait()
	return runtime.NumGoroutine()
}

func status(code int) intake.Fault { return intake.Always(intake.Reply{Status: code}) }

func refusing(code int, bad func(n int) bool) intake.Fault {
	return intake.Refusing(intake.Reply{Status: code, Body: "no thanks"}, bad)
}

func oneOf(numbers ...int) func(int) bool {
	return func(n int) bool { return slices.Contains(numbers, n) }
}

func acceptingUpTo(size int) intake.Fault {
	return func(request *intake.Request) intake.Reply {
		if request.JSONSize > size {
			return intake.Reply{Status: 413}
		}
		return intake.Reply{}
	}
}
