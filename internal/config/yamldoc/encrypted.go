package yamldoc

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/label"
)

// Encrypted is the note on text that SOPS has encrypted, and that may hold documents.
const Encrypted = "this is encrypted with SOPS, so it is passed over"

func isEncryptedValue(n *yaml.Node) bool { return strings.HasPrefix(Text(n), "ENC[AES256_GCM,") }

// isEncryptedDocument goes by the signature that SOPS adds. Some or all of the document's values are then encrypted.
func isEncryptedDocument(root *yaml.Node) bool {
	return isEncryptedValue(Field(Field(root, "sops"), "mac"))
}

func (r *reader) passOverEncrypted(at diag.Position) {
	if r.origin == RuleFile {
		r.errorf(at, "this is encrypted with SOPS; have it decrypted before it is applied, as with a Flux Kustomization's decryption")
	} else {
		r.diags.Notef(at, Encrypted)
	}
}

// mayHideDocuments tells the encrypted files that could hold documents, of which a search should take note, from such as Secrets.
func mayHideDocuments(root *yaml.Node) bool {
	isOurRelease := Text(Field(root, "kind")) == "HelmRelease" && strings.Contains(Text(Field(Field(root, "metadata"), "name")), "hwrules")
	// SOPS leaves the keys readable.
	hasOurShape := Field(root, "spec") != nil || Field(Field(Field(root, "metadata"), "labels"), label.Rules) != nil
	return isEncryptedDocument(root) && (isOurRelease || (isEncryptedValue(Field(root, "kind")) && hasOurShape))
}
