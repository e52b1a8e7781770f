package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// The health checks are those of the manual. They are run as Flux and Argo CD run them, and give Argo CD's words for a status.
// test/gitops has those projects' own code, which takes too long to build for every commit.

const healthy, progressing, degraded = "Healthy", "Progressing", "Degraded"

func (r *rig) snippet(having string) []byte {
	text, err := lab.Snippet("gitops.md", having)
	r.check(err)
	return []byte(text)
}

func (r *rig) fluxHealth(object map[string]any) string {
	var spec struct {
		HealthCheckExprs []struct{ InProgress, Failed, Current string }
	}
	r.check(yaml.Unmarshal(r.snippet("healthCheckExprs"), &spec))
	// Flux parses the expressions, and does not check their types.
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.HomogeneousAggregateLiterals())
	r.check(err)
	check := spec.HealthCheckExprs[0]
	for _, step := range [][2]string{{check.InProgress, progressing}, {check.Failed, degraded}, {check.Current, healthy}} {
		parsed, issues := env.Parse(step[0])
		r.check(issues.Err())
		program, err := env.Program(parsed, cel.EvalOptions(cel.OptOptimize))
		r.check(err)
		value, _, err := program.Eval(object)
		if r.check(err); value.Value() == true {
			return step[1]
		}
	}
	return progressing
}

func (r *rig) argoHealth(object map[string]any) (status, message string) {
	var data map[string]string
	r.check(yaml.Unmarshal(r.snippet("resource.customizations"), &data))
	// By default, Argo CD keeps most of Lua's libraries from a script.
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", luaValue(state, object))
	r.check(state.DoString(data["resource.customizations.health.ConfigMap"]))
	result := state.Get(-1).(*lua.LTable)
	return result.RawGetString("status").String(), result.RawGetString("message").String()
}

func luaValue(state *lua.LState, value any) lua.LValue {
	fields, isObject := value.(map[string]any)
	if !isObject {
		return lua.LString(fmt.Sprint(value))
	}
	table := state.NewTable()
	for key, field := range fields {
		table.RawSetString(key, luaValue(state, field))
	}
	return table
}

func (r *rig) hasHealth(configMap, want string, says ...string) func() error {
	return func() error {
		text, err := r.Kubectl("get", "-n", r.namespace, "configmap", configMap, "-o", "json")
		var object map[string]any
		r.check(errors.Join(err, json.Unmarshal([]byte(text), &object)))
		status, message := r.argoHealth(object)
		return errors.Join(same("health for Flux", r.fluxHealth(object), want), same("health for Argo CD", status, want), contains("the message", message, says...))
	}
}

func TestAConfigMapShowsWhetherItsPresentContentIsInForce(t *testing.T) {
	r := newRig(t)
	sample, err := os.ReadFile(lab.Root("examples/gitops/flux/hwrules.yaml"))
	r.check(errors.Join(err, contains("the sample repository", string(sample), string(r.snippet("healthCheckExprs")))))
	// Flux applies on the server, and Argo CD on the client.
	apply := func(manifest string) {
		output, err := r.kubectlApply(manifest, "--server-side", "--field-manager=kustomize-controller")
		r.check(errors.Join(err, contains("kubectl's output", output, "applied")))
	}
	app := func(image, fields string) string {
		return configMapOf("app", ruleLabel, "app.yaml", workloadRule("app", image, everywhere+fields))
	}
	base := configMapOf("base", ruleLabel, "base.yaml", workloadRule("base", "v1", everywhere))

	apply(configMapOf("unrelated", ""))
	apply(app("v1", ", requires: base"))
	r.eventually(r.hasHealth("unrelated", healthy), r.hasHealth("app", degraded, `configmap/app/app.yaml:5:`, `no Rule or group is named "base"`))
	r.check(r.accepts(base))
	r.eventually(r.hasHealth("app", healthy), r.hasHealth("base", healthy))

	r.step("neither way of applying sees drift", func() {
		version := func() string {
			text, err := r.Kubectl("get", "-n", r.namespace, "configmap/app", "configmap/base", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
			r.check(err)
			return text
		}
		before := version()
		apply(app("v1", ", requires: base"))
		r.check(r.accepts(base, "unchanged"))
		r.check(same("the ConfigMaps' versions", version(), before))
	})
	r.step("an old verdict does not pass for that of an edit", func() {
		r.controller.Stop()
		apply(app("v2", ", requires: bass"))
		apply(configMapOf("new", ruleLabel, "pool.yaml", pool("p", "1")))
		r.check(r.accepts(base + `  more.yaml: ""` + "\n"))
		for _, name := range []string{"app", "new", "base"} {
			r.check(r.hasHealth(name, progressing)())
		}
	})
	r.controller = r.startController()
	r.eventually(r.hasHealth("app", degraded, `"bass"`), r.hasHealth("new", healthy), r.hasHealth("base", healthy))

	r.step("a ConfigMap that cannot be copied still gets its verdict", func() {
		apply(configMapOf("large", ruleLabel, "a.yaml", strings.Repeat("# padding\n", 40_000)))
		apply(configMapOf("odd", ruleLabel, "_a.yaml", "kind: ["))
		r.eventually(r.hasHealth("large", healthy), r.hasHealth("odd", degraded, "invalid YAML"))
	})
	r.step("the verdict goes with the label, and with hwrules", func() {
		hasNone := func(name string) func() error {
			return func() error {
				text, err := r.Kubectl("get", "-n", r.namespace, "configmap", name, "-o", "jsonpath={.metadata.annotations}")
				return errors.Join(err, same("the annotations of "+name, text, ""))
			}
		}
		apply(configMapOf("new", "", "pool.yaml", pool("p", "1")))
		r.eventually(hasNone("new"))
		r.runUninstall()
		r.check(hasNone("app")())
	})
}
