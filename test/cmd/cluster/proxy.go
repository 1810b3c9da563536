package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"datadoglogs/test/intake"
)

// An apiProxy stands between Fluent Bit and the API server. Its faults do not
// reach the kubelet, which can therefore start pods during them.
type apiProxy struct {
	tls     *tls.Config
	forward *httputil.ReverseProxy
	server  *http.Server

	refusal atomic.Int64 // the status of every response, unless it is 0
	hanging atomic.Bool
	held    atomic.Int64 // how many requests have hung
}

func newAPIProxy(authority *intake.Certificate) *apiProxy {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: nodeAddress})
	forward.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool()}}
	return &apiProxy{tls: authority.Issue(apiName).Server(), forward: forward}
}

func (p *apiProxy) open() error {
	listener, err := tls.Listen("tcp", proxyAddress+":443", p.tls)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: p, ErrorLog: log.New(io.Discard, "", 0)}
	p.server = server
	go func() { _ = server.Serve(listener) }()
	return nil
}

// close also breaks the connections that are open.
func (p *apiProxy) close() error { return p.server.Close() }

func (p *apiProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status := int(p.refusal.Load()); status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","code":%d}`, status)
		return
	}
	if p.hanging.Load() {
		p.held.Add(1)
	}
	for p.hanging.Load() {
		time.Sleep(100 * time.Millisecond)
	}
	p.forward.ServeHTTP(w, r)
}
