package host

// #include "host.h"
import "C"

import (
	"cmp"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"datadoglogs/plugin/internal/config"
)

var checked bool

// datadogLogsCheck runs while the host destroys a configuration that has not started
// whole. After --dry-run, that is the only call in which the sections can be read.
//
//export datadogLogsCheck
func datadogLogsCheck() {
	// At a reload that is halted, the process goes on, and the host has said why.
	// A program that embeds Fluent Bit has no dry run.
	if ran || checked || !exports("flb_bin_restarting") {
		return
	}
	checked = true
	sound := false
	surviveAlone(func() { sound = checkSections() })
	// A start that fails does so on the engine's thread, and has its own exit code.
	if isDryRun := unix.Gettid() == os.Getpid(); isDryRun && !sound {
		// The host would call the test successful, and up to 4.2 has done so already.
		printLine(slog.LevelError, "", "the configuration test has failed")
		os.Exit(1)
	}
}

func checkSections() (sound bool) {
	sections := unstartedSections()
	if sections == nil {
		printLine(slog.LevelError, "", "the sections cannot be read in this Fluent Bit, so they were not checked")
		return false
	}
	sound = true
	for i, err := range plugin.Check(sections[min(started, len(sections)):]) {
		if err == nil {
			continue
		}
		sound = false
		alias := lookUp(sections[started+i].Settings, "alias")
		for line := range strings.SplitSeq(err.Error(), "\n") {
			printLine(slog.LevelError, ":"+cmp.Or(alias, "section "+strconv.Itoa(started+i+1)), line)
		}
	}
	return sound
}

func unstartedSections() []config.Section {
	// The executable's own variables (src/fluent-bit.c, 3.2.3 to 5.1.1) confirm each other.
	var config unsafe.Pointer
	if !exports("ctx", "config", "flb_output_new", "flb_output_instance_destroy", "flb_output_set_property") || !attempt(func() bool {
		config = words(C.host_symbol(cString("config")), 1)[0]
		return config == configOf(words(C.host_symbol(cString("ctx")), 1)[0])
	}) {
		return nil
	}
	scratch := C.flb_output_new(config, cString(plugin.Name), nil, 1)
	if scratch == nil {
		return nil
	}
	defer C.flb_output_instance_destroy(scratch)
	return readSections(config, scratch)
}
