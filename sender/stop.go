package sender

import (
	"context"
	"sync"
	"time"
)

// stopping is how far a sender has come in its stop sequence. At an exit that is
// Hurry, Drain and Close. At a hot reload it is SetReloading and Retire.
type stopping struct {
	reloading, exiting, retired bool
	exitBegan                   time.Time
	deadline                    time.Time // of the exit; zero for none

	changed chan struct{} // signalled by each pass of the scheduler
	done    chan struct{} // closed when a retired sender holds nothing
	finish  sync.Once
}

// SetReloading says whether Fluent Bit is waiting to reload, which it does until
// no chunk is open. The spool then takes batches past its limit, as each frees a
// chunk that is many times its size.
func (s *Sender) SetReloading(reloading bool) {
	s.update(func() {
		if reloading && !s.reloading {
			s.writeAt = time.Time{}
		}
		s.reloading = reloading
	})
}

// Hurry says that the process exits at the deadline, or if that is zero, when it
// is ready. Each pause is cut short, and the spool's limit is lifted as for a reload.
func (s *Sender) Hurry(deadline time.Time) {
	s.update(func() {
		if s.exiting {
			return
		}
		s.exiting, s.exitBegan, s.deadline = true, time.Now(), deadline
		s.breaker.cutPauses()
		s.search.sampleAt, s.writeAt, s.readAt, s.rewindAt = time.Time{}, time.Time{}, time.Time{}, time.Time{}
		for _, d := range s.deliveries {
			for _, p := range d.parts {
				p.retryAt = time.Time{}
			}
		}
	})
}

// maySend holds back a request that the exit would cut off. Its batch is on disk,
// so it would arrive twice.
func (s *Sender) maySend(c *clock) bool {
	return !s.retired && (s.deadline.IsZero() || !s.onDisk() || c.now.Add(s.window.latency*3/2).Before(s.deadline))
}

// abortHung gives up on requests sooner than the window would. In memory, what
// hangs at an exit is lost. A retired sender sends nothing that could overtake them.
func (s *Sender) abortHung(c *clock) {
	for _, r := range s.window.inFlight {
		switch {
		case r.aborted:
		case s.retired && c.reached(r.deadline):
			r.abort(errWithdrawn)
		case s.exiting && !s.onDisk() && (!r.expected.IsZero() && c.reached(r.expected) ||
			r.began.Before(s.exitBegan) && c.reached(later(r.began, s.window.answeredAt).Add(2*s.window.target()))):
			r.timeOut()
		}
	}
}

func (s *Sender) onDisk() bool { return s.spool != nil && s.spool.Path() != "" }

// Drain follows Hurry, and sends until the deadline. A spool on disk gets that
// time too, as its disk may go with the process. With no deadline, it is sent
// only while requests succeed.
func (s *Sender) Drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var expired <-chan time.Time
	if !s.deadline.IsZero() {
		expired = time.After(time.Until(s.deadline))
	}
	persists := s.spool != nil && (!s.onDisk() || expired != nil)
	for late := false; !late && (s.tasks > 0 || persists && !s.retired && s.spool.Stats().Entries > 0); s.mu.Lock() {
		s.mu.Unlock()
		select {
		case <-s.changed:
		case <-expired:
			late = true
		}
	}
}

// Retire starts no more requests, and returns at once. Those in flight may
// finish, so that none arrives twice. All else is left to the spool's next
// sender. The channel is closed when nothing is held any more.
func (s *Sender) Retire() <-chan struct{} {
	s.update(func() { s.retired = true })
	return s.done
}

// Close is Retire, but aborts the requests in flight, and waits.
func (s *Sender) Close() {
	s.update(func() {
		s.retired = true
		for _, r := range s.window.inFlight {
			r.abort(errWithdrawn)
		}
	})
	<-s.done
}

// withdraw hands a delivery back to its chunks, unless it has been spooled.
func (s *Sender) withdraw(d *delivery) {
	if !d.parked() {
		return
	}
	for _, r := range s.window.inFlight {
		if r.delivery == d {
			r.abort(errWithdrawn)
		}
	}
	d.finish(HandedBack, d.parts...)
}

// watch withdraws a delivery when its context ends.
func (s *Sender) watch(ctx context.Context, d *delivery) {
	d.unwatch = context.AfterFunc(ctx, func() { s.update(func() { s.withdraw(d) }) })
}

// noteStop ends a pass of the scheduler.
func (s *Sender) noteStop() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
	if s.retired && s.tasks == 0 && len(s.deliveries) == 0 {
		s.finish.Do(func() {
			s.timer.Stop()
			go func() {
				s.client.pool.close()
				close(s.done)
			}()
		})
	}
}
