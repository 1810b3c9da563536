package platform

import (
	"bytes"

	"datadoglogs/plugin/internal/entry/packed"
)

// These are the tags of other log shippers. The Agent's are in pod.go and task.go.

var fluentdTags = [...]struct{ member, tag string }{
	{"container_image", "image_name"},
	{"container_name", "container_name"},
	{"namespace_name", "kube_namespace"},
	{"pod_name", "pod_name"},
	{"docker_id", "container_id"},
}

// AddKubernetes adds the tags that Datadog's plugin for Fluentd makes of the two maps.
func (t *Tags) AddKubernetes(kubernetes, docker packed.Value) {
	var values [len(fluentdTags)][]byte
	for name, value := range kubernetes.Members() {
		text := name.Text()
		for i, rule := range &fluentdTags {
			if string(text) == rule.member {
				values[i] = value.Text()
			}
		}
	}
	for i, rule := range &fluentdTags {
		t.Add(rule.tag, values[i])
	}
	t.Add("container_id", docker.Member("container_id").Text())
}

// FireLensKeys are those that FireLens adds, each with the tags that the built-in output replaces it by.
var FireLensKeys = map[string]func(t *Tags, value []byte){
	"container_id":    func(t *Tags, id []byte) { t.Add("container_id", id) },
	"container_image": func(t *Tags, image []byte) { t.Add("container_image", image) },
	"container_name":  func(t *Tags, name []byte) { t.Add("container_name", bytes.TrimPrefix(name, []byte("/"))) },
	"ecs_cluster":     func(t *Tags, cluster []byte) { t.Add("cluster_name", afterOrWhole(cluster, "cluster/")) },
	"ecs_task_definition": func(t *Tags, definition []byte) {
		family, version, found := bytes.Cut(definition, []byte(":"))
		if !found {
			t.Add("ecs_task_definition", definition)
			return
		}
		t.Add("task_family", family)
		t.Add("task_version", version)
	},
	"ecs_task_arn": func(t *Tags, arn []byte) {
		region, _ := placeOf(arn)
		t.Add("task_arn", arn)
		t.Add("region", region)
		t.Add("task_id", afterOrWhole(arn, "task/"))
	},
}

func afterOrWhole(text []byte, separator string) []byte {
	if _, after, found := bytes.Cut(text, []byte(separator)); found {
		return after
	}
	return text
}

// placeOf reads arn:<partition>:ecs:<region>:<account>:<resource>.
func placeOf(arn []byte) (region, account []byte) {
	_, rest, isARN := bytes.Cut(arn, []byte(":ecs:"))
	region, rest, _ = bytes.Cut(rest, []byte(":"))
	if account, _, found := bytes.Cut(rest, []byte(":")); isARN && found {
		return region, account
	}
	return nil, nil
}
