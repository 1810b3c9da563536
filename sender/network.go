package sender

import (
	"cmp"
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
	Dialer      net.Dialer // its Timeout also bounds the handshakes that follow
	Prefer      string     // "tcp4" or "tcp6" to try that family first
	TLS         *tls.Config
	Proxy       *url.URL    // nil for none
	ProxyTLS    *tls.Config // for an https proxy
	IdleTimeout time.Duration
	MaxRequests int // on one connection; 0 for any number

	// Dial replaces Dialer, if it is set.
	Dial func(ctx context.Context, family, address string) (net.Conn, error)
}

// A tunnelError is a proxy's status in answer to CONNECT.
type tunnelError int

func (e tunnelError) Error() string { return "the proxy answered " + statusText(int(e)) }

// connect opens a connection, through any proxy. It speaks HTTP/1.1 only: with a
// connection for each request, a lost packet holds up one batch, not all.
func (n *Network) connect(ctx context.Context, intake *url.URL, secure *tls.Config) (*connection, error) {
	c := &connection{opened: time.Now()}
	transport := &http.Transport{
		TLSClientConfig:    secure,
		DisableCompression: true,
		WriteBufferSize:    16 << 10, // one TLS record
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return tunnelError(response.StatusCode)
			}
			return nil
		},
		DialContext: func(ctx context.Context, family, address string) (_ net.Conn, err error) {
			c.socket, err = n.dial(ctx, family, address)
			if err != nil {
				return nil, err
			}
			if n.Dialer.Timeout > 0 {
				// One deadline covers SOCKS, CONNECT and TLS. A dead socket fails in them.
				_ = c.socket.SetDeadline(time.Now().Add(n.Dialer.Timeout))
			}
			return n.secureProxy(ctx, c.socket)
		},
	}
	if n.Proxy != nil {
		proxy := *n.Proxy
		if proxy.Scheme == "https" {
			// Left to itself, the transport would hold the proxy to the intake's CA and name.
			proxy.Scheme = "http"
		}
		transport.Proxy = http.ProxyURL(&proxy)
	}

	port := cmp.Or(intake.Port(), map[string]string{"http": "80", "https": "443"}[intake.Scheme])
	var err error
	c.ClientConn, err = transport.NewClientConn(ctx, intake.Scheme, net.JoinHostPort(intake.Hostname(), port))
	if err != nil {
		return nil, err
	}
	_ = c.socket.SetDeadline(time.Time{})
	openSockets.Add(1)
	return c, nil
}

func (n *Network) dial(ctx context.Context, family, address string) (net.Conn, error) {
	if n.Dial != nil {
		return n.Dial(ctx, family, address)
	}
	if n.Prefer != "" {
		if conn, err := n.Dialer.DialContext(ctx, n.Prefer, address); err == nil {
			return conn, nil
		}
	}
	return n.Dialer.DialContext(ctx, family, address)
}

// secureProxy starts TLS with an https proxy, and does nothing otherwise.
func (n *Network) secureProxy(ctx context.Context, socket net.Conn) (net.Conn, error) {
	if n.Proxy == nil || n.Proxy.Scheme != "https" {
		return socket, nil
	}
	config := n.ProxyTLS.Clone()
	config.ServerName = n.Proxy.Hostname()
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("TLS with the proxy: %w", err)
	}
	return secured, nil
}

// proxyMayAnswer reports whether requests go to a proxy as they are, and not through a tunnel.
func (n *Network) proxyMayAnswer(intake *url.URL) bool {
	return n.Proxy != nil && intake.Scheme == "http" && (n.Proxy.Scheme == "http" || n.Proxy.Scheme == "https")
}
