package entry

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/plugin/internal/entry/platform"
	rec "datadoglogs/test/records"
)

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// podLines makes a record of each line of a text.
func podLines(text, more string) (chunk []byte) {
	for line := range strings.SplitSeq(text, "\n") {
		chunk = append(chunk, podLog(`{"log":`+quoteJSON(line)+`}`, more)...)
	}
	return chunk
}

func filterRule(kind, pattern string) string {
	return `{"type":"` + kind + `","name":"a","pattern":` + quoteJSON(pattern) + `}`
}

func messagesOf(t failer, entries []string) (messages []string) {
	t.Helper()
	for _, entry := range entries {
		message, _ := decodeEntry(t, []byte(entry))["message"].(string)
		messages = append(messages, message)
	}
	return messages
}

func expectMessages(t *testing.T, o Options, chunk []byte, want ...string) *notes {
	t.Helper()
	n := &notes{}
	entries, _ := readAll(NewEncoder(o, n), chunk)
	if diff := cmp.Diff(want, messagesOf(t, entries)); diff != "" {
		t.Errorf("messages (-want +got):\n%s", diff)
	}
	return n
}

func withRules(list string) func(*Options) {
	return func(o *Options) { o.Rules.Add([]byte("[" + list + "]")) }
}

func TestRulesSeeTheJoinedLineAsItWasWritten(t *testing.T) {
	dated := filterRule("multi_line", `\d{4}-\d\d-\d\d`)
	for _, c := range []struct {
		rules, text string
		want        []string
	}{
		{dated, "before\nit\n2027-01-15 a\n{\nINFO b\n2027-01-15 c", []string{"before", "it", "2027-01-15 a\n{\nINFO b", "2027-01-15 c"}},
		{dated + "," + maskRule(`PASSWORD\s+'[^']*'`, "X"), "2027-01-15 ALTER PASSWORD\n\t'hunter2';", []string{"2027-01-15 ALTER X;"}},
		{dated + "," + filterRule("include_at_match", "ERROR"), "2027-01-15 ERROR a\n\tat b\n2027-01-15 INFO c", []string{"2027-01-15 ERROR a\n\tat b"}},
		{maskRule(`"password": "[^"]+"`, `"password": "X"`), `{"req": {"password": "S"}}`, []string{`{"req": {"password": "X"}}`}},
		{maskRule(`"password":"[^"]+"`, `"password":"X"`), "{\n  \"password\": \"S\"\n}", []string{`{"password":"X"}`}},
		{maskRule(`BEGIN\\n\w+`, `X`), "2027-01-15 BEGIN\nsecret", []string{"2027-01-15 X"}},
		{maskRule(`"password":"[^"]+"`, `"password":"X"`), "{\n  \"password\": \"S\",\n  \"b\": {\"password\":\"S\"}\n}", []string{`{"password":"X","b":{"password":"X"}}`}},
		{maskRule(`token \w+$`, `X`), "2027-01-15 token S\nmore", []string{"2027-01-15 X\nmore"}},
		{maskRule(`BEGIN.*END`, `X`), "2027-01-15 BEGIN\nsecret\nEND", []string{"2027-01-15 X"}},
		{filterRule("exclude_at_match", "error="), `{"message":"a","error":"b"}`, []string{`{"message":"a","error":"b"}`}},
		{maskRule(`"host"`, `"app_host"`), `{"host":"a"}`, []string{`{"app_host":"a"}`}},
		{maskRule(`(id)=\d+`, `$1=x`), "id=12 id=34", []string{"id=x id=x"}},
		{maskRule(`.*`, "X"), "secret", []string{"X"}},
		{maskRule(`token=\S{1,512}`, "X"), "token=abc", []string{"X"}},
		{strings.Repeat(maskRule(`q\w{1,99}`, "X")+",", 40) + maskRule("secret", "X"), "secret", []string{"X"}},
	} {
		if n := expectMessages(t, options(asAgent), podLines(c.text, rules(c.rules)), c.want...); n.notices != nil {
			t.Errorf("%s: %+v", c.rules, n.notices)
		}
		// The section's rules do the same with any provider.
		var plain []byte
		for line := range strings.SplitSeq(c.text, "\n") {
			plain = append(plain, rec.Events(`{"log":`+quoteJSON(line)+`}`)...)
		}
		expectMessages(t, options(withRules(c.rules), func(o *Options) { o.AutoMultiLine = new(true) }), plain, c.want...)
	}
}

func TestWhichFieldIsTheLine(t *testing.T) {
	errors := rules(filterRule("include_at_match", "^ERROR"))
	expectMessages(t, options(asAgent), slices.Concat(
		podLog(`{"stream":"stdout","logtag":"F","message":"ERROR a","cluster":"eu"}`, errors), podLog(`{"stream":"stdout","logtag":"F","message":"INFO b"}`, errors)), "ERROR a")

	// With no line, the fields are judged as compact JSON.
	more := rules(filterRule("exclude_at_match", `"level":"debug"`) + "," + filterRule("exclude_at_match", "error="))
	expectMessages(t, options(asAgent), slices.Concat(podLog(`{"message":"a","level":"debug"}`, more), podLog(`{"message":"b","error":"c"}`, more)), "b")
	expect(t, options(withRules(maskRule(`pin=\S+`, "X")+","+maskRule(`"otp":\d+`, `"otp":0`))), rec.Events(`{"message":"pin=\"1\"","otp":2}`, `{"a":1}`),
		stamp+`,"message":"{\"message\":\"X\",\"otp\":0}"}`, stamp+`,"a":1}`)
}

func TestMaskedLineGoesWithoutItsParsedFields(t *testing.T) {
	more := rules(maskRule(`Zq\w+`, "X"))
	for line, merged := range map[string]string{`{"ZqS":1,"a":2}`: `"ZqS":1,"a":2`, `{"ZqS":1,"b":2}`: `"data":{"ZqS":1,"b":2}`, "own": `"password":"ZqS"`} {
		entries, _ := readAll(encoderOf(options(asAgent)), mergedLog(line, merged, more))
		if members := decodeEntry(t, []byte(entries[0])); strings.Contains(entries[0], "ZqS") || members["a"] != nil || members["cluster"] != "eu" || members["stream"] != "stderr" {
			t.Error(entries[0])
		}
	}
	expectMembers(t, options(asAgent), mergedLog(`{"a":2}`, `"a":2`, more), map[string]string{"a": "2"})
}

func TestMaskIsFoundWhereverTheAgentReadsIt(t *testing.T) {
	item := `{"source":"own","log_processing_rules":[` + maskRule("secret", "X") + `]}`
	for _, more := range []string{
		annotated("app.logs", `[{"service":"a"},`+item+`]`),
		annotated("app.checks", `{"nginx":{"instances":[{}],"logs":[`+item+`]}}`),
		annotated("app.check.id", "my.id", "my.id.logs", "["+item+"]"),
		strings.Replace(annotated("app.logs", "["+item+"]"), "ad.data", "service-discovery.data", 1),
	} {
		expectMembers(t, options(asAgent), podLines("secret", more), map[string]string{"message": "X", "ddsource": "own"})
	}
}

func TestMaskFailsClosed(t *testing.T) {
	good := maskRule("secret", "X")
	for name, more := range map[string]string{
		"a single backslash":  rules(`{"type":"mask_sequences","pattern":"\w+"}`),
		"a trailing comma":    rules(good + ","),
		"a misspelt type":     rules(`{"type":"mask_sequence","pattern":"secret"}`),
		"a misspelt member":   annotated("app.logs", `[{"log_procesing_rules":[`+good+`]}]`),
		"a misspelt name":     annotated("app.log", `[{"log_processing_rules":[`+good+`]}]`),
		"no list":             annotated("app.logs", `{"log_processing_rules":[`+good+`]}`),
		"broken checks":       annotated("app.checks", `{"a":{"logs":[{"log_processing_rules":[`+good+`]}]}`),
		"a lookbehind":        rules(maskRule("(?<=a)b", "X")),
		"no pattern":          rules(`{"type":"mask_sequences","regex":"secret"}`),
		"a huge pattern":      rules(maskRule(strings.Repeat(`\w{1000}`, 100), "X")),
		"too deep a pattern":  rules(maskRule(strings.Repeat("(", 1001)+"a"+strings.Repeat(")", 1001), "X")),
		"a broken multi_line": rules(filterRule("multi_line", "(") + "," + maskRule(`a\s+b`, "X")),
	} {
		n := &notes{}
		entries, _ := readAll(NewEncoder(options(asAgent), n), slices.Concat(podLog(`{"log":"secret","a":"secret"}`, more), podLines("other pod", "")))
		messages := messagesOf(t, entries)
		if strings.Contains(entries[0], "secret\"") || !strings.HasPrefix(messages[0], withheldNotice) || !strings.Contains(entries[0], podTags) ||
			messages[1] != "other pod" || n.Withheld != 1 || len(n.notices) != 1 {
			t.Errorf("%s: %q, %+v", name, entries, n)
		}
	}
	for name, chunk := range map[string][]byte{
		"no line":           podLog(`{"a":"secret","b":1}`, rules(good)),
		"its time is up":    podLines("secret"+strings.Repeat("a", 900_000)+"==", rules(maskRule(`[A-Za-z0-9+/]{40,1000}==`, "X"))),
		"the line explodes": podLines("secret"+strings.Repeat("a", 400), rules(strings.Repeat(","+maskRule(`.+`, "$0$0"), 12)[1:])),
	} {
		n := &notes{}
		if entries, _ := readAll(NewEncoder(options(asAgent), n), chunk); strings.Contains(entries[0], "secret") || n.Withheld != 1 {
			t.Errorf("%s: %.300q, %+v", name, entries, n.Tally)
		}
	}
}

func TestOtherFaultsAreReportedOnceAndWithholdNothing(t *testing.T) {
	good := "," + maskRule("secret", "X")
	for more, problem := range map[string]string{
		annotated("app.logs", `[{"service":"face-mask",}]`):           "not JSON",
		annotated("tags", `["a:b"]`):                                  "not JSON",
		annotated("logs_exclude", "yes"):                              "neither true nor false",
		annotated("tags", `{"a":"`+strings.Repeat("x", 5000)+`"}`):    "longer than 4096",
		annotated("app.logs", `[{"start_position":"end"}]`):           "start_position is not supported",
		annotated("app.logs", `[{"type":"file","path":"/a"}]`):        "a type such as file",
		annotated("app.logs", `[{"tags":["a:%%env_A%%"]}]`):           "%%variable%%",
		rules(`{"type":"exclude_truncated"}` + good):                  "only the Datadog Agent",
		rules(filterRule("multi_line", "(") + good):                   "not in Go's syntax",
		rules(filterRule("exclude_at_match", "(?<=a)b") + good):       "not in Go's syntax",
		rules(`{"type":"exclude_at_mtch","pattern":"secret"}` + good): "unknown type",
	} {
		n := &notes{}
		encoder := NewEncoder(options(asAgent), n)
		for range 3 {
			entries, _ := readAll(encoder, podLines("secret", more))
			want := "secret"
			if strings.Contains(more, "mask_sequences") {
				want = "X"
			}
			if members := decodeEntry(t, []byte(entries[0])); members["ddtags"] != podTags || members["message"] != want {
				t.Fatalf("%.100s: %.300s", more, entries[0])
			}
		}
		if len(n.notices) != 1 || !strings.Contains(n.notices[0].Message, problem) || n.notices[0].Place.Pod != "cart-1" {
			t.Errorf("%.100s: %+v", more, n.notices)
		}
	}
}

func TestSlowExclusionLosesNoLog(t *testing.T) {
	more := rules(filterRule("include_at_match", `[A-Za-z0-9+/]{40,1000}==`) + "," + maskRule("secret", "X"))
	n := &notes{}
	entries, _ := readAll(NewEncoder(options(asAgent), n), podLines("secret "+strings.Repeat("a", 800_000)+"==", more))
	if len(entries) != 1 || !strings.HasPrefix(messagesOf(t, entries)[0], "X aaa") || n.Unfiltered != 1 {
		t.Errorf("%.300q, %+v", entries, n.Tally)
	}
}

func TestDeepestPatternCostsOnlyItsOwnPod(t *testing.T) {
	more := rules(maskRule(strings.Repeat("(", 998)+"s."+strings.Repeat(")", 998), "X"))
	entries, err := readAll(encoderOf(options(asAgent)), slices.Concat(podLines(strings.Repeat("se ", 30), more), podLines("other", "")))
	if messages := messagesOf(t, entries); err != nil || len(messages) != 2 || strings.Contains(messages[0], "se se") || messages[1] != "other" {
		t.Errorf("%q, %v", messages, err)
	}
}

func TestSectionsMasksLeaveAnAnnotationReadable(t *testing.T) {
	more := annotated("app.logs", `[{"service":"own","tags":["team:a","password:x"],"log_processing_rules":[`+maskRule(`password=\S+`, "password=x")+`]}]`)
	expectMembers(t, options(asAgent, func(o *Options) { o.Masks = patterns(`password[=:](?P<secret>\S+)`) }), podLines("a", more),
		map[string]string{"service": "own", "ddtags": "service:own,team:a,password:[REDACTED]," + podTags})
}

func TestTemplateVariables(t *testing.T) {
	more := `,"pod_ip":"10.0.0.7"` + annotated("app.logs", `[{"service":"%%kube_namespace%%-api","sourcecategory":"web","tags":["ip:%%host%%","port:%%port%%"]}]`)
	expectMembers(t, options(asAgent), podLines("a", more), map[string]string{
		"service": "shop-api", "ddsourcecategory": "web", "ddtags": "service:shop-api,ip:10.0.0.7," + podTags,
	})
}

func TestWhichContainersAreCollected(t *testing.T) {
	chunk := slices.Concat(podLines("plain", ""), podLines("annotated", annotated("app.logs", "[{}]")), podLines("excluded", annotated("logs_exclude", "true")))
	collecting := func(choice Collect) Options { return options(asAgent, func(o *Options) { o.Collect = choice }) }
	if n := expectMessages(t, collecting(CollectAll), chunk, "plain", "annotated"); len(n.notices) != 1 || !strings.Contains(n.notices[0].Message, "container_collect even_excluded") {
		t.Errorf("%+v", n.notices)
	}
	expectMessages(t, collecting(CollectAnnotated), chunk, "annotated")
	expectMessages(t, collecting(CollectEvenExcluded), chunk, "plain", "annotated", "excluded")
}

func TestAnnotationForAMissingContainerIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &notes{}
		encoder := NewEncoder(options(asAgent), n)
		for range 10 {
			drain(encoder, podLines("a", annotated("app.logs", "[{}]", "ap.logs", "[{}]")))
			time.Sleep(2 * time.Minute)
		}
		if len(n.notices) != 1 || n.notices[0].Place.Name != "ap" {
			t.Errorf("%+v", n.notices)
		}
	})
}

func TestContainerWithNoMetadata(t *testing.T) {
	path := filepath.Join(t.TempDir(), "annotations.json")
	remembering := func() Options {
		return options(asAgent, func(o *Options) { o.Annotations = platform.NewAnnotationCache(path) })
	}
	more := fmt.Sprintf(`,"docker_id":"%064d"`, 1) + rules(maskRule("secret", "X")+","+filterRule("exclude_at_match", "health"))
	expectAs := func(e *Encoder, pod, namespace string, id int, tag string, want ...string) {
		t.Helper()
		fileTag := fmt.Sprintf("kube.var.log.containers.%s_%s_app-%064d.log", pod, namespace, id)
		entries, _ := readSource(e.Chunk(rec.Events(`{"log":"secret"}`, `{"log":"health"}`), fileTag))
		if !slices.Equal(messagesOf(t, entries), want) || !strings.Contains(entries[0], tag) {
			t.Errorf("%s: %q", fileTag, entries)
		}
	}
	n := &notes{}
	encoder := NewEncoder(remembering(), n)
	drain(encoder, podLines("a", more))
	expectAs(encoder, "cart-1", "shop", 1, "short_image:cart", "X")
	if n.NoMetadata != 2 {
		t.Errorf("%+v", n.Tally)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	for _, e := range []*Encoder{encoder, encoderOf(remembering())} {
		expectAs(e, "cart-2", "shop", 2, "kube_namespace:shop,pod_name:cart-2,kube_container_name:app", "X")
		expectAs(e, "other", "shop", 3, "pod_name:other", "X", "health")
		expectAs(e, "cart-1", "pay", 4, "kube_namespace:pay", "secret", "health")
	}
}

func TestEntryStaysWholeWhenItsMetadataComesBack(t *testing.T) {
	more := fmt.Sprintf(`,"docker_id":"%064d"`, 1) + rules(maskRule(`failed\s+java`, "X"))
	chunk := slices.Concat(rec.Events(`{"log":"2027-01-15 08:00:00 ERROR failed"}`),
		podLines("java.io.IOException: no\n\tat Shop.pay(Shop.java:9)\n2027-01-15 08:00:00 INFO next", more))
	entries, _ := readSource(encoderOf(options(asAgent)).Chunk(chunk, fmt.Sprintf("kube.var.log.containers.cart-1_shop_app-%064d.log", 1)))
	want := []string{"2027-01-15 08:00:00 ERROR X.io.IOException: no\n\tat Shop.pay(Shop.java:9)", "2027-01-15 08:00:00 INFO next"}
	if !slices.Equal(messagesOf(t, entries), want) || !strings.Contains(entries[0], "image_tag:2") {
		t.Errorf("%q", entries)
	}
}
