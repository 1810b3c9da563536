package e2e

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// intakeName is reached only through a test's proxy, so it is never looked up.
const intakeName = "intake.test"

func trusting(t *testing.T, authority *intake.Certificate) string {
	t.Helper()
	return "tls.ca_file " + writeFile(t, t.TempDir(), "ca.pem", authority.PEM)
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	needFluentBit(t)
	authority, dir := intake.NewAuthority(), t.TempDir()
	config, client := authority.Issue(intakeName).Server(), authority.Issue("fluent-bit")
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, authority.Pool()
	server := startIntake(t, intake.Config{TLS: config})
	h := startWith(t, section(hostAndPort(server), "apikey "+intake.Key, trusting(t, authority), "tls.vhost "+intakeName, "tls.min_version TLSv1.3",
		"tls.crt_file "+writeFile(t, dir, "client.pem", client.PEM), "tls.key_file "+writeFile(t, dir, "client.key", client.KeyPEM)))
	h.send("app", rec.Numbered(0, 3000))
	h.expectEachOnce(server, 3000)
	if state := server.Accepted()[0].TLS; state.ServerName != intakeName || state.PeerCertificates[0].Subject.CommonName != "fluent-bit" {
		t.Errorf("%+v", state)
	}
}

func TestWrongCertificateGetsNothing(t *testing.T) {
	needFluentBit(t)
	authority := intake.NewAuthority()
	for advice, c := range map[string]struct{ name, lines string }{
		"not trusted: set tls.ca_file": {"127.0.0.1", ""},
		"is for another name":          {"other.test", trusting(t, authority)},
	} {
		server := startIntake(t, intake.Config{Listen: "127.0.0.1:0", TLS: authority.Issue(c.name).Server()})
		h := startWith(t, outputTo(server, c.lines))
		h.send("app", rec.Numbered(0, 1))
		h.awaitLog(advice)
		if requests := server.Stats().Requests; requests > 0 {
			t.Errorf("%d requests got through", requests)
		}

		h = startWith(t, outputTo(server, "tls.verify off"))
		h.send("app", rec.Numbered(0, 1))
		h.expectEachOnce(server, 1)
	}
}

const proxyUser, proxyPassword = "me", "p@ss:w/rd"

// A handshake reports whether the client, with the right password, asks for the intake.
type handshake func(from *bufio.Reader, to io.Writer) bool

func connectHandshake(from *bufio.Reader, to io.Writer) bool {
	request, err := http.ReadRequest(from)
	allowed := err == nil && request.Method == http.MethodConnect && request.Host == intakeName+":443" &&
		request.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyUser+":"+proxyPassword))
	_, _ = io.WriteString(to, map[bool]string{true: "HTTP/1.1 200 OK\r\n\r\n", false: "HTTP/1.1 407 No\r\n\r\n"}[allowed])
	return allowed
}

func socksHandshake(from *bufio.Reader, to io.Writer) bool {
	sized := func(text string) string { return string(rune(len(text))) + text }
	for _, step := range [][2]string{
		{"\x05\x02\x00\x02", "\x05\x02"},
		{"\x01" + sized(proxyUser) + sized(proxyPassword), "\x01\x00"},
		{"\x05\x01\x00\x03" + sized(intakeName) + "\x01\xbb", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
	} {
		got := make([]byte, len(step[0]))
		if _, err := io.ReadFull(from, got); err != nil || string(got) != step[0] {
			return false
		}
		_, _ = io.WriteString(to, step[1])
	}
	return true
}

// startProxy returns the address of a proxy that leads to the server and nowhere else.
func startProxy(t *testing.T, server *intake.Server, admit handshake, config *tls.Config) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	tunnel := func(client net.Conn) {
		defer client.Close()
		from := bufio.NewReader(client)
		if !admit(from, client) {
			return
		}
		if target, err := net.Dial("tcp", server.Address()); err == nil {
			defer target.Close()
			go func() { _, _ = io.Copy(client, target) }()
			_, _ = io.Copy(target, from)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go tunnel(client)
		}
	}()
	return listener.Addr().String()
}

func TestProxies(t *testing.T) {
	needFluentBit(t)
	authority, proxyAuthority := intake.NewAuthority(), intake.NewAuthority()
	for name, c := range map[string]struct {
		scheme, password, variable string
		admit                      handshake
		tls                        *tls.Config
	}{
		"http":           {scheme: "http", password: proxyPassword, admit: connectHandshake},
		"https":          {scheme: "https", password: proxyPassword, admit: connectHandshake, tls: proxyAuthority.Issue("127.0.0.1").Server()},
		"socks5":         {scheme: "socks5", password: proxyPassword, admit: socksHandshake},
		"HTTP_PROXY":     {scheme: "http", password: "p%40ss%3Aw%2Frd", variable: "HTTP_PROXY", admit: connectHandshake},
		"wrong password": {scheme: "http", password: "wr@ng", admit: connectHandshake},
	} {
		t.Run(name, func(t *testing.T) {
			server := startIntake(t, intake.Config{TLS: authority.Issue(intakeName).Server()})
			proxy := c.scheme + "://" + proxyUser + ":" + c.password + "@" + startProxy(t, server, c.admit, c.tls)
			lines := []string{"Host " + intakeName, "apikey " + intake.Key, "Log_Level debug", trusting(t, authority),
				strings.Replace(trusting(t, proxyAuthority), "tls.", "tls.proxy.", 1)}
			setup := fluentbit.Setup{Env: []string{"HTTPS_PROXY=", c.variable + "=" + proxy}}
			if c.variable == "" {
				setup.Env, lines = nil, append(lines, "proxy "+proxy)
			}
			setup.Outputs = section(lines...)
			h := start(t, setup)
			h.send("app", rec.Numbered(0, 3000))
			if name == "wrong password" {
				h.awaitLog(`check the address, user and password in proxy, HTTPS_PROXY or HTTP_PROXY, and tls.proxy.ca_file for an https proxy; logs are kept and retried cause="the proxy answered 407`)
			} else {
				h.expectEachOnce(server, 3000)
			}
			if strings.Contains(h.Log(), c.password) {
				t.Error("the log holds the password")
			}
		})
	}
}
