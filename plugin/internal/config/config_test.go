package config

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

const secret = "s3cr3t"

// parse reads "key value", "[service key] value", "(input) key=value ..." and "$VARIABLE value" items, separated by "|".
// DD_API_KEY is set unless an item says otherwise.
func parse(items string) (Config, error) {
	var section Section
	env := map[string]string{"DD_API_KEY": "from-env"}
	for item := range strings.SplitSeq(items, "|") {
		key, value, _ := strings.Cut(item, " ")
		switch name, isVariable := strings.CutPrefix(key, "$"); {
		case isVariable:
			env[name] = value
		case strings.HasPrefix(key, "["):
			section.Service = append(section.Service, Setting{Key: strings.Trim(key, "[]"), Value: value})
		case key == "(input)":
			section.Inputs = append(section.Inputs, pairsIn(value))
		case key == "(filter)":
			section.Filters = append(section.Filters, pairsIn(value))
		case key == "(partial)":
			section.Partial = true
		case key != "":
			section.Settings = append(section.Settings, Setting{Key: key, Value: value})
		}
	}
	return Parse(section, func(name string) string { return env[name] })
}

func pairsIn(text string) (settings []Setting) {
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		settings = append(settings, Setting{Key: key, Value: value})
	}
	return settings
}

func mustParse(t *testing.T, items string) Config {
	t.Helper()
	c, err := parse(items)
	if err != nil {
		t.Fatalf("%q: %v", items, err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, "")
	s := c.Sender
	if s.APIKey() != "from-env" || s.Compression.Codec != sender.Gzip || s.MaxInFlight != 160 || s.RequestTimeout != 30*time.Second ||
		s.Network.TLS.InsecureSkipVerify || s.Network.TLS.MinVersion != tls.VersionTLS12 || s.Network.Proxy != nil || s.Network.MaxRequests != 0 ||
		c.BatchWait != 25*time.Millisecond || c.Sender.RetryTimeout != 0 || c.Blocking || len(c.Warnings) > 0 ||
		!reflect.DeepEqual(c.Entry, entry.Options{MessageKey: "log", DateKey: "timestamp", StatusScale: "auto", DropTags: []string{}, Holds: entry.HoldLimits{Chunks: 512, Bytes: 16 << 20}}) {
		t.Errorf("%+v", c)
	}
}

func TestDestination(t *testing.T) {
	const us, eu = "https://http-intake.logs.datadoghq.com/api/v2/logs", "https://http-intake.logs.datadoghq.eu/api/v2/logs"
	for want, sections := range map[string][]string{
		us: {"", "site datadoghq.com|$DD_SITE datadoghq.eu", "port 443|tls on", "$HTTPS_PROXY p|$NO_PROXY .datadoghq.com", "$HTTP_PROXY p|net.proxy_env_ignore on"},
		eu: {
			"site datadoghq.eu", "SITE  'DataDogHQ.EU' \r", "site https://app.datadoghq.eu/logs?query=a", "site http-intake.logs.datadoghq.eu",
			"$DD_SITE datadoghq.eu", "Host http-intake.logs.datadoghq.eu|$DD_SITE ddog-gov.com", "host https://http-intake.logs.datadoghq.eu/",
			"host http-intake.logs.datadoghq.eu|site datadoghq.eu|url " + eu, "url http-intake.logs.datadoghq.eu", "(partial)|site datadoghq.eu",
		},
		"https://http-intake.logs.ap9.datadoghq.com/api/v2/logs": {"site ap9.datadoghq.com"},
		"http://relay:8080/api/v2/logs": {
			"url http://relay:8080", "url HTTP://Relay:8080/", "host relay|port 8080|tls Off", "host relay:8080|tls no", "url http://relay:8080|$HTTPS_PROXY p",
		},
		"https://[::1]:8443/api/v2/logs":     {"host ::1|port 8443", "url https://[::1]:8443"},
		"https://relay/v1/input/[apikey]":    {"url https://relay/v1/input/from-env?token=x"},
		us + " through http://proxy:3128":    {"proxy http://u:p@proxy:3128", "proxy proxy:3128|$NO_PROXY *", "$HTTP_PROXY proxy:3128", "$https_proxy proxy:3128|$HTTP_PROXY other"},
		us + " through socks5://proxy:1080":  {"proxy SOCKS5://proxy"},
		us + " through https://proxy.ex:443": {"proxy https://proxy.ex/"},
	} {
		for _, section := range sections {
			if c := mustParse(t, section); c.Destination() != want {
				t.Errorf("%q gives %s, want %s", section, c.Destination(), want)
			}
		}
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for section, c := range map[string]struct {
		got  func(Config) string
		want string
	}{
		`APIKEY "abc"` + "\r":                           {func(c Config) string { return c.Sender.APIKey() }, "abc"},
		"compress GZIP|compression_level 9":             {compressionOf, "{gzip 9}"},
		"compress true":                                 {compressionOf, "{gzip 5}"},
		"compress Zstd":                                 {compressionOf, "{zstd 1}"},
		"compress Off":                                  {compressionOf, "{none 1}"},
		"compress ":                                     {compressionOf, "{gzip 5}"},
		"retry_timeout 90":                              {retriesOf, "1m30s false"},
		"retry_timeout 1.5 M":                           {retriesOf, "1m30s false"},
		"retry_limit 2":                                 {retriesOf, "1m30s true"},
		"retry_limit no_retries":                        {retriesOf, "30s true"},
		"retry_limit False":                             {retriesOf, "0s false"},
		"retry_limit 2|retry_timeout none":              {retriesOf, "0s false"},
		"include_tag_key YES":                           {func(c Config) string { return c.Entry.TagKey }, "tagkey"},
		"tag_key unused":                                {func(c Config) string { return c.Entry.TagKey }, ""},
		"net.max_worker_connections 4":                  {func(c Config) string { return fmt.Sprint(c.Sender.MaxInFlight) }, "4"},
		"proxy http://me:p@ss/#%w@proxy":                {passwordOf, "p@ss/#%w"},
		"proxy http://me:p%40ss@proxy":                  {passwordOf, "p@ss"},
		"tls.debug 4|net.dns.mode TCP":                  {warningsOf, "these keys have no effect on this output: tls.debug, net.dns.mode"},
		`mask Card, "email" token`:                      {masked(`a@example.com 4111111111111111`), "[REDACTED] [REDACTED]"},
		`mask off|mask_pattern "pw":"([^"]*)"`:          {masked(`{"pw":"a"}`), `{"pw":"[REDACTED]"}`},
		`mask_pattern 'a #\d '|mask_pattern b`:          {masked(`a #1 b c`), `[REDACTED][REDACTED] c`},
		`mask_key Password, "pin"|mask_key otp`:         {masked(`password=a PIN=1 otp=2 spin=3`), `password=[REDACTED] PIN=[REDACTED] otp=[REDACTED] spin=3`},
		`mask_pattern C:\\data\\\d+|mask_pattern [/]a/`: {masked(`C:\data\7 /a/`), `[REDACTED] [REDACTED]`},
		"site https://acme.datadoghq.com":               {hostOf, "http-intake.logs.datadoghq.com"},
		"site https://acme.us3.datadoghq.com/logs":      {hostOf, "http-intake.logs.us3.datadoghq.com"},
		"site acme.datadoghq.eu":                        {hostOf, "http-intake.logs.datadoghq.eu"},
		"preview On|apikey |$DD_API_KEY ":               {func(c Config) string { return fmt.Sprint(c.Preview) }, "true"},
		"service_rate_limit 500/s":                      {func(c Config) string { return fmt.Sprint(c.Entry.RateLimit) }, "500"},
		`drop_tags [pod_name, "image_tag"]`:             {func(c Config) string { return fmt.Sprint(c.Entry.DropTags) }, "[pod_name image_tag]"},
		`processing_rules '[{"type":"exclude_at_match","name":"a","pattern":"\" #1"}]'`:                                                                      {warningsOf, ""},
		"[storage.path] /s|(input) Mem_Buf_Limit=4M":                                                                                                         {func(c Config) string { return fmt.Sprint(c.Entry.Holds) }, "{32 1000000}"},
		"provider agent|match app.*|(filter) Name=kubernetes Match=kube.* Merge_Log=On Keep_Log=Off":                                                         {warningsOf, ""},
		"provider agent|(filter) Name=kubernetes Merge_Log=On Cache_Use_Docker_Id=On":                                                                        {warningsOf, ""},
		"provider agent|(input) Name=tail Parser=cri|(input) Name=tail Tag=host.*|(filter) Name=kubernetes Match=kube.* Merge_Log=On Cache_Use_Docker_Id=On": {warningsOf, ""},
		"provider Agent":                             {func(c Config) string { return fmt.Sprint(c.Entry.Provider, c.Entry.DeleteExtracted) }, fmt.Sprint(entry.ProviderAgent, true)},
		"dd_tags a:1|dd_tags b:2":                    {func(c Config) string { return fmt.Sprint(len(c.Entry.Tags)) }, "2"},
		"retry_limit -1":                             {retriesOf, "0s false"},
		"retry_limit 9|retry_limit 2":                {retriesOf, "1m30s true"},
		"host a|port 1|tls on|host b|port 2|tls off": {func(c Config) string { return c.Destination() }, "http://b:2/api/v2/logs"},
		"tls.verify off|tls.verify on":               {warningsOf, "tls.verify is set more than once; the last value counts"},
		"workers auto":                               {warningsOf, ""},
		`alias "dd"`:                                 {warningsOf, "alias: Fluent Bit takes the quotes or spaces around this value for part of the name in logs and metrics; remove them"},
		`tls.min_version 1.3|match |match_regex a`:   {warningsOf, ""},
		"retry_limit none":                           {retriesOf, "0s false"},
		`port "8080"|host a`:                         {func(c Config) string { return c.Sender.URL.Host }, "a:8080"},
		`header X-A "a #1"`:                          {func(c Config) string { return c.Sender.Header.Get("X-A") }, "a #1"},
		"dd_service $APP|$APP shop":                  {warningsOf, "dd_service reads the record's key APP; for the environment variable, write ${APP}"},
		"tls.verify off":                             {warningsOf, "tls.verify is off: whoever answers at that address is trusted"},
	} {
		if got := c.got(mustParse(t, section)); got != c.want {
			t.Errorf("%q gives %q, want %q", section, got, c.want)
		}
	}
}

func hostOf(c Config) string        { return c.Sender.URL.Host }
func compressionOf(c Config) string { return fmt.Sprint(c.Sender.Compression) }
func retriesOf(c Config) string     { return fmt.Sprint(c.Sender.RetryTimeout, c.FromRetryLimit) }
func warningsOf(c Config) string    { return strings.Join(c.Warnings, "\n") }

func masked(text string) func(Config) string {
	return func(c Config) string {
		result, _ := mask.New(c.Entry.Masks).Text([]byte(text))
		return string(result)
	}
}

func passwordOf(c Config) string {
	password, _ := c.Sender.Network.Proxy.User.Password()
	return password
}

func TestHeaders(t *testing.T) {
	got := mustParse(t, `header X-A one two|Header x-a: "three"|header X-B	http://b`).Sender.Header
	if diff := cmp.Diff(http.Header{"X-A": {"one two", "three"}, "X-B": {"http://b"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestNetworkKeys(t *testing.T) {
	n := mustParse(t, "net.keepalive off|net.keepalive_idle_timeout 9|net.connect_timeout 3s|net.source_address 127.0.0.2|net.dns.prefer_ipv4 on|"+
		"net.tcp_keepalive_time 20|net.tcp_keepalive_interval 5|net.tcp_keepalive_probes 2|tls.min_version TLSv1.3|tls.vhost name").Sender.Network
	got := fmt.Sprint(n.MaxRequests, n.IdleTimeout, n.Dialer.Timeout, n.Dialer.LocalAddr, n.Dialer.KeepAliveConfig, n.TLS.MinVersion, " ", n.Prefer, " ", n.TLS.ServerName)
	if want := "1 9s 3s 127.0.0.2:0 {true 20s 5s 2} 772 tcp4 name"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorsNameTheKeyAndTheFixAndNoSecret(t *testing.T) {
	for section, want := range map[string]string{
		"$DD_API_KEY ":                          "apikey: missing",
		"apikey ":                               "apikey: the value is empty",
		"site ":                                 "site: the value is empty",
		"url ":                                  "url: the value is empty",
		"apikey " + secret + " # production":    "^apikey: a comment after a value[^\n]*$",
		"apikey " + secret + " x":               "apikey: not an API key",
		"apikey $" + secret:                     `apikey: .*write it as \$\{NAME\}$`,
		"apikey <" + secret + ">":               "apikey: not an API key",
		"site $(DD_SITE)":                       "site: the value starts with a variable",
		"dd_source nginx # web":                 "dd_source: a comment",
		"dd_tags $a['b']\t#c":                   "dd_tags: a comment",
		"match * # all":                         "match: a comment",
		"match_regex ^a # app":                  "match_regex: a comment",
		`match "a*"`:                            "match: .*quotes.*remove them",
		`match_regex '^a'`:                      "match_regex: .*quotes.*remove them",
		"(partial)|site datadoghq.eu|mask card": "mask: .*could be missed",
		"(partial)|site datadoghq.eu|mask_pattern a": "mask_pattern: .*could be missed",
		"match ":                                 "match: the value is empty",
		"match_regex ":                           "match_regex: the value is empty",
		"dd_service bob's # c":                   "dd_service: a comment",
		"dd_service bob's # it's":                "dd_service: a comment",
		"dd_service 'a # c":                      "dd_service: a comment",
		"host null":                              "host: the value is empty",
		"proxy ~":                                "proxy: the value is empty",
		"apikey <nil>":                           "apikey: the value is empty",
		"url http://a:":                          "url: not an address",
		"proxy a:":                               "proxy: not a proxy's address",
		"host http-intake.logs.":                 "host: not an address",
		"apikey" + secret + " x":                 `^apikey\.\.\.: unknown key; put a space`,
		"api_key" + secret + " x":                `^api_key\.\.\.: unknown key`,
		"key0123456789abcdef" + secret + " x":    "unknown key",
		"tls.key_file " + secret:                 "tls.key_file: cannot read",
		"tls.crt_file " + secret:                 "tls.crt_file: cannot read",
		"tls.ca_file " + secret:                  "tls.ca_file: cannot read",
		"tls.proxy.ca_path " + secret:            "tls.proxy.ca_path: ",
		`tls on|tls.ca_file "/dev/null"`:         "tls.ca_file: .*quotes",
		"tls on|tls.min_version 1.2":             "tls.min_version: .*TLSv1.2",
		"json_date_key False":                    "json_date_key: .*cannot be left out",
		"json_date_key null":                     "json_date_key: .*cannot be left out",
		"json_date_key status":                   "json_date_key: .*another meaning",
		"include_tag_key on|tag_key @timestamp":  "tag_key: ",
		"late_logs drop":                         "late_logs: .*redate, keep",
		"mask card, emails":                      "mask: .*did you mean email",
		"mask on":                                "mask: .*card, email, token",
		"mask ":                                  "mask: the value is empty",
		"mask_pattern a|mask_pattern (" + secret: "mask_pattern: pattern 2 .*missing closing",
		"dd_tags {a:b}":                          "dd_tags: .*JSON object",
		"retry_limit forever":                    "retry_limit: ",
		"port abc":                               "port: ",
		"url http://a|tls on":                    "TLS: .*url means http",
		"spool_limit 500":                        "spool_limit: .*100K",
		"spool_limit 1,5G":                       "spool_limit: .*not a size",
		"spool_path /p|spool_limit 1G|storage.total_limit_size 1G": "spool_limit: .*keep that",
		"[security.fips_mode] On":                                  "GODEBUG=fips140=on",
		"apikey a|apikey " + secret:                                "apikey: set twice",
		"apikey a|apikey_file b":                                   "apikey_file: apikey is set too",
		"apikey_file " + secret:                                    "apikey_file: cannot open",
		"apikey_file /dev/zero":                                    "apikey_file: .*not an API key",
		"api_key " + secret:                                        "api_key: unknown key; write apikey",
		"apikey=" + secret + " x":                                  "apikey=: unknown key",
		"dd_servce a":                                              "dd_servce: .*did you mean dd_service",
		"hostname a":                                               "hostname: .*did you mean dd_hostname",
		"tags a":                                                   "tags: .*did you mean dd_tags",
		"tls.ca_fil a":                                             "did you mean tls.ca_file",
		"colour red":                                               "colour: unknown key; remove it",
		"compress gzp":                                             "compress: .*did you mean gzip",
		"compression_level 10":                                     "compression_level: .*from 1 to 9",
		"provider k8s":                                             "provider: .*ecs, kubernetes",
		"site eu":                                                  "site: .*datadoghq.eu",
		"$DD_SITE data dog":                                        "DD_SITE: not a Datadog site",
		"site datadoghq.eu|host relay":                             "site: .*Host means relay",
		"url https://a|host b":                                     "Host: .*url means a",
		"url https://a|tls off":                                    "TLS: .*url means https",
		"url https://a:1|port 2":                                   "Port: .*url means 1",
		"url ftp://a":                                              "url: not an address",
		"url https://a:99999":                                      "url: not an address",
		"url https://u:" + secret + "@a":                           "url: a user and password",
		"port 70000":                                               "port: .*from 1 to 65535",
		"tls -1":                                                   "tls: write on or off",
		"(partial)":                                                "url: .*cannot be read",
		"proxy ftp://u:" + secret + "@p":                           "proxy: not a proxy's address",
		"$HTTPS_PROXY u:" + secret + "@p q":                        "HTTPS_PROXY: not a proxy's address",
		"header " + secret:                                         "header: write a name",
		"header X a\r\nY: " + secret:                               "header: write a name",
		"header DD-API-KEY " + secret:                              "header: .*use apikey",
		"batch_wait 25":                                            "batch_wait: .*25ms",
		"batch_wait 5m":                                            "batch_wait: .*too long",
		"request_timeout 0":                                        "request_timeout: .*30s",
		"max_in_flight 0":                                          "max_in_flight: .*from 1",
		"dd_service $a[b]":                                         `dd_service: .*\['name'\]`,
		"dd_tags a,$b[":                                            "dd_tags: ",
		"json_date_key message":                                    "json_date_key: ",
		"include_tag_key on|tag_key message":                       "tag_key: ",
		"tls.key_passwd " + secret:                                 "tls.key_passwd: .*openssl pkey",
		"tls.ciphers HIGH":                                         "tls.ciphers: ",
		"tls.verify_hostname off":                                  "tls.verify_hostname: ",
		"tls.ca_file /dev/null":                                    "tls.ca_file: .*no PEM",
		"tls.ca_path /absent":                                      "tls.ca_path: ",
		"tls.key_file /absent":                                     "tls.crt_file: ",
		"tls.min_version SSLv3":                                    "tls.min_version: .*TLSv1.2",
		"net.source_address here":                                  "net.source_address: ",
		"ipv6 on|net.dns.prefer_ipv4 on":                           "keep one",
		`mask_pattern /pin=(\d+)/`:                                 "mask_pattern: pattern 1 stands between slashes.*remove them",
		`mask_pattern a|mask_pattern pin=(\\d+)`:                   `mask_pattern: pattern 2 has a doubled backslash.*write \\d`,
		`mask_pattern (?<=pin=)\d+`:                                `mask_pattern: .*\(\?P<secret>`,
		`mask_pattern pin=(?P<Secret>\d+)`:                         `mask_pattern: .*\(\?P<secret>`,
		`mask_pattern $PATTERN`:                                    `mask_pattern: .*\$\{NAME\}`,
		`mask_key *_token`:                                         "mask_key: .*plain name",
		`mask_pattern <no value>`:                                  "mask_pattern: the value is empty",
		"mask_pattern a\nb":                                        "mask_pattern: .*line break",
		"mask_pattern \bpin":                                       "mask_pattern: .*backspace",
		`mask_pattern \\bpin`:                                      "mask_pattern: .*doubled",
		`mask_pattern r"pin"`:                                      "mask_pattern: .*quotes",
		`mask_key ,`:                                               "mask_key: the value is empty",
		`(partial)|site datadoghq.eu|mask_key a`:                   "mask_key: .*could be missed",
		`processing_rules [{"type":"mask_sequences","pattern":"\d` + secret + `"}]`: `processing_rules: .*write \\\\d`,
		`processing_rules [{"type":"mask_sequence","pattern":"` + secret + `"}]`:    "processing_rules: rule 1 has an unknown type; write mask_sequences",
		"container_collect annotated":               "container_collect: .*provider agent",
		"provider agent|container_collect anotated": "did you mean annotated",
		"auto_multi_line_detection maybe":           "write on or off",
		"dd_status_scale bunyan":                    "dd_status_scale: .*pino",
		"drop_tags env:prod":                        "drop_tags: .*names alone",
		"service_rate_limit 1k":                     "service_rate_limit: .*like 1000",
		"preview perhaps":                           "preview: write on or off",
		"provider agent|match kube.*|(filter) Name=kubernetes Match=* Merge_Log=On Keep_Log=Off":         "provider: .*remove the lines `Merge_Log On` and `Keep_Log Off`",
		"provider agent|(input) Name=tail Tag=kube.*|(filter) Name=kubernetes Match=kube.* Merge_Log=On": "provider: .*`multiline.parser docker, cri`",
		"provider agent|(filter) Name=kubernetes Annotations=Off":                                        "provider: .*`Annotations On`",
		"compress gzp|provider gcp|port zero":                                                            "(?s)provider.*port.*compress",
	} {
		_, err := parse(section)
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gives %v, want %s", section, err, want)
		}
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestKeyFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	synctest.Test(t, func(t *testing.T) {
		write(t, path, "\uFEFFfirst\r\n")
		key := mustParse(t, "apikey_file "+path).Sender.APIKey
		for _, step := range []struct{ content, want string }{{"", "first"}, {"second\n", "second"}} {
			write(t, path, step.content)
			time.Sleep(keyFileInterval)
			if key() != step.want {
				t.Errorf("with %q in the file, the key is %q", step.content, key())
			}
		}
	})
}

func TestCAFolderIsTrustedAlone(t *testing.T) {
	authority, folder := intake.NewAuthority(), t.TempDir()
	write(t, filepath.Join(folder, "ca.0"), string(authority.PEM))
	write(t, filepath.Join(folder, "README"), "no certificate")
	if !mustParse(t, "tls.ca_path "+folder).Sender.Network.TLS.RootCAs.Equal(authority.Pool()) {
		t.Error("the pool is not that of the folder")
	}
}

func ownKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(Keys())), func(key string) bool { return keys[key].owner == byFluentBit })
}

func TestEmptyValueOfADestinationOrAGuardIsRefused(t *testing.T) {
	for key := range strings.FieldsSeq(`Host Port TLS url site proxy apikey apikey_file tls.verify tls.verify_hostname tls.vhost tls.ca_file tls.ca_path
		tls.crt_file tls.key_file tls.min_version tls.max_version tls.proxy.verify tls.proxy.ca_file tls.proxy.ca_path net.proxy_env_ignore net.source_address spool_path
		provider mask mask_key mask_pattern processing_rules container_collect auto_multi_line_detection preview`) {
		for _, value := range []string{"", `""`} {
			if _, err := parse(key + " " + value); err == nil || err.Error() != strings.ToLower(key)+": the value is empty; is its environment variable set?" {
				t.Errorf("%s: %v", key, err)
			}
		}
	}
}

func TestWhereTheSpoolIsAndWhenChunksWait(t *testing.T) {
	const tailDB, forward = "(input) Name=tail DB=/d/t.db", "(input) Name=forward Mem_Buf_Limit=2M"
	const onDisk = " {1000000000 false} early"
	for section, want := range map[string]string{
		"":                               " {0 false} early",
		"storage.total_limit_size 2M":    " {0 false} early",
		"spool_limit 64 mb":              " {64000000 false} early",
		"[storage.path] /s":              "/s/.datadog_logs" + onDisk,
		"spool_path /p|spool_limit 1.5G": "/p {1500000000 false} early",
		"[storage.path] /s|storage.total_limit_size 2M": "/s/.datadog_logs {2000000 true} early",

		tailDB:                                  "/d/.datadog_logs-t.db" + onDisk,
		tailDB + "|storage.total_limit_size 2M": "/d/.datadog_logs-t.db" + onDisk,
		tailDB + "|[storage.path] /s":           "/s/.datadog_logs" + onDisk,
		forward + "|(input) name=systemd db=/j/j.db|" + tailDB: "/j/.datadog_logs-j.db" + onDisk,
		"(input) Name=tail DB=:memory:":                        " {0 false} early",

		forward:                                " {0 false} waits",
		forward + "|spool_limit 5M":            " {5000000 false} early",
		forward + "|spool_path /p":             "/p" + onDisk,
		"(input) Name=forward Mem_Buf_Limit=0": " {0 false} early",
		"(input) Name=Tail Mem_Buf_Limit=5M|(input) Name=systemd Mem_Buf_Limit=5M": " {0 false} early",
		"(partial)|site datadoghq.eu":                            " {0 false} waits",
		"(input) Name=tail Exit_On_Eof=True|spool_path /p":       "/p {1000000000 false} waits",
		"(input) Name=exec Exit_After_Oneshot=on|spool_limit 5M": " {5000000 false} waits",
		"(input) Name=stdin":                                     " {0 false} waits",
		"(input) Name=tail Exit_On_Eof=off":                      " {0 false} early",
	} {
		c := mustParse(t, section)
		acknowledgement := map[bool]string{false: "early", true: "waits"}[c.Sender.WaitForIntake]
		if got := fmt.Sprintf("%s %v %s", c.Spool.Root, c.Spool.Limits, acknowledgement); got != want {
			t.Errorf("%q gives %q, want %q", section, got, want)
		}
	}
}

func TestReferenceListsExactlyTheKeys(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var documented []string
	for _, cell := range regexp.MustCompile(`(?m)^\| Key \|.*\n(?:\|.*\n)+`).FindAllString(string(page), -1) {
		for row := range strings.Lines(cell) {
			for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(strings.Split(row, "|")[1], -1) {
				if key := strings.ToLower(name[1]); keys[key].owner != byFluentBit {
					documented = append(documented, key)
				}
			}
		}
	}
	slices.Sort(documented)
	if diff := cmp.Diff(ownKeys(), documented); diff != "" {
		t.Errorf("keys (-code +docs):\n%s", diff)
	}
}

func FuzzSettings(f *testing.F) {
	// These keys would have the fuzzer open files.
	keys := slices.DeleteFunc(ownKeys(), func(key string) bool { return strings.HasSuffix(key, "_file") || strings.HasSuffix(key, "_path") })
	for i := range keys {
		f.Add(uint8(i), "https://u:p@a.example:1/b?c", uint8(i+1), "1.5 s")
	}
	f.Fuzz(func(t *testing.T, first uint8, firstValue string, second uint8, secondValue string) {
		section := Section{Settings: []Setting{{Key: keys[int(first)%len(keys)], Value: firstValue}, {Key: keys[int(second)%len(keys)], Value: secondValue}}}
		c, err := Parse(section, func(name string) string { return map[string]string{"DD_API_KEY": "key"}[name] })
		if err != nil {
			return
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.Sender.URL.String(), nil)
		if err != nil || request.URL.Hostname() == "" || request.URL.Host != c.Sender.URL.Host || strings.ContainsAny(c.Destination(), "\r\n") ||
			c.Sender.RetryTimeout < 0 || c.Sender.RequestTimeout <= 0 {
			t.Errorf("%+v was accepted as %q: %v", section.Settings, c.Destination(), err)
		}
	})
}
