package sender

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const roundTrip = 230 * time.Millisecond

// A scriptedIntake stands where the network would be, on synctest's clock.
type scriptedIntake struct {
	mu     sync.Mutex
	reply  func(flying int) (status int, after time.Duration)
	header http.Header
	starts []time.Time
	flying int
}

func (s *scriptedIntake) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.flying++
	s.starts = append(s.starts, time.Now())
	status, after := s.reply(s.flying)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flying--
	}()
	select {
	case <-time.After(after):
		return &http.Response{StatusCode: status, Header: s.header, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (s *scriptedIntake) sender(t *testing.T) *Sender {
	t.Helper()
	sender, _ := senderTo(t, "scripted://intake")
	sender.transport.RegisterProtocol("scripted", s)
	return sender
}

// run sends batches side by side until all are accepted, and returns how long that took.
func (s *scriptedIntake) run(t *testing.T, batches int) time.Duration {
	t.Helper()
	sender, began := s.sender(t), time.Now()
	var sending sync.WaitGroup
	for range batches {
		sending.Go(func() { deliver(t, sender) })
	}
	sending.Wait()
	return time.Since(began)
}

func TestOutageIsProbedAndRecoveredFrom(t *testing.T) {
	for name, failsAfter := range map[string]time.Duration{"errors": roundTrip, "silence": time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const outage = 5 * time.Minute
				settled, recovery := time.Now().Add(45*time.Second), time.Now().Add(outage)
				server := &scriptedIntake{reply: func(int) (int, time.Duration) {
					if time.Now().Before(recovery) {
						return http.StatusServiceUnavailable, failsAfter
					}
					return http.StatusAccepted, roundTrip
				}}
				server.run(t, 256)
				// A batch whose probe met silence has to time out first, and there are three such at most.
				if late := server.starts[len(server.starts)-4].Sub(recovery); late > 12*time.Second {
					t.Errorf("the backlog was sent %s after the outage", late)
				}
				probes := slices.DeleteFunc(server.starts, func(at time.Time) bool { return at.Before(settled) || at.After(recovery) })
				for i := 1; i < len(probes); i++ {
					if gap := probes[i].Sub(probes[i-1]); gap > longestProbeGap || gap < 100*time.Millisecond {
						t.Errorf("probes %s apart", gap)
					}
				}
				if len(probes) < 25 || len(probes) > 60 {
					t.Errorf("%d probes", len(probes))
				}
			})
		})
	}
}

func TestFewerRequestsFlyWhileTheIntakeIsOverloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity, batches = 10, 2000
		server := &scriptedIntake{reply: func(flying int) (int, time.Duration) {
			if flying > capacity {
				return http.StatusTooManyRequests, 10 * time.Millisecond
			}
			return http.StatusAccepted, roundTrip
		}}
		took := server.run(t, batches)
		if best := batches / capacity * roundTrip; len(server.starts) > 2*batches || took > 3*best {
			t.Errorf("%d requests in %s, where %d in %s is the best possible", len(server.starts), took, batches, best)
		}
	})
}

func TestScatteredFailuresKeepTheWindowOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		count := 0
		server := &scriptedIntake{reply: func(int) (int, time.Duration) {
			if count++; count%10 == 1 || count%10 == 4 || count%10 == 7 {
				return http.StatusInternalServerError, roundTrip + time.Duration(count%50)*time.Millisecond
			}
			return http.StatusAccepted, roundTrip + time.Duration(count%50)*time.Millisecond
		}}
		server.run(t, 2000)
		if took := server.starts[2000].Sub(server.starts[0]); took > 60*roundTrip {
			t.Errorf("2,000 requests took %d round trips", took/roundTrip)
		}
	})
}

func TestRequestsThatHangHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		count := 0
		server := &scriptedIntake{reply: func(int) (int, time.Duration) {
			switch count++; {
			case count%20 == 0:
				return 0, time.Hour
			case count%3 == 0:
				return http.StatusInternalServerError, roundTrip
			}
			return http.StatusAccepted, roundTrip
		}}
		sender := server.sender(t)
		var sending sync.WaitGroup
		for range 600 {
			sending.Go(func() { deliver(t, sender) })
			time.Sleep(100 * time.Millisecond)
		}
		sender.gate.mu.Lock()
		if waiting := len(sender.gate.waiting); waiting > 10 {
			t.Errorf("%d batches wait for their turn", waiting)
		}
		sender.gate.mu.Unlock()
		sending.Wait()
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &scriptedIntake{header: http.Header{"Retry-After": {"40"}}}
		server.reply = func(int) (int, time.Duration) {
			if len(server.starts) == 1 {
				return http.StatusTooManyRequests, 0
			}
			return http.StatusAccepted, 0
		}
		if took := server.run(t, 1); took != 40*time.Second {
			t.Errorf("retried after %s", took)
		}
	})
}

func TestWaiterThatGivesUpFreesNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(1)
		first, _ := g.enter(t.Context(), 0, true)
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := g.enter(ctx, 0, true); err == nil {
				t.Error("admitted past the ceiling")
			}
			cancel()
		}
		g.leave(first, Accepted)
		if _, err := g.enter(t.Context(), 0, true); err != nil {
			t.Error(err)
		}
	})
}
