package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	hangTime = 40 * time.Second
	// alertWindow is how long FluentBitStalled in docker/alerts.yaml looks for a change of the uptime.
	alertWindow = 35 * time.Second
)

var uptimeSample = regexp.MustCompile(`(?m)^fluentbit_uptime\S* (\d+)`)

// fluentBitPod returns the name of the DaemonSet's pod, once that runs.
func fluentBitPod() (name string, err error) {
	err = retry(func() error {
		// Only a DaemonSet's pods have this label.
		output, err := run("", "kubectl", "get", "pods", fluentNamespace, "--selector=pod-template-generation",
			"--field-selector=status.phase=Running", "--output=jsonpath={.items[0].metadata.name}")
		name = strings.TrimSpace(output)
		return err
	})
	return name, err
}

// restartFluentBit returns the name of the new pod.
func restartFluentBit() (string, error) {
	old, err := fluentBitPod()
	if err != nil {
		return "", err
	}
	if err := kubectl("delete", fluentNamespace, "pod/"+old); err != nil {
		return "", err
	}
	return fluentBitPod()
}

// expectStall scrapes throughout the hang, and returns the last uptime.
func expectStall() (int, error) {
	last := -1
	var changed time.Time
	var longest time.Duration
	for began := time.Now(); time.Since(began) < hangTime; time.Sleep(time.Second) {
		uptime, err := scrapeUptime()
		if err != nil {
			return 0, fmt.Errorf("a scrape failed during the hang: %w", err)
		}
		if uptime != last {
			last = uptime
			changed = time.Now()
		}
		longest = max(longest, time.Since(changed))
	}
	if longest < alertWindow {
		return 0, fmt.Errorf("fluentbit_uptime stood still for only %.0f s, so FluentBitStalled may not fire", longest.Seconds())
	}
	log.Printf("     every scrape was answered, and fluentbit_uptime stood still for %.0f s", longest.Seconds())
	return last, nil
}

// expectUptimeAbove shows that the uptime does move while Fluent Bit runs.
func expectUptimeAbove(stalledAt int) error {
	uptime, err := scrapeUptime()
	if err == nil && uptime <= stalledAt {
		return fmt.Errorf("fluentbit_uptime is %d after the hang, and was %d during it", uptime, stalledAt)
	}
	return err
}

func scrapeUptime() (int, error) {
	// Prometheus waits as long by default.
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get("http://" + nodeAddress + ":2020/api/v2/metrics/prometheus")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	match := uptimeSample.FindSubmatch(body)
	if match == nil {
		return 0, errors.New("no fluentbit_uptime in a response with the status " + response.Status)
	}
	return strconv.Atoi(string(match[1]))
}
