// Command demo runs sample logs through the plugin into the stand-in intake,
// before an outage and in it, and shows what arrived.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	"datadoglogs/test/records"
)

const total, outage = 5000, 2 * time.Second

func main() {
	plugin := flag.String("plugin", "build/out_datadog_logs.so", "the shared object")
	loader := flag.String("loader", "build/loader", "the loader, for a machine without Fluent Bit")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*plugin, *loader); err != nil {
		log.Fatal(err)
	}
}

func run(plugin, loader string) error {
	plugin, err := filepath.Abs(plugin)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "datadog-logs-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := intake.Start(intake.Config{Delay: 230 * time.Millisecond})
	if err != nil {
		return err
	}
	defer server.Close()

	chunk := slices.Concat(records.Plain(0), records.Structured(1), records.Sample(records.Kubernetes).Chunk(2, total-2))
	settings := []string{
		"url " + server.URL(), "apikey " + intake.Key, "provider agent", "dd_tags env:demo",
	}
	if binary, missing := fluentbit.Find(); missing == nil {
		fmt.Printf("Running in Fluent Bit (%s).\n\n", binary)
		err = runFluentBit(fluentbit.Setup{Dir: dir, Plugin: plugin}, settings, chunk, server)
	} else {
		fmt.Print("No Fluent Bit was found, so this runs in the loader.\n\n")
		load := func(chunk []byte) error {
			return runLoader(exec.Command(loader, plugin), settings, filepath.Join(dir, "chunk"), chunk)
		}
		err = load(chunk)
		if err == nil {
			err = throughOutage(server, func() error { return load(secondChunk()) })
		}
	}
	if err != nil {
		return err
	}
	return show(server)
}

func secondChunk() []byte { return records.Sample(records.Kubernetes).Chunk(total, total) }

// throughOutage has the intake fail for a while, from just before send.
func throughOutage(server *intake.Server, send func() error) error {
	fmt.Printf("%d records have arrived. Now the intake is down for %s, and %d more have to wait.\n\n", server.Stats().Entries, outage, total)
	server.SetFault(intake.Always(intake.Reply{Status: 503}))
	time.AfterFunc(outage, func() { server.SetFault(nil) })
	return send()
}

func runFluentBit(setup fluentbit.Setup, settings []string, chunk []byte, server *intake.Server) error {
	setup.Outputs = "[OUTPUT]\nName datadog_logs\nMatch *\n" + strings.Join(settings, "\n")
	process, err := fluentbit.Start(setup)
	if err != nil {
		return err
	}
	defer process.Kill()
	forwarder, err := process.Connect()
	if err == nil {
		defer forwarder.Close()
		err = forwarder.SendAndWait("demo", chunk)
	}
	if err == nil {
		err = process.Await(30*time.Second, func() bool { return server.Stats().Entries >= total })
	}
	if err == nil {
		err = throughOutage(server, func() error { return forwarder.SendAndWait("demo", secondChunk()) })
	}
	if err == nil {
		err = process.Await(30*time.Second, func() bool { return strings.Contains(process.Log(), "recovered") && server.Stats().Entries >= 2*total })
	}
	for line := range strings.Lines(process.Log()) {
		if err != nil || strings.Contains(line, "[output:datadog_logs") {
			fmt.Print(line)
		}
	}
	return err
}

func runLoader(command *exec.Cmd, settings []string, path string, chunk []byte) error {
	if err := os.WriteFile(path, chunk, 0o600); err != nil {
		return err
	}
	for _, setting := range settings {
		command.Args = append(command.Args, strings.Replace(setting, " ", "=", 1))
	}
	command.Args = append(command.Args, "--", path)
	command.Stdout = os.Stdout
	command.Stderr = os.Stdout
	return command.Run()
}

func show(server *intake.Server) error {
	tally, err := server.Tally(2 * total)
	if err != nil {
		return err
	}
	if err := tally.Err(); err != nil {
		return err
	}
	fmt.Print("\nThe first entries, as the stand-in intake got them:\n\n")
	for _, request := range server.Accepted() {
		if request.Numbers[0] == 0 {
			for _, entry := range request.Entries[:3] {
				fmt.Printf("%s\n\n", entry)
			}
		}
	}
	stats := server.Stats()
	fmt.Printf("%d records arrived, each once, in %d requests; %d more drew 503 in the outage. They were %d KB of JSON as %d KB of gzip.\n",
		stats.Entries, stats.Statuses[202], stats.Statuses[503], stats.JSONBytes/1000, stats.BodyBytes/1000)
	return nil
}
