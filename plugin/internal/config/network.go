package config

import (
	"cmp"
	"math"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"datadoglogs/sender"
)

// idleTimeout is a little under the 60 s after which Datadog closes an idle connection.
const idleTimeout = 55 * time.Second

func (r *reader) network(intake *url.URL) sender.Network {
	network := sender.Network{
		Dialer: net.Dialer{
			Timeout: r.duration("net.connect_timeout", 10*time.Second, 0),
			KeepAliveConfig: net.KeepAliveConfig{
				Enable:   r.boolean("net.tcp_keepalive", true),
				Idle:     r.keepAliveTime("net.tcp_keepalive_time"),
				Interval: r.keepAliveTime("net.tcp_keepalive_interval"),
				Count:    r.integer("net.tcp_keepalive_probes", 0, -1, math.MaxInt8),
			},
			KeepAlive: -1, // leaves the choice to KeepAliveConfig
		},
		TLS:         r.intakeTLS(),
		Proxy:       r.proxy(intake),
		ProxyTLS:    r.trust("tls.proxy"),
		MaxRequests: r.integer("net.keepalive_max_recycle", 0, 0, math.MaxInt32),
		IdleTimeout: r.duration("net.keepalive_idle_timeout", idleTimeout, 0),
	}
	if !r.boolean("net.keepalive", true) {
		network.MaxRequests = 1
	}
	if typed := r.text("net.source_address", ""); typed != "" {
		if ip, err := netip.ParseAddr(typed); err != nil {
			r.fail("net.source_address", "%q is not an IP address", typed)
		} else {
			network.Dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
		}
	}
	four, six := r.boolean("net.dns.prefer_ipv4", false), r.boolean("net.dns.prefer_ipv6", false)
	six = r.boolean("ipv6", false) || six
	switch {
	case four && six:
		r.fail("net.dns.prefer_ipv4", "IPv6 is preferred too; keep one of the two")
	case four:
		network.Prefer = "tcp4"
	case six:
		network.Prefer = "tcp6"
	}
	return network
}

// keepAliveTime reads seconds, where -1 leaves the system's value.
func (r *reader) keepAliveTime(key string) time.Duration {
	return time.Duration(r.integer(key, 0, -1, math.MaxInt16)) * time.Second
}

// proxy returns the proxy for the intake, or nil. As in Fluent Bit, HTTP_PROXY
// serves HTTPS too.
func (r *reader) proxy(intake *url.URL) *url.URL {
	ignoreEnvironment := r.boolean("net.proxy_env_ignore", false)
	if typed := r.text("proxy", ""); typed != "" {
		return r.proxyAddress("proxy", typed)
	}

	exceptions := httpproxy.Config{
		HTTPProxy:  "unused",
		HTTPSProxy: "unused",
		NoProxy:    cmp.Or(r.getenv("NO_PROXY"), r.getenv("no_proxy")),
	}
	if wanted, _ := exceptions.ProxyFunc()(intake); wanted == nil || ignoreEnvironment {
		return nil
	}
	names := []string{"HTTP_PROXY", "http_proxy"}
	if intake.Scheme == "https" {
		names = append([]string{"HTTPS_PROXY", "https_proxy"}, names...)
	}
	for _, name := range names {
		if value := r.getenv(name); value != "" {
			return r.proxyAddress(name, value)
		}
	}
	return nil
}

// proxyAddress takes a password with or without percent-escapes.
func (r *reader) proxyAddress(key, text string) *url.URL {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme = "http"
		rest = text
	}
	var user *url.Userinfo
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		name, password, _ := strings.Cut(rest[:at], ":")
		user = url.UserPassword(unescape(name), unescape(password))
		rest = rest[at+1:]
	}
	scheme = strings.ToLower(scheme)
	address, valid := parseAddress(rest)
	if !valid || address.Scheme != "" || defaultPorts[scheme] == "" {
		r.fail(key, "not a proxy's address; write one like http://user:password@proxy.example.com:3128, with http, https or socks5")
		return nil
	}
	host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), defaultPorts[scheme]))
	return &url.URL{Scheme: scheme, User: user, Host: host}
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
