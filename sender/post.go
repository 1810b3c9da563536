package sender

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

// A response is how one POST ended.
type response struct {
	status     int    // 0 if none came
	connected  bool   // with no status: the request was sent, and the connection broke or timed out
	reason     string // the start of a refusal's body. It may quote a record, so it is never logged.
	retryAfter time.Duration
	failure    *Failure // nil if the payload was accepted
}

func (r response) accepted() bool { return r.status/100 == 2 }

func (r response) throttled() bool { return r.status == http.StatusTooManyRequests }

func (r response) tooLarge() bool { return r.status == http.StatusRequestEntityTooLarge }

// refused reports whether the intake works, and objects to the payload.
func (r response) refused() bool { return r.status == http.StatusBadRequest || r.tooLarge() }

// mayBlamePayload holds for nearly any failure. A firewall refuses a body with
// whatever status it is set to, or resets, or hangs, and a relay may crash on one.
func (r response) mayBlamePayload() bool {
	return !r.accepted() && !r.throttled() && r.retryAfter == 0 && (r.status != 0 || r.connected)
}

// A client makes single requests, from any number of goroutines.
type client struct {
	config     *Config
	method     string
	header     http.Header
	pool       pool
	handshakes handshakes
}

func newClient(config *Config) *client {
	header := http.Header{"Content-Type": {"application/json"}}
	if config.Compression.Codec != None {
		header.Set("Content-Encoding", string(config.Compression.Codec))
	}
	maps.Copy(header, config.Header)
	return &client{
		config:     config,
		method:     http.MethodPost,
		header:     header,
		pool:       pool{network: &config.Network, limit: config.maxInFlight},
		handshakes: handshakes{full: config.Network.TLS},
	}
}

func (c *client) connect(ctx context.Context) (*connection, error) {
	conn, err := c.config.Network.connect(ctx, c.config.URL, c.handshakes.next())
	if errors.Is(err, errNotResumed) {
		return c.config.Network.connect(ctx, c.config.URL, c.handshakes.full)
	}
	return conn, err
}

// post follows no redirect. A retry dials anew, as the name may lead elsewhere by now.
func (c *client) post(ctx context.Context, body []byte, isRetry bool) (r response) {
	key := c.config.APIKey()
	conn := c.pool.take(!isRetry)
	defer func() { c.pool.put(conn, r.accepted() || r.refused()) }()

	var err error
	if conn != nil {
		r, err = c.exchange(ctx, conn, key, body)
		if err == nil {
			return r
		}
		// The intake may have closed an idle connection just now, which is no failure.
		_ = conn.Close()
	}
	if ctx.Err() == nil {
		conn, err = c.connect(ctx)
		if err == nil {
			r, err = c.exchange(ctx, conn, key, body)
		}
	}
	if !r.accepted() && ctx.Err() != nil {
		// Whatever silenced this connection may have silenced the idle ones.
		c.pool.distrust()
		err = context.Cause(ctx)
	}
	if err != nil {
		return response{failure: errorFailure(err, key), connected: conn != nil}
	}
	return r
}

func (c *client) exchange(ctx context.Context, conn *connection, key string, body []byte) (response, error) {
	defer context.AfterFunc(ctx, conn.reset)()
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), c.method, c.config.URL.String(), bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header = c.header.Clone()
	request.Header["DD-API-KEY"] = []string{key}
	if host := c.header.Get("Host"); host != "" {
		request.Host = host
	}
	reply, err := conn.RoundTrip(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	c.handshakes.noteResponse()
	// The status is all that counts, so a body that stalls is not waited for.
	defer time.AfterFunc(time.Second, conn.reset).Stop()

	const maxReasonBytes, maxBodyBytes = 1 << 10, 64 << 10
	r := response{status: reply.StatusCode}
	if !r.accepted() {
		reason, _ := io.ReadAll(io.LimitReader(reply.Body, maxBodyBytes))
		r.reason = strings.ReplaceAll(string(reason), key, "[apikey]")
		r.reason = strings.Clone(r.reason[:min(len(r.reason), maxReasonBytes)])
		r.retryAfter = parseRetryAfter(reply.Header.Get("Retry-After"), time.Now())
		r.failure = statusFailure(r.status, c.config.Network.proxyMayAnswer(c.config.URL))
	}
	// The rest is read only to keep the connection.
	_, _ = io.CopyN(io.Discard, reply.Body, maxBodyBytes)
	return r, nil
}
