package host

// #include "host.h"
import "C"

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
)

// Apply gives Fluent Bit these values for keys that it reads itself, where the section
// has others. An empty one stands for the default. Fluent Bit sets up its routes after
// all outputs have started, so Match still takes effect. It may be called during the start only.
func (in *Instance) Apply(values map[string]string) {
	if in.sections == nil {
		return
	}
	serviceLevel, _ := in.serviceValue("log_level")
	defaults := map[string]string{
		// The setter ignores an empty expression, and keeps none if one does not compile (src/flb_output.c, 3.2.3 to 5.1.1).
		"match_regex":              "(",
		"log_level":                cmp.Or(serviceLevel, "info"),
		"log_suppress_interval":    "0",
		"storage.total_limit_size": "off",
	}
	typed := in.sections[in.position].Settings
	for key, value := range values {
		last, _ := lookUp(typed, key)
		if last != value || slices.ContainsFunc(typed, func(s Setting) bool { return strings.EqualFold(s.Key, key) && s.Value != value }) {
			in.set(key, cmp.Or(value, defaults[key]))
		}
	}
	in.readNameAndLevel()
}

func (in *Instance) readNameAndLevel() {
	if exports("flb_output_name") {
		in.c.name = C.flb_output_name(in.native)
	}
	in.name = C.GoString(in.c.name)
	in.Log = slog.New(&logHandler{instance: in, level: in.logLevel()})
}

// IsRegex reports whether Fluent Bit can compile an expression, or cannot be asked.
func IsRegex(expression string) bool {
	if !exports("flb_regex_create", "flb_regex_destroy") {
		return true
	}
	compiled := C.flb_regex_create(cString(expression))
	if compiled != nil {
		C.flb_regex_destroy(compiled)
	}
	return compiled != nil
}
