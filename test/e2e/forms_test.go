package e2e

import (
	"fmt"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
)

// A form is a way to give Fluent Bit its configuration.
type form string

const (
	classic     form = "classic"
	yaml        form = "YAML"
	commandLine form = "command line"
)

// inForms runs a test in each form. The command line cannot hold [SERVICE] keys, and is not read again at a reload.
func inForms(t *testing.T, test func(t *testing.T, f form), forms ...form) {
	t.Helper()
	needFluentBit(t)
	for _, f := range forms {
		t.Run(string(f), func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

// setup rewrites classic sections in the form. Written again to the same folder, it serves a reload.
func (f form) setup(t *testing.T, dir, sections string) fluentbit.Setup {
	t.Helper()
	args := []string{"-e", *plugin}
	if f == classic {
		return fluentbit.Setup{Dir: dir, Args: append(args, "-c", writeFile(t, dir, "main.conf", []byte(fluentbit.Indent(sections))))}
	}
	var kind string
	blocks := map[string]string{}
	for line := range strings.Lines(sections) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case key == "":
		case key[0] == '[':
			kind = strings.ToLower(strings.Trim(key, "[]"))
		case kind == "service":
			blocks[kind] += fmt.Sprintf("  %s: %q\n", key, value)
		case key == "Name":
			blocks[kind] += "    - name: " + value + "\n"
			args = append(args, "-"+kind[:1], value)
		default:
			blocks[kind] += fmt.Sprintf("      %s: %q\n", key, value)
			args = append(args, "-p", key+"="+value)
		}
	}
	if f == yaml {
		text := "service:\n  log_level: info\n" + blocks["service"] + "pipeline:\n  inputs:\n" + blocks["input"] + "  outputs:\n" + blocks["output"]
		args = append(args[:2], "-c", writeFile(t, dir, "main.yaml", []byte(text)))
	}
	return fluentbit.Setup{Dir: dir, Args: args}
}
