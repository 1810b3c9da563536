package platform

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/reserved"
)

// resourceTags are the resource attributes that Datadog's OTLP mapping makes tags of.
var resourceTags = map[string]string{
	"container.id":            "container_id",
	"container.name":          "container_name",
	"container.image.name":    "image_name",
	"container.image.tag":     "image_tag",
	"container.runtime":       "runtime",
	"cloud.provider":          "cloud_provider",
	"cloud.region":            "region",
	"cloud.availability_zone": "zone",
	"aws.ecs.task.family":     "task_family",
	"aws.ecs.task.arn":        "task_arn",
	"aws.ecs.task.revision":   "task_version",
	"aws.ecs.cluster.arn":     "ecs_cluster_name",
	"aws.ecs.container.arn":   "ecs_container_name",
	"k8s.cluster.name":        "kube_cluster_name",
	"k8s.namespace.name":      "kube_namespace",
	"k8s.deployment.name":     "kube_deployment",
	"k8s.replicaset.name":     "kube_replica_set",
	"k8s.statefulset.name":    "kube_stateful_set",
	"k8s.daemonset.name":      "kube_daemon_set",
	"k8s.job.name":            "kube_job",
	"k8s.cronjob.name":        "kube_cronjob",
	"k8s.pod.name":            "pod_name",
	"k8s.container.name":      "kube_container_name",
	"k8s.node.name":           "kube_node",
}

// ownNameTags are the resource attributes that become tags under their own names.
const ownNameTags = `service.namespace service.instance.id os.type
	architecture availability-zone chronos_job chronos_job_owner cluster_name container_id container_name
	dd_remote_config_id dd_remote_config_rev display_container_name docker_image ecs_cluster_name ecs_container_name
	eks_fargate_node env git.commit.sha git.repository_url image_id image_name image_tag kube_container_name kube_cronjob
	kube_daemon_set kube_deployment kube_job kube_namespace kube_ownerref_kind kube_ownerref_name kube_priority_class
	kube_qos kube_replica_set kube_replication_controller kube_service kube_stateful_set language marathon_app mesos_task
	nomad_dc nomad_group nomad_job nomad_namespace nomad_task oshift_deployment oshift_deployment_config os_name os_version
	persistentvolumeclaim pod_name pod_phase rancher_container rancher_service rancher_stack region service short_image
	swarm_namespace swarm_service task_name task_family task_version task_arn version`

func init() {
	for name := range strings.FieldsSeq(ownNameTags) {
		resourceTags[name] = name
	}
	for _, label := range appLabels {
		resourceTags["app.kubernetes.io/"+label], resourceTags[appTag(label)] = appTag(label), appTag(label)
	}
	for _, tag := range reserved.SingleTags {
		resourceTags[labelPrefix+tag] = tag
	}
}

// LeaveGroup forgets the resource and the scope.
func (o *OTLP) LeaveGroup() {
	o.InGroup = false
	o.Group = o.Group[:0]
	o.Origin = Origin{Tags: o.Origin.Tags[:0]}
}

// EnterGroup reads the body of a start marker, which must be whole, and stay put until LeaveGroup.
func (o *OTLP) EnterGroup(body packed.Value) {
	o.InGroup = true
	resource, scope := body.Member("resource").Member("attributes"), body.Member("scope")
	o.Origin.Service = Service(resource.Member)
	o.Origin.Hostname.Declared = Hostname(resource.Member)
	o.addResourceTags(resource)

	o.Group.addText("otel.scope.name", scope.Member("name").Text())
	o.Group.addText("otel.scope.version", scope.Member("version").Text())
	for name, value := range resource.Members() {
		if text := name.Text(); string(text) == "service" || string(text) == "hostname" {
			// Datadog would take these for the log's own.
			o.scratch = append(append(o.scratch[:0], "otel."...), text...)
			o.Group = msgp.AppendStringFromBytes(o.Group, o.scratch)
		} else {
			o.Group = append(o.Group, name.Alone()...)
		}
		o.Group = append(o.Group, value.Alone()...)
	}
	for name, value := range scope.Member("attributes").Members() {
		o.Group = append(append(o.Group, name.Alone()...), value.Alone()...)
	}
}

// addResourceTags begins with OpenTelemetry's own names, as the first env, service and version win.
func (o *OTLP) addResourceTags(resource packed.Value) {
	tags, text := &o.Origin.Tags, Lookup(resource.Member).text
	tags.Add("service", o.Origin.Service.Declared)
	tags.Add("env", firstOf(text("deployment.environment.name"), text("deployment.environment")))
	tags.Add("version", text("service.version"))
	for key, value := range resource.Members() {
		name := key.Text()
		if tag, found := resourceTags[string(name)]; found {
			tags.Add(tag, value.Text())
		} else if tag, found := bytes.CutPrefix(name, []byte("datadog.container.tag.")); found && len(tag) > 0 {
			tags.Add(string(tag), value.Text())
		} else if string(name) == "container.image.tags" {
			tags.Add("image_tag", firstOf(value.Element(0).Text(), value.Text()))
		}
	}
	for _, name := range [...]string{"process.executable.name", "process.executable.path", "process.command", "process.command_line"} {
		if program := text(name); len(program) > 0 {
			tags.Add(name, program)
			break
		}
	}
}

func (value Lookup) text(name string) []byte { return value(name).Text() }

// Service reads OpenTelemetry's attributes. An SDK that was given no name makes one up.
func Service(value Lookup) Name {
	name := value.text("service.name")
	if bytes.HasPrefix(name, []byte("unknown_service")) {
		return Name{Guessed: name}
	}
	return Name{Declared: name}
}

// Hostname reads OpenTelemetry's attributes, and gives the name that the Datadog Agent has for that machine.
func Hostname(value Lookup) []byte {
	host := firstOf(value.text("host"), value.text("datadog.host.name"))
	if host == nil {
		host = machineName(value)
	}
	switch string(host) {
	case "localhost", "localhost.localdomain", "localhost6.localdomain6", "ip6-localhost", "127.0.0.1", "0.0.0.0":
		return nil
	}
	return host
}

func machineName(value Lookup) []byte {
	switch string(value.text("cloud.platform")) {
	case "gcp_cloud_run", "gcp_cloud_functions", "azure_functions", "azure.functions", "azure_app_service", "azure.app_service",
		"azure_container_apps", "azure.container_apps":
		return nil
	}
	id, name := value.text("host.id"), value.text("host.name")
	switch cloud, node := string(value.text("cloud.provider")), value.text("k8s.node.name"); {
	case string(value.text("aws.ecs.launchtype")) == "fargate":
		return nil
	case cloud == "aws":
		return id
	case cloud == "gcp":
		if bytes.Count(name, []byte(".")) >= 3 {
			name, _, _ = bytes.Cut(name, []byte("."))
		}
		if project := value.text("cloud.account.id"); len(name) > 0 && len(project) > 0 {
			return slices.Concat(name, []byte("."), project)
		}
		return nil
	case cloud != "azure" && len(node) > 0:
		if cluster := value.text("k8s.cluster.name"); len(cluster) > 0 {
			return slices.Concat(node, []byte("-"), cluster)
		}
		return node
	}
	return firstOf(id, name)
}
