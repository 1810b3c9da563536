// Package reserved is the table of the keys that the plugin treats specially. The roles
// follow "Preprocessing" on Datadog's page about log pipelines.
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
	Env     // the last source of that tag
	Version // likewise
	Trace
	Parent // a map that may hold one of the dotted names

	Roles // their number
)

// An Origin says what puts a key into a container's record, other than the application.
type Origin int

// The origins.
const (
	Application Origin = iota
	Stream             // the runtime's name for stdout or stderr
	Runtime            // its bookkeeping, which is not sent
	Metadata           // a filter's map, which tags take the place of
	Task               // a text that describes a container on ECS, likewise
)

// A Key is a top-level name.
type Key struct {
	Name   string
	Role   Role
	Origin Origin
}

// Keys lists them all. Where an entry has several of one role, the first decides.
var Keys = [...]Key{
	{Name: "@timestamp", Role: Time},
	{Name: "timestamp", Role: Time},
	{Name: "_timestamp", Role: Time},
	{Name: "Timestamp", Role: Time},
	{Name: "eventTime", Role: Time},
	{Name: "date", Role: Time},
	{Name: "published_date", Role: Time},
	{Name: "syslog.timestamp", Role: Time},

	{Name: "message", Role: Message},

	{Name: "status", Role: Status},
	{Name: "severity", Role: Status},
	{Name: "level", Role: Status},
	{Name: "syslog.severity", Role: Status},

	{Name: "service", Role: Service},
	{Name: "syslog.appname", Role: Service},
	{Name: "dd.service", Role: Service},

	{Name: "ddsource", Role: Source},
	{Name: "ddsourcecategory", Role: SourceCategory},

	{Name: "host", Role: Host},
	{Name: "hostname", Role: Host},
	{Name: "syslog.hostname", Role: Host},

	{Name: "ddtags", Role: Tags},
	{Name: "dd.env", Role: Env},
	{Name: "dd.version", Role: Version},

	{Name: "dd.trace_id", Role: Trace},
	{Name: "contextMap.dd.trace_id", Role: Trace},
	{Name: "dd.span_id", Role: Trace},
	{Name: "contextMap.dd.span_id", Role: Trace},
	{Name: "trace_id", Role: Trace},
	{Name: "span_id", Role: Trace},
	{Name: "otel.trace_id", Role: Trace},
	{Name: "otel.span_id", Role: Trace},

	{Name: "dd", Role: Parent},
	{Name: "syslog", Role: Parent},
	{Name: "contextMap", Role: Parent},

	{Name: "stream", Origin: Stream},
	{Name: "source", Origin: Stream}, // from Docker's driver, and so from FireLens

	{Name: "time", Origin: Runtime},
	{Name: "_p", Origin: Runtime},
	{Name: "logtag", Origin: Runtime},
	{Name: "partial_message", Origin: Runtime},
	{Name: "partial_id", Origin: Runtime},
	{Name: "partial_ordinal", Origin: Runtime},
	{Name: "partial_last", Origin: Runtime},

	{Name: "kubernetes", Origin: Metadata},
	{Name: "kubernetes_namespace", Origin: Metadata},

	// FireLens adds these, and the ecs filter can add any.
	{Name: "container_id", Origin: Task},
	{Name: "container_name", Origin: Task},
	{Name: "container_image", Origin: Task},
	{Name: "ecs_cluster", Origin: Task},
	{Name: "ecs_task_arn", Origin: Task},
	{Name: "ecs_task_definition", Origin: Task},
	{Name: "ecs_container_name", Origin: Task},
	{Name: "ec2_instance_id", Origin: Task},
}

// byLength makes Find faster than a map would, as it is asked for each key of each record.
var byLength = func() (keys [32][]*Key) {
	for i := range Keys {
		length := len(Keys[i].Name)
		keys[length] = append(keys[length], &Keys[i])
	}
	return keys
}()

var ordinary Key

// Find returns an empty row for any other name. The row must not be changed.
func Find(name []byte) *Key {
	if len(name) < len(byLength) {
		for _, k := range byLength[len(name)] {
			if k.Name[0] == name[0] && k.Name == string(name) {
				return k
			}
		}
	}
	return &ordinary
}

// RoleOf is None for any other name.
func RoleOf(name []byte) Role { return Find(name).Role }

// Names lists the keys of a role, in Datadog's order.
func Names(role Role) (names []string) {
	for _, k := range &Keys {
		if k.Role == role {
			names = append(names, k.Name)
		}
	}
	return names
}

// SingleTags are the tags of unified service tagging. An entry has one of each.
var SingleTags = [...]string{"env", "service", "version"}
