package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// A team is a section. All of them send to one address, so the key is the account.
type team struct {
	alias, match, key string
	keyFile, header   string
}

// An editor keeps logs waiting through an outage, while it changes the sections.
type editor struct {
	*host
	server *intake.Server
	teams  []team
	tags   []string   // of each record
	meant  [][]string // the keys that each record was meant for
	copies int
}

func startEditor(t *testing.T, setup fluentbit.Setup, teams ...team) *editor {
	t.Helper()
	e := &editor{server: startIntake(t, intake.Config{Delay: 20 * time.Millisecond, AnyKey: true})}
	e.server.SetFault(unavailable())
	setup.Dir = t.TempDir()
	setup.Service += "\nGrace 1"
	setup.Outputs = e.sections(t, setup.Dir, teams)
	e.host = start(t, setup)
	return e
}

func (e *editor) sections(t *testing.T, dir string, teams []team) (text string) {
	t.Helper()
	e.teams = teams
	for _, each := range teams {
		lines := []string{"url " + e.server.URL(), "Match " + each.match, "apikey " + each.key}
		if each.keyFile != "" {
			lines[2] = "apikey_file " + writeFile(t, dir, each.keyFile, []byte(each.key))
		}
		if each.alias != "" {
			lines = append(lines, "Alias "+each.alias)
		}
		if each.header != "" {
			lines = append(lines, "header X-Team "+each.header)
		}
		text += section(lines...)
	}
	return text
}

func (e *editor) keysFor(tag string) (keys []string) {
	for _, each := range e.teams {
		if matches, _ := path.Match(each.match, tag); matches {
			keys = append(keys, each.key)
		}
	}
	return keys
}

// log sends one record with each tag, and waits until all copies are in a spool.
func (e *editor) log(tags ...string) {
	e.t.Helper()
	before := e.copies
	for _, tag := range tags {
		keys := e.keysFor(tag)
		e.send(tag, rec.Numbered(len(e.tags), 1))
		e.tags, e.meant, e.copies = append(e.tags, tag), append(e.meant, keys), e.copies+len(keys)
	}
	e.await("the copies to wait", func() bool {
		metrics := e.Metrics()
		return int(metrics.Sum("fluentbit_output_proc_records_total")) == e.copies-before &&
			int(metrics.Sum("fluentbit_datadog_logs_waiting_entries")+metrics.Sum(orphanedEntries)) == e.copies
	})
}

const orphanedEntries = "fluentbit_datadog_logs_orphaned_entries"

func (e *editor) edit(restart bool, teams ...team) {
	e.t.Helper()
	if !restart {
		e.reloadWith(e.sections(e.t, e.dir, teams))
		return
	}
	e.stop()
	e.setup.Outputs = e.sections(e.t, e.dir, teams)
	e.host = start(e.t, e.setup)
}

// recover ends the outage. It returns the keys with which each record arrived, and the number of copies that stay.
func (e *editor) recover() (arrivals map[int][]string, staying int) {
	e.t.Helper()
	// A request from before the last edit would be a change of key while the section ran.
	time.Sleep(200 * time.Millisecond)
	e.server.SetFault(nil)
	e.await("each copy to arrive or to be counted", func() bool {
		metrics := e.Metrics()
		staying = int(metrics.Sum(orphanedEntries))
		return e.server.Stats().Entries+staying == e.copies
	})
	e.stop()
	arrivals = map[int][]string{}
	for _, request := range e.server.Accepted() {
		for _, n := range request.Numbers {
			arrivals[n] = append(arrivals[n], request.Header.Get("DD-API-KEY"))
		}
	}
	return arrivals, staying
}

// eachWayToEdit leaves out a restart in memory, which keeps nothing.
func eachWayToEdit(t *testing.T, test func(t *testing.T, setup fluentbit.Setup, restart bool)) {
	t.Helper()
	t.Parallel()
	plain := fluentbit.Setup{Service: "Hot_Reload On"}
	for name, setup := range map[string]fluentbit.Setup{"reload in memory": plain, "reload on disk": onDisk(plain), "restart": onDisk(plain)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, setup, name == "restart")
		})
	}
}

func TestEditsSendWaitingLogsToTheirOwners(t *testing.T) {
	needFluentBit(t)
	shop, pay := team{match: "shop.*", key: "SHOP"}, team{match: "pay.*", key: "PAY"}
	for name, c := range map[string]struct {
		configurations [][]team
		want           string // the keys that got shop.x, and those that got pay.x
		staying        int
	}{
		"narrowed": {[][]team{
			{{alias: "datadog", match: "*", key: "MAIN"}},
			{{alias: "datadog", match: "shop.*", key: "SHOP"}, {match: "pay.*", key: "MAIN"}},
		}, "[MAIN] [MAIN]", 0},
		"aliases from a template": {[][]team{
			{{alias: "dd-0", match: "shop.*", key: "SHOP"}, {alias: "dd-1", match: "pay.*", key: "PAY"}},
			{{alias: "dd-0", match: "ads.*", key: "ADS", header: "a"}, {alias: "dd-1", match: "shop.*", key: "SHOP", header: "a"}, {alias: "dd-2", match: "pay.*", key: "PAY", header: "a"}},
		}, "[SHOP] [PAY]", 0},
		"an alias gets another team": {[][]team{
			{{alias: "dd", match: "shop.*", key: "SHOP"}},
			{{alias: "dd", match: "pay.*", key: "PAY"}},
		}, "[] []", 1},
		"key files move up": {[][]team{
			{{match: "shop.*", key: "SHOP", keyFile: "k0"}, {match: "pay.*", key: "PAY", keyFile: "k1"}},
			{{match: "pay.*", key: "PAY", keyFile: "k0"}},
		}, "[] [PAY]", 1},
		"away for one start": {[][]team{{{match: "shop.*", key: "REVOKED"}, pay}, {pay}, {shop, pay}}, "[SHOP] [PAY]", 0},
		"alias and key together": {[][]team{
			{{alias: "old", match: "shop.*", key: "REVOKED"}},
			{{alias: "new", match: "shop.*", key: "SHOP"}},
		}, "[SHOP] []", 0},
		"two accounts get a header": {[][]team{
			{{match: "*", key: "A"}, {match: "*", key: "B"}},
			{{match: "*", key: "B", header: "b"}, {match: "*", key: "A", header: "a"}},
		}, "[A B] [A B]", 0},
		"the second of two keys is corrected": {[][]team{
			{{match: "*", key: "A"}, {match: "*", key: "REVOKED"}},
			{{match: "*", key: "A"}, {match: "*", key: "B"}},
		}, "[A B] [A B]", 0},
		"first the Match and then the key": {[][]team{{shop}, {{match: "pay.*", key: "SHOP"}}, {pay}}, "[] []", 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachWayToEdit(t, func(t *testing.T, setup fluentbit.Setup, restart bool) {
				e := startEditor(t, setup, c.configurations[0]...)
				e.log("shop.x", "pay.x")
				for _, teams := range c.configurations[1:] {
					e.edit(restart, teams...)
					e.log()
				}
				arrivals, staying := e.recover()
				if got := fmt.Sprint(slices.Sorted(slices.Values(arrivals[0])), slices.Sorted(slices.Values(arrivals[1]))); got != c.want || staying != c.staying {
					t.Errorf("the logs went to %s, and %d stay", got, staying)
				}
				if c.staying > 0 {
					expectText(t, e.Log(), "no section owns")
				}
			})
		})
	}
}

func TestRandomEditsNeverMisroute(t *testing.T) {
	needFluentBit(t)
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			eachWayToEdit(t, func(t *testing.T, setup fluentbit.Setup, restart bool) {
				random := rand.New(rand.NewPCG(seed, uint64(len(t.Name()))))
				e := startEditor(t, setup, editedTeams(random, []team{randomTeam(random), randomTeam(random)})...)
				for range 6 {
					e.log("shop.x", "pay.x", "ads.x")
					e.edit(restart, editedTeams(random, e.teams)...)
				}
				e.log()
				arrivals, staying := e.recover()
				t.Logf("%d copies, of which %d stay", e.copies, staying)
				for _, n := range slices.Sorted(maps.Keys(arrivals)) {
					for _, key := range arrivals[n] {
						if !slices.Contains(e.meant[n], key) && !slices.Contains(e.keysFor(e.tags[n]), key) {
							t.Errorf("%s was meant for %q, and went to %s; the sections are now %+v", e.tags[n], e.meant[n], key, e.teams)
						}
					}
				}
			})
		})
	}
}

func randomTeam(random *rand.Rand) team {
	pick := func(choices string) string {
		words := strings.Split(choices, ",")
		return words[random.IntN(len(words))]
	}
	return team{alias: pick(",dd"), match: pick("shop.*,pay.*,ads.*,*"), key: pick("A,B,C,D,E,F"), keyFile: pick(",k"), header: pick(",a,b")}
}

// editedTeams makes a few edits. Aliases and key files are numbered by position, as a template would.
func editedTeams(random *rand.Rand, teams []team) []team {
	teams = slices.Clone(teams)
	for range 1 + random.IntN(3) {
		at, other := random.IntN(len(teams)), randomTeam(random)
		switch random.IntN(8) {
		case 0:
			random.Shuffle(len(teams), func(i, j int) { teams[i], teams[j] = teams[j], teams[i] })
		case 1:
			teams[at].alias = other.alias
		case 2:
			teams[at].match = other.match
		case 3:
			teams[at].key = other.key
		case 4:
			teams[at].keyFile = other.keyFile
		case 5:
			teams[at].header = other.header
		case 6:
			teams = slices.Insert(teams, at, other)
		case 7:
			teams = slices.Delete(teams, at, at+min(1, len(teams)-1))
		}
	}
	for i := range teams {
		if teams[i].alias != "" {
			teams[i].alias = fmt.Sprint("dd-", i)
		}
		if teams[i].keyFile != "" {
			teams[i].keyFile = fmt.Sprint("k", i)
		}
	}
	return teams
}

func TestOnlyOutputNeedsNoMatchToKeepItsLogs(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	output := func(key string) string {
		return "[OUTPUT]\nName datadog_logs\nurl " + server.URL() + "\napikey " + cmp.Or(key, intake.Key) + "\n"
	}
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: output("wrong")})
	h.send("app", rec.Numbered(0, 10))
	h.awaitWaiting(10)
	h.reloadWith(output(""))
	h.expectEachOnce(server, 10)
}
