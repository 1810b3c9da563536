package e2e

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
	rec "datadoglogs/test/records"
)

// These tests take away, one at a time, each private thing that the plugin uses.

// hostWith copies Fluent Bit, and has one exported symbol stand for another, or for nothing.
// The executable's own calls do not go through that table.
func hostWith(t *testing.T, symbol, standIn string) string {
	t.Helper()
	original, _ := fluentbit.Find()
	content, err := os.ReadFile(original)
	check(t, err)
	file, err := elf.NewFile(bytes.NewReader(content))
	check(t, err)
	symbols, err := file.DynamicSymbols()
	check(t, err)
	find := func(name string) int {
		return slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	}
	if find(symbol) < 0 {
		t.Skip("this Fluent Bit does not export ", symbol)
	}
	if standIn != "" && find(standIn) < 0 {
		t.Fatal("this Fluent Bit does not export the stand-in ", standIn)
	}
	// The list leaves out the table's first entry.
	entry := content[file.SectionByType(elf.SHT_DYNSYM).Offset+uint64((find(symbol)+1)*elf.Sym64Size):]
	const sectionAt, valueAt = 6, 8
	if standIn == "" {
		clear(entry[sectionAt:elf.Sym64Size])
	} else {
		binary.NativeEndian.PutUint64(entry[valueAt:], symbols[find(standIn)].Value)
	}
	path := filepath.Join(t.TempDir(), "fluent-bit")
	// A process that is being started holds a copy of each descriptor, and an executable that is open for writing cannot run.
	fluentbit.WithoutStarts(func() { check(t, os.WriteFile(path, content, 0o700)) })
	return path
}

// What the one warning says.
const (
	noWarning  = ""
	blocks     = "flushes cannot park"
	unreadable = "its configuration cannot be read"
)

func TestEachPrivateSymbolMayBeMissing(t *testing.T) {
	needFluentBit(t)
	for warning, symbols := range map[string]string{
		blocks: "flb_engine_evl_get mk_event_add mk_event_del flb_coro_get flb_coro_set co_active co_switch",
		unreadable: "flb_context_get flb_output_set_property flb_config_set_property flb_config_set_program_name flb_sds_destroy " +
			"flb_cf_section_get_by_name flb_output_get_property",
		noWarning: "flb_output_name flb_regex_create flb_regex_destroy flb_output_proxy_tls_ca_check exit_signal flb_bin_restarting malloc_usable_size " +
			"flb_output_get_cmt_instance cfl_time_now cmt_counter_create cmt_counter_add cmt_gauge_create cmt_gauge_add " +
			"cmt_histogram_create cmt_histogram_buckets_create_size cmt_histogram_observe",
	} {
		for symbol := range strings.FieldsSeq(symbols) {
			t.Run(symbol, func(t *testing.T) {
				t.Parallel()
				expectSafeRun(t, fluentbit.Setup{Binary: hostWith(t, symbol, "")}, warning)
			})
		}
	}
}

func TestDryRunFailsWithoutItsPrivateSymbols(t *testing.T) {
	needFluentBit(t)
	for _, symbol := range []string{"ctx", "config", "flb_output_new", "flb_output_instance_destroy"} {
		setup := classic.setup(t, t.TempDir(), input+section("url http://127.0.0.1:9", "apikey a"))
		setup.Binary, setup.Args = hostWith(t, symbol, ""), append(setup.Args, "--dry-run")
		launch(t, setup).expectExit(1, "they were not checked")
	}
}

func TestEachPrivateLayoutMayHaveChanged(t *testing.T) {
	needFluentBit(t)
	// Each of these symbols now leads to another struct, or writes nothing.
	for symbol, c := range map[string]struct{ standIn, warning string }{
		"flb_context_get":             {"flb_engine_evl_get", unreadable},
		"flb_config_set_program_name": {"flb_coro_get", unreadable},
		"flb_cf_section_get_by_name":  {"flb_engine_evl_get", unreadable},
		"mk_event_add":                {"flb_coro_get", blocks},
	} {
		t.Run(symbol, func(t *testing.T) {
			t.Parallel()
			expectSafeRun(t, fluentbit.Setup{Binary: hostWith(t, symbol, c.standIn)}, c.warning)
		})
	}

	// The plugin is built with a wrong idea of each of these structs.
	header, err := filepath.Abs("../../plugin/internal/host/host.h")
	check(t, err)
	for name, c := range map[string]struct{ field, warning string }{
		"an instance's first event": {"    int fd, type;\n", blocks},
		"mk_event":                  {"    char priority;\n", blocks},
		"flb_cf_section":            {"    struct mk_list groups, all, siblings;\n", unreadable},
		"cfl_kvpair":                {"    struct mk_list link;\n", unreadable},
		"cfl_variant":               {"    void *data;\n};\n\nstruct cfl_kvpair", unreadable},
	} {
		t.Run(name, func(t *testing.T) {
			dir, text := t.TempDir(), readFile(t, "plugin/internal/host/host.h")
			if strings.Count(text, c.field) != 1 {
				t.Fatal("the header has changed")
			}
			changed := writeFile(t, dir, "host.h", []byte(strings.Replace(text, c.field, "    void *added[2];\n"+c.field, 1)))
			overlay := writeFile(t, dir, "overlay.json", fmt.Appendf(nil, `{"Replace":{%q:%q}}`, header, changed))
			expectSafeRun(t, fluentbit.Setup{Plugin: buildPlugin(t, "-overlay", overlay, "../../plugin")}, c.warning)
		})
	}
}

// expectSafeRun takes a Fluent Bit through an outage, a reload and a restart, and then gives it masks.
func expectSafeRun(t *testing.T, setup fluentbit.Setup, warning string) {
	t.Helper()
	server := slowIntake(t)
	setup.Dir, setup.Service = t.TempDir(), "Hot_Reload On\nGrace 2"
	setup.Outputs = outputTo(server, "spool_path ${DIR}/spool")
	h := launch(t, setup)
	h.awaitLog(engineStarted)
	h.feed(short, 5, 100, 1)
	h.awaitEntries(server, h.sent)
	if warning == noWarning {
		h.expectComplaints()
	} else {
		h.expectComplaints(warning)
	}
	server.SetFault(unavailable())
	h.feed(short, 5, 100, 1)
	h.reload()
	h.feed(short, 5, 100, 2)
	h.stop()
	awaitIdle(t, server)
	server.SetFault(nil)
	launch(t, setup).expectEachOnce(server, h.sent)

	server = slowIntake(t)
	setup.Outputs = outputTo(server, "mask_pattern first", "mask_pattern second")
	h = launch(t, setup)
	if warning == unreadable {
		h.expectExit(1, "a mask could be missed")
		return
	}
	h.send("app", rec.Events(`{"log":"first second"}`))
	h.awaitEntries(server, 1)
	expectMembers(t, entriesAt(t, server)[0], map[string]string{"message": "[REDACTED] [REDACTED]"})
}
