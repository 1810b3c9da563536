package entry

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/mask"
)

// The Agent applies a pod's rules to each line as the application wrote it. Here
// the line may have been parsed into fields, and may be gone.

// runtimeKeys come from the container runtime and Fluent Bit, and not from the line.
var runtimeKeys = []string{"kubernetes", "kubernetes_namespace", "stream", "_p", "logtag"}

func fromLine(f *field) bool { return !slices.Contains(runtimeKeys, shared(f.name())) }

// applyRules reports whether the record is to be sent. If a rule masks anything,
// the record is read again in its new form.
func (e *Encoder) applyRules() (keep bool) {
	line, masked, keep := e.maskLine()
	if !keep {
		return false
	}
	changed, lineIsGone := !bytes.Equal(line, masked), !e.hasLine()
	// Fields that were parsed from the line hold its secrets too. Datadog parses the masked line instead.
	var parsed []string
	if changed {
		for m := range membersOf(asObject(line)) {
			parsed = append(parsed, string(m.name()))
		}
	}

	body := e.rewritten[:0]
	if changed {
		body = msgp.AppendStringFromBytes(append(body, e.format.packedMessageKey...), masked)
	}
	for i := range e.record.fields {
		f := &e.record.fields[i]
		value, replaced := f.source, false
		switch {
		case f.shadowed:
			continue
		case !fromLine(f) || f == e.line && !changed && !lineIsGone:
		case changed && (f == e.line || lineIsGone || f.isParsedFrom(parsed)):
			continue
		default:
			// Escapes in the line may have hidden a match.
			value, replaced = mask.Value(e.container.Rules, f.source, &e.rendered)
		}
		body, e.ruleMasked = append(append(body, f.sourceKey...), value...), e.ruleMasked || replaced
	}
	if e.rewritten, e.ruleMasked = body, e.ruleMasked || changed; e.ruleMasked {
		e.record.forget()
		e.record.begin()
		_ = e.record.addAll(body, false) // it is made of whole values
		e.record.end()
		e.enrich()
	}
	return true
}

func (e *Encoder) hasLine() bool { return e.line != nil && e.line.source.Kind() == msgp.StrType }

// isParsedFrom also knows the map in which Merge_Log_Key puts all of a line's fields.
func (f *field) isParsedFrom(names []string) bool {
	if slices.Contains(names, shared(f.name())) {
		return true
	}
	for name := range f.source.Members() {
		if slices.Contains(names, shared(name.Text())) {
			return true
		}
	}
	return false
}

// maskLine rebuilds a line that is gone, in both of the layouts that loggers write.
func (e *Encoder) maskLine() (line, masked []byte, keep bool) {
	rules := e.container.Rules
	if e.hasLine() {
		line = bytes.TrimSuffix(e.line.source.Text(), []byte("\n"))
		masked, keep = rules.Apply(line)
		return line, masked, keep
	}
	compact, spaced := e.rebuildLine(":", ","), e.rebuildLine(": ", ", ")
	if line = compact; rules.Matches(spaced) > rules.Matches(compact) {
		line = spaced
	}
	masked, keep = rules.Apply(line)
	return line, masked, keep
}

func (e *Encoder) rebuildLine(colon, comma string) []byte {
	line, separator := []byte{'{'}, ""
	for i := range e.record.fields {
		if f := &e.record.fields[i]; !f.shadowed && fromLine(f) {
			line, _ = e.json.appendKey(append(line, separator...), f.sourceKey)
			line, _, _ = e.json.appendValue(append(line, colon...), f.source)
			separator = comma
		}
	}
	return append(line, '}')
}
