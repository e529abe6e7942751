package natsd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"waypost/deploy/internal/durable"
)

// serverName is fixed, so the certificate holds at whatever address nodes reach the server.
const serverName = "nats.waypost.invalid"

// loadCertificate returns the certificate and key in the file, first making them if need be.
func loadCertificate(path string, log *slog.Logger) (tls.Certificate, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		certificate, err := tls.X509KeyPair(text, text)
		if err == nil {
			return certificate, nil
		}
		log.Warn("replacing a damaged certificate; nodes learn the new one from the origin", "file", path, "error", err)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return tls.Certificate{}, fmt.Errorf("read the NATS certificate: %w", err)
	}
	if text, err = selfSigned(); err != nil {
		return tls.Certificate{}, fmt.Errorf("make the NATS certificate: %w", err)
	}
	if err := durable.WriteFile(path, text); err != nil {
		return tls.Certificate{}, fmt.Errorf("store the NATS certificate: %w", err)
	}
	return tls.X509KeyPair(text, text)
}

// selfSigned returns a certificate and its key in PEM. Nodes trust this one certificate and
// no authority, so its dates are wide enough to suit any clock.
func selfSigned() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: serverName},
		DNSNames:    []string{serverName},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(certificatePEM(certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
