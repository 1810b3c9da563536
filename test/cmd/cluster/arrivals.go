package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"datadoglogs/test/intake"
)

// arrivals judges each entry that the intake accepts.
type arrivals struct {
	mu      sync.Mutex
	writers map[string]*progress
	others  map[string]int // entries of pods that are not applications, by the pod's name
	wrong   error          // about the first entry that was wrong
}

// progress is what has arrived from one writer. An entry has a version tag only if Fluent Bit knew its pod.
type progress struct {
	numbers          map[int]bool
	tagged, untagged int
}

func (a *arrivals) accept(request *intake.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, entry := range request.Entries {
		if err := a.add(entry); err != nil {
			a.wrong = cmp.Or(a.wrong, fmt.Errorf("%w: %s", err, entry))
		}
	}
}

func (a *arrivals) add(raw []byte) error {
	if bytes.Contains(raw, []byte(secret)) {
		return errors.New("a secret arrived")
	}
	var entry struct {
		Message string `json:"message"`
		Tags    string `json:"ddtags"`
	}
	if err := json.Unmarshal(raw, &entry); err != nil {
		return err
	}
	tags := map[string]string{}
	for tag := range strings.SplitSeq(entry.Tags, ",") {
		name, value, _ := strings.Cut(tag, ":")
		tags[name] = value
	}
	if tags["kube_namespace"] == "fluent" {
		a.others[tags["pod_name"]]++
		return nil
	}

	var writer string
	var version, n int
	_, message, _ := strings.Cut(entry.Message, " writer=")
	_, err := fmt.Sscanf(message, "%s version=%d n=%d", &writer, &version, &n)
	if err != nil || message != expectedMessage(writer, version, n) {
		return errors.New("an entry is not one whole, masked line or stack trace")
	}
	if a.writers[writer] == nil {
		a.writers[writer] = &progress{numbers: map[int]bool{}}
	}
	p := a.writers[writer]
	if p.numbers[n] {
		return errors.New("an entry arrived twice")
	}
	p.numbers[n] = true
	switch tags["version"] {
	case strconv.Itoa(version):
		p.tagged++
	case "":
		p.untagged++
	default:
		return errors.New("an entry has another version's tag")
	}
	return nil
}

// catchUp waits for every entry that has been written so far, and returns their number.
func (a *arrivals) catchUp() (total int, err error) {
	counts, err := written()
	if err != nil {
		return 0, err
	}
	for _, count := range counts {
		total += count
	}
	return total, a.await(func() error { return a.missing(counts) })
}

// await retries a check, and gives up as soon as a wrong entry has arrived.
func (a *arrivals) await(check func() error) error {
	err := retry(func() error {
		if a.firstWrong() == nil {
			return check()
		}
		return nil
	})
	return cmp.Or(a.firstWrong(), err)
}

func (a *arrivals) firstWrong() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.wrong
}

func (a *arrivals) missing(counts map[string]int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for writer, count := range counts {
		var numbers []int
		for n := range count {
			if a.writers[writer] == nil || !a.writers[writer].numbers[n] {
				numbers = append(numbers, n)
			}
		}
		if len(numbers) > 0 {
			return fmt.Errorf("%d of the %d entries of %s are missing, from n=%d", len(numbers), count, writer, numbers[0])
		}
	}
	return nil
}

// tagCounts returns how many of a writer's entries came with a version tag, and how many without.
func (a *arrivals) tagCounts(writer string) (tagged, untagged int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.writers[writer]; p != nil {
		return p.tagged, p.untagged
	}
	return 0, 0
}

func (a *arrivals) fromPod(name string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.others[name]
}
