package config

import (
	"crypto/fips140"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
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

	certificate, key := r.text("tls.crt_file", ""), r.text("tls.key_file", "")
	if certificate == "" && key == "" {
		return config
	}
	if key == "" {
		key = certificate
	}
	if pair, err := tls.LoadX509KeyPair(certificate, key); err != nil {
		r.fail("tls.crt_file", "it and tls.key_file must name a PEM certificate and its unencrypted key: %v", err)
	} else {
		config.Certificates = []tls.Certificate{pair}
	}
	return config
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
	if file != "" {
		if pem, err := os.ReadFile(file); err != nil {
			r.fail(prefix+".ca_file", "%v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			r.fail(prefix+".ca_file", "%q holds no PEM certificate", file)
		}
	}
	if folder != "" && !addCertificates(config.RootCAs, folder) {
		r.fail(prefix+".ca_path", "%q is not a readable folder of PEM certificates", folder)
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
