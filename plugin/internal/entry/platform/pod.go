package platform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/reserved"
)

const (
	annotationPrefix, labelPrefix = "ad.datadoghq.com/", "tags.datadoghq.com/"

	// Annotations are tenants' input, and a pod's tags go with each of its logs.
	longestAnnotation, longestTags, longestName = 16 << 10, 4 << 10, 200
)

// appLabels are those under app.kubernetes.io/ that become kube_app_ tags.
var appLabels = []string{"name", "instance", "version", "component", "part-of", "managed-by"}

func appTag(label string) string { return "kube_app_" + strings.ReplaceAll(label, "-", "_") }

// A pod reads the kubernetes filter's map.
type pod struct {
	*Container
	meta, labels, annotations packed.Value
	container                 string
}

// logsConfig is the value of the annotation <container>.logs.
type logsConfig struct {
	Source, Service string
	Tags            json.RawMessage
	Rules           []ruleConfig `json:"log_processing_rules"`
}

// Pod describes a container in Kubernetes as the Datadog Agent does. What goes
// into entries is read from the masked map, and the rules from the one as it came.
func Pod(masked, unmasked packed.Value) *Container {
	asItCame := podOf(unmasked)
	asItCame.followRules()
	asItCame.describe()
	p := podOf(masked)
	p.describe()
	p.Excluded, p.Rules, p.Faults = asItCame.Excluded, asItCame.Rules, asItCame.Faults
	return p.Container
}

func podOf(meta packed.Value) pod {
	return pod{&Container{}, meta, meta.Member("labels"), meta.Member("annotations"), string(meta.Member("container_name").Text())}
}

func (p pod) text(member string) []byte { return p.meta.Member(member).Text() }
func (p pod) label(name string) []byte  { return p.labels.Member(name).Text() }

func (p pod) fault(annotation, format string, args ...any) {
	fault := Fault{string(p.text("namespace_name")), string(p.text("pod_name")), annotationPrefix + annotation, fmt.Sprintf(format, args...)}
	if !slices.Contains(p.Faults, fault) {
		p.Faults = append(p.Faults, fault)
	}
}

func (p pod) annotation(name string) []byte {
	text := p.annotations.Member(annotationPrefix + name).Text()
	if len(text) > longestAnnotation {
		p.fault(name, "it is longer than %d bytes, and is ignored", longestAnnotation)
		return nil
	}
	return text
}

// logsConfig takes the first of the list that is not for a file or a port.
func (p pod) logsConfig() logsConfig {
	name := p.container + ".logs"
	var configs []struct {
		logsConfig
		Type string
	}
	if text := p.annotation(name); len(text) > 0 && json.Unmarshal(text, &configs) != nil {
		p.fault(name, `it is not JSON of the form [{"source":"...","service":"..."}], and is ignored`)
		return logsConfig{}
	}
	for _, config := range configs {
		if config.Type != "file" && config.Type != "tcp" && config.Type != "udp" {
			return config.logsConfig
		}
	}
	return logsConfig{}
}

func (p pod) followRules() {
	for _, name := range []string{"exclude", "logs_exclude", p.container + ".exclude", p.container + ".logs_exclude"} {
		if text := p.annotation(name); len(text) > 0 {
			excluded, err := strconv.ParseBool(string(text))
			if p.Excluded = p.Excluded || excluded; err != nil {
				p.fault(name, "it is neither true nor false, and is ignored")
			}
		}
	}
	var problems []string
	p.Rules, problems = compileRules(p.logsConfig().Rules)
	for _, problem := range problems {
		p.fault(p.container+".logs", "%s", problem)
	}
}

// describe adds the narrower tags first, as the first env, service and version win.
func (p pod) describe() {
	config := p.logsConfig()
	if max(len(config.Source), len(config.Service)) > longestName {
		p.fault(p.container+".logs", "its source or service is longer than %d bytes, and both are ignored", longestName)
		config.Source, config.Service = "", ""
	}
	p.Source.Declared = []byte(config.Source)
	p.Tags.Add("service", []byte(config.Service))
	p.addAnnotated(p.container+".logs", config.Tags, (*Tags).addList)
	for _, tag := range reserved.SingleTags {
		p.Tags.Add(tag, firstOf(p.label(labelPrefix+p.container+"."+tag), p.label(labelPrefix+tag)))
	}
	for _, name := range []string{p.container + ".tags", "tags"} {
		p.addAnnotated(name, p.annotation(name), (*Tags).AddJSON)
	}
	for tag := range bytes.SplitSeq(p.Tags, []byte(",")) {
		if service, found := bytes.CutPrefix(tag, []byte("service:")); found && p.Service.Declared == nil {
			p.Service.Declared = firstOf([]byte(config.Service), service)
		}
	}

	for _, rule := range [...][2]string{
		{"namespace_name", "kube_namespace"}, {"pod_name", "pod_name"}, {"container_name", "kube_container_name"},
		{"docker_id", "container_id"}, {"host", "kube_node"},
	} {
		p.Tags.Add(rule[1], p.text(rule[0]))
	}
	image := p.text("container_image")
	if bytes.HasPrefix(image, []byte("sha256:")) {
		// A runtime gives that for an image that was pulled by its digest.
		if image = p.text("container_hash"); !bytes.ContainsRune(image, '@') {
			image = nil
		}
	}
	p.addImage(image, []byte(p.container))
	for _, label := range appLabels {
		p.Tags.Add(appTag(label), p.label("app.kubernetes.io/"+label))
	}
	p.addWorkload()
}

func (p pod) addAnnotated(annotation string, text []byte, add func(*Tags, []byte) error) {
	var tags Tags
	switch {
	case len(text) == 0:
	case add(&tags, text) != nil:
		p.fault(annotation, "its tags are not JSON of the documented form, and are ignored")
	case len(tags) > longestTags:
		p.fault(annotation, "its tags are longer than %d bytes, and are ignored", longestTags)
	default:
		p.Tags = append(p.Tags, tags...)
	}
}

// addList takes a JSON array of tags, or a string of them.
func (t *Tags) addList(text []byte) error {
	list := []string{""}
	if json.Unmarshal(text, &list[0]) != nil {
		if err := json.Unmarshal(text, &list); err != nil {
			return err
		}
	}
	*t = append(*t, strings.Join(list, ",")+","...)
	return nil
}
