package sender

import "time"

// An exit is BeginExit, Drain and Abort. A hot reload is SetReloading and Retire.

// lastChance is how long an exit retries entries that keep failing, if they would be lost with the process.
const lastChance = 2 * time.Second

// finalStretch is the end of an exit. Only then is a slow request repeated before its timeout, as it may arrive twice.
const finalStretch = 10 * time.Second

// drainInterval is how often Drain looks at the spool.
const drainInterval = 10 * time.Millisecond

// SetReloading says whether Fluent Bit is waiting to reload, which it does until
// no chunk is open. The spool then takes the open chunks, up to its overdraft.
func (s *Sender) SetReloading(reloading bool) {
	s.gate.change(func() { s.gate.reloading = reloading })
}

// BeginExit says that the process exits at the deadline, or if that is zero, when it
// is ready. Each pause is cut short, and the spool's limit is lifted.
func (s *Sender) BeginExit(deadline time.Time) {
	s.gate.change(func() { s.gate.exiting = true })
	now := time.Now()
	plan := exitPlan{began: now, retryHungFrom: later(now, deadline.Add(-finalStretch))}
	if s.spool.WritesToDisk() && s.spool.InMemory() == 0 {
		plan = exitPlan{began: now, finishBy: deadline}
	}
	s.limiter.BeginExit(plan)
}

// Drain follows BeginExit, and sends until the deadline. A spool on disk gets that time too,
// as its disk may go with the process. With no deadline, it is sent only while the intake is up.
func (s *Sender) Drain(deadline time.Time) {
	began := time.Now()
	for s.running.Err() == nil {
		stats := s.spool.Stats()
		onlyStuck := !stats.Opening && stats.Entries <= stats.Unreadable+int(s.isolated.Load())
		if onlyStuck && (s.spool.InMemory() == 0 || time.Since(began) >= lastChance) {
			return
		}
		pause := drainInterval
		if !deadline.IsZero() {
			pause = min(pause, time.Until(deadline))
		} else if s.spool.InMemory() == 0 && s.limiter.Health().probing {
			return
		}
		if pause <= 0 {
			return
		}
		time.Sleep(pause)
	}
}

// Retire starts no more requests, and returns at once. Those in flight get one more
// request timeout, so that none arrives twice. All else is left to the spool's next
// sender. The channel is closed when nothing is held any more. No Deliver may follow.
func (s *Sender) Retire() <-chan struct{} {
	s.stopStarting()
	return s.stopped()
}

// Abort is Retire, but also ends the requests in flight.
func (s *Sender) Abort() <-chan struct{} {
	s.abort()
	return s.stopped()
}

func (s *Sender) cleanUp() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		timeout := time.AfterFunc(s.config.RequestTimeout, s.abort)
		s.goroutines.Wait()
		timeout.Stop()
		s.abort()
		s.client.pool.close()
	}()
	return done
}
