package sender

import (
	"crypto/tls"
	"errors"
	"sync"
	"time"
)

// retryResumeAfter is how long an intake that has not resumed a session gets full handshakes.
const retryResumeAfter = 10 * time.Minute

var errNotResumed = errors.New("the TLS session was not resumed")

// handshakes halves the CPU of a burst's connections. Go's post-quantum key exchange is half of a
// handshake, and a resumed session does not need its own: its keys also rest on the first one's.
type handshakes struct {
	full *tls.Config

	mu         sync.Mutex
	hasSession bool
	failed     time.Time
}

// noteResponse is called after each response, as the session's ticket comes with the first.
func (h *handshakes) noteResponse() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hasSession = true
}

// next returns settings that may fail with errNotResumed, and then gives the full ones.
func (h *handshakes) next() *tls.Config {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.full == nil || h.full.ClientSessionCache == nil || !h.hasSession || time.Since(h.failed) < retryResumeAfter {
		return h.full
	}
	resuming := h.full.Clone()
	resuming.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256}
	resuming.VerifyConnection = func(state tls.ConnectionState) error {
		if state.DidResume {
			return nil
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.failed = time.Now()
		return errNotResumed
	}
	return resuming
}
