package platform

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/reserved"
)

const (
	labelPrefix = "tags.datadoghq.com/"

	// Annotations are tenants' input, and a pod's tags go with each of its logs.
	maxTagBytes, maxNameBytes = 4 << 10, 200
)

// appLabels are those under app.kubernetes.io/ that become kube_app_ tags.
var appLabels = []string{"name", "instance", "version", "component", "part-of", "managed-by"}

func appTag(label string) string { return "kube_app_" + strings.ReplaceAll(label, "-", "_") }

// A pod reads the kubernetes filter's map.
type pod struct {
	*Container
	metadata, labels packed.Value
	annotations      Annotations
	reading          *reading
}

// Pod describes a container in Kubernetes as the Datadog Agent does, and has the cache keep its rules.
func Pod(metadata packed.Value, cache *AnnotationCache) *Container {
	p := pod{Container: &Container{}, metadata: metadata, labels: metadata.Member("labels"), annotations: annotationsOf(metadata)}
	p.Place = Place{string(p.text("namespace_name")), string(p.text("pod_name")), string(p.text("container_name")), string(p.text("docker_id"))}
	p.reading = p.annotations.read(p.Name)
	p.addDeclared()
	p.addPlace()
	p.addRest()
	p.Policy = p.reading.Policy
	p.Faults = p.reading.faults
	p.NamedContainers = p.annotations.namedContainers()
	p.ExcludesStdout = excludesStream(metadata.Member("annotations"), p.Name, "stdout")
	p.ExcludesStderr = excludesStream(metadata.Member("annotations"), p.Name, "stderr")
	cache.remember(p.Place, p.reading.used)
	return p.Container
}

// The name of a file in /var/log/containers, at the end of the tag that tail makes of its path.
var containerFile = regexp.MustCompile(`containers\.([a-z0-9][a-z0-9.-]*)_([a-z0-9-]+)_([a-z0-9-]+)-([0-9a-f]{64})\.log$`)

// PlaceInTag reads Fluent Bit's tag.
func PlaceInTag(tag string) (place Place, found bool) {
	if !strings.HasSuffix(tag, ".log") {
		return place, false
	}
	match := containerFile.FindStringSubmatch(tag)
	if match == nil {
		return place, false
	}
	return Place{Pod: match[1], Namespace: match[2], Name: match[3], ID: match[4]}, true
}

// UnknownPod describes a container whose metadata could not be had.
func UnknownPod(place Place, cache *AnnotationCache) *Container {
	c := &Container{Place: place, Policy: cache.recall(place)}
	c.addPlace()
	c.addImage(nil, []byte(place.Name))
	return c
}

func (c *Container) addPlace() {
	c.Tags.Add("kube_namespace", []byte(c.Namespace))
	c.Tags.Add("pod_name", []byte(c.Pod))
	c.Tags.Add("kube_container_name", []byte(c.Name))
	c.Tags.Add("container_name", []byte(c.Name))
	c.Tags.Add("container_id", []byte(c.ID))
}

func (p pod) text(member string) []byte { return p.metadata.Member(member).Text() }
func (p pod) label(name string) []byte  { return p.labels.Member(name).Text() }

// addDeclared adds the narrower tags first, as the first env, service and version win.
func (p pod) addDeclared() {
	for _, item := range p.reading.items {
		p.Source.Declared = firstOf(p.Source.Declared, p.name(item.annotation, item.Source))
		p.Service.Declared = firstOf(p.Service.Declared, p.name(item.annotation, item.Service))
		p.SourceCategory.Declared = firstOf(p.SourceCategory.Declared, p.name(item.annotation, item.SourceCategory))
	}
	p.Tags.Add("service", p.Service.Declared)
	for _, item := range p.reading.items {
		p.addAnnotated(item.annotation, item.Tags, (*Tags).addList)
	}
	for _, tag := range reserved.SingleTags {
		p.Tags.Add(tag, firstOf(p.label(labelPrefix+p.Name+"."+tag), p.label(labelPrefix+tag)))
	}
	for _, name := range []string{annotationPrefix + p.Name + ".tags", annotationPrefix + "tags"} {
		p.addAnnotated(name, []byte(p.annotations[name]), (*Tags).AddJSON)
	}
	for tag := range bytes.SplitSeq(p.Tags, []byte(",")) {
		if service, found := bytes.CutPrefix(tag, []byte("service:")); found {
			p.Service.Declared = firstOf(p.Service.Declared, service)
		}
	}
}

func (p pod) addRest() {
	p.Tags.Add("kube_node", p.text("host"))
	image := p.text("container_image")
	if bytes.HasPrefix(image, []byte("sha256:")) {
		// A runtime gives that for an image that was pulled by its digest.
		image = p.text("container_hash")
		if !bytes.ContainsRune(image, '@') {
			image = nil
		}
	}
	p.addImage(image, []byte(p.Name))
	for _, label := range appLabels {
		p.Tags.Add(appTag(label), p.label("app.kubernetes.io/"+label))
	}
	p.addWorkload()
}

func (p pod) name(annotation, text string) []byte {
	if len(text) > maxNameBytes {
		p.reading.fault(annotation, fmt.Sprintf("a source or service is longer than %d bytes", maxNameBytes))
		return nil
	}
	return p.resolve(annotation, []byte(text))
}

func (p pod) addAnnotated(annotation string, text []byte, add func(*Tags, []byte) error) {
	var tags Tags
	switch {
	case len(text) == 0:
	case add(&tags, text) != nil:
		p.reading.fault(annotation, `the tags are not JSON such as {"team":"shop"}, or in .logs ["team:shop"]`)
	case len(tags) > maxTagBytes || len(p.Tags) > 2*maxTagBytes:
		p.reading.fault(annotation, fmt.Sprintf("the tags are longer than %d bytes", maxTagBytes))
	default:
		for tag := range bytes.SplitSeq(tags, []byte(",")) {
			if resolved := p.resolve(annotation, tag); len(resolved) > 0 {
				p.Tags = append(append(p.Tags, resolved...), ',')
			}
		}
	}
}

// addList takes a JSON array of tags, or a string of them.
func (t *Tags) addList(text []byte) error {
	list := []string{""}
	if json.Unmarshal(text, &list[0], lines.AgentJSON) != nil {
		if err := json.Unmarshal(text, &list, lines.AgentJSON); err != nil {
			return err
		}
	}
	*t = append(*t, strings.Join(list, ",")+","...)
	return nil
}

var templateVariable = regexp.MustCompile(`%%([^%\s]+)%%`)

// variableMembers has the member of the filter's map that answers each of the Agent's template variables.
var variableMembers = map[string]string{
	"kube_namespace": "namespace_name", "extra_namespace": "namespace_name",
	"kube_pod_name": "pod_name", "extra_pod_name": "pod_name",
	"kube_pod_uid": "pod_id", "extra_pod_uid": "pod_id",
	"host": "pod_ip",
}

// resolve is nil for a text with a variable that the record cannot answer.
func (p pod) resolve(annotation string, text []byte) []byte {
	answered := true
	resolved := templateVariable.ReplaceAllFunc(text, func(variable []byte) []byte {
		member, isKnown := variableMembers[string(bytes.Trim(variable, "%"))]
		value := p.text(member)
		answered = answered && isKnown && len(value) > 0
		return value
	})
	if !answered {
		p.reading.fault(annotation, "a %%variable%% has no value in Fluent Bit, so its tag or name is left out")
		return nil
	}
	return resolved
}
