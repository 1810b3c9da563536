package sender

import (
	"sync"
	"time"
)

// statusInterval is how often the status is worked out while anything waits.
const statusInterval = 500 * time.Millisecond

// A statusReporter keeps what the observer was last told.
type statusReporter struct {
	mu      sync.Mutex
	overdue map[*openChunks]overdueBatch
	told    Status
	timer   *time.Timer // nil unless something waits
}

// An overdueBatch should be in the spool by now, and is not.
type overdueBatch struct {
	entries, bytes int
	sealed         time.Time
}

func (s *Sender) addOverdue(chunks *openChunks, b overdueBatch) {
	s.status.mu.Lock()
	s.status.overdue[chunks] = b
	s.status.mu.Unlock()
	s.reportStatus()
}

func (s *Sender) removeOverdue(chunks *openChunks) {
	s.status.mu.Lock()
	defer s.status.mu.Unlock()
	delete(s.status.overdue, chunks)
}

// reportStatus tells the observer of a change. While anything waits, it leaves that to a timer.
func (s *Sender) reportStatus() {
	r := &s.status
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := s.spool.Stats()
	isWaiting := stats.Entries > 0 || len(r.overdue) > 0
	if s.running.Err() != nil || isWaiting && r.timer != nil {
		return
	}

	health := s.limiter.Health()
	status := Status{
		Entries: stats.Entries, Bytes: stats.Bytes, SpoolLimit: r.told.SpoolLimit,
		WindowRequests: health.windowRequests, WindowBytes: health.windowBytes, Down: health.down,
	}
	// A budget's limit changes with each batch, and matters only while something waits.
	if isWaiting || status.SpoolLimit == 0 {
		status.SpoolLimit = s.spool.Limit()
	}
	if isWaiting {
		now := time.Now()
		oldest := now
		if spooled := s.spool.Oldest(); !spooled.IsZero() {
			oldest = earlier(oldest, spooled)
		}
		for _, b := range r.overdue {
			status.Entries += b.entries
			status.Bytes += int64(b.bytes)
			oldest = earlier(oldest, b.sealed)
		}
		status.Age = now.Sub(oldest).Truncate(time.Second)
		r.timer = time.AfterFunc(statusInterval, s.tickStatus)
	}
	if status != r.told {
		r.told = status
		s.observer.StatusChanged(status)
	}
}

func (s *Sender) tickStatus() {
	s.status.mu.Lock()
	s.status.timer = nil
	s.status.mu.Unlock()
	Survive(s.reportStatus, s.observer.Panicked)
}
