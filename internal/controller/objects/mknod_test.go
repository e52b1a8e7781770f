package objects

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichContainersMayMakeNodes(t *testing.T) {
	for securityContext, want := range map[string]bool{
		`null`:                                            true,
		`{runAsUser: 1000}`:                               true,
		`{privileged: false}`:                             true,
		`{privileged: true}`:                              false,
		`{capabilities: {drop: [NET_RAW]}}`:               true,
		`{capabilities: {drop: [mknod]}}`:                 false,
		`{capabilities: {drop: [CAP_MKNOD]}}`:             true,
		`{capabilities: {drop: ["M\u212ANOD"]}}`:          true,
		`{capabilities: {drop: [all]}}`:                   false,
		`{capabilities: {add: [ALL]}}`:                    true,
		`{capabilities: {add: [ALL], drop: [ALL]}}`:       false,
		`{capabilities: {add: [ALL], drop: [MKNOD]}}`:     false,
		`{capabilities: {add: [MKNOD], drop: [MKNOD]}}`:   false,
		`{capabilities: {add: [CHOWN], drop: [ALL]}}`:     false,
		`{capabilities: {add: [Mknod], drop: [ALL]}}`:     true,
		`{capabilities: {add: [CAP_MKNOD], drop: [ALL]}}`: true,
	} {
		var c corev1.Container
		if err := yaml.UnmarshalStrict([]byte(securityContext), &c.SecurityContext); err != nil {
			t.Fatal(err)
		}
		if got := MayMakeNodes(&c); got != want {
			t.Errorf("%s gives %t, want %t", securityContext, got, want)
		}
	}
}
