package kmm

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/rule"
)

// KMM builds and signs an image where the registry lacks it. A Rule builds on the node, from a pinned source, where no mapping
// matches. So a build is carried over only if all of its Dockerfile is understood, and that pins the source. Otherwise the Rule keeps using the images
// that KMM has pushed, and a warning has the build block with what is known filled in.

// builds moves the mappings that KMM builds into the driver's build, or says what to write.
func (c *converter) builds(d *rule.Driver, l *loader, node *yaml.Node) {
	var kept []rule.KernelMapping
	for i, m := range l.KernelMappings {
		at := yamldoc.Field(node, "kernelMappings").Content[i]
		recipe, leftOut := c.recipe(l.perKernel, m.perKernel, node, at)
		// The build is for the kernels that no mapping matches, so it can stand only for the last mapping.
		if recipe != nil && isComplete(recipe) && len(leftOut) == 0 && i == len(l.KernelMappings)-1 {
			d.Build = recipe
			c.notes.Warnf(c.at(at), "this mapping becomes driver.build, from the first stage of its Dockerfile. That also serves the kernels that KMM had no mapping for")
			continue
		}
		kept = append(kept, d.KernelMappings[i])
		if recipe != nil {
			c.notes.Leavef(c.at(at), "build", "the rule loads the images that KMM has built so far. For further kernels, use `hwrules pack`, "+
				"or build on the nodes: remove the mapping, and complete this under driver: build: %s", template(*recipe))
		}
		if len(leftOut) > 0 {
			c.notes.Warnf(c.at(at), "that build block lacks these steps of the Dockerfile, which belong in setup, patches or command: %q", leftOut)
		}
	}
	d.KernelMappings = kept
	if d.Build != nil && !slices.ContainsFunc(kept, func(m rule.KernelMapping) bool { return m.Image != "" }) {
		if d.FirmwarePath != "" {
			c.notes.Leavef(c.at(node), "firmwarePath", "name the firmware's directory in the source as build.firmware")
		}
		d.DirName, d.FirmwarePath = "", ""
	}
}

// recipe returns nil for a mapping that KMM does not build.
func (c *converter) recipe(shared, own perKernel, sharedNode, ownNode *yaml.Node) (_ *rule.Build, leftOut []string) {
	at := func(field string) *yaml.Node {
		return cmp.Or(yamldoc.Field(ownNode, field), yamldoc.Field(sharedNode, field))
	}
	build, sign := merged(shared.Build, own.Build), cmp.Or(own.Sign, shared.Sign)
	if build == nil {
		if sign != nil {
			c.notes.Leavef(c.at(at("sign")), "sign", "the rule loads the images that KMM has signed so far. "+
				"Sign further ones with `hwrules pack --sign-key FILE --sign-cert FILE`")
		}
		return nil, nil
	}

	// KMM's own arguments override those of buildArgs.
	fixed := map[string]string{
		"KERNEL_VERSION": "$(KERNEL_FULL_VERSION)", "KERNEL_FULL_VERSION": "$(KERNEL_FULL_VERSION)", "MOD_NAME": c.name,
	}
	if c.namespace != "" {
		fixed["MOD_NAMESPACE"] = c.namespace
	}
	arguments, env := maps.Clone(fixed), map[string]string{}
	for _, argument := range build.BuildArgs {
		env[argument.Name] = cmp.Or(fixed[argument.Name], strings.ReplaceAll(argument.Value, "$", "$$"))
		arguments[argument.Name] = env[argument.Name]
	}
	dockerfile, given := c.dockerfiles[build.DockerfileConfigMap.Name]
	if !given {
		c.notes.Warnf(c.at(at("build")), "import the ConfigMap %q with this Module, so that its Dockerfile can be read", build.DockerfileConfigMap.Name)
	}
	if len(build.Secrets) > 0 {
		c.notes.Leavef(c.at(at("build")), "the build's secrets", "a driver's build scripts get no Secret, so put what they fetch into the builder image")
	}
	recipe, leftOut := recipeIn(dockerfile, arguments)
	recipe.Env = env
	if sign != nil {
		recipe.Sign = &rule.BuildSigning{Secret: cmp.Or(sign.KeySecret.Name, "module-signing-key")}
		c.notes.Warnf(c.at(at("sign")), "build.sign signs every module, and takes one Secret in the controller's namespace: "+
			"kubectl create secret generic %s --from-file=tls.key=KEY --from-file=tls.crt=CERTIFICATE", recipe.Sign.Secret)
	}
	return &recipe, leftOut
}

// merged lays a mapping's build over the Module's, as KMM does.
func merged(shared, own *buildSpec) *buildSpec {
	if shared == nil || own == nil {
		return cmp.Or(own, shared)
	}
	return &buildSpec{
		DockerfileConfigMap: cmp.Or(own.DockerfileConfigMap, shared.DockerfileConfigMap),
		BuildArgs:           slices.Concat(shared.BuildArgs, own.BuildArgs),
		Secrets:             slices.Concat(shared.Secrets, own.Secrets),
	}
}

// isComplete is false while anything refers to an ARG without a value, such as OpenShift's DTK_AUTO.
func isComplete(recipe *rule.Build) bool {
	return recipe.Image != "" && recipe.Source.Git != "" && recipe.Source.Commit != "" && !strings.Contains(template(*recipe), "${")
}

// template writes a recipe on one line, with capitals for what is not known.
func template(recipe rule.Build) string {
	recipe.Image = cmp.Or(recipe.Image, "BUILDER_IMAGE")
	recipe.Source.Git, recipe.Source.Commit = cmp.Or(recipe.Source.Git, "REPOSITORY_URL"), cmp.Or(recipe.Source.Commit, "COMMIT_ID")
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(recipe) // Strings and their collections always encode.
	return strings.TrimSpace(line.String())
}
