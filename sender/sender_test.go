package sender

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"datadoglogs/sender/spool"
	"datadoglogs/test/intake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type recorder struct {
	t        *testing.T
	mu       sync.Mutex
	attempts []Attempt
	ended    func(Attempt)
}

func (r *recorder) RequestStarted()      {}
func (r *recorder) Truncated(string)     {}
func (r *recorder) Dropped(Drop)         {}
func (r *recorder) SpoolFailed(error)    {}
func (r *recorder) StatusChanged(Status) {}
func (r *recorder) Panicked(err error)   { r.t.Error(err) }

func (r *recorder) RequestEnded(attempt Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts = append(r.attempts, attempt)
	if r.ended != nil {
		r.ended(attempt)
	}
}

func startIntake(t *testing.T, config intake.Config) *intake.Server {
	t.Helper()
	server, err := intake.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func senderTo(t *testing.T, address string, changes ...func(*Config)) (*Sender, *recorder) {
	t.Helper()
	target, err := url.Parse(address + "/api/v2/logs")
	if err != nil {
		t.Fatal(err)
	}
	config := Config{
		URL: target, APIKey: func() string { return intake.Key },
		Compression: Compression{Gzip, 3}, MaxInFlight: 128, RequestTimeout: 30 * time.Second,
	}
	for _, change := range changes {
		change(&config)
	}
	observer := &recorder{t: t}
	// The spool is never opened, so chunks wait for the intake.
	s := New(config, spool.NewSpool("", spool.Limits{}), observer)
	t.Cleanup(func() { <-s.Abort() })
	return s, observer
}

var oneEntry = []byte(`[{"n":0}]`)

func send(ctx context.Context, s *Sender, payload Payload) Outcome {
	settled := make(chan Outcome, 1)
	s.Deliver(ctx, Batch{Payload: payload}, func(outcome Outcome) { settled <- outcome })
	return <-settled
}

func deliver(t *testing.T, s *Sender) {
	t.Helper()
	if outcome := send(t.Context(), s, s.Pack(oneEntry, 1)); outcome != Accepted {
		t.Errorf("outcome %d", outcome)
	}
}

func TestEachCodecArrivesAndUnpacks(t *testing.T) {
	server := startIntake(t, intake.Config{})
	for _, compression := range []Compression{{None, 1}, {Gzip, 1}, {Gzip, 9}, {Zstd, 1}, {Zstd, 22}} {
		s, _ := senderTo(t, server.URL(), func(c *Config) { c.Compression = compression })
		deliver(t, s)
		accepted := server.Accepted()
		encoding := accepted[len(accepted)-1].Header.Get("Content-Encoding")
		json := make([]byte, len(oneEntry))
		err := s.Pack(oneEntry, 1).unpackInto(json)
		if encoding != strings.TrimPrefix(string(compression.Codec), "none") || err != nil || !bytes.Equal(json, oneEntry) {
			t.Errorf("%v: sent as %q, unpacked to %q, error %v", compression, encoding, json, err)
		}
	}
}

func TestFailuresAreRetriedAndNameTheirFix(t *testing.T) {
	elsewhere := startIntake(t, intake.Config{})
	for advice, replies := range map[string][]intake.Reply{
		"overloaded": intake.Transient[:5],
		"connection": {{Reset: true}},
		"in time":    {{Hang: true}},
		"API key":    {{Status: 401}, {Status: 403}},
		"check site": {{Status: 404}, {Status: 418}},
		"proxy":      {{Status: 407}},
		"redirect":   {{Status: 307, Header: http.Header{"Location": {elsewhere.URL() + "/api/v2/logs"}}}},
	} {
		for _, reply := range replies {
			server := startIntake(t, intake.Config{})
			server.SetFault(intake.Always(reply))
			s, observer := senderTo(t, server.URL(), func(c *Config) {
				if reply.Hang {
					c.RequestTimeout = time.Second
				}
			})
			observer.ended = func(Attempt) { server.SetFault(nil) }
			deliver(t, s)
			if a := observer.attempts; len(a) != 2 || !strings.Contains(a[0].Failure.Advice, advice) || a[0].IsRetry || !a[1].IsRetry || a[1].Failure != nil {
				t.Errorf("%+v: attempts %+v", reply, a)
			}
		}
	}
	if elsewhere.Stats().Requests > 0 {
		t.Error("a redirect was followed")
	}
}

func TestAnySuccessIsAnAcceptanceAndKeepsTheConnection(t *testing.T) {
	server := startIntake(t, intake.Config{})
	s, observer := senderTo(t, server.URL())
	for _, status := range []int{200, 202, 204} {
		server.SetFault(intake.Always(intake.Reply{Status: status}))
		deliver(t, s)
	}
	if stats := server.Stats(); len(observer.attempts) != 3 || stats.Connections != 1 {
		t.Errorf("%d attempts on %d connections", len(observer.attempts), stats.Connections)
	}
}

func TestAcceptanceIsCountedBeforeItsChunksAreSettled(t *testing.T) {
	s, observer := senderTo(t, startIntake(t, intake.Config{}).URL())
	counted := make(chan int, 1)
	s.Deliver(t.Context(), Batch{Payload: s.Pack(oneEntry, 1)}, func(Outcome) { counted <- len(observer.attempts) })
	if <-counted != 1 {
		t.Error("the last request of a quiet stream would be missing from the metrics")
	}
}

func TestConnectionClosedAsARequestArrivesIsNoFailure(t *testing.T) {
	server := startIntake(t, intake.Config{})
	var requests atomic.Int32
	server.SetFault(func(*intake.Request) intake.Reply { return intake.Reply{Reset: requests.Add(1) == 2} })
	s, observer := senderTo(t, server.URL())
	deliver(t, s)
	deliver(t, s)
	if len(observer.attempts) != 2 || requests.Load() != 3 {
		t.Errorf("attempts %+v, %d requests", observer.attempts, requests.Load())
	}
}

func TestResetWhileTheBodyIsSentIsRetried(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 {
			_, _ = io.Copy(io.Discard, r.Body)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	}))
	defer server.Close()
	s, _ := senderTo(t, server.URL)
	if outcome := send(t.Context(), s, Payload{Codec: Gzip, Body: make([]byte, 5_000_000), Entries: 1}); outcome != Accepted || requests.Load() != 2 {
		t.Errorf("outcome %d, %d requests", outcome, requests.Load())
	}
}

func TestNameThatDoesNotResolveIsRetried(t *testing.T) {
	server := startIntake(t, intake.Config{})
	var dials atomic.Int32
	s, observer := senderTo(t, server.URL(), func(c *Config) {
		c.Network.Dialer.Control = func(string, string, syscall.RawConn) error {
			if dials.Add(1) <= 3 {
				return &net.DNSError{Err: "no such host", IsNotFound: true}
			}
			return nil
		}
	})
	deliver(t, s)
	if advice := observer.attempts[0].Failure.Advice; !strings.Contains(advice, "does not resolve") {
		t.Error(advice)
	}
}

func TestTLSFailuresNameTheirFix(t *testing.T) {
	authority := intake.NewAuthority()
	wantsCertificate := authority.Issue("127.0.0.1").Server()
	wantsCertificate.ClientAuth, wantsCertificate.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
	for fix, config := range map[string]*tls.Config{
		"tls.ca_file":  intake.NewAuthority().Issue("127.0.0.1").Server(),
		"tls.vhost":    authority.Issue("other.test").Server(),
		"tls.crt_file": wantsCertificate,
		"TLS off":      nil,
	} {
		server := startIntake(t, intake.Config{TLS: config})
		s, observer := senderTo(t, "https://"+server.Address(), func(c *Config) { c.Network.TLS = &tls.Config{RootCAs: authority.Pool()} })
		ctx, cancel := context.WithCancel(t.Context())
		observer.ended = func(Attempt) { cancel() }
		outcome := send(ctx, s, s.Pack(oneEntry, 1))
		if advice := observer.attempts[0].Failure.Advice; outcome != HandedBack || !strings.Contains(advice, fix) || server.Stats().Requests > 0 {
			t.Errorf("want %s: %s, outcome %d", fix, advice, outcome)
		}
	}
}

func TestAnEchoedKeyIsNotReported(t *testing.T) {
	if failure := errorFailure(errors.New(`malformed line "DD-API-KEY: secret"`), "secret"); strings.Contains(failure.Detail, "secret") {
		t.Error(failure.Detail)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "86400": maxRetryAfter,
		"Fri, 01 Jan 2027 00:00:09 GMT": 9 * time.Second, "Thu, 31 Dec 2026 00:00:00 GMT": 0,
	} {
		if got := parseRetryAfter(value, now); got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120")
	f.Add("Fri, 01 Jan 2027 00:00:09 GMT")
	f.Fuzz(func(t *testing.T, value string) {
		if wait := parseRetryAfter(value, time.Unix(1_800_000_000, 0)); wait < 0 || wait > maxRetryAfter {
			t.Error(wait)
		}
	})
}

func TestValidationURL(t *testing.T) {
	for intake, want := range map[string]string{
		"https://http-intake.logs.datadoghq.eu/api/v2/logs":      "https://api.datadoghq.eu/api/v1/validate",
		"https://http-intake.logs.us3.datadoghq.com/api/v2/logs": "https://api.us3.datadoghq.com/api/v1/validate",
		"https://http-intake-pci.logs.datadoghq.com/api/v2/logs": "https://api.datadoghq.com/api/v1/validate",
		"http://agent-relay:8080/logs?token=a":                   "http://agent-relay:8080/api/v1/validate",
	} {
		if address, _ := url.Parse(intake); validationURL(address).String() != want {
			t.Errorf("%s gives %s", intake, validationURL(address))
		}
	}
}
