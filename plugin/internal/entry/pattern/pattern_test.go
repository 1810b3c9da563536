package pattern

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func expressionsOf(depth int) *rapid.Generator[string] {
	atoms := rapid.SampledFrom([]string{
		"a", "ab", "k", "é", "1", "-", `\d`, `\w`, `[^a]`, ".", `\b`, `\B`, "^", "$", `(?m:^)`, `(?m:$)`, `\x{FFFD}`, `(?i:ask)`, `(?i:É)`, `\s`, `[aé]`, `\x{212a}`,
	})
	if depth == 0 {
		return atoms
	}
	forms := []string{"%s%s", "%s%s", "(?:%s|%s)", "(%s)%s", "(?:%s)*%s", "(?:%s)+?%s", "%s(?:%s)?", "(?:%s){2,3}%s", "%s(?:%s){2}", "(?i:%s)%s"}
	return rapid.Custom(func(t *rapid.T) string {
		first := expressionsOf(depth-1).Draw(t, "first")
		second := expressionsOf(rapid.IntRange(0, depth-1).Draw(t, "depth")).Draw(t, "second")
		return fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), first, second)
	})
}

func allMatches(p *Pattern, text []byte, budget time.Duration) (matches [][]int, finished bool) {
	finished = p.Each(text, &Budget{budget}, func(match []int) { matches = append(matches, match) })
	return matches, finished
}

func TestPatternsFindWhatRegexpFinds(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "ab", "A", "k", "K", "\u212a", "é", "É", "1", "-", " ", "\n", "\xff", "\xc3", "ASK", "a\u017fk", "_"})
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			expression := expressionsOf(rapid.IntRange(0, 3).Draw(t, "depth")).Draw(t, "expression")
			p := MustCompile(expression)
			if rapid.Bool().Draw(t, "as if it were too large to run unstoppably") {
				p.weight = 1 << 20
			}
			plain := regexp.MustCompile(expression)
			for range 10 {
				text := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "text"), ""))
				got, _ := allMatches(p, text, time.Hour)
				matched, _ := p.Match(text, &Budget{time.Hour})
				if want := plain.FindAllSubmatchIndex(text, -1); fmt.Sprint(got) != fmt.Sprint(want) || matched != (want != nil) {
					t.Fatalf("%s in %q: %v and %v, want %v", expression, text, got, matched, want)
				}
			}
		}
	})
}

func TestSieveWithSharedPlacesMissesNoHint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[a-z_]{5,7}`), 20, 60).Draw(t, "words")
		var hints []Hint
		for _, word := range words {
			hints = append(hints, WordHint([]string{word}))
		}
		sieve := NewSieve(hints)
		for i, word := range words {
			if sieve.Scan([]byte("a "+strings.ToUpper(word)+"=1"))&Bit(i) == 0 {
				t.Fatalf("%s is missed", word)
			}
		}
		if found := sieve.Scan([]byte("2027-01-06 10:00:00 200")); found != 0 {
			t.Fatalf("%b is found in a text with no letter", found)
		}
	})
}

func TestUsualPatternsRuleOutUsualLines(t *testing.T) {
	line := []byte("2027-01-06 10:00:00.123 INFO Failed password for ann from 10.2.0.7, see https://shop.test/token/7")
	for _, expression := range []string{
		`(?i)(password|token)[=:][^ ]+`, `\b\d{3}-\d{2}-\d{4}\b`, `sk_live_\w+`, `[A-Za-z0-9+/]{40,400}==`, `://[^\s/:]*:[^\s/]+@`,
	} {
		if MustCompile(expression).MayMatch(line) {
			t.Errorf("%s would be run", expression)
		}
	}
}

func TestSlowSearchesStopWhenTheBudgetRunsOut(t *testing.T) {
	for expression, text := range map[string][]byte{
		`[A-Za-z0-9+/]{40,400}==`: append(bytes.Repeat([]byte("a"), 1<<20), "=="...),
		`\d[^;]*cvv|\d`:           bytes.Repeat([]byte("id=1 "), 200_000),
	} {
		if _, finished := allMatches(MustCompile(expression), text, time.Millisecond); finished {
			t.Errorf("%s ran to its end", expression)
		}
		if _, finished := MustCompile(expression).Match(text, &Budget{}); finished {
			t.Errorf("%s ran with no budget", expression)
		}
	}
}

func TestDeepestNestingFailsWithoutAPanic(t *testing.T) {
	p := MustCompile(strings.Repeat("(", 998) + "a." + strings.Repeat(")", 998))
	if matches, finished := allMatches(p, bytes.Repeat([]byte("ab "), 20), time.Hour); len(matches) == 0 || finished {
		t.Errorf("%d matches, finished %v", len(matches), finished)
	}
}
