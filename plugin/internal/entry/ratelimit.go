package entry

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/plugin/internal/entry/scan"
)

const (
	noticeInterval = time.Minute

	// A generation of counts. Forgetting one can only let more entries pass.
	maxCounts = 1 << 15
)

var serviceSeed = maphash.MakeSeed()

// A rateLimit counts each service's entries by their own seconds, so a backlog is not cut when it arrives at once.
type rateLimit struct {
	perSecond    int
	newer, older map[serviceSecond]int

	// A chunk that is handed back comes again, and must not count twice.
	mu       sync.Mutex
	refunded []countRun

	dropped map[string]*int // by service, since the last notices
	due     time.Time       // of the next; zero if nothing has been dropped
}

type serviceSecond struct {
	service uint64
	second  int64
}

type countRun struct {
	key     serviceSecond
	entries int
}

// refund may be called by any goroutine.
func (l *rateLimit) refund(runs []countRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refunded = append(l.refunded, runs...)
}

func (l *rateLimit) applyRefunds() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, run := range l.refunded {
		for _, counts := range [...]map[serviceSecond]int{l.newer, l.older} {
			if count, found := counts[run.key]; found {
				counts[run.key] = max(count-run.entries, 0)
			}
		}
	}
	l.refunded = nil
}

// count adds an entry, and returns how many its service has in that second.
func (l *rateLimit) count(c *Chunk, service []byte, second int64) int {
	key := serviceSecond{maphash.Bytes(serviceSeed, service), second}
	count, found := l.newer[key]
	if !found {
		count = l.older[key]
		if l.newer == nil || len(l.newer) == maxCounts {
			l.older = l.newer
			l.newer = map[serviceSecond]int{}
		}
	}
	l.newer[key] = count + 1
	if len(c.counted) == 0 || c.counted[len(c.counted)-1].key != key {
		c.counted = append(c.counted, countRun{key: key})
	}
	c.counted[len(c.counted)-1].entries++
	return count + 1
}

func (l *rateLimit) noteDrop(service []byte) {
	if l.due.IsZero() {
		l.due = time.Now().Add(noticeInterval)
		l.dropped = map[string]*int{}
	}
	service = service[:min(len(service), maxServiceName)]
	if l.dropped[string(service)] == nil && len(l.dropped) >= maxServices {
		service = []byte(otherServices)
	}
	count := l.dropped[string(service)]
	if count == nil {
		count = new(0)
		l.dropped[string(service)] = count
	}
	*count++
}

// takeNotices returns a record for each service that has lost entries, if those are due.
func (l *rateLimit) takeNotices(immediate bool, nowMillis int64) (chunk []byte) {
	if !immediate && time.Now().Before(l.due) {
		return nil
	}
	for _, service := range slices.Sorted(maps.Keys(l.dropped)) {
		count := *l.dropped[service]
		chunk = msgp.AppendArrayHeader(chunk, 2)
		chunk = msgp.AppendInt64(chunk, nowMillis/1000)
		chunk = msgp.AppendMapHeader(chunk, 4)
		for _, text := range []string{
			"service", service, "status", "warn",
			"message", fmt.Sprintf("datadog_logs dropped %d of this service's logs in the last minute, as it wrote more than %d a second (service_rate_limit)", count, l.perSecond),
			"rate_limited",
		} {
			chunk = msgp.AppendString(chunk, text)
		}
		chunk = msgp.AppendInt(chunk, count)
	}
	l.dropped = nil
	l.due = time.Time{}
	return chunk
}

// isError reads an entry as Datadog would: its status, else that in a message of JSON, else the message's text.
func (e *Encoder) isError(entry []byte) bool {
	if e.status.isGuessed && e.message != nil {
		// Many programs write all their logs to stderr.
		return !lines.IsBelowError(e.message.value.Text())
	}
	status, message := statusAndMessage(entry)
	if status == nil {
		e.rendered = scan.AppendText(e.rendered[:0], message)
		status, _ = statusAndMessage(scan.AsObject(e.rendered))
	}
	if status == nil {
		return lines.IsError(e.rendered)
	}
	return isErrorStatus(status)
}

// statusAndMessage takes a status that says error before one that does not.
func statusAndMessage(object []byte) (status, message []byte) {
	for m := range scan.Members(object) {
		switch reserved.RoleOf(m.Name()) {
		case reserved.Status:
			if saysSomething(m.Value) && (status == nil || isErrorStatus(m.Value)) {
				status = m.Value
			}
		case reserved.Message:
			message = m.Value
		default:
		}
	}
	return status, message
}

// isErrorStatus follows Datadog, which goes by a status's first letter. A number counts if it is an error on any usual scale.
func isErrorStatus(value []byte) bool {
	status := bytes.Trim(value, `" `)
	if n, isNumber := statusNumber(status); isNumber {
		return slices.ContainsFunc(usualScales, func(s scale) bool { return isGrave(s(n)) })
	}
	return len(status) > 0 && strings.IndexByte("efacEFAC", status[0]) >= 0 || lines.IsError(status)
}
