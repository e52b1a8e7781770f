// Package bundletest makes signing keys, and checks signatures with OpenSSL.
package bundletest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/node/bundle"
)

// NewKey writes an RSA key and its certificate, both in PEM, as tls.key and tls.crt in a directory.
func NewKey(t testing.TB, dir string) (keyFile, certificateFile string) {
	t.Helper()
	return NewKeyWithSerial(t, dir, 7)
}

// NewKeyWithSerial is for keys that a kernel must tell apart.
func NewKeyWithSerial(t testing.TB, dir string, serial int64) (keyFile, certificateFile string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), Subject: pkix.Name{CommonName: "test modules"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	keyFile, certificateFile = filepath.Join(dir, "tls.key"), filepath.Join(dir, "tls.crt")
	must(t, errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600),
		os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644),
	))
	return keyFile, certificateFile
}

// Verify has OpenSSL check that a module was signed with a certificate's key. Without OpenSSL the test is skipped, except in CI.
func Verify(t testing.TB, signed []byte, certificateFile string) error {
	t.Helper()
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	module, signature := bundle.SplitSignature(signed)
	if signature == nil {
		return errors.New("the module is not signed")
	}
	dir := t.TempDir()
	must(t, errors.Join(os.WriteFile(filepath.Join(dir, "module"), module, 0o644), os.WriteFile(filepath.Join(dir, "signature"), signature, 0o644)))
	cmd := exec.Command("openssl", "cms", "-verify", "-binary", "-inform", "DER", "-in", "signature", "-content", "module",
		"-certfile", certificateFile, "-nointern", "-noverify", "-out", os.DevNull)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(output)))
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
