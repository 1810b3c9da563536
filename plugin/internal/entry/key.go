package entry

import (
	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/plugin/internal/entry/scan"
)

// A key is a top-level name, escaped once for all entries.
type key struct {
	name   []byte // as JSON spells it, without quotes
	member []byte // `,"name":`
}

func newKey(name string) key {
	return keyOf(append(appendQuoted([]byte{','}, []byte(name)), ':'))
}

func newKeys(names []string) (keys []key) {
	for _, name := range names {
		keys = append(keys, newKey(name))
	}
	return keys
}

func keyOf(member []byte) key {
	return key{name: member[len(`,"`) : len(member)-len(`":`)], member: member}
}

// appendMember appends nothing for an empty text.
func (k key) appendMember(dst, text []byte) []byte {
	if len(text) == 0 {
		return dst
	}
	return appendQuoted(append(dst, k.member...), text)
}

func (k key) is(other key) bool { return string(k.name) == string(other.name) }

func (k key) isNamed(name []byte) bool { return string(k.name) == string(name) }

// names is for the encoder's own JSON.
func (k key) names(m scan.Member) bool { return string(k.member[1:]) == string(m.Key) }

// appendOriginalName appends `,"<name>_original":`, with that ending as often as it takes to be free.
func appendOriginalName(dst []byte, k key, isTaken func(key) bool) []byte {
	start := len(dst)
	dst = append(dst, k.member...)
	for taken := true; taken; taken = isTaken(keyOf(dst[start:])) {
		dst = append(dst[:len(dst)-len(`":`)], `_original":`...)
	}
	return dst
}

// keysOf is reserved.Names, as keys.
var keysOf = func() (keys [reserved.Roles][]key) {
	for role := range reserved.Roles {
		keys[role] = newKeys(reserved.Names(role))
	}
	return keys
}()

// The keys that the encoder writes or looks for by name.
var (
	messageKey   = newKey("message")
	logKey       = newKey("log")
	timestampKey = newKey("timestamp")
	syslogKey    = newKey("syslog")
	tagsKey      = newKey("ddtags")
	serviceKey   = newKey("service")
	sourceKey    = newKey("ddsource")
	categoryKey  = newKey("ddsourcecategory")
	hostnameKey  = newKey("hostname")
	statusKey    = newKey("status")

	kubernetesKey   = newKey("kubernetes")
	namespaceKey    = newKey("kubernetes_namespace")
	dockerKey       = newKey("docker")
	streamKey       = newKey("stream")
	dockerStreamKey = newKey("source")
	instanceKey     = newKey("ec2_instance_id")
)
