package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// From the variables that security_test.py sets.
func franzLogin() (options []kgo.Opt) {
	user, password := os.Getenv("CLIENT_USER"), os.Getenv("CLIENT_PASSWORD")
	mechanisms := map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
		"OAUTHBEARER":   oauth.Auth{Token: password}.AsMechanism(),
	}
	if mechanism, found := mechanisms[os.Getenv("CLIENT_MECHANISM")]; found {
		options = append(options, kgo.SASL(mechanism))
	}
	if authority := os.Getenv("CLIENT_AUTHORITY"); authority != "" {
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(authority)))
		if key := os.Getenv("CLIENT_KEY"); key != "" {
			config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(key, key))}
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	return options
}
