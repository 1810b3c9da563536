package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// These two take minutes and need other programs, so they run only on request.
var (
	chart      = flag.String("chart", "", "the folder of the fluent-bit Helm chart; helm must be on PATH")
	prometheus = flag.String("prometheus", "", "a Prometheus server's executable")
)

// renderChart follows the manual's command, and returns the chart's fluent-bit.conf.
func renderChart(t *testing.T) (config string) {
	t.Helper()
	rules := regexp.MustCompile(`(?m)^\{ printf .*\|$`).FindString(readFile(t, "docs/deployment.md"))
	command := exec.CommandContext(t.Context(), "sh", "-c", rules+` helm template fluent-bit "$0" -a monitoring.coreos.com/v1 -f docker/helm-values.yaml -f -`, *chart)
	command.Dir, command.Stderr = "../..", os.Stderr
	output, err := command.Output()
	check(t, err)
	expectText(t, string(output), "kind: ServiceMonitor", "- alert: FluentBitChunksWaiting", "-installer", "mountPath: /fluent-bit/etc/conf\n")
	return yamlBlock(string(output), "fluent-bit.conf")
}

// A node holds containers' log files, and their pods as the API server would give them.
type node struct {
	t          *testing.T
	dir        string
	containers int
	sent       int
}

func newNode(t *testing.T) *node {
	t.Helper()
	n := &node{t: t, dir: t.TempDir()}
	check(t, os.Mkdir(filepath.Join(n.dir, "containers"), 0o700))
	return n
}

// addPod returns the log file of a new pod's container.
func (n *node) addPod() *os.File {
	n.t.Helper()
	pod, id := fmt.Sprintf("app%d-7d9f8b6c5-x2k4p", n.containers), containerID(n.containers)
	n.containers++
	writeFile(n.t, n.dir, "shop_"+pod+".meta", fmt.Appendf(nil, `{"metadata":{"name":%q,"namespace":"shop","labels":{"tags.datadoghq.com/env":"prod"},
		"annotations":{"ad.datadoghq.com/app.logs":"[{\"source\":\"go\"}]"},"ownerReferences":[{"kind":"ReplicaSet","name":%q}]},"spec":{"nodeName":"node-1"},
		"status":{"containerStatuses":[{"name":"app","image":"repo/app:2","containerID":"containerd://%s"}]}}`, pod, pod[:len(pod)-6], id))
	file, err := os.Create(filepath.Join(n.dir, "containers", pod+"_shop_app-"+id+".log"))
	check(n.t, err)
	n.t.Cleanup(func() { file.Close() })
	return file
}

func (n *node) removePod(file *os.File) {
	n.t.Helper()
	check(n.t, errors.Join(file.Close(), os.Remove(file.Name())))
}

// print writes lines at once, as a container's runtime would.
func (n *node) print(file *os.File, lines ...string) {
	n.t.Helper()
	var text []byte
	for _, line := range lines {
		text = fmt.Appendf(text, "%s stdout F %s\n", time.Now().UTC().Format(time.RFC3339Nano), line)
	}
	_, err := file.Write(text)
	check(n.t, err)
}

// log writes count numbered lines to each file.
func (n *node) log(count int, files ...*os.File) {
	n.t.Helper()
	for _, file := range files {
		lines := make([]string, count)
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"n":%d,"msg":%q}`, n.sent, rec.Text(n.sent))
			n.sent++
		}
		n.print(file, lines...)
	}
}

// setup runs a chart's configuration on the node.
func (n *node) setup(server *intake.Server, config string) fluentbit.Setup {
	n.t.Helper()
	if !hostAtLeast(n.t, "4") {
		n.t.Skip("this Fluent Bit has no Owner_References")
	}
	config = replace(config, `(?m)^( +)Name +kubernetes$`,
		"$0\n${1}Kube_meta_preload_cache_dir "+n.dir+"\n${1}Kube_Tag_Prefix kube"+strings.ReplaceAll(n.dir, "/", ".")+".containers.")
	// Only the last two arguments name the configuration, which loads the plugin itself.
	args := confine(n.t, config, n.dir, server)
	return fluentbit.Setup{Dir: n.dir, Args: args[len(args)-2:], Env: []string{"NODE_NAME=node-1", "POD_NAME=fluent-bit-x2k4p"}}
}

func TestHelmExampleLosesNothingAsPodsAndFluentBitComeAndGo(t *testing.T) {
	needFluentBit(t)
	server, n := slowIntake(t), newNode(t)
	var files []*os.File
	for range 20 {
		files = append(files, n.addPod())
	}
	n.log(1, files...) // from before the install
	setup := n.setup(server, helmConfiguration(t))
	h := start(t, setup)
	for range 3 {
		// Lines keep coming through the stop, and pods are born on both sides of it.
		for tick := range 30 {
			if tick == 19 || tick == 29 {
				files = append(files, n.addPod())
			}
			n.log(3, files...)
			if tick == 20 {
				h.Signal(syscall.SIGTERM)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if code, err := h.Wait(patience); err != nil || code != 0 {
			t.Fatalf("after SIGTERM: exit code %d, %v", code, err)
		}
		h = start(t, setup)
	}
	time.Sleep(2 * time.Second)
	job := n.addPod()
	n.log(3, job)
	time.Sleep(jobLife)
	n.removePod(job)
	h.expectEachOnce(server, n.sent)
}

func TestHelmExampleJoinsStackTraces(t *testing.T) {
	needFluentBit(t)
	server, n := slowIntake(t), newNode(t)
	n.print(n.addPod(), strings.Split(strings.Join(stackTraces, "\n"), "\n")...)
	start(t, n.setup(server, helmConfiguration(t))).expectMessages(server, stackTraces)
}

// jobLife is how long a short-lived pod's file exists.
const jobLife = 20 * time.Second

func TestHelmExampleCarriesAFullNode(t *testing.T) {
	if *chart == "" {
		t.Skip("name the chart with -chart")
	}
	needFluentBit(t)
	const containers, each, healthy, outage = 250, 8, 40, 300 // lines a second, and seconds
	type round struct {
		began time.Time
		first int // line
	}
	var mu sync.Mutex
	var arrived []int
	var rounds []round            // one a second
	var lag, newLag time.Duration // while the intake is healthy: of all pods, and of those born mid-run
	server := startIntake(t, intake.Config{Delay: roundTrip, OnAccept: func(request *intake.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrived = append(arrived, request.Numbers...)
		for _, line := range request.Numbers {
			second := sort.Search(len(rounds), func(i int) bool { return rounds[i].first > line }) - 1
			if second < healthy-3 || second > healthy+outage+15 {
				lag = max(lag, time.Since(rounds[second].began))
				if line-rounds[second].first >= containers*each {
					newLag = max(newLag, time.Since(rounds[second].began))
				}
			}
		}
	}})

	n := newNode(t)
	var files []*os.File
	for range containers {
		files = append(files, n.addPod())
	}
	config := renderChart(t)
	h := start(t, n.setup(server, config))
	time.Sleep(2 * time.Second)

	var job *os.File
	for second := range 2*healthy + outage {
		server.SetFault(map[bool]intake.Fault{true: unavailable()}[second >= healthy && second < healthy+outage])
		began := time.Now()
		mu.Lock()
		rounds = append(rounds, round{began, n.sent})
		mu.Unlock()
		n.log(each, files...)
		// In health and in the outage, one pod is born to stay and one to end soon.
		switch second {
		case 5, healthy + 25:
			files, job = append(files, n.addPod()), n.addPod()
			n.log(each, files[len(files)-1], job)
		case 5 + int(jobLife/time.Second), healthy + 25 + int(jobLife/time.Second):
			n.removePod(job)
		}
		time.Sleep(time.Until(began.Add(time.Second)))
	}
	h.awaitEntries(server, n.sent)
	peak := h.usage().Peak
	h.stop()
	check(t, intake.Count(n.sent, arrived).Err())
	t.Logf("%d lines; the greatest lag is %s, that of a new pod %s, and the peak %d MiB", n.sent, lag, newLag, peak>>20)
	if peak > 256<<20 {
		t.Error("that is past the example's memory limit")
	}
}

// A monitor is a Prometheus that scrapes hosts, each as a job of its own.
type monitor struct {
	t       *testing.T
	address string
}

func startMonitor(t *testing.T, hosts map[string]*host) monitor {
	t.Helper()
	rules, err := filepath.Abs("../../docker/alerts.yaml")
	check(t, err)
	config := "global: {scrape_interval: 15s, evaluation_interval: 15s}\nrule_files: [" + rules + "]\nscrape_configs:\n"
	for job, h := range hosts {
		config += fmt.Sprintf("- {job_name: %q, metrics_path: /api/v2/metrics/prometheus, static_configs: [{targets: ['%s:%s']}]}\n", job, h.IP, fluentbit.MetricsPort)
	}
	dir, m := t.TempDir(), monitor{t, fluentbit.NewAddress() + ":21090"}
	command := exec.CommandContext(t.Context(), *prometheus,
		"--config.file="+writeFile(t, dir, "prometheus.yml", []byte(config)), "--storage.tsdb.path="+dir, "--web.listen-address="+m.address)
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return m
}

// query returns the labels of each series.
func (m monitor) query(expression string) (series []map[string]string) {
	response, err := http.PostForm("http://"+m.address+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	_ = json.NewDecoder(response.Body).Decode(&answer) // a server that is starting answers in text
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

func TestEachAlertFiresInItsOwnFault(t *testing.T) {
	if *prometheus == "" {
		t.Skip("name Prometheus with -prometheus")
	}
	needFluentBit(t)
	const notDelivered = "DatadogLogsNotDelivered"
	hosts, wanted := map[string]*host{}, map[string]string{}
	run := func(job, alert string, fault intake.Fault, change func(*fluentbit.Setup)) {
		server := slowIntake(t)
		server.SetFault(fault)
		setup := fluentbit.Setup{
			Dir: t.TempDir(), Service: "Flush 1\nHot_Reload On\nstorage.path ${DIR}/storage\nstorage.metrics On", Outputs: outputTo(server),
			Inputs: "[INPUT]\nName dummy\nRate 20\nstorage.type filesystem\n",
		}
		if change != nil {
			change(&setup)
		}
		hosts[job], wanted[job] = start(t, setup), alert
	}
	adding := func(lines string) func(*fluentbit.Setup) {
		return func(setup *fluentbit.Setup) { setup.Outputs += lines }
	}
	run("healthy", "", intake.Sometimes(0.1, intake.Transient...), nil)
	run("outage", notDelivered, unavailable(), nil)
	run("silence", notDelivered, silent(), nil)
	run("key", notDelivered, refusedKey(), nil)
	run("refusals", notDelivered, intake.Always(intake.Reply{Status: 400}), nil)
	run("full", "DatadogLogsSpoolFilling", unavailable(), adding("spool_limit 100K"))
	run("drops", "DatadogLogsDropped", unavailable(), adding("retry_timeout 5"))
	run("other output", "FluentBitDropsRecords", nil, adding("[OUTPUT]\nName http\nMatch *\nHost 127.0.0.1\nPort 9\nRetry_Limit no_retries"))
	run("old spool", "DatadogLogsBacklogAging", unavailable(), func(setup *fluentbit.Setup) {
		check(t, os.CopyFS(filepath.Join(setup.Dir, "spool"), os.DirFS("testdata/spool-v1")))
		setup.Outputs += "Alias shop\nspool_path ${DIR}/spool"
	})
	run("orphan", "DatadogLogsOrphaned", nil, func(setup *fluentbit.Setup) {
		check(t, os.CopyFS(filepath.Join(setup.Dir, "spool"), os.DirFS("testdata/spool-v1")))
		setup.Outputs = strings.Replace(setup.Outputs, "Match *", "Match dummy.*", 1) + "spool_path ${DIR}/spool"
	})
	run("few chunks up", "FluentBitChunksWaiting", nil, func(setup *fluentbit.Setup) {
		setup.Service += "\nstorage.max_chunks_up 2"
		setup.Inputs = strings.Repeat(setup.Inputs, 6)
	})
	run("typo", "DatadogLogsSettingsStale", nil, nil)
	hosts["typo"].reloadWith(hosts["typo"].setup.Outputs + "compress gzp")
	run("killed", "FluentBitDown", nil, nil)
	run("fluent-bit that never answers", "FluentBitDown", nil, nil)
	hosts["fluent-bit that never answers"].Kill()

	began, m := time.Now(), startMonitor(t, hosts)
	hosts["killed"].await("a scrape", func() bool { return m.query(`fluentbit_uptime{job="killed"}`) != nil })
	hosts["killed"].Kill()
	for ; len(wanted) > 1 && time.Since(began) < 5*time.Minute; time.Sleep(time.Second) {
		for _, alert := range m.query(`ALERTS{alertstate="firing"}`) {
			if job := alert["job"]; wanted[job] == alert["alertname"] {
				t.Logf("%s: %s after %s", job, wanted[job], time.Since(began).Round(time.Second))
				delete(wanted, job)
			}
		}
	}
	if noise := m.query(`max_over_time(ALERTS{job="healthy",alertstate="firing"}[10m])`); len(wanted) > 1 || noise != nil {
		t.Errorf("no alert in %q; in health, %v", slices.Sorted(maps.Keys(wanted)), noise)
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(readFile(t, "docker/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$instance", hosts["healthy"].IP+".*", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if m.query(variables.Replace(target.Expr)) == nil {
				t.Errorf("no data for %s", target.Expr)
			}
		}
	}
}
