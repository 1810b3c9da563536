package host

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/plugin/internal/config"
)

func TestWhyAnOutputStops(t *testing.T) {
	for name, c := range map[string]struct {
		signals
		hotReloading bool
		want         Stop
	}{
		"a reload":                               {signals{reloading: true, seesReloads: true}, true, Reload},
		"a reload, with no flags exported":       {signals{}, true, Reload},
		"an exit, with no flags exported":        {signals{}, false, EndOfInput},
		"SIGTERM":                                {signals{exiting: true, seesReloads: true}, false, Signal},
		"SIGTERM during a reload":                {signals{exiting: true, reloading: true, seesReloads: true}, true, Signal},
		"SIGTERM after a halted reload":          {signals{exiting: true}, true, Signal},
		"the end of input after a halted reload": {signals{seesReloads: true}, true, EndOfInput},
	} {
		if got := c.stop(c.hotReloading); got != c.want {
			t.Errorf("%s: stop %d", name, got)
		}
	}
}

func TestStagesFollowTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var grace GracePeriod
		grace.reset("7")
		both := signals{exiting: true, reloading: true}
		stages := []Stage{signals{}.stage(&grace), signals{reloading: true}.stage(&grace)}
		grace.Begin()
		time.Sleep(6 * time.Second)
		grace.Begin()
		stages = append(stages, both.stage(&grace))
		time.Sleep(time.Second)
		stages = append(stages, both.stage(&grace))
		grace.reset("7")
		stages = append(stages, both.stage(&grace))
		if !slices.Equal(stages, []Stage{Running, Reloading, Exiting, Expired, Exiting}) {
			t.Error(stages)
		}
	})
}

func TestGraceIsReadAsFluentBitReadsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for typed, want := range map[string]time.Duration{"": time.Minute, "30": 30 * time.Second, "2m": 2 * time.Second, "soon": 0} {
			var grace GracePeriod
			grace.reset(typed)
			grace.ExtendDefault(time.Minute)
			if got := time.Until(grace.Begin()); got != want {
				t.Errorf("%q gives %s", typed, got)
			}
		}
		var grace GracePeriod
		grace.reset("-1")
		if !grace.Begin().IsZero() || grace.hasEnded() {
			t.Error("-1 has a limit")
		}
	})
}

func TestBlockedFlushIsHandedBackOnlyWhereThatLosesNothingOrNothingElseEndsIt(t *testing.T) {
	now := time.Now()
	if blockUntil(now, true, true).IsZero() || blockUntil(now, false, false).IsZero() || !blockUntil(now, false, true).IsZero() {
		t.Error("the wrong flushes hold on")
	}
	for timeout, want := range map[time.Duration]string{0: "no_limits", time.Second: "1", 2 * time.Minute: "4"} {
		if got := retryLimit(timeout); got != want {
			t.Errorf("%s gives %s", timeout, got)
		}
	}
}

func TestWatcherTellsEachStageOnceAndOnlyWhileThereIsWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stage, ticks atomic.Int32
		var told []Stage
		w := watcher{readStage: func() Stage { return Stage(stage.Load()) }, enter: func(s Stage) { told = append(told, s) }, onTick: func() { ticks.Add(1) }}
		w.openFlush()
		stage.Store(int32(Reloading))
		synctest.Sleep(4 * watchInterval)
		w.closeFlush()
		stage.Store(int32(Exiting))
		synctest.Sleep(time.Hour)
		w.openFlush()
		w.stop()
		stage.Store(int32(Expired))
		synctest.Sleep(time.Hour)
		if !slices.Equal(told, []Stage{Reloading, Exiting}) || ticks.Load() != 4 {
			t.Errorf("stages %v, %d ticks", told, ticks.Load())
		}
	})
}

func lines(pairs ...string) (settings []config.Setting) {
	for pair := range slices.Chunk(pairs, 2) {
		settings = append(settings, config.Setting{Key: pair[0], Value: pair[1]})
	}
	return settings
}

func TestDocumentGivesThePluginsSectionsExpanded(t *testing.T) {
	expand := strings.NewReplacer("${NAME}", "Datadog_Logs", "${DIR}", "/state", "${UNSET:-secret}", "", "${UNSET:-}", "").Replace
	typed := document{
		services: [][]config.Setting{lines("Grace", "9")},
		inputs:   [][]config.Setting{lines("Name", "tail", "DB", "${DIR}/db")},
		outputs:  [][]config.Setting{lines("Name", "null"), lines("name", "${NAME}://relay:80", "apikey", "a${UNSET:-secret}", "proxy", "${UNSET:-}")},
	}
	want := []config.Section{{
		Settings: []config.Setting{{Key: "name", Value: "Datadog_Logs://relay:80"}, {Key: "apikey", Value: "a", EmptyVariable: "${UNSET}"}, {Key: "proxy"}, {Key: "host", Value: "relay:80"}},
		Service:  lines("Grace", "9"),
		Inputs:   [][]config.Setting{lines("Name", "tail", "DB", "/state/db")},
	}}
	if diff := cmp.Diff(want, typed.sections("datadog_logs", expand)); diff != "" {
		t.Error(diff)
	}
	typed.outputs = [][]config.Setting{lines("Name", "datadog_logs")}
	if !typed.sections("datadog_logs", expand)[0].MatchesAll {
		t.Error("the only output of the only input does not match all")
	}
}

func TestSectionMustAgreeWithThePublishedInterface(t *testing.T) {
	get := func(key string) string {
		return map[string]string{"apikey": "a", "header": "first"}[strings.ToLower(key)]
	}
	for name, c := range map[string]struct {
		settings []config.Setting
		instance string
		want     bool
	}{
		"the same":             {lines("Alias", "dd", "APIKey", "a", "header", "first", "header", "second", "Match", "*"), "dd", true},
		"another key":          {lines("apikey", "b"), "dd", false},
		"another alias":        {lines("Alias", "other", "apikey", "a"), "dd", false},
		"no name can be asked": {lines("Alias", "dd", "apikey", "a"), "", true},
	} {
		if agrees(c.settings, c.instance, get) != c.want {
			t.Errorf("%s: not %v", name, c.want)
		}
	}
	want := config.Section{Partial: true, Settings: lines("apikey", "a", "header", "first")}
	if diff := cmp.Diff(want, partialSection(map[string]string{"header": "", "apikey": "", "site": ""}, get)); diff != "" {
		t.Error(diff)
	}
}

func TestTextCannotForgeALogLine(t *testing.T) {
	var written []string
	log := slog.New(&logHandler{level: slog.LevelWarn, write: func(_ slog.Level, line string) { written = append(written, line) }})
	log.Info("hidden")
	log.With("folder", "/a").Warn("failed", "tag", "a\n[error] b", "cause", errors.New("no space"))
	if want := `failed tag="a\n[error] b" cause="no space" folder=/a`; !slices.Equal(written, []string{want}) {
		t.Errorf("%q", written)
	}
}
