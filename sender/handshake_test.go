package sender

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
)

func TestOnlyAResumedSessionGoesWithoutThePostQuantumKeyExchange(t *testing.T) {
	for resumes, want := range map[bool][]tls.CurveID{
		true:  {tls.X25519MLKEM768, tls.X25519, tls.X25519},
		false: {tls.X25519MLKEM768, tls.X25519MLKEM768, tls.X25519MLKEM768},
	} {
		curves := make(chan tls.CurveID, 10)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { curves <- r.TLS.CurveID }))
		server.TLS = &tls.Config{SessionTicketsDisabled: !resumes}
		server.StartTLS()
		trust := server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		trust.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		address, _ := url.Parse(server.URL)
		c := newClient(&Config{URL: address, APIKey: func() string { return "key" }, Network: Network{TLS: trust}, MaxInFlight: 4})
		var got []tls.CurveID
		for range want {
			if r := c.post(t.Context(), nil, true); !r.accepted() {
				t.Fatalf("%+v", r.failure)
			}
			got = append(got, <-curves)
		}
		c.pool.close()
		server.Close()
		if !slices.Equal(got, want) {
			t.Errorf("with resumption %v: %v", resumes, got)
		}
	}
}
