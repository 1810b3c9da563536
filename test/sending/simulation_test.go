package sending

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

// A simulation puts an output with a spool on disk through random faults, and checks what the sender promises.
type simulation struct {
	*rig
	t      *testing.T
	random *rand.Rand

	refusal    intake.Reply
	bad        []int
	sizes      []int             // of each entry
	unreadable map[string][]byte // the content of each file that cannot be read now
	batches    int

	mu         sync.Mutex
	dice       *rand.Rand // for the intake
	diskIsFull bool
	mayRepeat  map[int]bool
	handedBack []source
}

var seeds = flag.Int("seeds", 12, "the number of simulations")

func choose[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestPromisesHoldThroughMixedFaults(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			s := onDisk(t, roomy)
			inFlight := choose(random, 4, 160)
			s.sender = maxInFlight(inFlight)
			// The bubble fails the test if a goroutine is left at its end.
			run(t, s, func(r *rig) {
				sim := &simulation{
					rig: r, t: t, random: random, dice: rand.New(rand.NewPCG(seed, 2)), unreadable: map[string][]byte{}, mayRepeat: map[int]bool{},
					refusal: choose(random, []intake.Reply{{Status: 400}, {Status: 403}, {Status: 406}, {Status: 413}, {Status: 500}, {Reset: true}, {Hang: true}}...),
				}
				for range random.IntN(5) {
					sim.bad = append(sim.bad, random.IntN(2000))
				}
				goroutines := runtime.NumGoroutine()
				began := time.Now()
				for range 6 {
					sim.spell()
					if grown := runtime.NumGoroutine() - goroutines; grown > 3000 {
						t.Errorf("%d more goroutines", grown)
					}
				}
				sim.expectFewRequests(time.Since(began), inFlight)
				sim.expectNothingHeldUp()
				sim.expectAllSettled()
			})
		})
	}
}

// spell is some traffic under one kind of weather, with perhaps a fault of the disk and a restart.
func (s *simulation) spell() {
	s.setWeather(choose(s.random, 0, 0.3, 0.75, 0.95, 1), choose(s.random, [][]intake.Reply{
		{{Status: 400}}, {{Status: 413}}, {{Status: 503}}, {{Hang: true}}, {{Lost: true}}, intake.Transient,
		{{Status: 400}, {Status: 413}, {Lost: true}, {Hang: true}, {Status: 403}},
		{{Status: 429, Header: http.Header{"Retry-After": {"7"}}}, {Status: 503, Header: http.Header{"Retry-After": {"7"}}}},
	}...))
	s.setDiskFull(s.random.IntN(5) == 0)
	for range 1 + s.random.IntN(4) {
		s.submitNew(1+s.random.IntN(700), choose(s.random, 30, 30, 3000))
		// The short pauses end in the middle of a bisection.
		time.Sleep(choose(s.random, roundTrip+batchWait, 3*roundTrip, 5*time.Second, 40*time.Second))
		switch s.random.IntN(6) {
		case 0:
			s.restartAbruptly()
		case 1:
			s.makeAFileUnreadable()
		}
	}
}

func (s *simulation) setWeather(share float64, replies []intake.Reply) {
	s.SetFault(func(request *intake.Request) (reply intake.Reply) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if slices.ContainsFunc(request.Numbers, oneOf(s.bad...)) {
			return s.refusal
		}
		if s.dice.Float64() < share {
			reply = choose(s.dice, replies...)
		}
		// A probe of one entry cannot be taken out of its file while the disk is full.
		if reply.Lost || s.diskIsFull && len(request.Numbers) == 1 {
			s.allowRepeats(request.Numbers...)
		}
		return reply
	})
}

func (s *simulation) allowRepeats(numbers ...int) {
	for _, n := range numbers {
		s.mayRepeat[n] = true
	}
}

func (s *simulation) submitNew(count, size int) {
	s.submit(source{s.sent, s.sent + count, size})
	s.sent += count
	s.sizes = append(s.sizes, slices.Repeat([]int{size}, count)...)
}

func (s *simulation) submit(chunk source) {
	s.batches++
	s.batcher.Submit(new(chunk), time.Time{}, func(result batcher.Result) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if result == batcher.HandedBack {
			s.handedBack = append(s.handedBack, chunk)
		}
	})
}

func (s *simulation) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// setDiskFull makes each write fail, by putting a folder in the place of the root's lock.
func (s *simulation) setDiskFull(full bool) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if full == s.diskIsFull {
		return
	}
	s.diskIsFull = full
	lock := filepath.Join(s.setup.root, ".lock")
	s.check(os.Remove(lock))
	if full {
		s.check(os.Mkdir(lock, 0o700))
	}
}

// makeAFileUnreadable puts a folder in its place, as permissions would not stop root.
func (s *simulation) makeAFileUnreadable() {
	synctest.Wait()
	files, _ := filepath.Glob(filepath.Join(s.setup.root, "*", "2*"))
	if len(files) == 0 || s.unreadable[files[0]] != nil {
		return
	}
	content, err := os.ReadFile(files[0])
	s.check(errors.Join(err, os.Remove(files[0]), os.Mkdir(files[0], 0o700)))
	s.unreadable[files[0]] = content
}

// restartAbruptly has no grace period. Fluent Bit then offers the open chunks again.
func (s *simulation) restartAbruptly() {
	s.batcher.Close()
	<-s.sender.Abort()
	synctest.Wait()
	s.mu.Lock()
	for _, request := range s.Accepted() {
		if request.Answered.Equal(time.Now()) {
			s.allowRepeats(request.Numbers...)
		}
	}
	chunks := s.handedBack
	s.handedBack = nil
	for _, chunk := range chunks {
		for n := chunk.next; n < chunk.end; n++ {
			s.allowRepeats(n)
		}
	}
	s.mu.Unlock()
	s.restart()
	for _, chunk := range chunks {
		s.submit(chunk)
	}
}

// Each acceptance pays for a budget of failures. Beyond that there are first attempts, and probes.
func (s *simulation) expectFewRequests(trouble time.Duration, inFlight int) {
	stats := s.Stats()
	// A request on a reused connection that breaks is sent once more.
	limit := 2 * ((stats.Statuses[202]+6)*refusalBudget + 4*s.batches + int(trouble.Seconds()))
	if stats.Requests > limit || stats.MostInFlight > inFlight+1 {
		s.t.Errorf("the most is %d requests, and %d at once: %+v", limit, inFlight, stats)
	}
}

// expectNothingHeldUp has only the refused entries and the unreadable files left of the trouble.
func (s *simulation) expectNothingHeldUp() {
	s.setWeather(0, nil)
	s.setDiskFull(false)
	s.trickle(10*time.Second, 30*time.Minute)

	missing := slices.DeleteFunc(s.tally().Missing, oneOf(s.bad...))
	inUnreadableFiles := 0
	for _, content := range s.unreadable {
		inUnreadableFiles += len(slices.DeleteFunc(slices.Clone(content), func(c byte) bool { return c != '{' }))
	}
	if len(missing) > inUnreadableFiles {
		s.t.Errorf("%d good entries still wait, and %d lie in unreadable files", len(missing), inUnreadableFiles)
	}

	s.submitNew(2000, 30)
	time.Sleep(time.Minute)
	first := s.sent
	s.submitNew(2000, 30)
	s.within(oneTrip, "a flush", func() bool { return s.hasArrived(first) && s.hasArrived(s.sent-1) })
}

func (s *simulation) trickle(interval, length time.Duration) {
	for range length / interval {
		s.submitNew(1, 30)
		time.Sleep(interval)
	}
}

// expectAllSettled waits for most of a day, in which the refused entries leave the spool.
func (s *simulation) expectAllSettled() {
	for path, content := range s.unreadable {
		// It is gone if it was in flight, and has been accepted since.
		if os.Remove(path) == nil {
			s.check(os.WriteFile(path, content, 0o600))
		}
	}
	s.trickle(10*time.Second, 30*time.Minute)
	if s.spool.Stats().Entries > 0 {
		s.trickle(5*time.Minute, 13*time.Hour)
	}

	tally := s.tally()
	slices.Sort(s.bad)
	bad := slices.Compact(s.bad)
	if !slices.Equal(tally.Missing, bad) || s.spool.Stats().Entries > 0 {
		s.t.Errorf("%v; the intake refuses %v, and the spool holds %+v", tally.Err(), bad, s.spool.Stats())
	}
	for _, n := range tally.Twice {
		if !s.mayRepeat[n] {
			s.t.Fatalf("%d arrived twice, and no response for it was lost", n)
		}
	}
	for _, request := range s.Accepted() {
		for i, entry := range request.Entries {
			if n := request.Numbers[i]; len(entry) != s.sizes[n] {
				s.t.Fatalf("%d arrived with %d bytes of %d", n, len(entry), s.sizes[n])
			}
		}
	}
	if dropped := s.dropped(sender.ReasonRefused); dropped < len(bad) || len(s.drops) > 1 {
		s.t.Errorf("drops %v, for %d refused entries", s.drops, len(bad))
	}
}
