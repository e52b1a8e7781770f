package revision

import (
	"reflect"
	"testing"
)

func TestEveryHostActionHasEffectsAndIsHashed(t *testing.T) {
	for i, field := range reflect.VisibleFields(reflect.TypeFor[HostActions]()) {
		var actions HostActions
		if _, listed := actions.effectsByField()[field.Name]; !listed {
			t.Errorf("effectsByField has no entry for %s", field.Name)
		}
		reflect.ValueOf(&actions).Elem().Field(i).Set(reflect.New(field.Type.Elem()))
		if New(Content{HostActions: actions}).HostState == "" {
			t.Errorf("a revision with %s has no host state", field.Name)
		}
	}
}
