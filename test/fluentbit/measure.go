package fluentbit

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Metrics are the values in the Prometheus endpoint, by `name{labels}`.
type Metrics map[string]float64

// Sum adds up the series of a metric whose labels hold all of the given texts.
func (m Metrics) Sum(name string, labels ...string) float64 {
	sum, _ := m.Lookup(name, labels...)
	return sum
}

// Lookup is Sum, and also reports whether there is such a series.
func (m Metrics) Lookup(name string, labels ...string) (sum float64, found bool) {
series:
	for series, value := range m {
		for _, label := range labels {
			if !strings.Contains(series, label) {
				continue series
			}
		}
		if strings.HasPrefix(series, name+"{") {
			sum += value
			found = true
		}
	}
	return sum, found
}

// Metrics scrapes the process, which renews them once a second. They are empty until it first has.
func (p *Process) Metrics() Metrics {
	metrics := Metrics{}
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + net.JoinHostPort(p.IP, MetricsPort) + "/api/v2/metrics/prometheus")
	if err != nil {
		return metrics
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	for line := range strings.Lines(string(text)) {
		if series, rest, found := strings.CutLast(line, "} "); found {
			metrics[series+"}"], _ = strconv.ParseFloat(strings.Fields(rest)[0], 64)
		}
	}
	return metrics
}

// Usage is what a process holds and has spent.
type Usage struct {
	CPU                  time.Duration
	Resident, Peak       int // bytes
	Anonymous            int // resident bytes that no file backs
	Threads, Descriptors int
}

// Usage reads the running process's use of the machine.
func (p *Process) Usage() (Usage, error) {
	var u Usage
	pid := p.cmd.Process.Pid
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return u, err
	}
	number := func(name string) int {
		var n int
		_, after, _ := strings.Cut(string(status), "\n"+name+":")
		_, _ = fmt.Sscan(after, &n)
		return n
	}
	u.Resident = number("VmRSS") << 10
	u.Peak = number("VmHWM") << 10
	u.Anonymous = number("RssAnon") << 10
	u.Threads = number("Threads")
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return u, err
	}
	u.Descriptors = len(descriptors)

	// This is clock_getcpuclockid: unlike /proc, it counts in nanoseconds.
	var spent unix.Timespec
	err = unix.ClockGettime(int32(^pid<<3|2), &spent)
	u.CPU = time.Duration(spent.Nano())
	return u, err
}

// DiskUse is the space that the files under a folder take, in whole blocks.
func DiskUse(dir string) (bytes int) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		// Files come and go meanwhile.
		if info := new(unix.Stat_t); unix.Stat(path, info) == nil && info.Mode&unix.S_IFMT == unix.S_IFREG {
			bytes += int(info.Blocks) * 512
		}
		return nil
	})
	return bytes
}
