package entry

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/scan"
)

// Masks and a pod's rules are written for a line as the application wrote it.
// Here the line may have been parsed into fields, and may be gone.

// findLine takes the first of its name, as a line of JSON may have a `log` of its own.
func (e *Encoder) findLine() {
	if e.line = nil; e.masker == nil && e.container == nil {
		return
	}
	if e.line = e.record.first(logKey.name); e.line == nil {
		e.line = e.record.first(e.format.message.name)
	}
}

func (e *Encoder) hasLine() bool { return e.line != nil && e.line.source.Kind() == msgp.StrType }

// echoMasks hides in a record's other fields what the section's masks hide in its line.
func (e *Encoder) echoMasks() {
	if e.isOTLP || !e.hasLine() || !e.line.masked {
		return
	}
	e.echo.Reset(e.masker, false)
	e.echo.Add(e.line.source.Text(), e.line.value.Text())
	e.rewrite(0, nil)
}

// applyRules reports whether the record is to be sent.
func (e *Encoder) applyRules() (keep bool) {
	rules, runtime := e.container.Rules, e.runtimeFields()
	e.echo.Reset(rules, true)
	var line, maskedLine []byte
	if e.hasLine() {
		line = bytes.TrimSuffix(e.line.source.Text(), []byte("\n"))
		if maskedLine, keep = rules.Apply(line); !keep {
			return false
		}
		if e.echo.Add(line, maskedLine); bytes.Equal(line, maskedLine) {
			maskedLine = nil
		} else {
			maskedLine = msgp.AppendStringFromBytes(nil, maskedLine)
		}
	}
	// Beside fields, `log` may be the application's own, with the true line gone.
	// It may as well be the true line, so a rebuilt one then only masks.
	if merged := e.mergedFields(runtime); !e.hasLine() {
		rebuilt := e.rebuildLine(merged)
		masked, keep := rules.Apply(rebuilt)
		if !keep {
			return false
		}
		e.echo.Add(rebuilt, masked)
	} else if len(merged) > 0 && scan.AsObject(line) == nil {
		rebuilt := e.rebuildLine(merged)
		masked, _ := rules.Text(rebuilt)
		e.echo.Add(rebuilt, masked)
	}
	e.rewrite(runtime, maskedLine)
	return true
}

// runtimeKeys come from the container runtime, before anything that is merged from the line.
var runtimeKeys = []string{"time", "stream", "_p", "logtag", "log"}

func (e *Encoder) runtimeFields() (count int) {
	for seen := 0; count < len(e.record.fields); count++ {
		at := slices.Index(runtimeKeys, shared(e.record.fields[count].name()))
		if at < 0 || seen&(1<<at) != 0 {
			break
		}
		seen |= 1 << at
	}
	return count
}

// mergedFields end at the kubernetes filter's map. What follows that is from later filters.
func (e *Encoder) mergedFields(from int) []field {
	fields := e.record.fields[from:]
	for i := range fields {
		if !fields[i].shadowed && isPodMetadata(&fields[i]) {
			return fields[:i]
		}
	}
	return fields
}

func isPodMetadata(f *field) bool {
	return (string(f.name()) == "kubernetes" || string(f.name()) == "kubernetes_namespace") && f.source.Kind() == msgp.MapType
}

// rebuildLine chooses, among the layouts that loggers write, the one that most rules match.
func (e *Encoder) rebuildLine(fields []field) (line []byte) {
	most := -1
	for _, layout := range [...][]byte{e.asJSON(fields, ":", ","), e.asJSON(fields, ": ", ", "), e.asLogfmt(fields)} {
		if matches := e.container.Rules.Matching(layout); matches > most {
			line, most = layout, matches
		}
	}
	return line
}

func (e *Encoder) asJSON(fields []field, colon, comma string) []byte {
	line, separator := []byte{'{'}, ""
	for i := range fields {
		line, _ = e.json.appendKey(append(line, separator...), fields[i].sourceKey)
		line, _, _ = e.json.appendValue(append(line, colon...), fields[i].source)
		separator = comma
	}
	return append(line, '}')
}

func (e *Encoder) asLogfmt(fields []field) (line []byte) {
	for i := range fields {
		f := &fields[i]
		if line = append(append(line, f.name()...), '='); bytes.ContainsAny(f.source.Text(), ` ="`) {
			line = appendQuoted(line, f.source.Text())
		} else {
			line = e.json.appendText(line, f.source)
		}
		line = append(line, ' ')
	}
	return bytes.TrimSpace(line)
}

// rewrite passes the fields from a position on through the echo, and puts in a
// new line if there is one. If anything changes, the record is read again.
func (e *Encoder) rewrite(from int, line packed.Value) {
	// The fields may lie in what the last call wrote.
	body, changed := e.rewritten[1][:0], line != nil
	for i := range e.record.fields {
		f := &e.record.fields[i]
		value, replaced := f.source, false
		switch {
		case f == e.line && line != nil:
			value = line
		case f != e.line && i >= from && !isPodMetadata(f), f == e.line && !e.hasLine():
			value, replaced = mask.Value(&e.echo, f.source, &e.rendered)
		}
		body, changed = append(append(body, f.sourceKey...), value...), changed || replaced
	}
	if e.rewritten[1] = body; changed {
		e.rewritten[0], e.rewritten[1], e.rewrote = body, e.rewritten[0], true
		e.record.forget()
		e.record.begin()
		_ = e.record.addAll(body, false) // it is made of whole values
		e.record.end()
		e.enrich()
	}
}
