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
	Status  int // 0 if no response came
	Took    time.Duration
	IsRetry bool
	Redated int      // entries
	Failure *Failure // set if the user should hear of it
}

// Accepted reports whether the intake took the payload.
func (a Attempt) Accepted() bool { return response{status: a.Status}.accepted() }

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

	SpoolLimit                  int64
	WindowRequests, WindowBytes int
	Down                        bool
}
