package entry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"datadoglogs/batcher"
	rec "datadoglogs/test/records"
)

func TestUsageIsCountedUnderTheServiceThatDatadogShows(t *testing.T) {
	n := &notes{}
	entries, _ := readAll(NewEncoder(options(asAgent), n), slices.Concat(
		podLines("a", ""), podLines(`{"service":"inner"}`, ""), podLog(`{"dd":{"service":"traced"}}`, ""),
		rec.Events(`{"service":"own"}`, `{"service":7}`, `{}`, `{"service":"a\"}\n\\b"}`)))
	for _, service := range []string{"cart", "inner", "traced", "own", "7", noService, "a_}__b"} {
		if n.entries[service] != 1 || !slices.ContainsFunc(entries, func(entry string) bool { return len(entry) == n.bytes[service] }) {
			t.Errorf("%s: %v, %v", service, n.entries, n.bytes)
		}
	}
}

func TestAMillionServicesStayBoundedAndAddUp(t *testing.T) {
	n := &notes{}
	encoder := NewEncoder(options(func(o *Options) { o.RateLimit = 10 }), n)
	chunk := rec.Event(rec.Map(rec.Str("service"), rec.Str("0000000")))
	size := len(chunk)
	chunk = slices.Repeat(chunk, 1000)
	for thousand := range 1000 {
		for i := range 1000 {
			copy(chunk[(i+1)*size-7:], fmt.Sprint(1_000_000+thousand*1000+i))
		}
		drain(encoder, chunk)
	}
	total := 0
	for _, entries := range n.entries {
		total += entries
	}
	if counts := len(encoder.rateLimit.newer) + len(encoder.rateLimit.older); len(n.entries) != maxServices+1 || total != 1_000_000 || counts > 2*maxCounts {
		t.Errorf("%d series with %d entries, and %d counts", len(n.entries), total, counts)
	}
}

func TestDropTagsWithEveryProvider(t *testing.T) {
	for provider, want := range map[Provider]string{
		NoProvider:         "own:1,team:a",
		ProviderECS:        "own:1,cluster_name:c,team:a",
		ProviderKubernetes: "own:1,image_name:repo/cart:2,container_name:app,kube_namespace:shop,team:a",
		ProviderAgent:      "own:1,kube_namespace:shop,kube_container_name:app,container_name:app,image_name:repo/cart,short_image:cart,image_tag:2,team:a",
	} {
		o := options(withProvider(provider), withTags("team:a,zone:b"), func(o *Options) { o.DropTags = []string{"pod_name", "Zone", "bare", "task_family", "task_version"} })
		expectMembers(t, o, podLog(`{"ddtags":"own:1,bare","ecs_cluster":"c","ecs_task_definition":"a:1"}`, ""), map[string]string{"ddtags": want})
	}
	expectMembers(t, options(withTags("team:a,zone:b"), func(o *Options) { o.DropTags = []string{"zone"} }), rec.Events(`{}`), map[string]string{"ddtags": "team:a"})
}

func logsAt(second, count int, body string) []byte {
	return slices.Repeat(rec.Array(rec.Int(seconds+second), rec.JSON(body)), count)
}

func TestRateLimitCutsOnlyTheServiceThatFloods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(options(func(o *Options) { o.RateLimit = 10 }), 0)
		errors := []string{`"status":"error"`, `"level":50`, `"status":200,"level":"FATAL"`, `"log":"{\"severity\":\"Critical\"}"`, `"log":"10:00:00 ERROR no"`, `"log":"panic: no"`,
			`"log":"E0108 10:00:00.000001 1 a.go:9] no"`, `"log":"[trace-id=1] app.EMERGENCY: no"`}
		for second := range 3 {
			n.flush("a", slices.Concat(logsAt(second, 1000, `{"service":"flood","log":"INFO no error"}`), logsAt(second, 10, `{"service":"calm"}`)))
			for _, members := range errors {
				n.flush("a", logsAt(second, 20, `{"service":"flood",`+members+`}`))
			}
		}
		n.mu.Lock()
		counts := n.observer.(*notes)
		if counts.entries["calm"] != 30 || counts.entries["flood"] != 30+60*len(errors) || counts.RateLimited != 2970 {
			t.Errorf("%v, %+v", counts.entries, counts.Tally)
		}
		n.entries = nil
		n.mu.Unlock()
		time.Sleep(10 * time.Minute)
		n.mu.Lock()
		defer n.mu.Unlock()
		if len(n.entries) != 1 || !strings.Contains(n.entries[0], `"service":"flood"`) || !strings.Contains(n.entries[0], `"rate_limited":2970`) {
			t.Errorf("%q", n.entries)
		}
	})
}

func TestStderrAloneDoesNotPassTheRateLimit(t *testing.T) {
	chunk := slices.Repeat(slices.Concat(podLog(`{"stream":"stderr","log":"INFO a"}`, ""), podLog(`{"stream":"stderr","log":"b"}`, "")), 2)
	expectMessages(t, options(asAgent, func(o *Options) { o.RateLimit = 1 }), chunk, "INFO a", "b", "b")
}

func TestRateLimitLeavesABacklogWhole(t *testing.T) {
	var chunk []byte
	for range 2 { // replicas, each with its own file
		for second := -3600; second < 0; second++ {
			chunk = append(chunk, logsAt(second, 5, `{"service":"a"}`)...)
		}
	}
	if sent := drain(encoderOf(options(func(o *Options) { o.RateLimit = 10 })), chunk); sent != 36_000 {
		t.Errorf("%d were sent", sent)
	}
}

func TestChunkThatIsOfferedAgainCountsOnce(t *testing.T) {
	n := newNode(options(func(o *Options) { o.RateLimit = 100 }), 0)
	n.result = batcher.HandedBack
	for range 3 {
		n.flush("a", logsAt(0, 60, `{"service":"a"}`))
	}
	if len(n.entries) != 180 {
		t.Errorf("%d entries", len(n.entries))
	}
}
