package bundle

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"

	"github.com/smallstep/pkcs7"
)

// Key is what a signature says of the key that made it.
type Key struct {
	// ID is what the kernel looks the key up by: its certificate's serial number and issuer, each without its DER header.
	ID []byte
	// Name is for people, who may have several keys of one issuer.
	Name string
}

// KeyOf returns the one key that a kernel must have to accept a signature from SplitSignature. There is none to name if the
// signature has several signers, has certificates that may lead to another key, or is in a form that only the kernel reads.
func KeyOf(signature []byte) (Key, bool) {
	message, err := pkcs7.Parse(signature)
	if err != nil || len(message.Signers) != 1 || len(message.Certificates) > 0 {
		return Key{}, false
	}
	signer := message.Signers[0].IssuerAndSerialNumber
	var serial asn1.RawValue
	var issuer pkix.RDNSequence
	encoded, err := asn1.Marshal(signer.SerialNumber)
	if err == nil {
		_, err = asn1.Unmarshal(encoded, &serial)
	}
	if err == nil {
		_, err = asn1.Unmarshal(signer.IssuerName.FullBytes, &issuer)
	}
	if err != nil {
		return Key{}, false
	}
	return Key{ID: slices.Concat(serial.Bytes, signer.IssuerName.Bytes), Name: fmt.Sprintf("%.60q, serial %.40s", issuer, signer.SerialNumber.Text(16))}, true
}
