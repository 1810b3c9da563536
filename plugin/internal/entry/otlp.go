package entry

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/tinylib/msgp/msgp"
)

// An otlpReader turns what Fluent Bit keeps beside an OpenTelemetry log's body
// into fields, under the names of Datadog's own OTLP mapping. They go before
// the body's fields, so the body wins where both have a key.
type otlpReader struct {
	inGroup bool
	group   packedMembers // from the resource and the scope
	tags    tagSet        // from the resource
	derived packedMembers // from the log being read
	scratch []byte
}

// packedMembers are keys and values in a row, with no map header.
type packedMembers []byte

func (m *packedMembers) addText(name string, text []byte) {
	if len(text) > 0 {
		*m = msgp.AppendStringFromBytes(msgp.AppendString(*m, name), text)
	}
}

func (m packedMembers) addTo(r *record, reusable bool) (err error) {
	for p := packed(m); len(p) > 0 && err == nil; {
		p, err = r.add(p, nil, reusable)
	}
	return err
}

func (o *otlpReader) addFields(r *record, head *event) error {
	if err := o.group.addTo(r, true); err != nil {
		return err
	}
	var attributes, severityText packed
	var traceID, spanID []byte
	var severity int64
	log := o.logMetadata(head.metadata)
	if log == nil {
		return nil
	}
	for name, value := range log.members() {
		switch string(name.text()) {
		case "attributes":
			attributes = value
		case "severity_text":
			severityText = value
		case "severity_number":
			n, _ := value.number()
			severity = int64(n)
		case "timestamp":
			// Up to 4.2, the input garbles the fraction of the event's second.
			if nanos, _, err := msgp.ReadInt64Bytes(value); err == nil && nanos/1e9 == head.seconds {
				head.nanos = nanos % 1e9
			}
		case "trace_id":
			traceID = value.text()
		case "span_id":
			spanID = value.text()
		}
	}
	if _, err := r.addMembers(attributes, true); err != nil {
		return err
	}

	o.derived = o.derived[:0]
	o.derived.addText("status", status(attributes, severityText.text(), severity))
	o.derived.addText("otel.severity_text", severityText.text())
	if severity != 0 {
		o.addNumber("otel.severity_number", uint64(severity))
	}
	o.addID("otel.trace_id", "dd.trace_id", traceID, 16)
	o.addID("otel.span_id", "dd.span_id", spanID, 8)
	o.addNumber("otel.timestamp", uint64(head.seconds*1e9+head.nanos))
	return o.derived.addTo(r, false)
}

// logMetadata finds the map that the input names by its logs_metadata_key.
func (o *otlpReader) logMetadata(metadata packed) (log packed) {
	for name, value := range metadata.members() {
		if string(name.text()) == "otlp" {
			return value
		}
		if o.inGroup && log == nil && value.kind() == msgp.MapType {
			log = value
		}
	}
	return log
}

func (o *otlpReader) addNumber(name string, n uint64) {
	o.scratch = strconv.AppendUint(o.scratch[:0], n, 10)
	o.derived.addText(name, o.scratch)
}

// addID takes an id as bytes or as hex digits. Datadog joins logs to traces by
// its last 64 bits, in decimal.
func (o *otlpReader) addID(otelName, datadogName string, id []byte, size int) {
	var decoded, zero [16]byte
	if len(id) == 2*size {
		if _, err := hex.Decode(decoded[:], id); err != nil {
			return
		}
		id = decoded[:size]
	}
	if len(id) != size || bytes.Equal(id, zero[:size]) {
		return
	}
	o.scratch = hex.AppendEncode(o.scratch[:0], id)
	o.derived.addText(otelName, o.scratch)
	o.addNumber(datadogName, binary.BigEndian.Uint64(id[size-8:]))
}

// severityNames each stand for four severity numbers, from 1.
var severityNames = bytes.Fields([]byte("trace debug info warn error fatal"))

func status(attributes packed, severityText []byte, severity int64) []byte {
	for name, value := range attributes.members() {
		switch string(name.text()) {
		case "status":
			return nil // it is a field already
		case "severity", "level", "syslog.severity":
			if text := value.text(); len(text) > 0 {
				severityText = text
			}
		}
	}
	switch {
	case len(severityText) > 0 || severity <= 0:
		return severityText
	case severity <= 4*int64(len(severityNames)):
		return severityNames[(severity-1)/4]
	default:
		return severityNames[4]
	}
}
