package importer

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/gdp"
	"github.com/hwrules/hwrules/internal/cli/importer/intel"
	"github.com/hwrules/hwrules/internal/cli/importer/kmm"
	"github.com/hwrules/hwrules/internal/cli/importer/nfd"
	"github.com/hwrules/hwrules/internal/cli/importer/sriov"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Expected lists what can be imported.
const Expected = "NFD's rules (matchOn, matchFeatures or matchAny), a KMM Module, a " + sriov.PoolKind + ", a " + sriov.PolicyKind + ", " +
	gdp.Name + "'s devices, " + intel.Name + ", or a pod that is privileged or mounts a device"

// read gathers what a file holds. In a repository most files have nothing to import, and one that is broken fails nothing.
func (im *importer) read(file yamldoc.File) {
	at, inRepository := diag.Position{File: file.Name}, file.Origin == yamldoc.InRepository
	roots, diags := yamldoc.Nodes(file.Name, file.Data)
	if file.Err != nil {
		roots, diags = nil, diag.List{{Position: at, Message: "cannot be read: " + file.Err.Error()}}
	}
	if i := slices.IndexFunc(diags, func(d diag.Diagnostic) bool { return !d.Warning }); i >= 0 && inRepository {
		im.log.Leavef(diags[i].Position, "an unreadable file", "%s", diags[i].Message)
	}
	var passedOver diag.List
	switch recognised := im.documents(file.Name, roots, &passedOver); {
	case inRepository:
	case recognised || diags.HasErrors():
		im.log.Note(slices.Concat(diags, passedOver))
	case file.Origin == yamldoc.InFolder:
		im.log.Warnf(at, "passed over, since it has nothing to import")
	default:
		im.log.Errorf(at, "nothing to import; expected %s", Expected)
	}
}

// documents reports whether it recognised any of them.
func (im *importer) documents(file string, roots []*yaml.Node, passedOver *diag.List) (recognised bool) {
	for _, root := range roots {
		switch kind, items := text(root, "kind"), yamldoc.Field(root, "items"); {
		case strings.HasSuffix(kind, "List") && items != nil:
			recognised = im.documents(file, items.Content, passedOver) || recognised
		case im.document(yamldoc.At(file, root), root):
			recognised = true
		default:
			passedOver.Warnf(yamldoc.At(file, root), "this %s has nothing to import", cmp.Or(kind, "document"))
		}
	}
	return recognised
}

func (im *importer) document(at diag.Position, root *yaml.Node) bool {
	metadata := yamldoc.Field(root, "metadata")
	o := object{at, text(root, "kind"), text(metadata, "name"), text(metadata, "namespace"), yamldoc.Field(root, "spec")}
	group, _, hasGroup := strings.Cut(text(root, "apiVersion"), "/")
	// Other projects have a kind Module too.
	isObject := o.kind == kmm.Kind && (!hasGroup || strings.HasPrefix(group, "kmm.")) || o.kind == sriov.PoolKind || o.kind == sriov.PolicyKind
	switch dockerfile := text(yamldoc.Field(root, "data"), "dockerfile"); {
	case group == "hwrules.io":
		return false
	case isObject && (o.spec == nil || o.name == ""):
		im.log.Errorf(at, "a %s needs metadata.name and spec", o.kind)
	case isObject:
		im.objects = append(im.objects, o)
	case o.kind == "ConfigMap" && dockerfile != "":
		im.dockerfiles[o.name] = dockerfile
	case im.operator.Add(root) || o.kind == sriov.OperatorKind || im.intel.Add(at.File, root):
	case group == "deviceplugin.intel.com":
		im.log.Leavef(at, o.String(), "of Intel's plugins, only that for GPUs is converted")
	default:
		hasPlugin, log := im.plugins.Add(at.File, root)
		im.log.Add(log)
		// The plugin's own pod is privileged, and goes away with it.
		return im.nfd(at, root) || hasPlugin || im.pods.Add(at.File, root)
	}
	return true
}

func (im *importer) nfd(at diag.Position, root *yaml.Node) bool {
	result, recognised := nfd.Convert(at.File, root)
	im.log.Add(result.Notes)
	im.nfdRules, im.nfdDevices = append(im.nfdRules, result.Modernized...), append(im.nfdDevices, result.Devices...)
	if recognised && root.Kind == yaml.MappingNode && text(root, "kind") != "NodeFeatureRule" && text(root, "name") == "" {
		im.log.Warnf(at, "only the custom rules are imported; the other settings here stay with NFD")
	}
	return recognised
}

func text(mapping *yaml.Node, key string) string { return yamldoc.Text(yamldoc.Field(mapping, key)) }
