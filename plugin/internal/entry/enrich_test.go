package entry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	rec "datadoglogs/test/records"
)

// attributeOf returns a top-level string of the entry made from one JSON record.
func attributeOf(t *testing.T, o Options, body, name string) string {
	t.Helper()
	entries, err := readAll(encoderOf(o), rec.Events(body))
	if err != nil {
		t.Fatal(err)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(entries[0]), &members); err != nil {
		t.Fatal(err)
	}
	text := "(absent)"
	if value, found := members[name]; found {
		if err := json.Unmarshal(value, &text); err != nil {
			t.Fatal(err)
		}
	}
	return text
}

func TestAccessors(t *testing.T) {
	const body = `{"app":"shop","env":"prod","empty":"","none":null,"port":80,"log":"text","k8s.pod":"p",
		"kubernetes":{"labels":{"app":"cart","a.b/c":"dotted","it's":"quoted"}},"list":[["x","y"]],"odd":"a\"\n"}`
	for text, want := range map[string]string{
		"plain":                           "plain",
		"$app":                            "shop",
		"$app-$env":                       "shop-prod",
		"$app.example/$port":              "shop.example/80",
		"$log":                            "text",
		"$odd":                            "a\"\n",
		"$kubernetes['labels']['app']":    "cart",
		`$kubernetes["labels"][ 'app' ]`:  "cart",
		"$kubernetes['labels']['a.b/c']":  "dotted",
		"$kubernetes['labels']['it''s']":  "quoted",
		"$['k8s.pod']":                    "p",
		"$list[0][1]":                     "y",
		"$TAG":                            "app.shop.web",
		"$TAG[1]-$TAG[2]":                 "shop-web",
		"$TAG-x":                          "app.shop.web-x",
		"5$ $5 $$app $":                   "5$ $5 $app $",
		"$missing || $empty||$app || x":   "shop",
		"$missing || a-$none || unknown":  "unknown",
		`$missing || 'shop'`:              "shop",
		`$missing || "a b" || c`:          "a b",
		`"$app" || "x"`:                   "shop",
		`"$missing" || "x"`:               "x",
		"a|b || c":                        "a|b",
		"$missing ||":                     "(absent)",
		"$kubernetes['a||b'] || $env":     "prod",
		"$TAG[3]":                         "(absent)",
		"$missing":                        "(absent)",
		"svc-$empty":                      "(absent)",
		"$kubernetes.labels.app":          "(absent)",
		"$none":                           "(absent)",
		"$app['x']":                       "(absent)",
		"$list[1]":                        "(absent)",
		"$kubernetes['labels']['absent']": "(absent)",
	} {
		if got := attributeOf(t, options(withService(text)), body, "service"); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestBrokenAccessorsAreRefused(t *testing.T) {
	for _, text := range []string{"$a[b]", "$a['b'", "$a[", "$TAG['a']", "$TAG[1][2]", "$[0]", "$[", "$a[-1]"} {
		if _, err := ParseTemplate(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestTags(t *testing.T) {
	for _, c := range []struct{ configured, body, want string }{
		{"", `{}`, "(absent)"},
		{"", `{"ddtags":""}`, "(absent)"},
		{"a:1, b:2 ,,a:1,", `{}`, "a:1,b:2"},
		{"a:1,b:2", `{"ddtags":"c:3, a:1"}`, "c:3,a:1,b:2"},
		{"a:1", `{"ddtags":["c:3","d:4,e",5,null]}`, "c:3,d:4,e,5,a:1"},
		{"$labels", `{"labels":"a:1,b:2"}`, "a:1,b:2"},
		{"$labels , z", `{"labels":["a:1","b:2"]}`, "a:1,b:2,z"},
		{"$labels", `{"labels":{"a":"1,2","b":2,"c":""}}`, "a:1_2,b:2"},
		{"k:$value", `{"value":"a,admin:true"}`, "k:a_admin:true"},
		{"k:$m['a,b'],x:$missing,y", `{"m":{"a,b":"v"}}`, "k:v,y"},
		{"env:prod,service:a,version:1", `{"ddtags":"env:dev,ENV:x,version:2,environment:e"}`, "env:dev,version:2,environment:e,service:a"},
		{`env:prod","team:pay`, `{}`, "env:prod,team:pay"},
		{`'a:1' "b:2", “c:3”`, `{}`, "a:1,b:2,c:3"},
		{"env:prod team:a\tapp:$a note:two words 12:30", `{"a":"x y:z"}`, "env:prod,team:a,app:x y:z,note:two words 12:30"},
		{"k:$m['a b:c'] x:1", `{"m":{"a b:c":"v"}}`, "k:v,x:1"},
		{"app:$a || $b || none env:$a || env:dev, $a || $b", `{"b":"x"}`, "app:x,env:dev,x"},
		{`"k:v" "solo"`, `{}`, "k:v,solo"},
		{"a:1, $a || b:2", `{"a":"a:1"}`, "a:1"},
		{"$json", `{"json":" {\"b\":[\"1\",2],\"a\":\"x,y\",\"c\":{}}"}`, "a:x_y,b:1,b:2"},
		{`{"a":"1", "b":"$2"} c:3`, `{}`, "a:1,b:$2,c:3"},
		{"tag:$TAG[0]", `{}`, "tag:app"},
	} {
		if got := attributeOf(t, options(withTags(c.configured)), c.body, "ddtags"); got != c.want {
			t.Errorf("%s with %s gives %q, want %q", c.configured, c.body, got, c.want)
		}
	}
}

func withProvider(provider Provider) func(*Options) {
	return func(o *Options) { o.Provider = provider }
}

func TestKubernetesProvider(t *testing.T) {
	const pod = `"kubernetes":{"pod_name":"p","namespace_name":"ns","docker_id":"id","container_name":"c","container_image":"i:1"}`
	const tags = "image_name:i:1,container_name:c,kube_namespace:ns,pod_name:p,container_id:id"
	provider, deleting := withProvider(ProviderKubernetes), func(o *Options) { o.DeleteExtracted = true }

	expect(t, options(provider, withTags("env:x")),
		rec.Events(`{`+pod+`}`, `{"ddtags":"own","docker":{"container_id":"d"}}`, `{"kubernetes":{"pod_name":null,"namespace_name":""}}`, `{"kubernetes":null}`),
		stamp+`,"ddtags":"`+tags+`,env:x",`+pod+`}`,
		stamp+`,"ddtags":"own,container_id:d,env:x","docker":{"container_id":"d"}}`,
		stamp+`,"ddtags":"env:x","kubernetes":{"pod_name":null,"namespace_name":""}}`,
		stamp+`,"ddtags":"env:x","kubernetes":null}`)

	expect(t, options(provider, deleting, withService("$kubernetes['container_name']")),
		rec.Events(`{"a":1,`+pod+`,"docker":{"container_id":"id"}}`, `{"a":1}`, `{"docker":{}}`, `{"docker":"pull failed"}`),
		stamp+`,"service":"c","ddtags":"`+tags+`","a":1}`, stamp+`,"a":1}`, stamp+`}`, stamp+`,"docker":"pull failed"}`)
}

func TestECSProvider(t *testing.T) {
	const arn = "arn:aws:ecs:eu-west-1:1:task/shop/abc"
	expect(t, options(withProvider(ProviderECS), withTags("env:x")), rec.Events(
		`{"container_id":"id","container_name":"/web","container_image":"i","ecs_cluster":"arn:aws:ecs:eu-west-1:1:cluster/shop","ecs_task_definition":"web:7","ecs_task_arn":"`+arn+`","a":1}`,
		`{"ecs_cluster":"shop","ecs_task_definition":"web","ecs_task_arn":"odd"}`,
		`{"ecs_cluster":"","ecs_task_definition":7,"ecs_task_arn":"odd"}`,
	),
		stamp+`,"ddtags":"container_id:id,container_name:web,container_image:i,cluster_name:shop,task_family:web,task_version:7,task_arn:`+arn+`,region:eu-west-1,task_id:shop/abc,env:x","a":1}`,
		stamp+`,"ddtags":"cluster_name:shop,ecs_task_definition:web,task_arn:odd,task_id:odd,env:x"}`,
		stamp+`,"ddtags":"task_arn:odd,task_id:odd,env:x","ecs_cluster":"","ecs_task_definition":7}`)
}

func otlpLog(metadata []byte, body string) []byte {
	return rec.EventAt(rec.Time(seconds, 0), rec.Map(rec.Str("otlp"), metadata), rec.JSON(body))
}

func TestOTLP(t *testing.T) {
	const nanos = `,"otel.timestamp":"1800000000000000000"`
	traceID := msgp.AppendBytes(nil, []byte("\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00"))
	first := rec.InGroup(`{"resource":{"attributes":{"service.name":"cart","host.name":"h","deployment.environment.name":"prod","service.version":"2","service":"other"}},
		"scope":{"name":"lib","attributes":{"s":1}}}`,
		otlpLog(rec.Map(rec.Str("severity_number"), rec.Int(17), rec.Str("trace_id"), traceID, rec.Str("span_id"), rec.Str("00000000000000FF"),
			rec.Str("attributes"), rec.JSON(`{"user":"u","s":2}`)), `{"log":"text"}`))
	second := rec.InGroup(`{"resource":{"attributes":{"k8s.node.name":"n","k8s.cluster.name":"c"}}}`,
		otlpLog(rec.JSON(`{"severity_text":"Notice","trace_id":"00000000000000000000000000000000"}`), `{}`))

	expect(t, options(withService("fallback")), slices.Concat(first, second, rec.Events(`{}`)),
		stamp+`,"service":"cart","hostname":"h","ddtags":"service:cart,env:prod,version:2","otel.scope.name":"lib","service.name":"cart","host.name":"h",`+
			`"deployment.environment.name":"prod","service.version":"2","otel.service":"other","user":"u","s":2,"status":"error",`+
			`"otel.severity_number":"17","otel.trace_id":"01000000000000000000000000000100","dd.trace_id":"256",`+
			`"otel.span_id":"00000000000000ff","dd.span_id":"255"`+nanos+`,"message":"text"}`,
		stamp+`,"service":"fallback","hostname":"n-c","ddtags":"kube_node:n,kube_cluster_name:c","k8s.node.name":"n","k8s.cluster.name":"c",`+
			`"status":"Notice","otel.severity_text":"Notice"`+nanos+`}`,
		stamp+`,"service":"fallback"}`)
}

// expectMembers compares some top-level values of a chunk's one entry, as text.
func expectMembers(t *testing.T, o Options, chunk []byte, want map[string]string) {
	t.Helper()
	entries, err := readAll(encoderOf(o), chunk)
	if err != nil || len(entries) != 1 {
		t.Fatalf("%d entries, error %v", len(entries), err)
	}
	members := decodeEntry(t, []byte(entries[0]))
	for name, text := range want {
		if got, found := members[name]; found != (text != "") || found && fmt.Sprint(got) != text {
			t.Errorf("%s should be %q in %s", name, text, entries[0])
		}
	}
}

func TestOTLPNamesAndTimes(t *testing.T) {
	const unknown, traceID = `{"service.name":"unknown_service:java"}`, "0102030405060708090a0b0c0d0e0f10"
	for _, c := range []struct {
		service, resource, log string
		want                   map[string]string
	}{
		{"", `{}`, `{"attributes":{"traceId":"` + traceID + `","spanId":"0102030405060708"}}`,
			map[string]string{"dd.trace_id": "651345242494996240", "dd.span_id": "72623859790382856", "traceId": traceID}},
		{"", `{}`, `{"attributes":{"trace_id":"not an id","span_id":"01020304"},"event_name":"login"}`,
			map[string]string{"dd.trace_id": "", "dd.span_id": "", "otel.event_name": "login"}},
		{"shop", `{"env":"prod","tags.datadoghq.com/version":"2"}`, `{"attributes":{"service.name":"cart","host.name":"h"}}`,
			map[string]string{"service": "cart", "hostname": "h", "ddtags": "env:prod,version:2"}},
		{"shop", unknown, `{}`, map[string]string{"service": "shop", "ddtags": ""}},
		{"", unknown, `{}`, map[string]string{"service": "unknown_service:java"}},
		{"shop", `{"service.name":"cart"}`, `{"attributes":{"service":""}}`, map[string]string{"service": "cart"}},
		{"", `{"env":"old","deployment.environment":"older","deployment.environment.name":"new"}`, `{}`, map[string]string{"ddtags": "env:new"}},
		{"", `{}`, `{"attributes":{"Msg":"short"}}`, map[string]string{"message": "short", "log": "body"}},
	} {
		chunk := rec.InGroup(`{"resource":{"attributes":`+c.resource+`}}`, otlpLog(rec.JSON(c.log), `{"log":"body"}`))
		expectMembers(t, options(withService(c.service)), chunk, c.want)
	}

	for observed, millis := range map[int]string{1_799_999_000_123_000_000: "1799999000123", 0: "1800000000000"} {
		chunk := rec.EventAt(rec.Time(0, 0), rec.Map(rec.Str("otlp"), rec.Map(rec.Str("observed_timestamp"), rec.Int(observed))), rec.Map())
		expectMembers(t, options(), chunk, map[string]string{"timestamp": millis, "timestamp_original": ""})
	}
}

func TestMessageKeyAndOwnMessage(t *testing.T) {
	expect(t, options(), rec.Events(`{"message":"","log":"raw"}`, `{"message":"own","log":"raw"}`, `{"message":null,"log":"raw"}`, `{"message":"","log":""}`),
		stamp+`,"message":"raw"}`, stamp+`,"message":"own","log":"raw"}`, stamp+`,"message":"raw"}`, stamp+`,"message":"","log":""}`)
	expect(t, options(func(o *Options) { o.MessageKey = "msg" }), rec.Events(`{"message":"inner","msg":"failed"}`, `{"message":"inner","msg":""}`),
		stamp+`,"message_original":"inner","message":"failed"}`, stamp+`,"message":"inner","msg":""}`)
}

func TestValuesThatDeclareNothing(t *testing.T) {
	o := options(withService("shop"), func(o *Options) { o.Source, o.Hostname = template("$absent"), template("node") })
	expect(t, o, rec.Events(`{"service":"","hostname":["a"],"ddsource":{}}`, `{"service":{"name":"a"},"hostname":7}`),
		stamp+`,"service":"shop","hostname":"node","hostname_original":["a"],"ddsource":{}}`,
		stamp+`,"service":"shop","service_original":{"name":"a"},"hostname":7}`)
}

func TestConfiguredStatus(t *testing.T) {
	o := options(func(o *Options) { o.Status = template("$level || $status") })
	for scale, levels := range map[string]map[string]string{
		"auto": {
			"3": "error", "0": "emerg", "50": "error", `"50"`: "error", "60": "fatal", "200": "info", "302": "info", `"404"`: "warn", "500": "error", "503": "error",
			`"WARN"`: "WARN", "null": "(absent)", "11": "(absent)", "30": "(absent)", "40": "(absent)", "400": "(absent)", "999": "(absent)",
		},
		"pino":    {"10": "trace", "20": "debug", "30": "info", "40": "warn", "50": "error", "60": "fatal"},
		"python":  {"20": "info", "40": "error"},
		"monolog": {"400": "error", "300": "warn"},
		"pri":     {"11": "error", "30": "info"},
		"windows": {"2": "error", "4": "info"},
		"http":    {"400": "warn", "3": "(absent)"},
	} {
		o.StatusScale = scale
		for level, want := range levels {
			if got := attributeOf(t, o, `{"level":`+level+`}`, "status"); got != want {
				t.Errorf("%s on the scale %s gives %q, want %q", level, scale, got, want)
			}
		}
	}
	o.StatusScale = ""
	expect(t, o, rec.Events(`{"status":404}`, `{"status":"warn"}`, `{"status":{}}`, `{"status":"","level":50}`, `{"status":"paid","level":6}`),
		stamp+`,"status":"warn","status_original":404}`, stamp+`,"status":"warn"}`, stamp+`,"status":{}}`,
		stamp+`,"status":"error","level":50}`, stamp+`,"status":"info","status_original":"paid","level":6}`)
}

func TestOTLPStatus(t *testing.T) {
	for metadata, want := range map[string]string{
		`{"severity_number":1}`:                                    "trace",
		`{"severity_number":8}`:                                    "debug",
		`{"severity_number":9}`:                                    "info",
		`{"severity_number":13}`:                                   "warn",
		`{"severity_number":24}`:                                   "fatal",
		`{"severity_number":99}`:                                   "error",
		`{"severity_text":"INFO","attributes":{"level":"warn"}}`:   "warn",
		`{"severity_text":"INFO","attributes":{"status":"alert"}}`: "alert",
	} {
		entries, _ := readAll(encoderOf(options()), otlpLog(rec.JSON(metadata), `{}`))
		if !strings.Contains(entries[0], `"status":"`+want+`"`) {
			t.Errorf("%s gives %s, want the status %s", metadata, entries[0], want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"a:$b['c'][0],$TAG[1]", "$$", "$['a''b']-$x", `$a["b"]`} {
		f.Add(seed)
	}
	chunk := rec.Events(`{"a":{"b":"c,d"},"b":{"c":[1]},"x":"y"}`)
	f.Fuzz(func(t *testing.T, text string) {
		o := options()
		o.Service, _ = ParseTemplate(text)
		o.Tags, _ = ParseTags(text)
		entries, err := readAll(encoderOf(o), chunk)
		if err != nil || len(entries) != 1 {
			t.Fatalf("%d entries, error %v", len(entries), err)
		}
		decodeEntry(t, []byte(entries[0]))
	})
}

// Up to 4.2, the input puts any 32 bits in the place of the nanoseconds.
func TestOTLPTimeSurvivesAGarbledFraction(t *testing.T) {
	for _, garbled := range []uint32{0, 700_000_000, 4_200_000_000} {
		metadata := rec.Map(rec.Str("otlp"), rec.Map(rec.Str("timestamp"), rec.Int(seconds*1e9+123e6)))
		expectMembers(t, options(), rec.EventAt(rec.Time(seconds, garbled), metadata, rec.Map()), map[string]string{"otel.timestamp": "1800000000123000000"})
	}
}
