package records

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// A Sample makes up records of one kind. The same number gives the same record.
type Sample func(n int) []byte

// Chunk packs count records, numbered from first.
func (s Sample) Chunk(first, count int) (chunk []byte) {
	for n := first; n < first+count; n++ {
		chunk = append(chunk, s(n)...)
	}
	return chunk
}

// sourceRun is how many records in a row come from one container.
const sourceRun = 500

type dice struct{ *rand.Rand }

func diceFor(n int) dice { return dice{rand.New(rand.NewPCG(uint64(n), 7))} }

func (d dice) pick(words ...string) string { return words[d.IntN(len(words))] }

func (d dice) hex(digits int) string {
	var text strings.Builder
	for text.Len() < digits {
		fmt.Fprintf(&text, "%016x", d.Uint64())
	}
	return text.String()[:digits]
}

func timeOf(n int) time.Time { return time.Unix(int64(Seconds), int64(n)*137_003).UTC() }

func event(n int, metadata []byte, members ...[]byte) []byte {
	at := timeOf(n)
	return EventAt(Time(uint32(at.Unix()), uint32(at.Nanosecond())), metadata, Map(append(members, Str("n"), Int(n))...))
}

// Text is a line of an application's log.
func Text(n int) string {
	d := diceFor(n)
	return fmt.Sprintf("%s %s [worker-%d] %s /api/v1/%s/%d from 10.2.%d.%d completed with status %s in %dms",
		timeOf(n).Format("2006-01-02 15:04:05.000"), d.pick("INFO", "INFO", "INFO", "WARN", "DEBUG"), d.IntN(8),
		d.pick("GET", "GET", "POST", "PUT"), d.pick("orders", "customers", "invoices", "products", "sessions"),
		d.IntN(100_000), d.IntN(4), d.IntN(250), d.pick("200", "200", "200", "201", "404", "500"), d.IntN(400))
}

// Line is a line of text, as the tail input reads it.
func Line(n int, text string) []byte { return event(n, Map(), Str("log"), Str(text)) }

// Plain is such a line as a record.
func Plain(n int) []byte { return Line(n, Text(n)) }

// Kubernetes is a container's line, after the kubernetes filter.
func Kubernetes(n int) []byte { return inPod(n/sourceRun, n) }

// OnNode is Kubernetes for one of a node's containers.
func OnNode(container int) Sample { return func(n int) []byte { return inPod(container, n) } }

func inPod(container, n int) []byte {
	pod := diceFor(-1 - container)
	app := pod.pick("checkout", "search", "billing", "gateway")
	return event(n, Map(),
		Str("stream"), Str("stdout"), Str("_p"), Str("F"), Str("log"), Str(Text(n)),
		Str("kubernetes"), Map(
			Str("pod_name"), Str(app+"-"+pod.hex(9)+"-"+pod.hex(5)),
			Str("namespace_name"), Str("shop"),
			Str("pod_id"), Str(pod.hex(32)),
			Str("labels"), Map(Str("app"), Str(app), Str("pod-template-hash"), Str(pod.hex(9))),
			Str("host"), Str("node-"+pod.hex(4)),
			Str("container_name"), Str(app),
			Str("docker_id"), Str(pod.hex(64)),
			Str("container_image"), Str("example.com/shop/"+app+":1.8.2"),
		))
}

// Structured is a parsed JSON log, with floats, escapes and text beyond ASCII.
func Structured(n int) []byte {
	d := diceFor(n)
	return event(n, Map(),
		Str("level"), Str(d.pick("info", "info", "warn", "error")),
		Str("log"), Str(d.pick("order \"paid\"\tin full", "Zahlung für Müller geprüft", "注文を受け付けました", "retry:\n\tat C:\\app\\pay.go", "café ☕ shipped")),
		Str("request_id"), Str(d.hex(16)),
		Str("duration"), msgp.AppendFloat64(nil, d.ExpFloat64()*40),
		Str("amount"), msgp.AppendFloat64(nil, math.Round(d.Float64()*50_000)/100),
		Str("cached"), msgp.AppendBool(nil, d.IntN(3) == 0),
		Str("http"), Map(Str("method"), Str(d.pick("GET", "POST")), Str("status"), Int(200+100*d.IntN(4))),
		Str("items"), Array(Int(d.IntN(1000)), Int(d.IntN(1000))))
}

// FireLens is a container's line, as ECS hands it over.
func FireLens(n int) []byte {
	task := diceFor(-1 - n/sourceRun)
	return event(n, Map(),
		Str("log"), Str(Text(n)), Str("source"), Str("stdout"),
		Str("container_id"), Str(task.hex(32)), Str("container_name"), Str("/checkout"),
		Str("ecs_cluster"), Str("arn:aws:ecs:eu-west-1:111122223333:cluster/shop"),
		Str("ecs_task_arn"), Str("arn:aws:ecs:eu-west-1:111122223333:task/shop/"+task.hex(32)),
		Str("ecs_task_definition"), Str("checkout:42"))
}

// OTLP is a log as the opentelemetry input stores it. It needs InGroup around it.
func OTLP(n int) []byte {
	d := diceFor(-n)
	metadata := Map(Str("otlp"), Map(
		Str("severity_number"), Int(9), Str("severity_text"), Str("INFO"),
		Str("attributes"), Map(Str("thread.name"), Str(d.pick("main", "pool-1", "pool-2"))),
		Str("trace_id"), msgp.AppendBytes(nil, []byte(d.hex(16))), Str("span_id"), msgp.AppendBytes(nil, []byte(d.hex(8)))))
	return event(n, metadata, Str("log"), Str(Text(n)))
}

// InGroup puts records between the markers of an OpenTelemetry group, whose header is given as JSON.
func InGroup(header string, chunk []byte) []byte {
	start := EventAt(Time(math.MaxUint32, 0), JSON(`{"schema":"otlp","resource_id":0,"scope_id":0}`), JSON(header))
	return append(append(start, chunk...), EventAt(Time(math.MaxUint32-1, 0), Map(), Map())...)
}
