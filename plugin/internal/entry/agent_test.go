package entry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	rec "datadoglogs/test/records"
)

func asAgent(o *Options) { o.Provider, o.DeleteExtracted = ProviderAgent, true }

const podTags = `kube_namespace:shop,pod_name:cart-1,kube_container_name:app,container_name:app,image_name:repo/cart,short_image:cart,image_tag:2`

// podLog adds the kubernetes filter's map, with more members, to a body.
func podLog(body, more string) []byte {
	pod := `"kubernetes":{"pod_name":"cart-1","namespace_name":"shop","container_name":"app","container_image":"repo/cart:2"` + more + `}}`
	return rec.Events(strings.Replace(body[:len(body)-1]+","+pod, "{,", "{", 1))
}

// annotated takes names after ad.datadoghq.com/, and values.
func annotated(pairs ...string) string {
	annotations := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		annotations["ad.datadoghq.com/"+pair[0]] = pair[1]
	}
	text, _ := json.Marshal(annotations)
	return `,"annotations":` + string(text)
}

func rules(list string) string { return annotated("app.logs", `[{"log_processing_rules":[`+list+`]}]`) }

func TestAgentNamesAndTags(t *testing.T) {
	const labels = `,"labels":{"tags.datadoghq.com/service":"pod","tags.datadoghq.com/app.service":"own","tags.datadoghq.com/env":"prod",` +
		`"tags.datadoghq.com/other.env":"no","tags.datadoghq.com/version":"7","app.kubernetes.io/part-of":"store"}`
	configured := options(asAgent, withService("section"), withTags("env:dev,team:a"), func(o *Options) { o.Source = template("go") })
	expect(t, options(asAgent), podLog(`{"log":"a"}`, ""), stamp+`,"ddsource":"cart","service":"cart","ddtags":"`+podTags+`","message":"a"}`)
	expectMembers(t, configured, podLog(`{}`, ""), map[string]string{"service": "section", "ddsource": "go", "ddtags": podTags + ",env:dev,team:a"})
	expectMembers(t, configured, podLog(`{}`, labels), map[string]string{
		"service": "own", "ddtags": "env:prod,service:own,version:7," + podTags + ",kube_app_part_of:store,team:a",
	})
	expectMembers(t, configured, podLog(`{"ddtags":"version:8"}`, labels+annotated(
		"app.logs", `[{"type":"file","source":"no"},{"source":"nginx","service":"front","tags":["a:1"]}]`, "app.tags", `{"b":["2","3"]}`, "tags", `{"c":"4"}`, "other.tags", `{"d":"5"}`,
	)), map[string]string{"service": "front", "ddsource": "nginx", "ddtags": "version:8,service:front,a:1,env:prod,b:2,b:3,c:4," + podTags + ",kube_app_part_of:store,team:a"})
	expectMembers(t, options(withProvider(ProviderAgent)), podLog(`{}`, ""), map[string]string{
		"kubernetes": "map[container_image:repo/cart:2 container_name:app namespace_name:shop pod_name:cart-1]",
	})
	expect(t, options(asAgent), rec.Events(`{"log":"a","stream":"stderr"}`), stamp+`,"message":"a","stream":"stderr"}`)
}

func TestAgentImagesAndWorkloads(t *testing.T) {
	const digest = "@sha256:0123"
	for members, want := range map[string]string{
		`"container_image":"nginx"`:                                          "image_name:nginx,short_image:nginx,image_tag:latest",
		`"container_image":"host:5000/a/b"`:                                  "image_name:host:5000/a/b,short_image:b,image_tag:latest",
		`"container_image":"host:5000/b:1` + digest + `"`:                    "image_name:host:5000/b,short_image:b,image_tag:1",
		`"container_image":"sha256:01","container_hash":"a/b` + digest + `"`: "image_name:a/b,short_image:b,image_tag:latest",
		`"container_image":"sha256:01"`:                                      "",

		`"ownerReferences":[{"kind":"ReplicaSet","name":"a-b-7d9f8"}]`:             "kube_deployment:a-b,kube_replica_set:a-b-7d9f8",
		`"ownerReferences":[{"kind":"ReplicaSet","name":"a-blue"}]`:                "kube_replica_set:a-blue",
		`"ownerReferences":[{"kind":"Job","name":"a-29000000"}]`:                   "kube_cronjob:a,kube_job:a-29000000",
		`"ownerReferences":[{"kind":"Job","name":"a-v2"}]`:                         "kube_job:a-v2",
		`"ownerReferences":[{"kind":"Node","name":"n"}],"labels":{"job-name":"a"}`: "",

		`"pod_name":"a-7d9f8-x2k4p","labels":{"pod-template-hash":"7d9f8"}`:                             "pod_name:a-7d9f8-x2k4p,kube_deployment:a,kube_replica_set:a-7d9f8",
		`"pod_name":"a-7d9f8-x2k4p","labels":{"rollouts-pod-template-hash":"7d9f8"}`:                    "pod_name:a-7d9f8-x2k4p,kube_deployment:a,kube_argo_rollout:a,kube_replica_set:a-7d9f8",
		`"pod_name":"a-7d9fx2k4p","labels":{"pod-template-hash":"7d9f8"}`:                               "pod_name:a-7d9fx2k4p",
		`"pod_name":"a-7d9f8-x2k4p"`:                                                                    "pod_name:a-7d9f8-x2k4p",
		`"pod_name":"db-0","labels":{"statefulset.kubernetes.io/pod-name":"db-0"}`:                      "pod_name:db-0,kube_stateful_set:db",
		`"pod_name":"fb-x2k4p","labels":{"controller-revision-hash":"1","pod-template-generation":"1"}`: "pod_name:fb-x2k4p,kube_daemon_set:fb",
	} {
		expectMembers(t, options(asAgent), rec.Events(`{"kubernetes":{`+members+`}}`), map[string]string{"ddtags": want})
	}
}

func TestAGuessNeverHidesWhatTheApplicationSays(t *testing.T) {
	for body, want := range map[string][2]string{
		`"log":"panic"`:                                           {"error", "cart"},
		`"log":"x","stream":"stdout"`:                             {"", "cart"},
		`"level":"info","service":"own"`:                          {"", "own"},
		`"severity":30,"syslog.appname":"own"`:                    {"", "own"},
		`"dd":{"service":"own"}`:                                  {"error", "own"},
		`"dd.service":"own"`:                                      {"error", "own"},
		`"syslog":{"appname":"own"}`:                              {"error", "own"},
		`"log":"{\"dd\": {\"service\": \"own\"}}"`:                {"error", "own"},
		`"log":"{\"service\":\"x\", broken}"`:                     {"error", "cart"},
		`"status":"","service":""`:                                {"error", "cart"},
		`"log":" {\"level\": \"info\", \"service\": \"a\"}\n"`:    {"", ""},
		`"log":"{\"a\":{\"level\":1},\"b\":\"\\\"service\\\"\"}"`: {"error", "cart"},
		`"log":"{\"level\":null,\"service\":{}}"`:                 {"error", "cart"},
		`"log":"{\"level\":\"info\",\"service\":\"cut"`:           {"error", "cart"},
	} {
		if !strings.Contains(body, "stream") {
			body = `"stream":"stderr",` + body
		}
		expectMembers(t, options(asAgent), podLog(`{`+body+`}`, ""), map[string]string{"status": want[0], "service": want[1]})
	}
}

func TestAgentOnECS(t *testing.T) {
	const arn = "arn:aws-cn:ecs:cn-north-1:111122223333:task/shop/abc"
	expect(t, options(asAgent), rec.Events(`{"source":"stderr","container_id":"id","container_name":"/ecs-web-7-front-end-e8a1","ecs_cluster":"shop",`+
		`"ecs_task_arn":"`+arn+`","ecs_task_definition":"web:7"}`),
		stamp+`,"ddsource":"front-end","service":"front-end","ddtags":"container_id:id,container_name:ecs-web-7-front-end-e8a1,ecs_container_name:front-end,`+
			`ecs_cluster_name:shop,cluster_name:shop,task_family:web,task_name:web,task_version:7,task_arn:`+arn+`,region:cn-north-1,aws_account:111122223333","status":"error","source":"stderr"}`)
}

func TestExclusion(t *testing.T) {
	for more, excluded := range map[string]bool{
		annotated("exclude", "true"): true, annotated("logs_exclude", "True"): true, annotated("app.exclude", "1"): true,
		annotated("app.logs_exclude", "true"): true, annotated("other.exclude", "true"): false, annotated("metrics_exclude", "true"): false,
		annotated("logs_exclude", "false"):                             false,
		rules(`{"type":"exclude_at_match","pattern":"^GET /health$"}`): true, rules(`{"type":"exclude_at_match","pattern":"POST"}`): false,
		rules(`{"type":"include_at_match","pattern":"health"}`): false, rules(`{"type":"include_at_match","pattern":"cart"}`): true,
		rules(`{"type":"mask_sequences","pattern":"GET","replace_placeholder":"x"},{"type":"exclude_at_match","pattern":"GET"}`): false,
	} {
		n := &notes{}
		entries, _ := readAll(NewEncoder(options(asAgent), n), slices.Concat(podLog(`{"log":"GET /health\n"}`, more), podLog(`{}`, "")))
		if (len(entries) == 1) != excluded || n.Excluded != 2-len(entries) {
			t.Errorf("%s: %d entries, %+v", more, len(entries), n)
		}
	}
}

func TestContainersAreWorkedOutOnceInABoundedCache(t *testing.T) {
	n := &notes{}
	encoder, steady := NewEncoder(options(asAgent), n), podLog(`{}`, annotated("exclude", "perhaps"))
	for i := range 30_000 {
		drain(encoder, podLog(`{}`, fmt.Sprintf(`,"docker_id":"%d"`, i)))
		if i%500 == 0 {
			drain(encoder, steady)
		}
	}
	if held := len(encoder.stage.containers.newer) + len(encoder.stage.containers.older); held > 16_000 || len(n.notices) != 1 {
		t.Errorf("%d containers are held, and the steady one was worked out %d times", held, len(n.notices))
	}
}

// The runtime's fields come first, then those merged from the line, the filter's map, and what later filters add.
func mergedLog(line, merged, more string) []byte {
	if line != "" {
		text, _ := json.Marshal(line)
		merged = `"log":` + string(text) + "," + merged
	}
	return rec.Events(`{"time":"t","stream":"stderr","_p":"F",` + merged + `,"kubernetes":{"container_name":"app"` + more + `},"cluster":"eu"}`)
}

func maskRule(pattern, placeholder string) string {
	text, _ := json.Marshal(map[string]string{"type": "mask_sequences", "pattern": pattern, "replace_placeholder": placeholder})
	return string(text)
}

func TestWhatIsMaskedInALineIsMaskedInTheFieldsParsedFromIt(t *testing.T) {
	const merged = `"lvl":"warn","team":"pay","password":"hun<er2"`
	for _, c := range []struct{ line, merged, pattern string }{
		{`lvl=warn team=pay password=hun<er2`, merged, `password=(\S+)`},
		{`warn pay logs in with hun<er2`, merged, `with (\S+)`},
		{`{"lvl":"warn","team":"pay","password":"hun\u003cer2"}`, merged, `"password":"([^"]*)"`},
		{`{"log":"login",` + merged + `}`, `"log":"login",` + merged, `"password":"([^"]*)"`},
		{`{"lvl":"warn","team":"pay","a":{"pin":[28520]}}`, `"lvl":"warn","team":"pay","a":{"pin":[28520]}`, `"pin":\[(\d+)`},
		{`{"lvl":"warn","team":"pay","password":"er2\ud83d\ude00"}`, `"lvl":"warn","team":"pay","password":"er2😀"`, `"password":"([^"]*)"`},
		{`lvl=warn team=pay password="h\x41er2"`, `"lvl":"warn","team":"pay","password":"hAer2"`, `password=(\S+)`},
		{`lvl=warn team=pay password=hun\ner2`, `"lvl":"warn","team":"pay","password":"hun\\ner2"`, `password=(\S+)`},
		{`{"lvl":"warn","team":"pay","pin":-28520.50}`, `"lvl":"warn","team":"pay","pin":-28520.5`, `"pin":([-\d.]+)`},
		{`{"lvl":"warn","team":"pay","stream":"hun<er2"}`, `"lvl":"warn","team":"pay","stream":"hun<er2"`, `hun.er2`},
	} {
		o := options(asAgent, withTags("team:$team,cluster:$cluster"), func(o *Options) { o.Status = template("$lvl") })
		check := func(chunk []byte) {
			t.Helper()
			n := &notes{}
			entries, _ := readAll(NewEncoder(o, n), slices.Repeat(chunk, 2))
			if members := decodeEntry(t, []byte(entries[1])); strings.Contains(entries[1], "er2") || strings.Contains(entries[1], "28520") || entries[0] != entries[1] ||
				members["status"] != "warn" || members["ddtags"] != "kube_container_name:app,container_name:app,team:pay,cluster:eu" || members["time"] != "t" || n.Masked != 2 {
				t.Errorf("%s on %s: %s, %+v", c.pattern, c.line, entries[1], n.Tally)
			}
		}
		entries, _ := readAll(encoderOf(o), mergedLog(c.line, c.merged, rules(maskRule(c.pattern, "[X]"))))
		if strings.Contains(entries[0], "er2") || strings.Contains(entries[0], "28520") || !strings.Contains(entries[0], "[X]") || !strings.Contains(entries[0], "cluster:eu") {
			t.Errorf("the pod's %s on %s: %s", c.pattern, c.line, entries[0])
		}
		o.Masks = patterns(c.pattern)
		check(mergedLog(c.line, c.merged, ""))
	}
	expectMembers(t, options(func(o *Options) { o.Masks = allMasks() }), rec.Events(`{"log":"to bob@shop.com","service":"shop","n":1}`), map[string]string{"service": "shop", "n": "1"})
}

func TestMaskedLineLeavesItsOtherFieldsAlone(t *testing.T) {
	others := `"retries":1,"took":1.5,"items":[` + strings.Repeat(`{"id":0,"sku":"a"},`, 20_000) + `0]`
	line, _ := json.Marshal(`{"msg":"password=1",` + strings.Replace(others, "1.5", "1.50", 1) + `}`)
	o := options(func(o *Options) { o.Masks = patterns(`password=(?P<secret>\S+)`) })
	entries, _ := readAll(encoderOf(o), rec.Events(`{"log":`+string(line)+`,"msg":"password=1",`+others+`}`))
	if !strings.HasSuffix(entries[0], `"msg":"password=[REDACTED]",`+others+`}`) {
		t.Errorf("%.200s", entries[0][len(entries[0])-200:])
	}
}

func TestTracersEnvAndVersionAreTheLastSources(t *testing.T) {
	const tracer = `"dd":{"env":"prod","version":7,"trace_id":"1"}`
	expectMembers(t, options(withTags("env:dev")), rec.Events(`{`+tracer+`}`), map[string]string{"ddtags": "env:dev,version:7"})
	expectMembers(t, options(asAgent), podLog(`{"log":"{\"dd.env\":\"prod\"}"}`, ""), map[string]string{"ddtags": podTags + ",env:prod"})
}

func TestRuntimesBookkeepingAndBlankLinesAreNotSent(t *testing.T) {
	expect(t, options(asAgent), slices.Concat(
		podLog(`{"time":"2027-01-15T08:00:00.000000000Z","stream":"stdout","_p":"F","log":"a\n","kubernetes_namespace":{"name":"shop"}}`, ""),
		podLog(`{"log":""}`, ""), podLog(`{"log":" \n"}`, ""), podLog(`{"log":"b","time":"noon"}`, "")),
		stamp+`,"ddsource":"cart","service":"cart","ddtags":"`+podTags+`","stream":"stdout","message":"a"}`,
		stamp+`,"ddsource":"cart","service":"cart","ddtags":"`+podTags+`","message":"b","time":"noon"}`)
}

func TestECSNamesFromTheTagAndTheInstance(t *testing.T) {
	chunk := rec.Events(`{"container_name":"/ecs-web-7-myapp-e8a1","ecs_task_definition":"web:7","ec2_instance_id":"i-1","log":"a"}`)
	entries, _ := readSource(encoderOf(options(asAgent)).Chunk(chunk, "my_app-firelens-0a1b"))
	if members := decodeEntry(t, []byte(entries[0])); members["service"] != "my_app" || members["hostname"] != "i-1" {
		t.Error(entries)
	}
	expectMembers(t, options(asAgent, func(o *Options) { o.Hostname = template("own") }), chunk, map[string]string{"hostname": "own"})
}

func TestHistoryIsSkipped(t *testing.T) {
	const day = 24 * 3600
	aged := func(age int) []byte {
		return rec.Array(rec.Int(seconds-age), rec.JSON(`{"log":"ERROR old","kubernetes":{"container_name":"app"}}`))
	}
	firstStart := func(o *Options) { o.FirstStart = func() time.Time { return time.Unix(seconds-2*day, 0) } }
	chunk := slices.Concat(aged(10*day), aged(day), aged(3600))
	for name, c := range map[string]struct {
		options          Options
		skipped, redated int
	}{
		"a first start":  {options(asAgent), 2, 0},
		"a later start":  {options(asAgent, firstStart), 1, 1},
		"late_logs keep": {options(asAgent, keepingLate), 0, 0},
		"no provider":    {options(), 0, 2},
	} {
		n := &notes{}
		if sent := drain(NewEncoder(c.options, n), chunk); sent != 3-c.skipped || n.Skipped != c.skipped || n.Redated != c.redated {
			t.Errorf("%s: %d sent, %+v", name, sent, n.Tally)
		}
	}
}
