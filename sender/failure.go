package sender

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// maxRetryAfter keeps one wrong header from stalling an output for hours.
const maxRetryAfter = 5 * time.Minute

// A Failure says why a request was not accepted. It holds no secret and no
// part of a record.
type Failure struct {
	Advice    string // the likely cause and what to change; the same text for the same cause
	Detail    string
	Transient bool // it should end without the user's help
	OneEntry  bool // other entries are being delivered
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

// statusFailure explains a status other than 2xx. A proxy that is given plain
// HTTP can answer in the intake's place.
func statusFailure(status int, proxyMayAnswer bool) *Failure {
	f := &Failure{Detail: statusText(status)}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f.Advice = "Datadog refuses the API key: check apikey or apikey_file, and that site is the one where the key was made"
		if proxyMayAnswer {
			f.Advice = "the proxy refuses the request, or Datadog refuses the API key: check that the proxy allows plain HTTP to this address, then apikey and site"
		}
	case status == http.StatusProxyAuthRequired:
		f.Advice = proxyAdvice
	case status == http.StatusBadRequest:
		f.Advice = "the intake rejects every request as malformed: check compress, header, TLS and any proxy"
	case status == http.StatusRequestEntityTooLarge:
		f.Advice = "the intake rejects every request as too large: raise any proxy's limit on bodies"
		f.Transient = true
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status/100 == 5:
		f.Advice = "the intake is overloaded or failing"
		f.Transient = true
	case status/100 == 3:
		f.Advice = "the address redirects, and redirects are not followed: check site, Host or url, and any proxy"
	default:
		f.Advice = "the address does not answer as a logs intake does: check site, Host or url, and any proxy"
	}
	return f
}

// keptFailure is about one entry that the intake fails on, while it accepts others.
func keptFailure(detail string) *Failure {
	return &Failure{
		Advice: "one entry gets an error each time that it is sent, while others are accepted: check any firewall or proxy that reads bodies",
		Detail: detail, Transient: true, OneEntry: true,
	}
}

// loneFailure is about an entry that is refused while nothing else is sent, so the cause may be either.
func loneFailure(detail string) *Failure {
	return &Failure{
		Advice: "the intake refuses the only entry that there is to send: if other logs fail too, check compress, header and any proxy's limits",
		Detail: detail, Transient: true, OneEntry: true,
	}
}

const proxyAdvice = "cannot connect through the proxy: check the address, user and password in proxy, HTTPS_PROXY or HTTP_PROXY, and tls.proxy.ca_file for an https proxy"

func errorFailure(err error, apiKey string) *Failure {
	// A server that does not speak HTTP may echo the request, and the error quotes the answer.
	f := &Failure{Detail: strings.ReplaceAll(err.Error(), apiKey, "[apikey]")}
	var (
		op       *net.OpError
		tunnel   tunnelError
		dns      *net.DNSError
		unusable *net.AddrError
		misnamed x509.HostnameError
		unsigned *tls.CertificateVerificationError
		notTLS   tls.RecordHeaderError
	)
	errors.As(err, &op)
	switch {
	case errors.As(err, &tunnel) || op != nil && (op.Op == "proxyconnect" || strings.HasPrefix(op.Op, "socks")):
		f.Advice = proxyAdvice
	case errors.As(err, &dns) || errors.As(err, &unusable):
		f.Advice = "the intake's name does not resolve: check site, Host or url, and this machine's DNS"
	case errors.As(err, &misnamed):
		f.Advice = "the intake's certificate is for another name: check Host or url, or set tls.vhost to a name that it holds"
	case errors.As(err, &unsigned):
		f.Advice = "the intake's certificate is not trusted: set tls.ca_file to its CA, or check the system's CA certificates and clock"
	case errors.As(err, &notTLS):
		f.Advice = "the intake does not speak TLS: check Port, or set TLS off for plain HTTP"
	case op != nil && op.Op == "remote error":
		f.Advice = "the intake ended the TLS handshake: check tls.min_version and tls.max_version, or if it wants a client certificate, tls.crt_file and tls.key_file"
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		f.Advice = "the intake did not answer in time: if this lasts, check the network, proxy and request_timeout"
		f.Transient = true
	default:
		f.Advice = "the connection to the intake failed: if this lasts, check the address, the network and any proxy"
		f.Transient = true
	}
	return f
}

func parseRetryAfter(value string, now time.Time) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		wait = at.Sub(now)
	}
	return min(max(wait, 0), maxRetryAfter)
}
