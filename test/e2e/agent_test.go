package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"datadoglogs/test/fluentbit"
	rec "datadoglogs/test/records"
)

// A workload is one container on a node, what it logs, and what the Agent's rules make of that.
type workload struct {
	pod, container, image string
	owner                 string // kind/name
	labels, annotations   map[string]string
	stream, line          string

	service, source, status string
	tags                    string // past those of every container
	excluded                bool
}

const imageTags = "image_name:repo/app short_image:app image_tag:2 "

var sidecarLabels = map[string]string{"tags.datadoghq.com/service": "shop", "tags.datadoghq.com/proxy.service": "mesh", "tags.datadoghq.com/env": "prod"}

var workloads = []workload{
	{
		pod: "cart-7d9f8b6c5-x2k4p", image: "host:5000/shop/cart:1.2", owner: "ReplicaSet/cart-7d9f8b6c5", stream: "stderr", line: "panic: nil map",
		labels:  map[string]string{"pod-template-hash": "7d9f8b6c5", "tags.datadoghq.com/service": "basket", "tags.datadoghq.com/env": "prod", "tags.datadoghq.com/version": "9", "app.kubernetes.io/name": "cart"},
		service: "basket", source: "cart", status: "error",
		tags: "image_name:host:5000/shop/cart short_image:cart image_tag:1.2 kube_deployment:cart kube_replica_set:cart-7d9f8b6c5 service:basket env:prod version:9 kube_app_name:cart",
	},
	{
		pod: "db-0", image: "postgres@sha256:0a1b", owner: "StatefulSet/db", labels: map[string]string{"statefulset.kubernetes.io/pod-name": "db-0", "controller-revision-hash": "db-1"},
		annotations: map[string]string{"app.logs": `[{"source":"postgresql", "service":"orders", "tags":["tier:data"]}]`, "tags": `{"team": "dba"}`, "app.tags": `{"role": ["a", "b"]}`},
		service:     "orders", source: "postgresql", tags: "image_name:postgres short_image:postgres image_tag:latest kube_stateful_set:db service:orders tier:data team:dba role:a role:b",
	},
	{
		pod: "probe-x2k4p", image: "probe", owner: "DaemonSet/probe", labels: map[string]string{"controller-revision-hash": "1", "pod-template-generation": "1"},
		stream: "stderr", line: `{"level":"info","msg":"up"}`, service: "probe", source: "probe", status: "info",
		tags: "image_name:probe short_image:probe image_tag:latest kube_daemon_set:probe",
	},
	{
		pod: "report-29000000-x2k4p", owner: "Job/report-29000000", labels: map[string]string{"batch.kubernetes.io/job-name": "report-29000000"},
		line: `{"service":"own","msg":"done"}`, service: "own", source: "app", tags: imageTags + "kube_job:report-29000000 kube_cronjob:report",
	},
	{pod: "pair", labels: sidecarLabels, service: "shop", source: "app", tags: imageTags + "service:shop env:prod"},
	{
		pod: "pair", container: "proxy", image: "envoy:v1", labels: sidecarLabels, service: "mesh", source: "envoy",
		tags: "image_name:envoy short_image:envoy image_tag:v1 service:mesh env:prod",
	},
	{pod: "bare", service: "app", source: "app", tags: imageTags},
	{
		pod: "pay", line: `{"card":"4111-1111-1111-1111"}`, service: "app", source: "app", tags: imageTags,
		annotations: map[string]string{"app.logs": `[{"log_processing_rules":[{"type":"mask_sequences","name":"card","pattern":"(\\d{4}-){3}","replace_placeholder":"*"}]}]`},
	},
	{pod: "typo", annotations: map[string]string{"app.logs": `[{"source":nginx}]`}, service: "app", source: "app", tags: imageTags},
	{pod: "quiet", annotations: map[string]string{"logs_exclude": "true"}, excluded: true},
	{
		pod: "health", line: "GET /health", excluded: true,
		annotations: map[string]string{"app.logs": `[{"log_processing_rules":[{"type":"exclude_at_match","name":"probes","pattern":"/health$"}]}]`},
	},
}

func containerID(n int) string { return fmt.Sprintf("%064d", n) }

// writeNode writes each container's log, and each pod as the API server would give it.
func writeNode(t *testing.T, dir string) {
	t.Helper()
	quoted := func(members map[string]string, prefix string) []byte {
		whole := map[string]string{}
		for name, value := range members {
			whole[prefix+name] = value
		}
		text, _ := json.Marshal(whole)
		return text
	}
	statuses := map[string][]string{}
	for n, w := range workloads {
		name := cmp.Or(w.container, "app")
		statuses[w.pod] = append(statuses[w.pod], fmt.Sprintf(`{"name":%q,"image":%q,"containerID":"containerd://%s"}`, name, cmp.Or(w.image, "repo/app:2"), containerID(n)))
		owners := ""
		if kind, owner, found := strings.Cut(w.owner, "/"); found {
			owners = fmt.Sprintf(`,"ownerReferences":[{"kind":%q,"name":%q,"controller":true}]`, kind, owner)
		}
		writeFile(t, dir, "shop_"+w.pod+".meta", fmt.Appendf(nil,
			`{"metadata":{"name":%q,"namespace":"shop","labels":%s,"annotations":%s%s},"spec":{"nodeName":"node-1"},"status":{"containerStatuses":[%s]}}`,
			w.pod, quoted(w.labels, ""), quoted(w.annotations, "ad.datadoghq.com/"), owners, strings.Join(statuses[w.pod], ",")))
		line := recently.Format(time.RFC3339Nano) + " " + cmp.Or(w.stream, "stdout") + " F " + cmp.Or(w.line, "up") + "\n"
		writeFile(t, dir, w.pod+"_shop_"+name+"-"+containerID(n)+".log", []byte(line+line))
	}
}

// shown is the first of some attributes that Datadog finds, at the root or else in a JSON message.
func (o object) shown(names ...string) string {
	var inner map[string]string
	_ = json.Unmarshal([]byte(o.text("message")), &inner)
	for _, name := range names {
		if text := cmp.Or(o.text(name), inner[name]); text != "" {
			return text
		}
	}
	return ""
}

func (o object) tags() []string { return slices.Sorted(strings.SplitSeq(o.text("ddtags"), ",")) }

func TestNodeLooksAsFromTheAgent(t *testing.T) {
	needFluentBit(t)
	for _, filter := range []string{"", "Merge_Log On", "Owner_References On", "Merge_Log On\nOwner_References On"} {
		t.Run(filter, func(t *testing.T) {
			if strings.Contains(filter, "Owner") && !hostAtLeast(t, "4") {
				t.Skip("this Fluent Bit has no owner references")
			}
			server, dir := slowIntake(t), t.TempDir()
			writeNode(t, dir)
			h := start(t, fluentbit.Setup{Dir: dir, Inputs: kubernetesInput(dir) + filter, Outputs: outputTo(server, "provider agent")})
			h.awaitMetric(4, "fluentbit_datadog_logs_entries_excluded_total")
			h.awaitMetric(2, "fluentbit_datadog_logs_entries_masked_total")
			h.awaitEntries(server, 2*len(workloads)-4)
			h.stop()
			complaints := strings.Join(h.complaints(), "\n")
			if len(h.complaints()) != 2 || !strings.Contains(complaints, "annotation=ad.datadoghq.com/app.logs namespace=shop pod=typo") ||
				!strings.Contains(complaints, "sends such logs namespace=shop pod=quiet") {
				t.Error(complaints)
			}

			entries := entriesAt(t, server)
			for n, w := range workloads {
				at := slices.IndexFunc(entries, func(o object) bool { return slices.Contains(o.tags(), "container_id:"+containerID(n)) })
				if at < 0 || w.excluded {
					if at < 0 != w.excluded {
						t.Errorf("%s: excluded is %v", w.pod, at < 0)
					}
					continue
				}
				entry := entries[at]
				want := slices.Sorted(strings.FieldsSeq(fmt.Sprintf("%s kube_namespace:shop pod_name:%s kube_container_name:%s container_name:%[3]s container_id:%s kube_node:node-1",
					w.tags, w.pod, cmp.Or(w.container, "app"), containerID(n))))
				got := append(entry.tags(), entry.shown("service"), entry.shown("ddsource"), entry.shown("status", "level"), entry["kubernetes"])
				if diff := gocmp.Diff(append(want, w.service, w.source, w.status, ""), got); diff != "" || strings.Contains(fmt.Sprint(entry), "4111") {
					t.Errorf("%v (-want +got):\n%s", entry, diff)
				}
			}
		})
	}
}

func TestFireLensLooksAsFromTheAgent(t *testing.T) {
	needFluentBit(t)
	const arn = "arn:aws:ecs:eu-west-1:111122223333:task/shop/0a1b"
	server := slowIntake(t)
	// FireLens adds the task's keys with this filter.
	h := start(t, fluentbit.Setup{
		Inputs: fluentbit.ForwardInput + "[FILTER]\nName record_modifier\nMatch *\nRecord ecs_cluster arn:aws:ecs:eu-west-1:111122223333:cluster/shop\n" +
			"Record ecs_task_arn " + arn + "\nRecord ecs_task_definition web:7",
		Outputs: outputTo(server, "provider agent", "dd_source nginx", "dd_tags env:prod", "mask card email"),
	})
	h.send("front-firelens-0a1b", rec.Events(
		`{"container_id":"id","container_name":"/ecs-web-7-front-e8a1","source":"stderr","log":"failed for a@example.com"}`,
		`{"container_id":"id","container_name":"front","container_image":"repo/app:2","source":"stdout","log":"up"}`))
	h.awaitEntries(server, 2)
	h.awaitMetric(1, "fluentbit_datadog_logs_entries_masked_total")
	const task = "aws_account:111122223333 container_id:id cluster_name:shop task_name:web ecs_cluster_name:shop ecs_container_name:front env:prod region:eu-west-1 task_arn:" + arn + " task_family:web task_version:7 "
	for i, want := range []struct{ service, status, message, tags string }{
		{"front", "error", "failed for [REDACTED]", task + "container_name:ecs-web-7-front-e8a1"}, {"app", "", "up", task + imageTags + "container_name:front"},
	} {
		entry := entriesAt(t, server)[i]
		expectMembers(t, entry, map[string]string{"service": want.service, "ddsource": "nginx", "status": want.status, "message": want.message, "ecs_task_arn": ""})
		if diff := gocmp.Diff(slices.Sorted(strings.FieldsSeq(want.tags)), entry.tags()); diff != "" {
			t.Error(diff)
		}
	}
}
