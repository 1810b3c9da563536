package entry

import "github.com/tinylib/msgp/msgp"

// resourceTags are the resource attributes that Datadog's OTLP mapping makes tags of.
var resourceTags = map[string]string{
	"deployment.environment":      "env",
	"deployment.environment.name": "env",
	"service.name":                "service",
	"service.version":             "version",
	"container.id":                "container_id",
	"container.name":              "container_name",
	"container.image.name":        "image_name",
	"container.image.tag":         "image_tag",
	"container.runtime":           "runtime",
	"cloud.provider":              "cloud_provider",
	"cloud.region":                "region",
	"cloud.availability_zone":     "zone",
	"aws.ecs.task.family":         "task_family",
	"aws.ecs.task.arn":            "task_arn",
	"aws.ecs.task.revision":       "task_version",
	"aws.ecs.cluster.arn":         "ecs_cluster_name",
	"aws.ecs.container.arn":       "ecs_container_name",
	"k8s.cluster.name":            "kube_cluster_name",
	"k8s.namespace.name":          "kube_namespace",
	"k8s.deployment.name":         "kube_deployment",
	"k8s.replicaset.name":         "kube_replica_set",
	"k8s.statefulset.name":        "kube_stateful_set",
	"k8s.daemonset.name":          "kube_daemon_set",
	"k8s.job.name":                "kube_job",
	"k8s.cronjob.name":            "kube_cronjob",
	"k8s.pod.name":                "pod_name",
	"k8s.container.name":          "kube_container_name",
}

func (o *otlpReader) leaveGroup() {
	o.inGroup, o.group = false, o.group[:0]
	o.tags.reset()
}

// enterGroup reads the body of a start marker, which is known to be whole.
func (o *otlpReader) enterGroup(body packed) {
	o.inGroup = true
	resource, scope := body.member("resource").member("attributes"), body.member("scope")
	for name, value := range resource.members() {
		text := name.text()
		if string(text) == "service" || string(text) == "hostname" {
			// Datadog would take these for the log's own.
			o.scratch = append(append(o.scratch[:0], "otel."...), text...)
			o.group = msgp.AppendStringFromBytes(o.group, o.scratch)
		} else {
			o.group.addPacked(name)
		}
		o.group.addPacked(value)
		if tag, found := resourceTags[string(text)]; found {
			o.scratch = o.tags.json.appendText(o.scratch[:0], value)
			o.tags.addPair(tag, o.scratch)
		}
	}
	for name, value := range scope.member("attributes").members() {
		o.group.addPacked(name)
		o.group.addPacked(value)
	}
	o.group.addText("otel.scope.name", scope.member("name").text())
	o.group.addText("otel.scope.version", scope.member("version").text())
	o.group.addText("service", resource.member("service.name").text())
	switch host := o.hostname(resource); string(host) {
	case "localhost", "localhost.localdomain", "localhost6.localdomain6", "ip6-localhost", "127.0.0.1", "0.0.0.0":
	default:
		o.group.addText("hostname", host)
	}
}

func (m *packedMembers) addPacked(value packed) {
	rest, _ := value.skip()
	*m = append(*m, value[:len(value)-len(rest)]...)
}

// hostname follows the order of Datadog's mapping, less its rules for single clouds.
func (o *otlpReader) hostname(resource packed) []byte {
	for _, name := range [...]string{"host", "datadog.host.name", "k8s.node.name", "host.id", "host.name"} {
		host := resource.member(name).text()
		if len(host) == 0 {
			continue
		}
		if name == "k8s.node.name" {
			if cluster := resource.member("k8s.cluster.name").text(); len(cluster) > 0 {
				o.scratch = append(append(append(o.scratch[:0], host...), '-'), cluster...)
				return o.scratch
			}
		}
		return host
	}
	return nil
}
