package e2e

import (
	"encoding/json"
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
	"strings"
	"sync"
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
func renderChart(t *testing.T) string {
	t.Helper()
	rules := regexp.MustCompile(`(?m)^sed .*\|$`).FindString(readFile(t, "docs/deployment.md"))
	command := exec.CommandContext(t.Context(), "sh", "-c", rules+` helm template fluent-bit "$0" -a monitoring.coreos.com/v1 -f docker/helm-values.yaml -f -`, *chart)
	command.Dir, command.Stderr = "../..", os.Stderr
	output, err := command.Output()
	check(t, err)
	expectText(t, string(output), "kind: ServiceMonitor", "- alert: FluentBitChunksWaiting", "-installer")
	_, config, _ := strings.Cut(string(output), "  fluent-bit.conf: |\n")
	config, _, _ = strings.Cut(config, "\n---")
	return replace(config, `(?m)^    `, "")
}

func TestHelmExampleCarriesAFullNode(t *testing.T) {
	if *chart == "" {
		t.Skip("name the chart with -chart")
	}
	needFluentBit(t)
	const containers, each, healthy, outage = 250, 8, 40, 300 // lines a second, and seconds
	var mu sync.Mutex
	var arrived []int
	var writtenAt []time.Time
	var lag time.Duration // while the intake is healthy
	server := startIntake(t, intake.Config{Delay: roundTrip, OnAccept: func(request *intake.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrived = append(arrived, request.Numbers...)
		for _, n := range request.Numbers {
			if second := n / containers / each; second < healthy-3 || second > healthy+outage+15 {
				lag = max(lag, time.Since(writtenAt[second]))
			}
		}
	}})

	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "containers"), 0o700))
	var files []*os.File
	for n := range containers {
		pod := fmt.Sprintf("app%d-7d9f8b6c5-x2k4p", n)
		writeFile(t, dir, "shop_"+pod+".meta", fmt.Appendf(nil, `{"metadata":{"name":%q,"namespace":"shop","labels":{"tags.datadoghq.com/env":"prod"},
			"annotations":{"ad.datadoghq.com/app.logs":"[{\"source\":\"go\"}]"},"ownerReferences":[{"kind":"ReplicaSet","name":%q}]},"spec":{"nodeName":"node-1"},
			"status":{"containerStatuses":[{"name":"app","image":"repo/app:2","containerID":"containerd://%s"}]}}`, pod, pod[:len(pod)-6], containerID(n)))
		file, err := os.Create(filepath.Join(dir, "containers", pod+"_shop_app-"+containerID(n)+".log"))
		check(t, err)
		defer file.Close()
		files = append(files, file)
	}
	config := replace(renderChart(t), `(?m)^( +)Name +kubernetes$`,
		"$0\n${1}Kube_meta_preload_cache_dir "+dir+"\n${1}Kube_Tag_Prefix kube"+strings.ReplaceAll(dir, "/", ".")+".containers.")
	// Only the last two arguments name the configuration, which loads the plugin itself.
	args := confine(t, config, dir, server)
	h := start(t, fluentbit.Setup{Dir: dir, Args: args[len(args)-2:], Env: []string{"NODE_NAME=node-1"}})
	time.Sleep(2 * time.Second)

	sent := 0
	for second := range 2*healthy + outage {
		server.SetFault(map[bool]intake.Fault{true: unavailable()}[second >= healthy && second < healthy+outage])
		began := time.Now()
		mu.Lock()
		writtenAt = append(writtenAt, began)
		mu.Unlock()
		for _, file := range files {
			var lines []byte
			for range each {
				lines = fmt.Appendf(lines, "%s stdout F {\"n\":%d,\"msg\":%q}\n", began.UTC().Format(time.RFC3339Nano), sent, rec.Text(sent))
				sent++
			}
			_, err := file.Write(lines)
			check(t, err)
		}
		time.Sleep(time.Until(began.Add(time.Second)))
	}
	h.awaitEntries(server, sent)
	peak := h.usage().Peak
	h.stop()
	check(t, intake.Count(sent, arrived).Err())
	if t.Logf("the greatest lag is %s, and the peak %d MiB", lag, peak>>20); peak > 256<<20 {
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
	run("key", notDelivered, intake.Always(intake.Reply{Status: 403}), nil)
	run("refusals", notDelivered, intake.Always(intake.Reply{Status: 400}), nil)
	run("full", "DatadogLogsSpoolFilling", unavailable(), adding("spool_limit 100K"))
	run("drops", "DatadogLogsDropped", unavailable(), adding("retry_timeout 5"))
	run("other output", "FluentBitDropsRecords", nil, adding("[OUTPUT]\nName http\nMatch *\nHost 127.0.0.1\nPort 9\nRetry_Limit no_retries"))
	run("old spool", "DatadogLogsBacklogAging", unavailable(), func(setup *fluentbit.Setup) {
		check(t, os.CopyFS(filepath.Join(setup.Dir, "spool"), os.DirFS("testdata/spool-v1")))
		setup.Outputs += "Alias shop\nspool_path ${DIR}/spool"
	})
	run("few chunks up", "FluentBitChunksWaiting", nil, func(setup *fluentbit.Setup) {
		setup.Service += "\nstorage.max_chunks_up 2"
		setup.Inputs = strings.Repeat(setup.Inputs, 6)
	})
	run("typo", "DatadogLogsSettingsStale", nil, nil)
	hosts["typo"].reloadWith(hosts["typo"].setup.Outputs + "compress gzp")

	began, m := time.Now(), startMonitor(t, hosts)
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
