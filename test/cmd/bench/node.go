package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"datadoglogs/test/records"
)

const nodeContainers, nodeLines = 100, 300_000

// nodeInput is the Helm example's, with pods' metadata from files. Filters go in its place holder.
const nodeInput = `[INPUT]
	Name tail
	Tag app.*
	Path %[1]s/*.log
	DB ${DIR}/tail.db
	Read_from_Head On
	storage.type filesystem
	%[3]s
	[FILTER]
	Name kubernetes
	Match app.*
	Kube_URL http://127.0.0.1:9
	Kube_meta_preload_cache_dir %[1]s
	Kube_Tag_Prefix app%[2]s.
	Cache_Use_Docker_Id On
	%[4]s
`

// The built-in output needs these to read the runtime's format, to join traces, and to show a JSON line's service and level.
const (
	runtimeParser   = "multiline.parser docker, cri\n"
	multilineFilter = "[FILTER]\nName multiline\nMatch app.*\nmultiline.key_content log\nmultiline.parser go, java, python\nbuffer off"
	mergeLog        = "Merge_Log On\nKeep_Log Off"
)

// nodeLogs give the lines of one log, of which the first holds its number.
var nodeLogs = []struct {
	name  string
	lines func(n int) []string
}{
	{"plain", func(n int) []string { return []string{fmt.Sprintf(`%s {"n":%d}`, records.Text(n), n)} }},
	{"JSON", func(n int) []string {
		return []string{fmt.Sprintf(`{"n":%d,"level":"info","service":"shop","msg":%q,"took":%d.5,"http":{"method":"GET","status":200}}`, n, records.Text(n), n%400)}
	}},
	{"stack traces", func(n int) []string {
		lines := []string{fmt.Sprintf(`2027-01-06 10:00:00.123 ERROR payment failed {"n":%d}`, n), "java.lang.IllegalStateException: no cart"}
		for frame := range 8 {
			lines = append(lines, fmt.Sprintf("\tat com.example.shop.Step%d.run(Step%[1]d.java:%d)", (n+frame)%50, (n*7+frame)%300))
		}
		return lines
	}},
}

// node times the whole process, from containers' files to the intake.
func (b *bench) node() error {
	printHeading("A line in a container's file: µs of the whole process's CPU", "Lines",
		"Built-in, with its filters", "Ours", "The null output", "Ours, with the input's parser", "Ours over built-in", "Null over built-in")
	for _, logs := range nodeLogs {
		dir, count, err := b.writeNode(logs.lines)
		if err != nil {
			return err
		}
		prefix := strings.ReplaceAll(dir, "/", ".")
		agent := ours.with("provider agent\ncompress zstd")
		sides := []output{builtIn, agent, null, agent}
		sides[0].inputs = fmt.Sprintf(nodeInput, dir, prefix, runtimeParser+multilineFilter, mergeLog)
		sides[1].inputs = fmt.Sprintf(nodeInput, dir, prefix, "", "")
		sides[2].inputs = sides[1].inputs
		sides[3].inputs = fmt.Sprintf(nodeInput, dir, prefix, runtimeParser, "")
		var micros [4]series
		for range b.rounds {
			for i, side := range sides {
				side.onDisk = true
				err := b.measure(side, 1, "", func(r *run) error {
					r.sent = count
					if side.name == null.name {
						// No arrivals show when all has been read.
						if err := r.Await(time.Minute, func() bool { return r.hasProcessed(nodeLines) }); err != nil {
							return err
						}
					}
					spent, err := r.rest()
					micros[i] = append(micros[i], spent.Seconds()*1e6/nodeLines)
					return err
				})
				if err != nil {
					return err
				}
			}
		}
		printRow(logs.name, figure(micros[0].median()), figure(micros[1].median()), figure(micros[2].median()), figure(micros[3].median()),
			micros[1].over(micros[0]).String(), micros[2].over(micros[0]).String())
	}
	return nil
}

func (r *run) hasProcessed(count int) bool {
	// Each scrape takes a little CPU from the process.
	time.Sleep(time.Second)
	return int(r.Metrics().Sum("fluentbit_output_proc_records_total")) >= count
}

// writeNode returns a folder of containers' files, and the number of logs in them.
func (b *bench) writeNode(linesOf func(n int) []string) (dir string, logs int, err error) {
	dir, err = os.MkdirTemp(b.dir, "node")
	for container := range nodeContainers {
		pod, id := fmt.Sprintf("app%d-7d9f8b6c5-x2k4p", container), fmt.Sprintf("%064d", container)
		metadata := fmt.Appendf(nil, `{"metadata":{"name":%q,"namespace":"shop","labels":{"app":"shop","pod-template-hash":"7d9f8b6c5"},
			"annotations":{"ad.datadoghq.com/app.logs":"[{\"source\":\"java\"}]"}},"spec":{"nodeName":"node-1"},
			"status":{"containerStatuses":[{"name":"app","image":"repo/app:2","containerID":"containerd://%s"}]}}`, pod, id)
		var text []byte
		for written := 0; written < nodeLines/nodeContainers; logs++ {
			for _, line := range linesOf(logs) {
				text = fmt.Appendf(text, "%s stdout F %s\n", time.Now().UTC().Format(time.RFC3339Nano), line)
				written++
			}
		}
		err = errors.Join(err,
			os.WriteFile(filepath.Join(dir, "shop_"+pod+".meta"), metadata, 0o600),
			os.WriteFile(filepath.Join(dir, pod+"_shop_app-"+id+".log"), text, 0o600))
	}
	return dir, logs, err
}
