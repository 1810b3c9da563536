package main

import (
	"slices"
	"strings"
	"testing"

	"datadoglogs/plugin/internal/config"
	"datadoglogs/sender/spool"
)

// identitiesOf reads sections of the form "alias/match/account" or "alias/match/account/destination".
func identitiesOf(text string) (all []spool.Identity) {
	for section := range strings.FieldsSeq(text) {
		parts := strings.Split(section, "/")
		all = append(all, spool.Identity{Alias: parts[0], Match: parts[1], Account: parts[2], Destination: strings.Join(parts[2:], "")})
	}
	return withPositions(all)
}

func TestOwner(t *testing.T) {
	for name, c := range map[string]struct {
		waiting, sections string
		want              []int
	}{
		"swapped":                          {"/a/1 /b/2", "/b/2 /a/1", []int{1, 0}},
		"one Match, swapped":               {"/*/1 /*/2", "/*/2 /*/1", []int{1, 0}},
		"one Match, and headers are added": {"/*/1 /*/2", "/*/2/h /*/1/h", []int{1, 0}},
		"removed":                          {"/a/1 /b/2", "/b/2", []int{-1, 0}},
		"merged":                           {"/a/1 /b/1", "/*/1", []int{0, 0}},
		"narrowed, with another key":       {"dd/*/1", "dd/shop/2 /pay/1", []int{1}},
		"aliases from a template":          {"d0/a/1 d1/b/2", "d0/c/3/h d1/a/1/h d2/b/2/h", []int{1, 2}},
		"an alias with all else new":       {"x/a/1", "x/b/2", []int{-1}},
		"a corrected key, and a new alias": {"x/a/1", "y/a/2", []int{0}},
		"keys that had been mixed up":      {"/a/1 /b/2", "/a/2 /b/1", []int{0, 1}},
		"the second key is corrected":      {"/*/1 /*/2", "/*/1 /*/3", []int{0, 1}},
		"two corrected, with aliases":      {"x/*/1 y/*/2", "y/*/3 x/*/4", []int{1, 0}},
		"one account, by header":           {"/*/1/a /*/1/b", "/*/1/b /*/1/a", []int{1, 0}},
		"identical twins":                  {"/*/1 /*/1", "/*/1 /*/1", []int{0, 1}},
		"no Match is known":                {"//1 //2", "//3 //2", []int{-1, 1}},
	} {
		var got []int
		for _, waiting := range identitiesOf(c.waiting) {
			got = append(got, owner(waiting, identitiesOf(c.sections)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

// sectionsOf reads sections of the form "match/key", with "/typo" after a faulty one.
func sectionsOf(text string) (all []config.Section) {
	for section := range strings.FieldsSeq(text) {
		parts := strings.Split(section, "/")
		settings := []config.Setting{{Key: "url", Value: "http://intake.test"}, {Key: "match", Value: parts[0]}, {Key: "apikey", Value: parts[1]}}
		if len(parts) > 2 {
			settings = append(settings, config.Setting{Key: "compress", Value: "gzp"})
		}
		all = append(all, config.Section{Settings: settings})
	}
	return all
}

func TestLastGoodSettingsNeedTheSameMatch(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string // the last one is the section that asks
		wantKey       string
	}{
		"a typo":                           {"a/1 b/2", "b/2 a/1/typo", "1"},
		"a typo and a new key":             {"a/1", "a/2/typo", "1"},
		"a typo and a new Match":           {"a/1", "b/1/typo", ""},
		"one Match, swapped":               {"*/1 */2", "*/2/typo */1/typo", "1"},
		"a new section with the one Match": {"*/1", "*/1 */2/typo", ""},
		"the same, beside a corrected key": {"*/1", "*/3 */2/typo", ""},
	} {
		var previous []config.Config
		for _, section := range sectionsOf(c.before) {
			settings, _ := parse(section)
			previous = append(previous, settings)
		}
		sections, key := sectionsOf(c.after), ""
		if settings, found := lastGood(previous, sections, len(sections)-1); found {
			key = settings.Sender.APIKey()
		}
		if key != c.wantKey {
			t.Errorf("%s: the key is %q, want %q", name, key, c.wantKey)
		}
	}
}

func TestLastGoodSettingsFollowTheNewInputs(t *testing.T) {
	good, _ := parse(sectionsOf("a/1")[0])
	sections := sectionsOf("a/1/typo")
	sections[0].Inputs = [][]config.Setting{{{Key: "Name", Value: "tail"}, {Key: "DB", Value: "/state/tail.db"}}}
	if settings, _ := lastGood([]config.Config{good}, sections, 0); !strings.HasPrefix(settings.Spool.Root, "/state/") {
		t.Errorf("%+v", settings.Spool)
	}
}
