package entry

import "bytes"

// A Provider is a platform whose metadata in a record becomes tags.
type Provider int

// The platforms.
const (
	NoProvider Provider = iota
	ProviderECS
	ProviderKubernetes
)

var (
	kubernetesKey = newKey("kubernetes")
	dockerKey     = newKey("docker")
	containerMaps = []key{kubernetesKey, dockerKey}
)

// A tagRule makes a tag from a member of a map.
type tagRule struct{ member, tag string }

var kubernetesTags = [...]tagRule{
	{"container_image", "image_name"},
	{"container_name", "container_name"},
	{"namespace_name", "kube_namespace"},
	{"pod_name", "pod_name"},
	{"docker_id", "container_id"},
}

func (e *Encoder) addKubernetesTags() {
	pod := e.record.watch(kubernetesKey.name)
	var values [len(kubernetesTags)][]byte
	for name, value := range pod.members() {
		text := name.text()
		for i, rule := range &kubernetesTags {
			if string(text) == rule.member {
				values[i] = value.text()
			}
		}
	}
	for i, rule := range &kubernetesTags {
		e.tags.addPair(rule.tag, values[i])
	}
	docker := e.record.watch(dockerKey.name)
	e.tags.addPair("container_id", docker.member("container_id").text())
}

// ecsFields are the keys that FireLens adds, each with the tags that replace it.
var ecsFields = map[string]func(tags *tagSet, value []byte){
	"container_id":    func(tags *tagSet, id []byte) { tags.addPair("container_id", id) },
	"container_image": func(tags *tagSet, image []byte) { tags.addPair("container_image", image) },
	"container_name": func(tags *tagSet, name []byte) {
		tags.addPair("container_name", bytes.TrimPrefix(name, []byte("/")))
	},
	"ecs_cluster": func(tags *tagSet, cluster []byte) {
		tags.addPair("cluster_name", afterOrWhole(cluster, "cluster/"))
	},
	"ecs_task_definition": func(tags *tagSet, definition []byte) {
		family, version, found := bytes.Cut(definition, []byte(":"))
		if !found {
			tags.addPair("ecs_task_definition", definition)
			return
		}
		tags.addPair("task_family", family)
		tags.addPair("task_version", version)
	},
	"ecs_task_arn": func(tags *tagSet, arn []byte) {
		tags.addPair("task_arn", arn)
		if rest, isARN := bytes.CutPrefix(arn, []byte("arn:aws:ecs:")); isARN {
			if region, _, found := bytes.Cut(rest, []byte(":")); found {
				tags.addPair("region", region)
			}
		}
		tags.addPair("task_id", afterOrWhole(arn, "task/"))
	},
}

func (e *Encoder) addECSTags() {
	for i := range e.record.fields {
		f := &e.record.fields[i]
		addTags := ecsFields[string(f.name())]
		if addTags == nil || f.shadowed {
			continue
		}
		f.watched = true
		if value := f.value.text(); len(value) > 0 {
			addTags(&e.tags, value)
			f.omitted = true
		}
	}
}

func afterOrWhole(text []byte, separator string) []byte {
	if _, after, found := bytes.Cut(text, []byte(separator)); found {
		return after
	}
	return text
}
