package config

// An owner says who acts on a key.
type owner int

const (
	byPlugin    owner = iota
	byFluentBit       // for any output
	byNobody          // it has no counterpart here, and bears on neither trust nor routing
	refused           // it bears on trust, and cannot be honoured; the help says what to do
)

// A strictness says what an unset variable in a key's value means.
type strictness int

const (
	optional strictness = iota // the default stands in
	complete                   // no variable in it may be empty
	// guard is for a key that hides or holds back logs. It must not switch itself off.
	guard
	// destination is for a key that says where logs go, or who is trusted.
	destination
)

// A key is a row of the table of keys.
type key struct {
	help       string
	owner      owner
	strictness strictness
	repeatable bool
	lastCounts bool // Fluent Bit lets a later line override it, for any output
}

const (
	asForAnyOutput = "As for any output"
	noEffect       = "No effect on this output"
)

var keys = map[string]key{
	"apikey":      {help: "The Datadog API key; by default DD_API_KEY", strictness: destination},
	"apikey_file": {help: "A file that holds the key, and is followed when it changes", strictness: destination},
	"site":        {help: "The Datadog site; by default DD_SITE, else datadoghq.com", strictness: destination},
	"url":         {help: "The intake's whole address", strictness: destination},
	"host":        {help: "The intake's name", strictness: destination, lastCounts: true},
	"port":        {help: "The intake's port", strictness: destination, lastCounts: true},
	"tls":         {help: "off for plain HTTP", strictness: destination, lastCounts: true},
	"header":      {help: "A name, a space and a value", strictness: complete, repeatable: true},
	"proxy":       {help: "An http, https or socks5 proxy", strictness: destination},
	"preview":     {help: "Prints entries and sends nothing", strictness: guard},

	"dd_service":        {help: "The service, as text or record accessors"},
	"dd_source":         {help: "The source, as text or record accessors"},
	"dd_sourcecategory": {help: "The source's category, as text or record accessors"},
	"dd_hostname":       {help: "The host name, as text or record accessors"},
	"dd_status":         {help: "The status, as text or record accessors"},
	"dd_status_scale":   {help: "What a number in dd_status means"},
	"dd_tags":           {help: "Tags, as text or record accessors", repeatable: true},
	"drop_tags":         {help: "The names of tags that are not sent", repeatable: true},
	"dd_message_key":    {help: "The key that becomes the message; by default log"},
	"json_date_key":     {help: "The key for the event's time; by default timestamp"},
	"include_tag_key":   {help: "Adds Fluent Bit's tag"},
	"tag_key":           {help: "The key for that tag; by default tagkey"},
	"late_logs":         {help: "redate or keep: what to do with a time that Datadog would discard a log for"},
	"keep_times":        {help: "Leaves every time in a record as it is"},

	"provider":                        {help: "The platform whose metadata gives tags: agent, kubernetes or ecs", strictness: guard},
	"delete_extracted_tag_attributes": {help: "Removes the platform's metadata once it has been read"},
	"container_collect":               {help: "all, annotated or even_excluded", strictness: guard},
	"auto_multi_line_detection":       {help: "Joins stack traces and other logs of several lines", strictness: guard},
	"processing_rules":                {help: "The Datadog Agent's global rules, as JSON", strictness: guard, repeatable: true},
	"mask":                            {help: "Some of card, email and token", strictness: guard, repeatable: true},
	"mask_key":                        {help: "Names whose values are masked", strictness: guard, repeatable: true},
	"mask_pattern":                    {help: "A regular expression whose matches are masked", strictness: guard, repeatable: true},
	"service_rate_limit":              {help: "The most entries a second for each service", strictness: complete},

	"compress":          {help: "gzip, zstd or none"},
	"compression_level": {help: "1 to 9 for gzip, 1 to 22 for zstd"},
	"batch_wait":        {help: "How long a part-filled batch waits for other chunks"},
	"max_in_flight":     {help: "The most requests at once"},
	"request_timeout":   {help: "The limit for one attempt"},
	"retry_timeout":     {help: "The limit for all attempts at a batch; by default none"},
	"retry_limit":       {help: "N sets retry_timeout to (N + 1) x 30 s", lastCounts: true},
	"flush_mode":        {help: "park or block"},
	"spool_path":        {help: "The folder in which batches wait; by default under storage.path, or beside an input's DB", strictness: destination},
	"spool_limit":       {help: "The most that the spool holds"},

	"tls.verify":                {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.verify_hostname":       {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.vhost":                 {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.ca_file":               {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.ca_path":               {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.crt_file":              {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.key_file":              {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.min_version":           {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.max_version":           {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.proxy.verify":          {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.proxy.verify_hostname": {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.proxy.ca_file":         {help: asForAnyOutput, strictness: destination, lastCounts: true},
	"tls.proxy.ca_path":         {help: asForAnyOutput, strictness: destination, lastCounts: true},

	"tls.key_passwd": {owner: refused, help: "an encrypted key cannot be read; decrypt it with `openssl pkey -in KEY -out PLAIN` and name that file in tls.key_file"},
	"tls.ciphers":    {owner: refused, help: "OpenSSL's cipher lists do not apply here; remove it, or write `tls.min_version TLSv1.3` for the strictest ciphers"},

	"ipv6":                       {help: asForAnyOutput, lastCounts: true},
	"net.source_address":         {help: asForAnyOutput, strictness: destination},
	"net.proxy_env_ignore":       {help: asForAnyOutput, strictness: destination},
	"net.dns.prefer_ipv4":        {help: asForAnyOutput},
	"net.dns.prefer_ipv6":        {help: asForAnyOutput},
	"net.connect_timeout":        {help: asForAnyOutput},
	"net.keepalive":              {help: asForAnyOutput},
	"net.keepalive_idle_timeout": {help: asForAnyOutput},
	"net.keepalive_max_recycle":  {help: asForAnyOutput},
	"net.max_worker_connections": {help: asForAnyOutput},
	"net.tcp_keepalive":          {help: asForAnyOutput},
	"net.tcp_keepalive_time":     {help: asForAnyOutput},
	"net.tcp_keepalive_interval": {help: asForAnyOutput},
	"net.tcp_keepalive_probes":   {help: asForAnyOutput},

	"tls.debug":                     {help: noEffect, owner: byNobody},
	"net.dns.mode":                  {help: noEffect, owner: byNobody},
	"net.dns.resolver":              {help: noEffect, owner: byNobody},
	"net.io_timeout":                {help: noEffect, owner: byNobody},
	"net.connect_timeout_log_error": {help: noEffect, owner: byNobody},

	"name":                     {help: asForAnyOutput, owner: byFluentBit},
	"match":                    {help: asForAnyOutput, owner: byFluentBit},
	"match_regex":              {help: asForAnyOutput, owner: byFluentBit},
	"alias":                    {help: asForAnyOutput, owner: byFluentBit},
	"log_level":                {help: asForAnyOutput, owner: byFluentBit},
	"log_suppress_interval":    {help: asForAnyOutput, owner: byFluentBit},
	"workers":                  {help: asForAnyOutput, owner: byFluentBit},
	"storage.total_limit_size": {help: asForAnyOutput, owner: byFluentBit},
	"routes":                   {help: asForAnyOutput, owner: byFluentBit},
}

// Keys returns every key that a section may hold, with its help.
func Keys() map[string]string {
	help := map[string]string{}
	for name, k := range keys {
		help[name] = k.help
	}
	return help
}
