package report

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"datadoglogs/sender"
)

var (
	failed   = sender.Attempt{Status: 403, Failure: &sender.Failure{Advice: "check apikey", Detail: "403"}}
	accepted = sender.Attempt{Status: 202}
)

func expectLines(t *testing.T, events func(*Reporter), patterns ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := New(slog.New(slog.NewTextHandler(&log, nil)))
		events(r)
		r.Close()
		if want := "^.*" + strings.Join(patterns, ".*\n.*") + ".*\n$"; !regexp.MustCompile(want).MatchString(log.String()) {
			t.Errorf("want %q, got:\n%s", patterns, log.String())
		}
	})
}

func TestOutageIsLoggedOnceThenWithACountThenItsEnd(t *testing.T) {
	expectLines(t, func(r *Reporter) {
		r.RequestEnded(accepted)
		for range 9 {
			r.RequestEnded(failed)
			time.Sleep(7 * time.Second)
		}
		r.RequestEnded(accepted)
		r.RequestEnded(accepted)
	}, "ERROR.*check apikey.*count=1", "ERROR.*check apikey.*count=8", "INFO.*recovered")
}

func TestFlappingDoesNotFloodTheLog(t *testing.T) {
	expectLines(t, func(r *Reporter) {
		for range 100 {
			r.RequestEnded(failed)
			r.RequestEnded(accepted)
		}
	}, "ERROR.*count=1", "recovered", "INFO.*count=99")
}

func TestEveryDropIsCounted(t *testing.T) {
	expectLines(t, func(r *Reporter) {
		for _, entries := range []int{5, 10, 20} {
			r.Dropped(sender.Drop{Reason: sender.ReasonTimedOut, Entries: entries, Tag: "app"})
		}
		time.Sleep(3 * repeatInterval)
		r.Dropped(sender.Drop{Reason: sender.ReasonTimedOut, Entries: 2, Tag: "web"})
	}, "retry_timeout.*tag=app count=5", "count=30", "tag=web count=2")
}
