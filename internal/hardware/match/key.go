package match

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/hwrules/hwrules/pkg/label"
)

const (
	featureDomain = "feature.node.kubernetes.io"
	labelText     = "at most 63 letters, digits, -, _ and ., beginning and ending with a letter or digit"
)

// FullKey gives a key without a domain the one that NFD would give it.
func FullKey(key string) string {
	if strings.Contains(key, "/") {
		return key
	}
	return featureDomain + "/" + key
}

// CheckLabel says why a Device cannot publish a label. NFD would drop it with only a log line.
func CheckLabel(key, value string) error {
	if faults := content.IsLabelKey(key); len(faults) > 0 {
		return fmt.Errorf("%q is not a label key; expected a DNS domain, a slash, and %s", key, labelText)
	}
	domain, _, _ := strings.Cut(key, "/")
	if within(domain, "kubernetes.io") && !within(domain, featureDomain) && !within(domain, "profile.node.kubernetes.io") {
		return fmt.Errorf("NFD refuses the label %q; under kubernetes.io it allows only %s, profile.node.kubernetes.io and their subdomains", key, featureDomain)
	}
	if key == label.Scanned || label.WrittenByController(key) {
		return fmt.Errorf("the label %q is written by hwrules itself; choose another key", key)
	}
	if faults := content.IsLabelValue(value); len(faults) > 0 {
		return fmt.Errorf("%q is not a label value; expected %s", value, labelText)
	}
	return nil
}

func within(domain, parent string) bool {
	return domain == parent || strings.HasSuffix(domain, "."+parent)
}
