package yamldoc

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/label"
)

// In a GitOps repository, rule files stand among other people's manifests, or inside them: in ConfigMaps, and under rules in Helm
// values. Those values may in turn be inside a HelmRelease, an Argo CD Application or a ConfigMap, as a mapping or as text.

// Importable are other projects' kinds that `hwrules import` converts.
var Importable = []string{"NodeFeatureRule", "NodeFeatureDiscovery", "Module", "SriovNetworkPoolConfig", "SriovNetworkNodePolicy"}

// textValuesKeys hold Helm values as text, in Argo CD's Applications and in k3s' HelmCharts.
var textValuesKeys = []string{"values", "valuesContent"}

var (
	ourAPIVersion = regexp.MustCompile(`apiVersion\W+hwrules`)
	// ourKind spares the parsing of most other text.
	ourKind = regexp.MustCompile(`kind\W+(Device|Rule|WorkloadMode|Pool)\b`)
)

// Documents is Parse for a file of any Origin.
func (f File) Documents() ([]*Document, diag.List) {
	if f.Origin == RuleFile {
		return Parse(f.Name, f.Data)
	}
	r := &reader{origin: f.Origin}
	var documents []*Document
	var roots []*yaml.Node
	if src := r.open(f.Name, f.Data); src != nil {
		roots = r.roots(src, src.text, inPlace)
		documents = r.documentsIn(src, roots)
	}
	isKustomization := strings.HasPrefix(filepath.Base(f.Name), "kustomization.")
	switch {
	case f.Origin == InRepository && len(documents) == 0 && !f.MentionsDocuments() && !slices.ContainsFunc(roots, mayHideDocuments):
		// Whatever is wrong with it is for other tools to say.
		return nil, nil
	case r.refused:
		return nil, r.diags
	case len(documents)+len(r.diags) == 0 && slices.ContainsFunc(roots, mayHideDocuments):
		r.diags.Notef(diag.Position{File: f.Name}, Encrypted)
	case len(documents)+len(r.diags) == 0 && slices.ContainsFunc(roots, isEncryptedDocument):
		r.diags.Notef(diag.Position{File: f.Name}, "this is encrypted with SOPS, and is not for hwrules")
	case len(documents)+len(r.diags) == 0 && f.Origin != InRepository && !isKustomization && !f.namesShippedRules():
		r.diags.Warnf(diag.Position{File: f.Name}, "the file holds no hwrules document, so the controller would read nothing from it")
	}
	return documents, r.diags
}

// MentionsDocuments is a guess that also works on a file that cannot be parsed.
func (f File) MentionsDocuments() bool {
	text, _ := decode(f.Data)
	return ourAPIVersion.Match(text) || strings.Contains(string(text), label.Rules) || hasShippedRules.Match(text)
}

func (f File) namesShippedRules() bool {
	names, diags := f.ShippedRules()
	return len(names)+len(diags) > 0
}

func (r *reader) documentsIn(src *source, roots []*yaml.Node) []*Document {
	// One document makes it a rule file, in which the controller would refuse any other kind.
	isRuleFile := slices.ContainsFunc(roots, isDocument)
	// A malformed file, or one for `hwrules import`, was probably given as a rule file. Reading it as one gives errors that say what to do.
	isMistaken := slices.ContainsFunc(roots, isMalformed) || allImportable(roots)
	if isRuleFile || (isMistaken && r.origin != InRepository) {
		return r.unwrap(src, roots, false)
	}
	return r.search(r.values(src, roots, 0))
}

// isDocument allows for a mistake in either apiVersion or kind, but not for other projects' kinds of the same names.
func isDocument(root *yaml.Node) bool {
	group, _, _ := strings.Cut(Text(Field(root, "apiVersion")), "/")
	hasOurKind := slices.Contains([]string{"Device", "Rule", "WorkloadMode", "Pool", "RuleTest"}, Text(Field(root, "kind")))
	return group == "hwrules.io" || (hasOurKind && (!strings.Contains(group, ".") || DidYouMean(group, []string{"hwrules.io"}) != ""))
}

func isMalformed(root *yaml.Node) bool {
	return root.Kind != yaml.MappingNode || (Field(root, "spec") != nil && Field(root, "kind") == nil)
}

func allImportable(roots []*yaml.Node) bool {
	for _, root := range roots {
		if !slices.Contains(Importable, Text(Field(root, "kind"))) {
			return false
		}
	}
	return true
}

// search finds the rule files that are anywhere inside manifests or Helm values.
func (r *reader) search(values []Value) []*Document {
	var documents []*Document
	for _, v := range values {
		if r.refused {
			return nil
		}
		documents = append(documents, r.searchValue(v)...)
	}
	return documents
}

func (r *reader) searchValue(v Value) []*Document {
	switch key, kind := Text(v.Key), Text(Field(v.Node, "kind")); {
	// Other charts have a value of this name too.
	case key == "rules" && v.Kind == yaml.MappingNode && slices.ContainsFunc(innerFiles(v.Node, false), innerFile.holdsDocuments):
		return r.ruleFiles(v.src, innerFiles(v.Node, false))
	case slices.Contains(textValuesKeys, key) && (ourAPIVersion.MatchString(v.Value) || ourKind.MatchString(v.Value)):
		// Search these Helm values.
	case key == "env":
		return nil // The source takes Devices from its environment, when it is a sidecar.
	case isStray(v.Node):
		r.diags.Warnf(v.src.at(v.Node), "hwrules would not read this document; in Helm values it belongs under rules, as the text of a key such as `mine: |`")
		return nil
	case v.Kind == yaml.ScalarNode:
		return nil
	case kind == "List" && slices.ContainsFunc(itemsOf(v.Node), isDocument):
		return r.unwrap(v.src, []*yaml.Node{v.Node}, false)
	case kind == "ConfigMap" && Field(v.Node, "metadata") != nil:
		return r.searchConfigMap(v)
	}
	inside, _ := v.Inside() // The errors are already the reader's.
	return r.search(inside)
}

// isStray reports whether a value in a manifest is a document, or the text of one.
func isStray(n *yaml.Node) bool {
	if n.Kind == yaml.ScalarNode {
		return ourAPIVersion.MatchString(n.Value) && parsesAsDocuments([]byte(n.Value))
	}
	// References to other projects' objects have such kinds too, but no spec.
	return isDocument(n) && Field(n, "spec") != nil
}

func parsesAsDocuments(text []byte) bool {
	roots, _ := Nodes("", text)
	return slices.ContainsFunc(roots, isDocument)
}

func itemsOf(list *yaml.Node) []*yaml.Node {
	if items := Field(list, "items"); items != nil {
		return items.Content
	}
	return nil
}

// holdsDocuments includes a document that was written as a mapping, and so is an error.
func (f innerFile) holdsDocuments() bool {
	data, _ := f.text()
	text, _ := decode(data)
	return ourAPIVersion.Match(text) || isDocument(f.value) || (ourKind.Match(text) && parsesAsDocuments(text))
}

func (r *reader) searchConfigMap(v Value) []*Document {
	src, configMap := v.src, v.Node
	labels := Field(Field(configMap, "metadata"), "labels")
	if mark := Field(labels, label.Rules); Text(mark) == "true" {
		if mark.ShortTag() != "!!str" {
			r.diags.Warnf(src.at(mark), `the API server would refuse this label, since its value is not text; write "true"`)
		}
		if r.origin == InRepository {
			// One without data is probably a patch.
			return r.ruleFiles(src, r.filesOf(src, configMap))
		}
		return r.configMap(src, configMap)
	}
	// The controller keeps a copy of the Devices.
	if Text(Field(labels, "app.kubernetes.io/managed-by")) == "hwrules" {
		return nil
	}
	var unread, inValues []*Document
	for _, file := range r.filesOf(src, configMap) {
		if !file.holdsDocuments() {
			continue
		}
		if inner, roots := r.innerRoots(src, file); slices.ContainsFunc(roots, isDocument) {
			unread = append(unread, r.unwrap(inner, roots, true)...)
		} else {
			inValues = append(inValues, r.search(r.values(inner, roots, v.embedding+1))...)
		}
	}
	if len(unread) > 0 {
		r.diags.Warnf(src.at(configMap), `the controller would not read this ConfigMap; give it the label %s: "true"`, label.Rules)
	}
	return append(unread, inValues...)
}
