package gdp

import (
	"regexp"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// The plugin's default domain changed in 0.2.0.
const (
	oldDomain = "squat.ai"
	newDomain = "devic.es"
)

var commitTag = regexp.MustCompile(`^(\w+-)?[0-9a-f]{7,40}$`)

// domain returns the domain of the plugin's resources, or "" after an error. fallback is the value of --device-domain, if any.
func (p plugin) domain(fallback string) (string, diag.List) {
	var notes diag.List
	file, set := p.domainSetting()
	switch {
	case set != nil && validation.IsDNS1123Subdomain(set.Value) == nil:
		return set.Value, nil
	case fallback != "" && (set == nil || set.Kind != yaml.ScalarNode || manifest.HasPlaceholder(set.Value)):
		return fallback, nil
	case set == nil:
		return p.defaultDomain()
	case set.Kind != yaml.ScalarNode || manifest.HasPlaceholder(set.Value):
		notes.Errorf(yamldoc.At(file, set), "the domain is filled in from elsewhere; give it with --device-domain")
	default:
		notes.Errorf(yamldoc.At(file, set), "invalid domain %q; expected a lower-case DNS name such as %s", set.Value, newDomain)
	}
	return "", notes
}

// domainSetting looks where the plugin does, in order: the flag, the environment variable, the config file.
func (p plugin) domainSetting() (file string, value *yaml.Node) {
	switch pod, _ := p.pod(); {
	case p.container != nil && p.container.domain != nil:
		return pod.file, p.container.domain
	case pod.envDomain != nil:
		return pod.file, pod.envDomain
	case p.config != nil:
		return p.config.file, p.config.domain
	}
	return "", nil
}

// defaultDomain warns unless the input proves which default applies.
func (p plugin) defaultDomain() (string, diag.List) {
	domain, certain := newDomain, false
	if c := p.container; c != nil {
		release, err := version.ParseSemantic(c.tag)
		// Before there were releases, a commit was the only tag to pin.
		if err == nil && release.LessThan(version.MajorMinor(0, 2)) || commitTag.MatchString(c.tag) {
			domain = oldDomain
		}
		certain = err == nil && c.complete && (c.configPath == "" && len(c.mounted) == 0 || p.config != nil)
	}
	var notes diag.List
	if _, at := p.pod(); !certain {
		notes.Warnf(at, "no domain is set here, so %s is assumed: the default is %s before 0.2.0 and %s since, and a chart may have its own; "+
			"if your pods request another, give it with --device-domain", domain, oldDomain, newDomain)
	}
	return domain, notes
}
