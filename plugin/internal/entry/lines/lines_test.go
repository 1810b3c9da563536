package lines

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var logs = flag.String("logs", "", "pattern of log files in which each line is an entry of its own")

// join takes lines that were all written at one moment.
func join(text string) (entries []string) {
	var s Stream
	p := NewProcessor(Rules{}, Rules{}, true)
	take := func() {
		if s.Unsent() > 0 {
			entries = append(entries, string(p.Apply(s.Take()).Text))
		}
	}
	for line := range strings.SplitSeq(text, "\n") {
		step := s.Judge(p, []byte(line), 0)
		if step.EndsEntry {
			take()
		}
		s.Add(step, []byte(line))
	}
	take()
	return entries
}

// Each file is what a real program has printed, which also wrote ~~~~ after each of its
// logs. Those marks were added afterwards for nginx and PostgreSQL, and dotnet.txt follows the documented format.
func TestOutputOfRealPrograms(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no samples")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for entry := range strings.SplitSeq(string(text), "~~~~\n") {
			if entry != "" {
				want = append(want, strings.Trim(entry, "\n"))
			}
		}
		if diff := cmp.Diff(want, join(strings.ReplaceAll(string(text), "~~~~\n", ""))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}

func TestLinesInDoubtStayApart(t *testing.T) {
	for _, text := range []string{
		"hello\n  indented\nworld",
		"Error: one\nError: two",
		"listening\nError: no",
		"2027-01-06 10:00:00 a\n{\"a\":1}\nplain",
		"2027-01-06 10:00:00 a\nINFO b\nplain",
		"{unclosed\nplain\n}",
		"time=2027-01-06T10:00:00Z level=INFO msg=a\nplain",
		"10.0.0.1 - - [06/Jan/2027:10:00:00 +0000] \"GET /\" 200\nplain",
		"waiting\n  at home",
	} {
		if entries := join(text); len(entries) != strings.Count(text, "\n")+1 {
			t.Errorf("%q gives %q", text, entries)
		}
	}
}

func TestOnlyPromptLinesJoinADatedOne(t *testing.T) {
	var s Stream
	p := NewProcessor(Rules{}, Rules{}, true)
	first := []byte("2027-01-06 10:00:00 listening")
	s.Add(s.Judge(p, first, 0), first)
	for line, ends := range map[string]bool{"GET /health 200": true, "\tat a.b(C.java:1)": false} {
		if s.Judge(p, []byte(line), 5e8).EndsEntry != ends {
			t.Errorf("%q, half a second later", line)
		}
	}
}

func TestMoreLayoutsAreOneEntry(t *testing.T) {
	for _, text := range []string{
		"-----BEGIN RSA PRIVATE KEY-----\nMIIE\nAB==\n-----END RSA PRIVATE KEY-----",
		"user {\n  id: 7\n}",
		"[10:00:00 WRN] slow\nSystem.TimeoutException: no\n   at A.B()",
		"Traceback (most recent call last):\n  File \"a.py\", line 1\nExpired: at 10:00:00",
		"  File \"a.py\", line 1\n    x =\n       ^\nSyntaxError: invalid syntax",
		"Error: Cannot find module 'a'\nRequire stack:\n- /app/b.js\n    at load (node:loader:1:2)",
	} {
		if entries := join(text + "\nnext"); len(entries) > 2 || !strings.HasPrefix(entries[0], text) {
			t.Errorf("%q", entries)
		}
	}
}

func TestRealLogsStayApart(t *testing.T) {
	paths, _ := filepath.Glob(*logs)
	if len(paths) == 0 {
		t.Skip("name some log files with -logs")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range join(string(text)) {
			if strings.Contains(entry, "\n") {
				t.Errorf("%s: %.400q", filepath.Base(path), entry)
			}
		}
	}
}

func FuzzJoin(f *testing.F) {
	f.Add("Jan 06, 2027 10:00:00 AM a b\nSEVERE: c\n\tat a.b(C.java:1)\n\x1b[1m\n{\n[\n1:1:1\ninfo\n/a.js:1\n^")
	f.Fuzz(func(t *testing.T, text string) {
		if got := strings.Fields(strings.Join(join(text), "\n")); !cmp.Equal(got, strings.Fields(text)) {
			t.Fatalf("%q gives %q", text, got)
		}
	})
}
