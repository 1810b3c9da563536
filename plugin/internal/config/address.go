package config

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultSite  = "datadoghq.com"
	intakePrefix = "http-intake.logs."
	intakePath   = "/api/v2/logs"
)

var (
	hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]*\.?)*$`)
	// An organisation's own address has its name before the site, as in acme.us3.datadoghq.com.
	datadogDomain = regexp.MustCompile(`(?:^|\.)((?:[a-z]{2}\d+\.)?(?:datadoghq\.com|datadoghq\.eu|ddog-gov\.com))$`)
	defaultPorts  = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
)

// address combines url, Host, Port, TLS and site, none of which may contradict another.
func (r *reader) address(partial bool) *url.URL {
	whole, host, site := r.location("url", r.text("url", "")), r.location("host", r.text("host", "")), r.site("site", r.text("site", ""))
	var scheme, name, port agreement
	for _, from := range []struct {
		key     string
		address *url.URL
	}{{"url", whole}, {"Host", host}} {
		scheme.add(r, from.key, from.address.Scheme)
		name.add(r, from.key, from.address.Hostname())
		port.add(r, from.key, from.address.Port())
	}
	name.add(r, "site", site)
	if r.has("tls") && r.boolean("tls", true) {
		scheme.add(r, "TLS", "https")
	} else if r.has("tls") {
		scheme.add(r, "TLS", "http")
	}
	if number := r.integer("port", 0, 1, 65535); number != 0 {
		port.add(r, "Port", strconv.Itoa(number))
	}

	if partial && name.value == "" {
		r.fail("url", "Host, Port and TLS cannot be read in this Fluent Bit; write the intake's address as url, or set site")
	}
	if name.value == "" {
		name.value = r.site("DD_SITE", cmp.Or(r.getenv("DD_SITE"), defaultSite))
	}
	address := &url.URL{Scheme: cmp.Or(scheme.value, "https"), Path: intakePath}
	address.Host = strings.TrimSuffix(net.JoinHostPort(name.value, port.value), ":")
	if port.value == defaultPorts[address.Scheme] {
		address.Host = strings.TrimSuffix(address.Host, ":"+port.value)
	}
	for _, from := range []*url.URL{host, whole} {
		if from.Path != "" && from.Path != "/" {
			address.Path = from.Path
			address.RawPath = from.RawPath
		}
		address.RawQuery = cmp.Or(from.RawQuery, address.RawQuery)
	}
	return address
}

// An agreement is one part of the address, which several keys may give.
type agreement struct{ key, value string }

func (a *agreement) add(r *reader, key, value string) {
	switch {
	case value == "":
	case a.value == "":
		a.key = key
		a.value = value
	case a.value != value:
		r.fail(key, "it means %s, but %s means %s; keep one of the two", value, a.key, a.value)
	}
}

// location reads an intake's address, with or without a scheme. It is empty if the text is.
func (r *reader) location(key, text string) *url.URL {
	if text == "" {
		return &url.URL{}
	}
	address, valid := parseAddress(text)
	switch {
	case !valid || address.Scheme != "" && address.Scheme != "http" && address.Scheme != "https":
		r.fail(key, "not an address; write one like %s", map[string]string{
			"url": "https://intake.example.com:8443/api/v2/logs", "host": "intake.example.com",
		}[key])
	case address.User != nil:
		r.fail(key, "a user and password cannot stand in the address; write `header Authorization Basic ...` instead")
	default:
		return address
	}
	return &url.URL{}
}

func parseAddress(text string) (address *url.URL, valid bool) {
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	address, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, " \t") {
		return nil, false
	}
	address.Host = strings.ToLower(address.Host)
	// A template has left out the port, or the site.
	if strings.HasSuffix(address.Host, ":") || address.Hostname() == intakePrefix {
		return nil, false
	}
	if port := address.Port(); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, false
		}
	}
	_, err = netip.ParseAddr(address.Hostname())
	return address, err == nil || hostName.MatchString(address.Hostname())
}

// site returns the intake's name for a site, which people also give as the
// address of its web application. New sites keep appearing, so any domain passes.
func (r *reader) site(key, text string) string {
	if text == "" {
		return ""
	}
	if address, valid := parseAddress(text); valid && address.Port() == "" && address.User == nil {
		domain := strings.TrimSuffix(address.Hostname(), ".")
		for _, prefix := range []string{"app.", "api.", "www.", "agent-" + intakePrefix, intakePrefix} {
			domain = strings.TrimPrefix(domain, prefix)
		}
		if match := datadogDomain.FindStringSubmatch(domain); match != nil {
			domain = match[1]
		}
		if _, err := netip.ParseAddr(domain); err != nil && strings.Contains(domain, ".") {
			return intakePrefix + domain
		}
	}
	r.fail(key, "not a Datadog site; write a domain like datadoghq.eu or us3.datadoghq.com, or give another address as url")
	return ""
}
