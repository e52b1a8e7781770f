package render

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func TestOneShotPods(t *testing.T) {
	rev := parse(t, everything)
	for _, c := range []struct {
		action Operation
		rights []string
		task   protocol.Task
	}{
		{Check, []string{"hwrules-check"}, protocol.Task{BootID: "b", Incumbents: []string{"x", "y"}}},
		{Displace, []string{"hwrules-copy", "hwrules-displace privileged"}, protocol.Task{BootID: "b", Incumbents: []string{"x", "y"}}},
		{Install, []string{"hwrules-guard", "installer privileged", "hwrules-record"}, protocol.Task{BootID: "b"}},
		{Undo, []string{"hwrules-undo privileged"}, protocol.Task{BootID: "b", Incumbents: []string{"x", "y"}, Slot: true, Unload: true}},
		{Reboot, []string{"hwrules-reboot privileged"}, protocol.Task{BootID: "b"}},
	} {
		t.Run(string(c.action), func(t *testing.T) {
			pod := Pod(Task{
				Operation: c.action, Node: "n", Rule: "rdma.a", BootID: "b", Revision: rev, Incumbents: []string{"y", "x"}, Slot: true, Unload: true,
			}, options)
			check(t, "containers", c.rights, rights(pod.Spec))
			check(t, "labels", map[string]string{RuleLabel: "rdma.a", TaskLabel: string(c.action)}, pod.Labels)
			check(t, "placement", []string{"n", string(corev1.RestartPolicyNever)}, []string{pod.Spec.NodeName, string(pod.Spec.RestartPolicy)})
			check(t, "hostPID", c.action == Reboot, pod.Spec.HostPID)
			spec, err := protocol.ParseSpec(pod.Spec.Containers[0].Env[0].Value)
			check(t, "error", nil, err)
			check(t, "task", c.task, spec.Task)
			check(t, "input", parse(t, everything), rev)
		})
	}
}

func TestACheckOfSignaturesRunsInTheDriverImageWithNoCapability(t *testing.T) {
	rev := parse(t, everything)
	pod := Pod(Task{Operation: Check, Node: "n", Rule: "r", Revision: rev, Signatures: true}, options).Spec
	check(t, "containers", []string{"hwrules-copy", "hwrules-check"}, rights(pod))
	check(t, "image", rev.Driver.Image, pod.Containers[0].Image)
	check(t, "the host's root", readOnly(rootMount), pod.Containers[0].VolumeMounts[0])
}

func TestAPullUsesTheRealPodsCredentialsAndRunsNothingOfTheUsers(t *testing.T) {
	rev := parse(t, `{"rule": "r", "imagePullSecrets": [{"name": "of-the-rule"}], "imagePullPolicy": "IfNotPresent",
		"driver": {"image": "driver", "installer": {"name": "", "image": "installer", "imagePullPolicy": "Never"}},
		"workload": {"spec": {"serviceAccountName": "account", "imagePullSecrets": [{"name": "of-the-pod"}], "containers": [
			{"name": "a", "image": "app", "imagePullPolicy": "Always", "command": ["own"]}, {"name": "b", "image": "driver"}]}}}`)
	pod := Pod(Task{Operation: Pull, Node: "n", Rule: "r", Revision: rev}, Options{Image: "hwrules", PriorityClass: DefaultPriorityClass}).Spec
	var pulled []string
	for _, c := range pod.Containers {
		pulled = append(pulled, fmt.Sprint(c.Image, " ", c.ImagePullPolicy))
		check(t, "command", []string{"/hwrules-bin/hwrules-apply", "exit"}, c.Command)
		check(t, "runAsNonRoot", true, *c.SecurityContext.RunAsNonRoot)
	}
	check(t, "images", []string{"driver IfNotPresent", "installer Never", "app Always"}, pulled)
	check(t, "secrets", []corev1.LocalObjectReference{{Name: "of-the-pod"}, {Name: "of-the-rule"}}, pod.ImagePullSecrets)
	check(t, "account", "account", pod.ServiceAccountName)
	check(t, "token", false, *pod.AutomountServiceAccountToken)
	check(t, "priority class", "", pod.PriorityClassName)
}
