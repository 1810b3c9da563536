package sender

import "time"

// An Observer is told what a Sender does, from many goroutines. It must neither
// wait nor call the Sender.
type Observer interface {
	RequestStarted()
	RequestEnded(Attempt)
	Truncated(tag string)
	Dropped(Drop)
	SpoolFailed(error)
	StatusChanged(Status)
	Panicked(error)
}

// An Attempt is one finished request.
type Attempt struct {
	Payload Payload
	Status  int // 0 if no answer came
	Took    time.Duration
	IsRetry bool
	Redated int      // entries
	Failure *Failure // set if the user should hear of it
}

// Accepted reports whether the intake took the payload.
func (a Attempt) Accepted() bool { return answer{status: a.Status}.accepted() }

// A Reason is why entries were dropped.
type Reason string

// The reasons.
const (
	ReasonRefused  Reason = "refused"
	ReasonTimedOut Reason = "retry_timeout"
	ReasonCorrupt  Reason = "corrupt"
	ReasonOverflow Reason = "spool_overflow"
	ReasonDamaged  Reason = "spool_damaged"
)

// Reasons lists them all.
var Reasons = []Reason{ReasonRefused, ReasonTimedOut, ReasonCorrupt, ReasonOverflow, ReasonDamaged}

// A Drop reports entries that will not be delivered.
type Drop struct {
	Reason  Reason
	Entries int    // the unreadable rest of a chunk counts as one
	Tag     string // empty for entries from the spool, which keeps no tags
	File    string // where a refused entry was written
	Err     error
}

// Status is the state of a Sender.
type Status struct {
	// What waits: the spool's batches, and those that are overdue for it.
	Entries int
	Bytes   int64
	Age     time.Duration // of the oldest, in whole seconds

	SpoolLimit                  int64 // 0 with no spool
	WindowRequests, WindowBytes int
	Down                        bool
}

// statusInterval also paces the passes that find what a retired sender has released.
const statusInterval = 500 * time.Millisecond

// report tells the observer of a new status, at most once in an interval while anything waits.
func (s *Sender) report(c *clock) {
	status := Status{WindowRequests: s.window.size(), WindowBytes: int(s.window.bytes), Down: s.breaker.down(c.now)}
	if s.spool != nil {
		stats := s.spool.Stats()
		status.Entries, status.Bytes, status.SpoolLimit = stats.Entries, stats.Bytes, s.status.SpoolLimit
		// A budget's limit changes with each batch, and matters only while something waits.
		if stats.Entries > 0 || status.SpoolLimit == 0 {
			status.SpoolLimit = s.spool.Limit()
		}
	}
	oldest := c.now
	for _, d := range s.deliveries {
		if d.parked() && !d.storing && s.overdue(d, c) {
			status.Entries, status.Bytes, oldest = status.Entries+d.unsettled(), status.Bytes+int64(len(d.Body)), earlier(oldest, d.sealed)
		}
	}
	if status.Entries > 0 {
		if !c.reached(s.statusAt) && s.status.Entries > 0 {
			return
		}
		s.statusAt = c.now.Add(statusInterval)
		c.reached(s.statusAt)
		if s.spool != nil {
			if spooled := s.spool.Oldest(); !spooled.IsZero() {
				oldest = earlier(oldest, spooled)
			}
		}
		status.Age = c.now.Sub(oldest).Truncate(time.Second)
	}
	if status != s.status {
		s.status = status
		s.observer.StatusChanged(status)
	}
}
