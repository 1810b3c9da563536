package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/test/fluentbit"
)

// recently is a time that Datadog accepts, and that no log gets by chance.
var recently = time.Now().UTC().Add(-time.Hour).Truncate(time.Second).Add(250 * time.Millisecond)

// kubernetesInput tails a folder, which also holds the pods' metadata. Lines may follow for the filter.
func kubernetesInput(dir string) string {
	return `[INPUT]
		Name tail
		Path ${DIR}/*.log
		Tag kube.*
		Read_from_Head On
		multiline.parser docker, cri
		[FILTER]
		Name kubernetes
		Match kube.*
		Kube_URL http://127.0.0.1:9
		Cache_Use_Docker_Id On
		Kube_meta_preload_cache_dir ${DIR}
		Kube_Tag_Prefix kube` + strings.ReplaceAll(dir, "/", ".") + ".\n"
}

func TestContainerFilesGiveTheSameEntriesWithNoParser(t *testing.T) {
	needFluentBit(t)
	type line struct{ stream, text string } // a piece has no line ending
	long := strings.Repeat("é", 8191)
	lines := []line{
		{"stdout", "2027-01-08 10:00:00 ERROR failed\n"}, {"stderr", "  \"between\" \\ <\t\n"}, {"stdout", "\tat Shop.pay(Shop.java:9)\n"},
		{"stdout", "2027-01-08 10:00:01 INFO " + long + "pi"}, {"stdout", "n=12" + long}, {"stdout", " end\n"}, {"stdout", "\n"},
		{"stdout", `{"log":"own","stream":"stderr","time":"2020-01-01T00:00:00Z"}` + "\n"}, {"stderr", "2020-01-01T00:00:00Z stdout P own\n"},
	}
	for name, wrap := range map[string]func(l line, at time.Time) string{
		"cri": func(l line, when time.Time) string {
			at := when.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)
			if strings.HasSuffix(l.text, "\n") {
				return at + " " + l.stream + " F " + l.text
			}
			return at + " " + l.stream + " P " + l.text + "\n"
		},
		"docker": func(l line, at time.Time) string {
			return fmt.Sprintf(`{"log":%q,"stream":%q,"time":%q}`+"\n", l.text, l.stream, at.Format(time.RFC3339Nano))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The first line is history.
			file := wrap(lines[0], recently.Add(-48*time.Hour))
			for i, l := range lines {
				file += wrap(l, recently.Add(time.Duration(i)*time.Millisecond))
			}
			// Each of the five entries comes from app, the two of stderr from quiet, and the three of stdout from mixed.
			const want = 5 + 2 + 3
			parsed := entriesOfFiles(t, file, want, "multiline.parser docker, cri")
			if diff := cmp.Diff(parsed, entriesOfFiles(t, file, want, "")); diff != "" {
				t.Errorf("%.3000s", diff)
			}
			if strings.Contains(strings.Join(parsed, ""), "pin=12") {
				t.Error("the secret across two pieces was sent")
			}
		})
	}
}

// entriesOfFiles gives three containers of one pod the same file, and returns their entries in sorted order.
func entriesOfFiles(t *testing.T, file string, want int, parser string) (entries []string) {
	t.Helper()
	server, dir := slowIntake(t), t.TempDir()
	for i, container := range []string{"app", "quiet", "mixed"} {
		writeFile(t, dir, fmt.Sprintf("cart-1_shop_%s-%064d.log", container, i), []byte(file))
	}
	writeFile(t, dir, "shop_cart-1.meta", []byte(`{"metadata":{"name":"cart-1","namespace":"shop","annotations":{
		"fluentbit.io/exclude-app":"false","fluentbit.io/exclude-mixed":"true",
		"fluentbit.io/exclude_stdout":"true","fluentbit.io/exclude":"false","fluentbit.io/exclude_stdout-mixed":"false"}},"spec":{"nodeName":"node-1"}}`))
	h := start(t, fluentbit.Setup{
		Dir:     dir,
		Inputs:  strings.Replace(kubernetesInput(dir), "multiline.parser docker, cri", parser+"\nBuffer_Max_Size 2M", 1) + "K8S-Logging.Exclude On",
		Outputs: outputTo(server, "provider agent", `mask_pattern pin=\d+`),
	})
	h.awaitEntries(server, want)
	h.stopWithin(exitLimit)
	for _, each := range entriesAt(t, server) {
		entries = append(entries, fmt.Sprint(each))
	}
	if len(entries) != want {
		t.Errorf("%d entries with %q", len(entries), parser)
	}
	slices.Sort(entries)
	return entries
}

func TestContainerLogsThroughTailAndTheKubernetesFilter(t *testing.T) {
	needFluentBit(t)
	id := strings.Repeat("ab", 32)
	at := recently.Format(time.RFC3339Nano)
	for name, lines := range map[string]string{
		"cri": at + " stdout P first half, \n" + at + " stdout F second \"half\"\n",
		"docker": `{"log":"first half, ","stream":"stdout","time":"` + at + `"}` + "\n" +
			`{"log":"second \"half\"\n","stream":"stdout","time":"` + at + `"}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			server, dir := slowIntake(t), t.TempDir()
			writeFile(t, dir, "cart-1_shop_app-"+id+".log", []byte(lines))
			writeFile(t, dir, "shop_cart-1.meta", []byte(`{"metadata":{"name":"cart-1","namespace":"shop","labels":{"app":"cart"}},
				"spec":{"nodeName":"node-1"},"status":{"containerStatuses":[{"name":"app","image":"cart:2","containerID":"containerd://`+id+`"}]}}`))
			h := start(t, fluentbit.Setup{
				Dir:    dir,
				Inputs: kubernetesInput(dir),
				Outputs: outputTo(server, "provider kubernetes", "delete_extracted_tag_attributes on",
					"dd_service $kubernetes['labels']['app']", "dd_hostname $kubernetes['host']"),
			})
			h.awaitEntries(server, 1)
			entry := entriesAt(t, server)[0]
			expectMembers(t, entry, map[string]string{
				"service": "cart", "hostname": "node-1", "stream": "stdout",
				"ddtags": "image_name:cart:2,container_name:app,kube_namespace:shop,pod_name:cart-1,container_id:" + id,
			})
			if strings.TrimSpace(entry.text("message")) != `first half, second "half"` || entry["timestamp"] != fmt.Sprint(recently.UnixMilli()) || entry["kubernetes"] != "" {
				t.Error(entry)
			}
		})
	}
}
