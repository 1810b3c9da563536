package e2e

import (
	"bytes"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
)

func TestContainerLogsThroughTailAndTheKubernetesFilter(t *testing.T) {
	needFluentBit(t)
	id := strings.Repeat("ab", 32)
	for name, lines := range map[string]string{
		"cri": "2027-01-15T08:00:00.25Z stdout P first half, \n2027-01-15T08:00:00.25Z stdout F second \"half\"\n",
		"docker": `{"log":"first half, ","stream":"stdout","time":"2027-01-15T08:00:00.25Z"}` + "\n" +
			`{"log":"second \"half\"\n","stream":"stdout","time":"2027-01-15T08:00:00.25Z"}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			server, dir := slowIntake(t), t.TempDir()
			writeFile(t, dir, "cart-1_shop_app-"+id+".log", []byte(lines))
			writeFile(t, dir, "shop_cart-1.meta", []byte(`{"metadata":{"name":"cart-1","namespace":"shop","labels":{"app":"cart"}},
				"spec":{"nodeName":"node-1"},"status":{"containerStatuses":[{"name":"app","image":"cart:2","containerID":"containerd://`+id+`"}]}}`))
			h := start(t, fluentbit.Setup{
				Dir: dir,
				Inputs: `[INPUT]
					Name tail
					Path ${DIR}/*.log
					Tag kube.*
					Read_from_Head On
					multiline.parser docker, cri
					[FILTER]
					Name kubernetes
					Match kube.*
					Kube_URL http://127.0.0.1:9
					Kube_meta_preload_cache_dir ${DIR}
					Kube_Tag_Prefix kube` + strings.ReplaceAll(dir, "/", ".") + ".",
				Outputs: outputTo(server, "provider kubernetes", "delete_extracted_tag_attributes on",
					"dd_service $kubernetes['labels']['app']", "dd_hostname $kubernetes['host']"),
			})
			h.awaitEntries(server, 1)
			entry := entriesAt(t, server)[0]
			expectMembers(t, entry, map[string]string{
				"service": "cart", "hostname": "node-1", "stream": "stdout",
				"ddtags": "image_name:cart:2,container_name:app,kube_namespace:shop,pod_name:cart-1,container_id:" + id,
			})
			if strings.TrimSpace(entry.text("message")) != `first half, second "half"` || entry["timestamp"] != "1800000000250" || entry["kubernetes"] != "" {
				t.Error(entry)
			}
		})
	}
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
	const nanos = 1_800_000_000_250_000_000
	for contentType, body := range map[string][]byte{
		"application/json": []byte(`{"resourceLogs":[{"resource":{"attributes":[
			{"key":"service.name","value":{"stringValue":"cart"}},{"key":"host.name","value":{"stringValue":"node-1"}},
			{"key":"deployment.environment","value":{"stringValue":"prod"}},{"key":"service.version","value":{"stringValue":"2"}}]},
			"scopeLogs":[{"scope":{"name":"lib"},"logRecords":[{"timeUnixNano":"1800000000250000000","severityNumber":17,"severityText":"ERROR",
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
			server := slowIntake(t)
			h := start(t, fluentbit.Setup{Inputs: "[INPUT]\nName opentelemetry\nListen ${IP}\nPort 21318", Outputs: outputTo(server, "dd_service fallback")})
			h.await("the input", func() bool {
				response, err := http.Post("http://"+h.IP+":21318/v1/logs", contentType, bytes.NewReader(body))
				return err == nil && response.Body.Close() == nil
			})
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
			exact := entries[0]["timestamp"] == "1800000000250" && entries[0].text("otel.timestamp") == "1800000000250000000"
			if len(entries) != 1 || !exact && (hostAtLeast(t, "5.1") || contentType != "application/json") {
				t.Error(entries)
			}
		})
	}
}
