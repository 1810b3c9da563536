package platform

import "bytes"

// A Container is the origin of logs as the Datadog Agent sees it. It does not
// refer to the record that it was read from.
type Container struct {
	Origin
	Excluded bool
	Rules    Rules
	Faults   []Fault
}

// A Fault is an annotation that cannot be followed in full. It holds none of the annotation's text.
type Fault struct{ Namespace, Pod, Annotation, Problem string }

// addImage reads [registry[:port]/]path[:tag][@digest]. With no image, the container's name is the best guess.
func (c *Container) addImage(image, containerName []byte) {
	name, _, _ := bytes.Cut(image, []byte("@"))
	tag := []byte("latest")
	if before, after := cutLast(name, ':'); len(after) > 0 && !bytes.ContainsRune(after, '/') {
		name, tag = before, after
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

// cutLast leaves after empty if there is no separator.
func cutLast(text []byte, separator byte) (before, after []byte) {
	if at := bytes.LastIndexByte(text, separator); at >= 0 {
		return text[:at], text[at+1:]
	}
	return text, nil
}

// Footprint estimates the memory that the container holds, with a copy of its tags.
func (c *Container) Footprint() int {
	const fixed, perInstruction = 512, 256
	size := fixed + 2*cap(c.Tags)
	for _, r := range c.Rules {
		size += 2*fixed + r.size*perInstruction
	}
	return size
}
