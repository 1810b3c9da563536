package config

import (
	"crypto/fips140"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (r *reader) intakeTLS() *tls.Config {
	config := r.trust("tls")
	config.ServerName = r.text("tls.vhost", "")
	config.MinVersion = r.tlsVersion("tls.min_version", tls.VersionTLS12)
	config.MaxVersion = r.tlsVersion("tls.max_version", tls.VersionTLS13)
	if config.MinVersion > config.MaxVersion {
		r.fail("tls.max_version", "it is below tls.min_version, which is TLSv1.2 unless set")
	}
	// Each request has a connection of its own, so most handshakes can be resumed ones.
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	// Small first records help a reader that shows a page early, and cost a write each.
	config.DynamicRecordSizingDisabled = true

	if !r.has("tls.crt_file") && !r.has("tls.key_file") {
		return config
	}
	certificate, key := r.file("tls.crt_file"), r.file("tls.key_file")
	if !r.has("tls.key_file") {
		key = certificate
	}
	if pair, err := tls.X509KeyPair(certificate, key); err != nil {
		r.fail("tls.crt_file", "it and tls.key_file must name a PEM certificate and its unencrypted key: %v", err)
	} else {
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

// file reads the file that a key names, if it is set. No message holds the name, as
// it may be the file's content, with a private key in it.
func (r *reader) file(key string) []byte {
	if !r.has(key) {
		return nil
	}
	content, err := os.ReadFile(r.text(key, ""))
	if err != nil {
		r.fail(key, "cannot read the file: %v; write its path, and not its content", errors.Unwrap(err))
	}
	return content
}

// checkHostTLS refuses what Fluent Bit fails on at a start, before the plugin is called.
func (r *reader) checkHostTLS(section Section) {
	refuseQuotes := func(keys ...string) {
		for _, key := range keys {
			if r.has(key) && r.text(key, "") != lastValue(section.Settings, key) {
				r.fail(key, "Fluent Bit opens this path too, and takes quotes and spaces for part of it; remove them")
			}
		}
	}
	if section.OpensProxyCA {
		refuseQuotes("tls.proxy.ca_file", "tls.proxy.ca_path")
	}
	if !slices.Contains([]string{"on", "true", "yes"}, strings.ToLower(lastValue(section.Settings, "tls"))) {
		return
	}
	refuseQuotes("tls.ca_file", "tls.ca_path", "tls.crt_file", "tls.key_file")
	for _, key := range []string{"tls.min_version", "tls.max_version"} {
		if r.has(key) && !slices.Contains([]string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}, strings.ToLower(lastValue(section.Settings, key))) {
			r.fail(key, "with TLS on, Fluent Bit reads this too, and may crash on another spelling; write TLSv1.2 or TLSv1.3, without quotes")
		}
	}
}

// trust reads whom to trust from the keys under a prefix.
func (r *reader) trust(prefix string) *tls.Config {
	config := &tls.Config{InsecureSkipVerify: !r.boolean(prefix+".verify", true)}
	if verifyName := r.boolean(prefix+".verify_hostname", true); config.InsecureSkipVerify {
		r.warn("%s.verify is off: whoever answers at that address is trusted", prefix)
	} else if !verifyName {
		r.fail(prefix+".verify_hostname", "a verified certificate's name is always checked; remove this key, and use a name that the certificate holds")
	}

	file, folder := r.text(prefix+".ca_file", ""), r.text(prefix+".ca_path", "")
	if file == "" && folder == "" {
		return config
	}
	config.RootCAs = x509.NewCertPool()
	if file != "" && !config.RootCAs.AppendCertsFromPEM(r.file(prefix+".ca_file")) {
		r.fail(prefix+".ca_file", "the file holds no PEM certificate")
	}
	if folder != "" && !addCertificates(config.RootCAs, folder) {
		r.fail(prefix+".ca_path", "not a readable folder of PEM certificates")
	}
	return config
}

func addCertificates(pool *x509.CertPool, folder string) (found bool) {
	files, _ := os.ReadDir(folder)
	for _, file := range files {
		// Such a folder also holds subfolders, and links that lead nowhere.
		if pem, err := os.ReadFile(filepath.Join(folder, file.Name())); err == nil {
			found = pool.AppendCertsFromPEM(pem) || found
		}
	}
	return found
}

func (r *reader) tlsVersion(key string, byDefault uint16) uint16 {
	typed := r.text(key, "default")
	version, known := map[string]uint16{
		"default": byDefault, "1": tls.VersionTLS10, "1.0": tls.VersionTLS10,
		"1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13,
	}[strings.TrimLeft(strings.ToLower(typed), "tlsv ")]
	if !known {
		r.fail(key, "%q is not a TLS version; write TLSv1.2 or TLSv1.3", typed)
		return byDefault
	}
	return version
}

// checkFIPS is needed as Fluent Bit's setting configures OpenSSL only, and Go's
// mode is fixed before the plugin is called.
func (r *reader) checkFIPS(section Section) {
	const key = "security.fips_mode"
	if IsOn(serviceValue(section, key)) && !fips140.Enabled() {
		r.fail(key, "this output uses Go's cryptography; set GODEBUG=fips140=on in Fluent Bit's environment")
	}
}
