package sender

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
)

var intakePrefix = regexp.MustCompile(`^(?:agent-)?http-intake(?:-pci)?\.logs\.`)

// validationURL is Datadog's "Validate API key" route, on the API host of the
// intake's site. Any other address is asked itself, so the key goes nowhere new.
func validationURL(intake *url.URL) *url.URL {
	address := &url.URL{Scheme: intake.Scheme, Host: intake.Host, Path: "/api/v1/validate"}
	address.Host = intakePrefix.ReplaceAllString(address.Host, "api.")
	return address
}

// ValidateKey asks Datadog whether it knows the key, and sends no log.
func ValidateKey(config Config) error {
	config.URL = validationURL(config.URL)
	ctx, cancel := context.WithTimeout(context.Background(), config.RequestTimeout)
	defer cancel()
	c := newClient(&config)
	c.method = http.MethodGet
	c.header.Del("Content-Encoding")
	defer c.pool.close()
	switch a := c.post(ctx, nil, false); a.status {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return errors.New(a.failure.Advice)
	case 0:
		return fmt.Errorf("it could not be tested at %s, as %s (%s)", config.URL, a.failure.Advice, a.failure.Detail)
	default:
		return fmt.Errorf("it could not be tested, as %s answers %s", config.URL, statusText(a.status))
	}
}
