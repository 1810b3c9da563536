package sender

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Network says how the intake is reached.
type Network struct {
	Dialer      net.Dialer
	Prefer      string // "tcp4" or "tcp6" to try that family first
	TLS         *tls.Config
	Proxy       *url.URL    // nil for none
	ProxyTLS    *tls.Config // for an https proxy
	NoKeepAlive bool
	IdleTimeout time.Duration
}

// A tunnelError is a proxy's status in answer to CONNECT.
type tunnelError int

func (e tunnelError) Error() string {
	return fmt.Sprintf("the proxy answered %d %s", int(e), http.StatusText(int(e)))
}

// newTransport speaks HTTP/1.1 only: with a connection for each request, a lost
// packet or a dead connection holds up one batch, not all.
func newTransport(network Network, connections int) *http.Transport {
	transport := &http.Transport{
		DialContext:         network.dial,
		TLSClientConfig:     network.TLS,
		TLSHandshakeTimeout: network.Dialer.Timeout,
		DisableCompression:  true,
		WriteBufferSize:     16 << 10, // one TLS record
		DisableKeepAlives:   network.NoKeepAlive,
		IdleConnTimeout:     network.IdleTimeout,
		MaxConnsPerHost:     connections,
		MaxIdleConnsPerHost: connections,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return tunnelError(response.StatusCode)
			}
			return nil
		},
	}
	if network.Proxy == nil {
		return transport
	}
	proxy := *network.Proxy
	if proxy.Scheme == "https" {
		// Left to itself, the transport would hold the proxy to the intake's CA and name.
		proxy.Scheme = "http"
		transport.DialContext = network.dialProxyTLS
	}
	transport.Proxy = http.ProxyURL(&proxy)
	return transport
}

func (n *Network) dial(ctx context.Context, family, address string) (net.Conn, error) {
	if n.Prefer != "" {
		if conn, err := n.Dialer.DialContext(ctx, n.Prefer, address); err == nil {
			return conn, nil
		}
	}
	return n.Dialer.DialContext(ctx, family, address)
}

func (n *Network) dialProxyTLS(ctx context.Context, family, address string) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &n.Dialer, Config: n.ProxyTLS}
	return dialer.DialContext(ctx, family, address)
}
