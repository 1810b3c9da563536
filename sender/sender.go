// Package sender takes one batch to an outcome: it compresses it, posts it to
// Datadog's intake, retries it, and decides how many requests may fly.
package sender

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Config says where and how batches are sent.
type Config struct {
	URL            *url.URL
	APIKey         func() string // asked before each request
	Header         http.Header   // set on each request
	Compression    Compression
	Network        Network
	MaxInFlight    int
	RequestTimeout time.Duration
}

// An Observer is told of each request, from many goroutines.
type Observer interface {
	RequestStarted()
	RequestEnded(Attempt)
}

// An Attempt is one finished request.
type Attempt struct {
	Payload Payload
	Status  int // 0 if no answer came
	Took    time.Duration
	IsRetry bool
	Failure *Failure // set if the user should hear of it
}

// Accepted reports whether the intake took the payload.
func (a Attempt) Accepted() bool { return verdictOf(a.Status) == Accepted }

// A Verdict is what the intake thinks of a payload itself.
type Verdict int

// Sending the same bytes again is of use only while there is no verdict.
const (
	noVerdict Verdict = iota
	Accepted
	Refused  // 400
	TooLarge // 413
)

func verdictOf(status int) Verdict {
	switch {
	case status/100 == 2:
		return Accepted
	case status == http.StatusBadRequest:
		return Refused
	case status == http.StatusRequestEntityTooLarge:
		return TooLarge
	default:
		return noVerdict
	}
}

// An Answer is a verdict, and when the request that drew it began.
type Answer struct {
	Verdict Verdict
	Asked   time.Time
}

// A Sender serves one output, from any number of goroutines.
type Sender struct {
	Compression
	config    Config
	observer  Observer
	header    http.Header
	transport *http.Transport
	gate      *gate
}

// New opens no connection until the first Send.
func New(config Config, observer Observer) *Sender {
	header := http.Header{
		"Content-Type": {"application/json"},
		// An empty key is not sent. It lets the transport repeat a request
		// that met a connection which the intake had just closed.
		"Idempotency-Key": nil,
	}
	if config.Compression.Codec != None {
		header.Set("Content-Encoding", string(config.Compression.Codec))
	}
	for name, values := range config.Header {
		header[name] = values
	}
	return &Sender{
		Compression: config.Compression,
		config:      config,
		observer:    observer,
		header:      header,
		transport:   newTransport(config.Network, config.MaxInFlight),
		gate:        newGate(config.MaxInFlight),
	}
}

// Send posts a payload until the intake gives a verdict on it. The only error
// is the context's.
func (s *Sender) Send(ctx context.Context, payload Payload) (Answer, error) {
	pauses := newPauses()
	for isRetry := false; ; isRetry = true {
		pass, err := s.gate.enter(ctx, len(payload.Body), !isRetry && !payload.Suspect)
		if err != nil {
			return Answer{}, err
		}
		s.observer.RequestStarted()
		asked := time.Now()
		status, failure := s.post(ctx, payload.Body)
		verdict := verdictOf(status)
		down := s.gate.leave(pass, verdict)

		attempt := Attempt{Payload: payload, Status: status, Took: time.Since(asked), IsRetry: isRetry}
		// One refusal is about one batch, and is the batcher's to settle.
		if (verdict == noVerdict || down) && !errors.Is(ctx.Err(), context.Canceled) {
			attempt.Failure = failure
		}
		s.observer.RequestEnded(attempt)
		if verdict != noVerdict {
			return Answer{verdict, asked}, nil
		}
		select {
		case <-time.After(max(pauses.NextBackOff(), failure.retryAfter)):
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
}

// Close frees the connections, once every Send has returned.
func (s *Sender) Close() {
	s.gate.close()
	s.transport.CloseIdleConnections()
}

// post makes one request. It uses the transport directly, so no redirect is followed.
func (s *Sender) post(ctx context.Context, body []byte) (status int, failure *Failure) {
	ctx, cancel := context.WithTimeout(ctx, s.config.RequestTimeout)
	defer cancel()
	key := s.config.APIKey()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL.String(), bytes.NewReader(body))
	if err != nil {
		return 0, errorFailure(err, key)
	}
	request.Header = s.header.Clone()
	request.Header["DD-API-KEY"] = []string{key}
	if host := s.header.Get("Host"); host != "" {
		request.Host = host
	}

	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return 0, errorFailure(err, key)
	}
	// The body is read only to keep the connection. It may quote a record, so it is never logged.
	const longestBody = 64 << 10
	_, _ = io.CopyN(io.Discard, response.Body, longestBody)
	_ = response.Body.Close()
	return response.StatusCode, statusFailure(response)
}

// newPauses gives jittered pauses that double from 0.1 s to at most 8 s.
func newPauses() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval:     100 * time.Millisecond,
		Multiplier:          2,
		MaxInterval:         6400 * time.Millisecond,
		RandomizationFactor: 0.25,
	}
}
