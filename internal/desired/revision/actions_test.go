package revision

import (
	"reflect"
	"slices"
	"testing"

	"github.com/hwrules/hwrules/pkg/rule"
)

func TestEveryHostActionHasEffectsAndIsHashed(t *testing.T) {
	for i, field := range reflect.VisibleFields(reflect.TypeFor[HostActions]()) {
		var actions HostActions
		if field.Name == "Settings" {
			actions.Settings = []rule.Setting{{Disruptive: true}}
		} else {
			reflect.ValueOf(&actions).Elem().Field(i).Set(reflect.New(field.Type.Elem()))
		}
		if all := actions.byField(); !slices.ContainsFunc(all[:], func(effects Effects) bool { return effects != Effects{} }) {
			t.Errorf("byField has no entry for %s", field.Name)
		}
		rev := New(Content{HostActions: actions})
		if rev.HostState == "" {
			t.Errorf("a revision with %s has no host state", field.Name)
		}
		if !rev.Effects().ChangesHost {
			t.Errorf("the Effects of %s lack ChangesHost", field.Name)
		}
	}
}

func TestEveryFieldOfARuleIsAHostActionOrKnownNotToBe(t *testing.T) {
	others := []string{"When", "NodeSelector", "Mode", "Requires", "After", "Group", "Priority", "Vars", "Expose", "Workload", "Healthy", "Test", "Rollout", "ImagePullSecrets", "ImagePullPolicy"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[rule.Spec]()) {
		if _, isAction := reflect.TypeFor[HostActions]().FieldByName(field.Name); !isAction && !slices.Contains(others, field.Name) {
			t.Errorf("HostActions has no field for the Rule's %s; if that changes no host, list it in this test", field.Name)
		}
	}
}
