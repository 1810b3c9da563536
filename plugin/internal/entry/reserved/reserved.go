// Package reserved is the table of the attributes that Datadog gives a meaning.
// It follows "Preprocessing" on Datadog's page about log pipelines.
package reserved

// A Role is what Datadog takes an attribute for.
type Role int

// The roles.
const (
	None Role = iota
	Time
	Message
	Status
	Service
	Source
	SourceCategory
	Host
	Tags
	Trace
	Parent // a map that may hold one of the dotted names
)

// Names has each role's attributes. Where an entry has several, the first decides.
var Names = [...][]string{
	Time:           {"@timestamp", "timestamp", "_timestamp", "Timestamp", "eventTime", "date", "published_date", "syslog.timestamp"},
	Message:        {"message"},
	Status:         {"status", "severity", "level", "syslog.severity"},
	Service:        {"service", "syslog.appname"},
	Source:         {"ddsource"},
	SourceCategory: {"ddsourcecategory"},
	Host:           {"host", "hostname", "syslog.hostname"},
	Tags:           {"ddtags"},
	Trace:          {"dd.trace_id", "contextMap.dd.trace_id", "dd.span_id", "contextMap.dd.span_id", "trace_id", "span_id", "otel.trace_id", "otel.span_id"},
	Parent:         {"dd", "syslog", "contextMap"},
}

var roles = func() map[string]Role {
	byName := map[string]Role{}
	for role, names := range Names {
		for _, name := range names {
			byName[name] = Role(role)
		}
	}
	return byName
}()

// RoleOf is None for any other name.
func RoleOf(name []byte) Role { return roles[string(name)] }

// SingleTags are the tags of unified service tagging. An entry has one of each.
var SingleTags = [...]string{"env", "service", "version"}
