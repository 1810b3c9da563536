package host

import (
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Stage is how far Fluent Bit has come towards stopping an output.
type Stage int

// A reload that finds a fault in the new configuration goes back to Running.
const (
	Running   Stage = iota
	Reloading       // it waits, without limit, until no flush is open
	Exiting         // it waits for that until the grace period ends
	Expired         // that period has ended
)

// A Stop is why Fluent Bit closes an output.
type Stop int

// The output has a successor only at a reload.
const (
	Reload     Stop = iota
	Signal          // the process was told to end
	EndOfInput      // it ends by itself, or its signals cannot be read
)

// signals are the flags of the host's signal handlers. One that the host does not export is false.
type signals struct {
	exiting, reloading bool
	seesReloads        bool
}

func (s signals) stage(grace *GracePeriod) Stage {
	switch {
	case s.exiting && grace.hasEnded():
		return Expired
	case s.exiting:
		return Exiting
	case s.reloading:
		return Reloading
	default:
		return Running
	}
}

// stop goes by what FLBPluginOutputPreExit was told. The host leaves that set
// after a reload that it has halted, so its signals overrule it.
func (s signals) stop(hotReloading bool) Stop {
	switch {
	case s.exiting:
		return Signal
	case hotReloading && (s.reloading || !s.seesReloads):
		return Reload
	default:
		return EndOfInput
	}
}

const defaultGrace = 5 * time.Second

// Grace is shared by all instances, which Fluent Bit stops one after another.
var Grace = GracePeriod{length: defaultGrace}

// A GracePeriod is the time that a configuration's outputs have to finish.
type GracePeriod struct {
	mu     sync.Mutex
	length time.Duration // negative for no limit
	isSet  bool          // by the user
	began  time.Time
}

// reset reads the leading digits of Grace, as Fluent Bit does.
func (g *GracePeriod) reset(typed string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.began = time.Time{}
	g.isSet = typed != ""
	g.length = defaultGrace
	if g.isSet {
		digits := typed[:len(typed)-len(strings.TrimLeft(typed, "+-0123456789"))]
		seconds, _ := strconv.ParseInt(digits, 10, 32) // Fluent Bit takes a word for 0 too
		g.length = time.Duration(seconds) * time.Second
	}
}

// ExtendDefault changes the length, unless the user has set one.
func (g *GracePeriod) ExtendDefault(length time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isSet {
		g.length = length
	}
}

// Begin starts the period, unless it has begun. It returns its end, or the zero time if it has no limit.
func (g *GracePeriod) Begin() (deadline time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.began.IsZero() {
		g.began = time.Now()
	}
	if g.length < 0 {
		return time.Time{}
	}
	return g.began.Add(g.length)
}

func (g *GracePeriod) hasEnded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.began.IsZero() && g.length >= 0 && time.Since(g.began) >= g.length
}

// readGrace gives each configuration a whole period, as Fluent Bit does where SIGTERM comes during a reload.
func (in *Instance) readGrace() { Grace.reset(in.serviceValue("grace")) }

// handBackAfter is how long a flush that cannot park may block its thread.
const handBackAfter = 30 * time.Second

// retryLimit is the Retry_Limit with which a chunk that is handed back is offered for about so long.
func retryLimit(timeout time.Duration) string {
	if timeout == 0 {
		return "no_limits"
	}
	return strconv.Itoa(int(min(max(timeout/handBackAfter, 1), math.MaxInt32)))
}

// blockUntil is when a blocked flush hands its chunk back, or zero for never. Under its own
// Retry_Limit the host would drop the chunk, so the flush then holds on, provided that an exit can end it.
func blockUntil(now time.Time, hostRetries, seesExits bool) time.Time {
	if !hostRetries && seesExits {
		return time.Time{}
	}
	return now.Add(handBackAfter)
}
