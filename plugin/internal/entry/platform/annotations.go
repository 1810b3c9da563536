package platform

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/packed"
)

const annotationPrefix, legacyPrefix = "ad.datadoghq.com/", "service-discovery.datadoghq.com/"

const (
	// maxFaults keeps one pod from flooding the log.
	maxFaults = 5
	// maxRuleBytes bounds the memory of a container's rules, in however many lists they stand.
	maxRuleBytes = 8 << 20
)

// Annotations are those of a pod that are meant for the Datadog Agent, by their whole names.
type Annotations map[string]string

func annotationsOf(metadata packed.Value) Annotations {
	found := Annotations{}
	for key, value := range metadata.Member("annotations").Members() {
		if name := string(key.Text()); strings.HasPrefix(name, annotationPrefix) || strings.HasPrefix(name, legacyPrefix) {
			found[name] = string(value.Text())
		}
	}
	return found
}

// A logsItem is one element of the annotation <container>.logs.
type logsItem struct {
	Type           string         `json:"type"`
	Source         string         `json:"source"`
	Service        string         `json:"service"`
	SourceCategory string         `json:"sourcecategory"`
	Tags           jsontext.Value `json:"tags"`
	AutoMultiLine  *bool          `json:"auto_multi_line_detection"`
	Rules          jsontext.Value `json:"log_processing_rules"`

	Unknown map[string]jsontext.Value `json:",embed"`

	annotation string
}

// A reading is what the annotations say of one container.
type reading struct {
	Policy
	items  []logsItem
	faults []Fault
	used   Annotations // all that bear on the policy
}

func (r *reading) fault(annotation, problem string) {
	fault := Fault{annotation, problem}
	if len(r.faults) < maxFaults && !slices.Contains(r.faults, fault) {
		r.faults = append(r.faults, fault)
	}
}

// ignore reports a part of an annotation, and fails closed if that part may have asked for a mask.
func (r *reading) ignore(annotation string, part []byte, problem string) {
	r.fault(annotation, problem)
	r.Rules.WithholdIfMask(part, "in the annotation "+annotation+", "+problem)
}

// ending is what follows a container's name, or the name that its check.id gives it, in an annotation's name.
func (a Annotations) ending(name, container string) (ending string, isForContainer bool) {
	_, short, _ := strings.Cut(name, "/")
	for _, identifier := range []string{a[annotationPrefix+container+".check.id"], container} {
		if rest, found := strings.CutPrefix(strings.ToLower(short), strings.ToLower(identifier)+"."); found {
			return rest, true
		}
	}
	return short, false
}

var asksForMask = regexp.MustCompile(`(?i)mask_?seq`).MatchString

func (a Annotations) read(container string) *reading {
	r := &reading{used: Annotations{}}
	for _, name := range slices.Sorted(maps.Keys(a)) {
		text := a[name]
		switch ending, isForContainer := a.ending(name, container); {
		case strings.TrimSpace(text) == "", !isForContainer && strings.Contains(ending, "."):
			continue
		case ending == "exclude" || ending == "logs_exclude":
			r.readExclusion(name, text)
		case ending == "logs" && isForContainer:
			r.readItems(name, []byte(text))
		case ending == "checks" && isForContainer:
			r.readChecks(name, []byte(text))
		case ending == "check.id":
		case ending == "logs" || ending == "log" || asksForMask(text):
			r.ignore(name, []byte(text), "the name is unknown; write "+annotationPrefix+"<container>.logs")
		default:
			continue
		}
		r.used[name] = text
	}
	return r
}

func (r *reading) readExclusion(name, text string) {
	excluded, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		r.fault(name, "the value is neither true nor false")
	}
	r.Excluded = r.Excluded || excluded
}

func (r *reading) readChecks(name string, text []byte) {
	var checks map[string]struct {
		Logs    jsontext.Value `json:"logs"`
		Unknown jsontext.Value `json:",embed"`
	}
	if json.Unmarshal(text, &checks, lines.AgentJSON) != nil {
		// Most of these are for metrics alone.
		if strings.Contains(string(text), "logs") || asksForMask(string(text)) {
			r.ignore(name, text, `the value is not JSON such as {"nginx":{"logs":[{"source":"nginx"}]}}`)
		}
		return
	}
	for _, check := range slices.Sorted(maps.Keys(checks)) {
		if logs := checks[check].Logs; logs != nil {
			r.readItems(name, logs)
		}
		if rest := checks[check].Unknown; asksForMask(string(rest)) {
			r.ignore(name, rest, `a mask stands outside "logs"`)
		}
	}
}

var (
	containerTypes = []string{"", "docker", "containerd", "cri-o", "podman"}
	plainName      = regexp.MustCompile(`^[a-z_]{1,50}$`).MatchString
)

func (r *reading) readItems(name string, text []byte) {
	var items []logsItem
	r.Annotated = true
	if json.Unmarshal(text, &items, lines.AgentJSON) != nil {
		r.ignore(name, text, `the value is not JSON such as [{"source":"nginx","service":"shop"}]; look for a trailing comma, and write \\d for \d`)
		return
	}
	for _, item := range items {
		rules := r.readRules(name, item.Rules)
		if !slices.Contains(containerTypes, item.Type) {
			r.fault(name, "an item has a type such as file or tcp, and only the container's own output is read; use a Fluent Bit input for it")
			// The same secrets may be in the output too.
			r.Rules.Append(rules.SoundMasks())
			continue
		}
		r.Rules.Append(rules)
		r.reportUnknown(name, item)
		if r.AutoMultiLine == nil {
			r.AutoMultiLine = item.AutoMultiLine
		}
		item.annotation = name
		r.items = append(r.items, item)
	}
}

func (r *reading) readRules(name string, array []byte) (rules lines.Rules) {
	if array == nil {
		return rules
	}
	if r.Rules.Footprint() > maxRuleBytes {
		r.ignore(name, array, "there are too many rules")
		return rules
	}
	for _, problem := range rules.Add(array) {
		r.fault(name, problem.Text)
	}
	if rules.Broken != "" {
		rules.Broken = "in the annotation " + name + ", " + rules.Broken
	}
	return rules
}

func (r *reading) reportUnknown(name string, item logsItem) {
	for _, member := range slices.Sorted(maps.Keys(item.Unknown)) {
		problem := "a field is not supported"
		if plainName(member) {
			problem = fmt.Sprintf("the field %s is not supported", member)
		}
		r.ignore(name, slices.Concat([]byte(member+" "), item.Unknown[member]), problem)
	}
}

// namedContainers lists the containers that have an annotation for logs.
func (a Annotations) namedContainers() (names []string) {
	customs := map[string]bool{}
	for name, text := range a {
		customs[text] = customs[text] || strings.HasSuffix(name, ".check.id")
	}
	for name := range a {
		_, short, _ := strings.Cut(name, "/")
		if container, found := strings.CutSuffix(short, ".logs"); found && !customs[container] {
			names = append(names, container)
		}
	}
	const maxNames = 16
	slices.Sort(names)
	return slices.Clone(names[:min(len(names), maxNames)])
}
