package e2e

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/test/fluentbit"
)

const otlpInput = "[INPUT]\nName opentelemetry\nListen ${IP}\nPort 21318"

func (h *host) postOTLP(contentType string, body []byte) {
	h.t.Helper()
	h.await("the input", func() bool {
		response, err := http.Post("http://"+h.IP+":21318/v1/logs", contentType, bytes.NewReader(body))
		return err == nil && response.Body.Close() == nil
	})
}

// proto packs one length-delimited field of a protocol buffer.
func proto(number byte, content ...[]byte) []byte {
	joined := slices.Concat(content...)
	return append(binary.AppendUvarint([]byte{number<<3 | 2}, uint64(len(joined))), joined...)
}

func protoAttribute(number byte, name, value string) []byte {
	return proto(number, proto(1, []byte(name)), proto(2, proto(1, []byte(value))))
}

func TestOpenTelemetryInput(t *testing.T) {
	needFluentBit(t)
	nanos := uint64(recently.UnixNano())
	for contentType, body := range map[string][]byte{
		"application/json": []byte(`{"resourceLogs":[{"resource":{"attributes":[
			{"key":"service.name","value":{"stringValue":"cart"}},{"key":"host.name","value":{"stringValue":"node-1"}},
			{"key":"deployment.environment","value":{"stringValue":"prod"}},{"key":"service.version","value":{"stringValue":"2"}}]},
			"scopeLogs":[{"scope":{"name":"lib"},"logRecords":[{"timeUnixNano":"` + fmt.Sprint(nanos) + `","severityNumber":17,"severityText":"ERROR",
			"body":{"stringValue":"failed"},"attributes":[{"key":"user","value":{"stringValue":"u1"}}],
			"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708"}]}]}]}`),
		"application/x-protobuf": proto(1,
			proto(1, protoAttribute(1, "service.name", "cart"), protoAttribute(1, "host.name", "node-1"),
				protoAttribute(1, "deployment.environment", "prod"), protoAttribute(1, "service.version", "2")),
			proto(2, proto(1, proto(1, []byte("lib"))), proto(2,
				binary.LittleEndian.AppendUint64([]byte{1<<3 | 1}, nanos), []byte{2 << 3, 17}, proto(3, []byte("ERROR")),
				proto(5, proto(1, []byte("failed"))), protoAttribute(6, "user", "u1"),
				proto(9, []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}), proto(10, []byte{1, 2, 3, 4, 5, 6, 7, 8})))),
	} {
		t.Run(contentType, func(t *testing.T) {
			if contentType != "application/json" && !hostAtLeast(t, "4.0") {
				t.Skip("the input of 3.2.3 passes no such log to any output")
			}
			server := slowIntake(t)
			h := start(t, fluentbit.Setup{Inputs: otlpInput, Outputs: outputTo(server, "dd_service fallback")})
			h.postOTLP(contentType, body)
			h.awaitEntries(server, 1)
			h.stop()
			entries := entriesAt(t, server)
			expectMembers(t, entries[0], map[string]string{
				"message": "failed", "status": "ERROR", "service": "cart", "hostname": "node-1", "user": "u1", "ddtags": "service:cart,env:prod,version:2",
				"otel.trace_id": "0102030405060708090a0b0c0d0e0f10", "dd.trace_id": "651345242494996240",
				"otel.span_id": "0102030405060708", "dd.span_id": "72623859790382856",
				"otel.severity_number": "17", "otel.scope.name": "lib",
			})
			// Up to 4.2, the input keeps no true fraction of a second from JSON.
			exact := entries[0]["timestamp"] == fmt.Sprint(nanos/1e6) && entries[0].text("otel.timestamp") == fmt.Sprint(nanos)
			if len(entries) != 1 || !exact && (hostAtLeast(t, "5.1") || contentType != "application/json") {
				t.Error(entries)
			}
		})
	}
}

// flatten gives an entry the form in which Datadog shows it: dotted names, text, and sorted tags.
func flatten(flat map[string]string, prefix string, value json.RawMessage) map[string]string {
	var members map[string]json.RawMessage
	text := string(value)
	switch {
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			flatten(flat, prefix+"."+name, member)
		}
		return flat
	case json.Unmarshal(value, &text) == nil && prefix == ".ddtags":
		text = strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(text, ","))), ",")
	}
	flat[prefix[1:]] = text
	return flat
}

// In each case, "datadog" is what Transform or Translate of DataDog/datadog-agent's
// pkg/opentelemetry-mapping-go/otlp/logs v0.85.2 gave for the logs, less its
// @timestamp. "ours" lists what differs on purpose, with "" for a missing key.
func TestOTLPAgreesWithDatadogsMapping(t *testing.T) {
	needFluentBit(t)
	if !hostAtLeast(t, "5.1") {
		t.Skip("older inputs leave out parts of a log")
	}
	var cases []struct {
		Name          string
		Logs, Datadog json.RawMessage
		Ours          map[string]string
	}
	text := strings.ReplaceAll(readFile(t, "test/e2e/testdata/otlp.json"), "1800000000250000000", fmt.Sprint(recently.UnixNano()))
	check(t, json.Unmarshal([]byte(text), &cases))
	server := slowIntake(t)
	h := start(t, fluentbit.Setup{Inputs: otlpInput, Outputs: outputTo(server)})
	for i, c := range cases {
		h.postOTLP("application/json", c.Logs)
		h.awaitEntries(server, i+1)
		got, want := flatten(map[string]string{}, "", server.Accepted()[i].Entries[0]), flatten(map[string]string{}, "", c.Datadog)
		want["timestamp"] = fmt.Sprint(recently.UnixMilli())
		maps.Copy(want, c.Ours)
		maps.DeleteFunc(want, func(_, text string) bool { return text == "" })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.Name, diff)
		}
	}
}
