package entry

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	rec "datadoglogs/test/records"
)

// attributeOf returns a top-level string of the entry made from one JSON record.
func attributeOf(t *testing.T, o Options, body, name string) string {
	t.Helper()
	entries, err := readAll(NewEncoder(o), rec.Events(body))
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
	return rec.EventAt(rec.Time(rec.Seconds, 0), rec.Map(rec.Str("otlp"), metadata), rec.JSON(body))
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
		stamp+`,"ddtags":"service:cart,env:prod,version:2","service.name":"cart","host.name":"h","deployment.environment.name":"prod",`+
			`"service.version":"2","otel.service":"other","otel.scope.name":"lib","service":"cart","hostname":"h","user":"u","s":2,"status":"error",`+
			`"otel.severity_number":"17","otel.trace_id":"01000000000000000000000000000100","dd.trace_id":"256",`+
			`"otel.span_id":"00000000000000ff","dd.span_id":"255"`+nanos+`,"message":"text"}`,
		stamp+`,"service":"fallback","ddtags":"kube_cluster_name:c","k8s.node.name":"n","k8s.cluster.name":"c","hostname":"n-c",`+
			`"status":"Notice","otel.severity_text":"Notice"`+nanos+`}`,
		stamp+`,"service":"fallback"}`)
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
		entries, _ := readAll(NewEncoder(options()), otlpLog(rec.JSON(metadata), `{}`))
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
		entries, err := readAll(NewEncoder(o), chunk)
		if err != nil || len(entries) != 1 {
			t.Fatalf("%d entries, error %v", len(entries), err)
		}
		decodeEntry(t, []byte(entries[0]))
	})
}
