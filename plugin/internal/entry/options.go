package entry

import (
	"time"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/platform"
)

// A Provider says whose tags are made from a platform's metadata.
type Provider int

// The providers.
const (
	NoProvider Provider = iota
	ProviderECS
	ProviderKubernetes
	ProviderAgent
)

// Options say which records are sent, and what is added to each.
type Options struct {
	MessageKey string // the record's key that becomes `message`
	DateKey    string
	TagKey     string // the key for Fluent Bit's tag; empty leaves the tag out

	Service, Source, SourceCategory, Hostname, Status Template
	StatusScale                                       string // one of StatusScales; empty for the first
	Tags                                              []Template
	DropTags                                          []string

	Provider        Provider
	DeleteExtracted bool // drop the platform's metadata
	KeepLate        bool // send a time that Datadog does not accept by default
	KeepTimes       bool // and leave every time of the record's own as it is
	Masks           []mask.Finder
	RateLimit       int // entries a second for each service; 0 for none

	Rules         lines.Rules
	AutoMultiLine *bool // whether lines are joined by their looks; if nil, those of containers are
	Collect       Collect
	Holds         HoldLimits
	// ExcludesStreams is set if the kubernetes filter has K8S-Logging.Exclude on.
	ExcludesStreams bool

	// The rest are optional.
	Annotations *platform.AnnotationCache
	FirstStart  func() time.Time                              // of this output on this machine; by default the encoder's own
	Explain     func(tag string, at time.Time, reason string) // is told of each record that is not sent
	Now         func() time.Time
}

// A Tally counts what happened to a chunk's records.
type Tally struct {
	Redated, Masked, Excluded int
	Skipped                   int // as history
	NoMetadata                int
	Unfiltered                int // an exclusion had no time left for them
	RateLimited               int

	Withheld                   int
	WithheldCause, WithheldTag string // of the last
}

// A Notice is something that the user should hear once.
type Notice struct {
	Message    string
	Place      platform.Place // where it is about a container
	Annotation string
}

// An Observer is called by whoever reads the chunks.
type Observer interface {
	Tallied(tag string, tally Tally)
	Encoded(service string, entries, bytes int)
	Noticed(Notice)
}
