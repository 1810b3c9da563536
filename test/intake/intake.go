// Package intake is a strict stand-in for Datadog's logs intake, with settable
// delay and faults. It shares no code with the plugin.
package intake

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Key is the API key that a server expects unless told another.
const Key = "0123456789abcdef0123456789abcdef"

// Config sets a server up.
type Config struct {
	Listen   string       // by default a free port on loopback
	Listener net.Listener // instead of Listen
	APIKey   string
	AnyKey   bool          // accept every key
	Delay    time.Duration // from a request's arrival to its answer
	TLS      *tls.Config

	// Lenient lets more than the limits, repeated keys and bad times pass, which the built-in output sends.
	Lenient bool
	// CheckLater leaves bodies unread until Tally, so that a benchmark has the cores to itself.
	CheckLater bool
	// OnAccept, if set, is given each accepted request, and the server keeps none.
	OnAccept func(*Request)
}

// A Reply is how a request is answered. The zero Reply accepts it.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Delay  time.Duration // more than the server's; the reply holds even if the client gives up meanwhile
	Lost   bool          // accept the request, and break the connection instead of answering
	Reset  bool          // break the connection instead
	Hang   bool          // wait until the client gives up, or the fault is replaced
}

// A Fault chooses the reply to a request that has passed the checks.
type Fault func(*Request) Reply

// Stats are a server's counts so far.
type Stats struct {
	Requests, Connections  int
	Validations            int // of a key; they are not among the requests
	InFlight, MostInFlight int
	Statuses               map[int]int // 0 for no answer
	Entries                int         // accepted; 0 with CheckLater
	JSONBytes, BodyBytes   int         // accepted
	Discarded              int         // of the accepted entries, for their time
	Violations             []string
}

// A Server is a running intake.
type Server struct {
	config  Config
	address string
	link    link

	mu       sync.Mutex
	http     *http.Server
	fault    Fault
	replaced chan struct{} // closed when the fault is
	stats    Stats
	accepted []*Request
}

// Start starts a server.
func Start(config Config) (*Server, error) {
	config.APIKey = cmp.Or(config.APIKey, Key)
	s := &Server{config: config, address: cmp.Or(config.Listen, "127.0.0.1:0"), replaced: make(chan struct{})}
	s.stats.Statuses = map[int]int{}
	return s, s.Open()
}

// Open listens again after Close, on the same address.
func (s *Server) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	listener := s.config.Listener
	if listener == nil {
		var err error
		listener, err = net.Listen("tcp", s.address)
		if err != nil {
			return err
		}
	}
	s.address = listener.Addr().String()
	if s.config.TLS != nil {
		listener = tls.NewListener(listener, s.config.TLS)
	}
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.update(func() { s.stats.Connections++ })
		}
	}
	s.http = server
	go func() { _ = server.Serve(listener) }()
	return nil
}

// Close stops listening and breaks every connection.
func (s *Server) Close() {
	s.mu.Lock()
	server := s.http
	s.mu.Unlock()
	_ = server.Close()
}

// Address is the server's host and port.
func (s *Server) Address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.address
}

// URL is the server's address with its scheme.
func (s *Server) URL() string {
	if s.config.TLS != nil {
		return "https://" + s.Address()
	}
	return "http://" + s.Address()
}

// SetFault replaces the fault; nil is none. Requests that hang are put to the new one.
func (s *Server) SetFault(fault Fault) {
	s.update(func() {
		close(s.replaced)
		s.fault = fault
		s.replaced = make(chan struct{})
	})
}

// Stats returns a copy of the counts.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Statuses = maps.Clone(stats.Statuses)
	return stats
}

// Accepted returns the accepted requests, in the order of their answers.
func (s *Server) Accepted() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.accepted)
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// validate answers as Datadog's "Validate API key" route does.
func (s *Server) validate(w http.ResponseWriter, r *http.Request) {
	s.update(func() { s.stats.Validations++ })
	if r.Header.Get("DD-API-KEY") == s.config.APIKey {
		_, _ = io.WriteString(w, `{"valid":true}`)
	} else {
		http.Error(w, `{"errors":["Forbidden"]}`, http.StatusForbidden)
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && r.URL.Path == "/api/v1/validate" {
		s.validate(w, r)
		return
	}
	request := &Request{Header: r.Header, Host: r.Host, Peer: r.RemoteAddr, TLS: r.TLS, Arrived: time.Now(), lenient: s.config.Lenient}
	s.update(func() {
		s.stats.Requests++
		s.stats.InFlight++
		s.stats.MostInFlight = max(s.stats.MostInFlight, s.stats.InFlight)
	})
	reply := s.judge(r, request)
	if !reply.Reset {
		gone := r.Context().Done()
		if reply.Delay > 0 || s.link.throttled() {
			gone = nil
		}
		select {
		case <-time.After(time.Until(request.Arrived.Add(s.config.Delay + reply.Delay))):
		case <-gone:
			reply = Reply{Reset: true}
		}
	}
	s.record(request, reply)

	if reply.Reset || reply.Lost {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(cmp.Or(reply.Status, http.StatusAccepted))
	_, _ = io.WriteString(w, cmp.Or(reply.Body, "{}"))
}

func (s *Server) judge(r *http.Request, request *Request) Reply {
	request.Body = make([]byte, min(max(r.ContentLength, 0), 1<<30))
	if _, err := io.ReadFull(r.Body, request.Body); err != nil {
		return Reply{Reset: true}
	}
	if s.link.throttled() {
		s.link.carry(len(request.Body))
		request.Arrived = time.Now()
	}
	if r.Header.Get("DD-API-KEY") != s.config.APIKey && !s.config.AnyKey {
		return Reply{Status: http.StatusForbidden}
	}
	if status, err := s.check(r, request); err != nil {
		s.update(func() { s.stats.Violations = append(s.stats.Violations, err.Error()) })
		return Reply{Status: status}
	}
	for {
		s.mu.Lock()
		fault, replaced := s.fault, s.replaced
		s.mu.Unlock()
		if fault == nil {
			return Reply{}
		}
		if reply := fault(request); !reply.Hang {
			return reply
		}
		select {
		case <-replaced:
		case <-r.Context().Done():
			return Reply{Reset: true}
		}
	}
}

func (s *Server) check(r *http.Request, request *Request) (status int, err error) {
	switch {
	case r.Method != http.MethodPost || r.URL.Path != "/api/v2/logs":
		return http.StatusNotFound, fmt.Errorf("%s %s is not the logs route", r.Method, r.URL.Path)
	case r.Header.Get("Content-Type") != "application/json":
		return http.StatusUnsupportedMediaType, errors.New("the content type is not application/json")
	case s.config.CheckLater:
		return 0, nil
	}
	if err := request.decode(); errors.Is(err, errTooLarge) {
		return http.StatusRequestEntityTooLarge, err
	} else if err != nil {
		return http.StatusBadRequest, err
	}
	return 0, nil
}

func (s *Server) record(request *Request, reply Reply) {
	status := cmp.Or(reply.Status, http.StatusAccepted)
	if reply.Reset {
		status = 0
	}
	request.Answered = time.Now()
	accepted := status/100 == 2
	if accepted && s.config.OnAccept != nil {
		s.config.OnAccept(request)
	}
	s.update(func() {
		s.stats.InFlight--
		s.stats.Statuses[status]++
		if !accepted {
			return
		}
		s.stats.Entries += len(request.Entries)
		s.stats.Discarded += len(request.Discarded)
		s.stats.JSONBytes += request.JSONSize
		s.stats.BodyBytes += len(request.Body)
		if s.config.OnAccept == nil {
			s.accepted = append(s.accepted, request)
		}
	})
}
