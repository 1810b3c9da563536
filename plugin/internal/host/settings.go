package host

// #include "host.h"
import "C"

import (
	"strconv"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"

	"datadoglogs/plugin/internal/config"
)

var (
	coreTexts = []string{
		"host", "tls.vhost", "tls.ca_file", "tls.ca_path", "tls.crt_file", "tls.key_file", "tls.key_passwd",
		"tls.min_version", "tls.max_version", "tls.ciphers", "tls.proxy.ca_file", "tls.proxy.ca_path",
	}

	// A field that holds its default looks the same whether or not it was typed.
	coreBooleans = []coreDefault{
		{"tls", 1}, {"tls.verify", 1}, {"tls.verify_hostname", 0},
		{"tls.proxy.verify", 1}, {"tls.proxy.verify_hostname", 1}, {"ipv6", 0},
	}
	coreNumbers = []coreDefault{{"port", 0}, {"tls.debug", -1}}
)

type coreDefault struct {
	key   string
	value int32
}

// Section returns the instance's settings. It may be called during the start only.
func (in *Instance) Section() config.Section {
	if in.core != nil {
		return config.Section{Settings: in.core.settings()}
	}
	section := config.Section{Partial: true}
	for _, key := range config.Keys() {
		if value := output.FLBPluginConfigKey(unsafe.Pointer(in.plugin), key); value != "" {
			section.Settings = append(section.Settings, config.Setting{Key: key, Value: value})
		}
	}
	return section
}

func (c *core) settings() (settings []config.Setting) {
	add := func(key, value string) { settings = append(settings, config.Setting{Key: key, Value: value}) }
	for _, word := range c.lists {
		head := c.live.list(word)
		for link := head.next; link != head; link = link.next {
			add(C.GoString(itemOf(link).key), C.GoString(itemOf(link).value))
		}
	}
	for _, key := range coreTexts {
		if field := c.findText(key); field != nil && *field != nil {
			add(key, C.GoString(*field))
		}
	}
	for _, standard := range coreBooleans {
		// The host stores a misspelt boolean as -1, which config refuses.
		if field := c.findInt(standard.key, "?", -1); field != nil && *field != standard.value {
			add(standard.key, strconv.Itoa(int(*field)))
		}
	}
	for _, standard := range coreNumbers {
		if field := c.findInt(standard.key, strconv.Itoa(probeNumber), probeNumber); field != nil && *field != standard.value {
			add(standard.key, strconv.Itoa(int(*field)))
		}
	}
	if c.retryLimitTyped && *c.retryLimit != unlimitedRetries {
		add("retry_limit", strconv.Itoa(int(*c.retryLimit)))
	}
	return settings
}
