package platform

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
)

// OTLP reads what Fluent Bit keeps beside an OpenTelemetry log's body, and makes
// fields of it as pkg/opentelemetry-mapping-go of DataDog/datadog-agent does.
type OTLP struct {
	InGroup bool
	Group   Members // from the resource and the scope
	Origin  Origin  // from the resource

	derived Members
	scratch []byte
}

// Members are packed keys and values in a row, with no map header.
type Members []byte

func (m *Members) addText(name string, text []byte) {
	if len(text) > 0 {
		*m = msgp.AppendStringFromBytes(msgp.AppendString(*m, name), text)
	}
}

// A Log is one log's metadata. It is valid until the next is read.
type Log struct {
	Attributes packed.Value
	Derived    Members
	Nanos      int64 // the time, or else the observed time; 0 for neither
}

// logFields are the members of a log's metadata, and what its attributes put in their place.
type logFields struct {
	attributes, status, message packed.Value
	severityText, eventName     []byte
	traceID, spanID             []byte
	severity, time, observed    int64
	hasStatus, hasMessage       bool // under those very names
}

// Read reports whether the metadata is that of an OpenTelemetry log, for an event of that time.
func (o *OTLP) Read(metadata packed.Value, seconds, nanos int64) (log Log, found bool) {
	members := o.logMetadata(metadata)
	if members == nil {
		return log, false
	}
	var f logFields
	f.read(members)
	f.readAttributes()
	log.Attributes = f.attributes
	log.Nanos = seconds*1e9 + nanos
	switch {
	case log.Nanos == 0:
		log.Nanos = f.observed
	case f.time/1e9 == seconds:
		// Up to 4.2, the input garbles the fraction of the event's second.
		log.Nanos = f.time
	}

	o.derived = o.derived[:0]
	if !f.hasStatus {
		o.derived.addText("status", o.status(&f))
	}
	if f.message != nil && !f.hasMessage {
		o.derived = append(msgp.AppendString(o.derived, "message"), f.message.Alone()...)
	}
	o.derived.addText("otel.severity_text", f.severityText)
	o.addNumber("otel.severity_number", uint64(f.severity))
	o.addID("otel.trace_id", "dd.trace_id", f.traceID, traceIDSize)
	o.addID("otel.span_id", "dd.span_id", f.spanID, spanIDSize)
	o.addNumber("otel.timestamp", uint64(log.Nanos))
	o.derived.addText("otel.event_name", f.eventName)
	log.Derived = o.derived
	return log, true
}

// logMetadata finds the map that the input names by its logs_metadata_key.
func (o *OTLP) logMetadata(metadata packed.Value) (log packed.Value) {
	for name, value := range metadata.Members() {
		if string(name.Text()) == "otlp" {
			return value
		}
		if o.InGroup && log == nil && value.Kind() == msgp.MapType {
			log = value
		}
	}
	return log
}

const traceIDSize, spanIDSize = 16, 8

func (f *logFields) read(members packed.Value) {
	for name, value := range members.Members() {
		switch string(name.Text()) {
		case "attributes":
			f.attributes = value
		case "severity_text":
			f.severityText = value.Text()
		case "severity_number":
			f.severity = integer(value)
		case "timestamp":
			f.time = integer(value)
		case "observed_timestamp":
			f.observed = integer(value)
		case "trace_id":
			f.traceID = validID(value.Text(), traceIDSize)
		case "span_id":
			f.spanID = validID(value.Text(), spanIDSize)
		case "event_name":
			f.eventName = value.Text()
		}
	}
}

func integer(value packed.Value) int64 {
	n, _, _ := msgp.ReadInt64Bytes(value)
	return n
}

// readAttributes knows the names in any letter case.
func (f *logFields) readAttributes() {
	for key, value := range f.attributes.Members() {
		var buffer [len("contextmap.traceid")]byte
		name := key.Text()
		if len(name) > len(buffer) {
			continue
		}
		for i, c := range name {
			buffer[i] = c
			if c >= 'A' && c <= 'Z' {
				buffer[i] += 'a' - 'A'
			}
		}
		switch text := value.Text(); string(buffer[:len(name)]) {
		case "status", "severity", "level", "syslog.severity":
			if !value.IsBlank() {
				f.status = value
				f.hasStatus = f.hasStatus || string(name) == "status"
			}
		case "msg", "message", "log":
			if !value.IsBlank() {
				f.message = value
				f.hasMessage = f.hasMessage || string(name) == "message"
			}
		case "traceid", "trace_id", "contextmap.traceid", "oteltraceid":
			if f.traceID == nil && len(text) == 2*traceIDSize {
				f.traceID = validID(text, traceIDSize)
			}
		case "spanid", "span_id", "contextmap.spanid", "otelspanid":
			if f.spanID == nil && len(text) == 2*spanIDSize {
				f.spanID = validID(text, spanIDSize)
			}
		}
	}
}

// validID takes an id as bytes or as hex digits. One of all zeros is none.
func validID(id []byte, size int) []byte {
	var decoded, zero [traceIDSize]byte
	raw := id
	if len(id) == 2*size {
		if _, err := hex.Decode(decoded[:], id); err != nil {
			return nil
		}
		raw = decoded[:size]
	}
	if len(raw) != size || bytes.Equal(raw, zero[:size]) {
		return nil
	}
	return id
}

// addNumber leaves out a 0.
func (o *OTLP) addNumber(name string, n uint64) {
	if n != 0 {
		o.scratch = strconv.AppendUint(o.scratch[:0], n, 10)
		o.derived.addText(name, o.scratch)
	}
}

// addID takes a valid id. Datadog joins logs to traces by its last 64 bits, in decimal.
func (o *OTLP) addID(otelName, datadogName string, id []byte, size int) {
	if id == nil {
		return
	}
	var buffer [traceIDSize]byte
	if len(id) == 2*size {
		id, _ = hex.AppendDecode(buffer[:0], id)
	}
	o.scratch = hex.AppendEncode(o.scratch[:0], id)
	o.derived.addText(otelName, o.scratch)
	o.addNumber(datadogName, binary.BigEndian.Uint64(id[len(id)-8:]))
}

// severityNames each stand for four severity numbers, from 1.
var severityNames = bytes.Fields([]byte("trace debug info warn error fatal"))

func (o *OTLP) status(f *logFields) []byte {
	if n, isNumber := f.status.Number(); isNumber {
		o.scratch = strconv.AppendFloat(o.scratch[:0], n, 'f', -1, 64)
		return o.scratch
	}
	switch text := firstOf(f.status.Text(), f.severityText); {
	case text != nil || f.severity <= 0:
		return text
	case f.severity <= 4*int64(len(severityNames)):
		return severityNames[(f.severity-1)/4]
	default:
		return severityNames[4]
	}
}
