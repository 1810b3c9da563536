package sender

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

// An answer is how one POST ended.
type answer struct {
	status     int    // 0 if none came
	broken     bool   // the connection was made, and ended with no answer
	reason     string // the start of a refusal's body. It may quote a record, so it is never logged.
	retryAfter time.Duration
	failure    *Failure // nil if the payload was accepted
}

func (a answer) accepted() bool { return a.status/100 == 2 }

// refused reports whether the intake works, and objects to the payload.
func (a answer) refused() bool {
	return a.status == http.StatusBadRequest || a.status == http.StatusRequestEntityTooLarge
}

// ambiguous reports whether the cause may lie in the intake or in the payload. A
// firewall answers 403 to a body that it dislikes, or resets, and a relay may crash on one.
func (a answer) ambiguous() bool {
	return a.broken || a.status == http.StatusForbidden || a.status/100 == 5
}

// A client makes single requests, from any number of goroutines.
type client struct {
	config *Config
	method string
	header http.Header
	pool   pool
}

func newClient(config *Config) *client {
	header := http.Header{"Content-Type": {"application/json"}}
	if config.Compression.Codec != None {
		header.Set("Content-Encoding", string(config.Compression.Codec))
	}
	maps.Copy(header, config.Header)
	return &client{config: config, method: http.MethodPost, header: header, pool: pool{network: &config.Network, limit: config.MaxInFlight}}
}

// post follows no redirect. A retry dials anew, as the name may lead elsewhere by now.
func (c *client) post(ctx context.Context, body []byte, isRetry bool) (a answer) {
	key := c.config.APIKey()
	conn := c.pool.take(!isRetry)
	defer func() { c.pool.put(conn, a.accepted() || a.refused()) }()

	var err error
	if conn != nil {
		if a, err = c.exchange(ctx, conn, key, body); err == nil {
			return a
		}
		// The intake may have closed an idle connection just now, which is no failure.
		_ = conn.Close()
	}
	if ctx.Err() == nil {
		if conn, err = c.config.Network.connect(ctx, c.config.URL); err == nil {
			a, err = c.exchange(ctx, conn, key, body)
		}
	}
	if !a.accepted() && ctx.Err() != nil {
		// Whatever silenced this connection may have silenced the idle ones.
		c.pool.distrust()
		err = context.Cause(ctx)
	}
	if err != nil {
		return answer{failure: errorFailure(err, key), broken: conn != nil && ctx.Err() == nil}
	}
	return a
}

func (c *client) exchange(ctx context.Context, conn *connection, key string, body []byte) (answer, error) {
	defer context.AfterFunc(ctx, conn.reset)()
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), c.method, c.config.URL.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header = c.header.Clone()
	request.Header["DD-API-KEY"] = []string{key}
	if host := c.header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := conn.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	// The status is the answer, so a body that stalls is not waited for.
	defer time.AfterFunc(time.Second, conn.reset).Stop()

	const longestReason, longestBody = 1 << 10, 64 << 10
	a := answer{status: response.StatusCode}
	if !a.accepted() {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, longestBody))
		a.reason = strings.ReplaceAll(string(reason), key, "[apikey]")
		a.reason = strings.Clone(a.reason[:min(len(a.reason), longestReason)])
		a.retryAfter = parseRetryAfter(response.Header.Get("Retry-After"), time.Now())
		a.failure = statusFailure(a.status, c.config.Network.proxyMayAnswer(c.config.URL))
	}
	// The rest is read only to keep the connection.
	_, _ = io.CopyN(io.Discard, response.Body, longestBody)
	return a, nil
}
