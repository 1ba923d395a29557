package skillway

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
)

const (
	maxPayloadBytes = 64 << 20
	envelopeBytes   = 256 << 10
	maxOpenCalls    = 16_384
	// The stream window also bounds how much of a large payload a small call can wait behind.
	streamWindow     = 1 << 20
	connectionWindow = 8 << 20
)

// TLS names PEM files: the authorities to trust in place of the system's, and this process's certificate and key.
type TLS struct {
	CA, Cert, Key string
	// Mutual makes a worker take only routers that have a certificate from CA.
	Mutual bool
}

func setting(name, otherwise string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("SKILLWAY_"+name)), otherwise)
}

// fill parses a variable into a field that was left zero.
func fill[T comparable](field *T, name, otherwise string, parse func(string) (T, error)) (err error) {
	var zero T
	if *field == zero {
		if *field, err = parse(setting(name, otherwise)); err != nil {
			return fmt.Errorf("SKILLWAY_%s: %w", name, err)
		}
	}
	return nil
}

// config returns settings that serve both for connecting and for listening.
func (t TLS) config() (*tls.Config, error) {
	if t == (TLS{}) {
		t = TLS{CA: setting("TLS_CA", ""), Cert: setting("TLS_CERT", ""), Key: setting("TLS_KEY", "")}
		if err := fill(&t.Mutual, "TLS_MUTUAL", "false", strconv.ParseBool); err != nil {
			return nil, err
		}
	}
	if (t.Cert == "") != (t.Key == "") {
		return nil, errors.New("SKILLWAY_TLS_CERT and SKILLWAY_TLS_KEY go together; one of them is missing")
	}
	if t.Mutual && (t.CA == "" || t.Cert == "") {
		return nil, errors.New("mutual TLS needs SKILLWAY_TLS_CERT, SKILLWAY_TLS_KEY and SKILLWAY_TLS_CA")
	}
	config := &tls.Config{}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CA)
		}
	}
	if t.Cert != "" {
		identity, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", t.Cert, t.Key, err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if t.Mutual {
		config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
	}
	return config, nil
}

type address struct{ scheme, hostAndPort string }

func (a address) String() string { return a.scheme + "://" + a.hostAndPort }

func parseAddress(text string) (address, error) {
	written := strings.TrimSpace(text)
	if !strings.Contains(written, "://") {
		written = "http://" + written
	}
	parsed, err := url.Parse(written)
	ports := map[string]string{"http": "80", "https": "443"}
	if err != nil || ports[parsed.Scheme] == "" || parsed.Hostname() == "" || len(parsed.Path) > 1 {
		return address{}, fmt.Errorf("%q is not an address; write it like http://127.0.0.1:7400", text)
	}
	return address{parsed.Scheme, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), ports[parsed.Scheme]))}, nil
}
