package platform

import (
	"bytes"

	"datadoglogs/plugin/internal/entry/lines"
)

// A Container is the origin of logs as the Datadog Agent sees it. It does not
// refer to the record that it was read from.
type Container struct {
	Origin
	Place
	Policy
	Faults []Fault

	// These are from the annotations fluentbit.io/exclude*.
	ExcludesStdout, ExcludesStderr bool

	// NamedContainers are the containers for whose logs the pod has an annotation.
	NamedContainers []string
}

// A Place names a container in Kubernetes.
type Place struct{ Namespace, Pod, Name, ID string }

// A Policy is what a pod's annotations ask for a container's lines.
type Policy struct {
	Excluded      bool
	Annotated     bool  // it has a configuration for logs
	AutoMultiLine *bool // auto_multi_line_detection; nil if that is not set
	Rules         lines.Rules
}

// A Fault is an annotation that cannot be followed in full. It holds no value of the annotation.
type Fault struct{ Annotation, Problem string }

// addImage reads [registry[:port]/]path[:tag][@digest]. With no image, the container's name is the best guess.
func (c *Container) addImage(image, containerName []byte) {
	name, _, _ := bytes.Cut(image, []byte("@"))
	tag := []byte("latest")
	if before, after, _ := bytes.CutLast(name, []byte(":")); len(after) > 0 && !bytes.ContainsRune(after, '/') {
		name = before
		tag = after
	}
	short := name[bytes.LastIndexByte(name, '/')+1:]
	if len(short) > 0 {
		c.Tags.Add("image_name", name)
		c.Tags.Add("short_image", short)
		c.Tags.Add("image_tag", tag)
	}
	c.Service.Guessed = bytes.Clone(firstOf(short, containerName))
	c.Source.Guessed = c.Service.Guessed
}

// Footprint estimates the memory that the container holds, with a copy of its tags.
func (c *Container) Footprint() int {
	const fixed = 1024
	return fixed + 2*cap(c.Tags) + c.Rules.Footprint()
}
