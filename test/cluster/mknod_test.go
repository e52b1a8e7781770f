package cluster_test

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	// followedResource has characters that a webhook's path may not.
	followedResource = "example.com/My_Stick"
	usesFollowed     = "resources: {limits: {" + followedResource + ": 1}}"
	podWebhook       = "mutatingwebhookconfiguration/" + objects.PodWebhook
)

func followRule(name, fields string) string {
	return document("Rule", name, everywhere+", expose: {device: coral-usb, follow: true, "+fields+"}")
}

// webhookRig has a control plane of its own, since the webhook meets every pod.
func webhookRig(t *testing.T) *rig {
	t.Parallel()
	r, port := install(t, lab.New(t, withReplicaSets())), lab.FreePort()
	r.check(errors.Join(r.InstallWebhook(t.Context(), r.namespace, port), r.InstallDRA(t.Context(), r.namespace)))
	r.installControllerPolicy()
	r.controller = r.startController("--webhook-listen", lab.Loopback(port), "--dra", "--delete-grace", "1s")
	return r
}

// podWith has one container, with these further fields.
func podWith(fields string) string {
	return "{resourceClaims: [{name: c, resourceClaimName: later}], containers: [{name: main, image: i, " + fields + "}]}"
}

// admitPod returns a pod's spec as the API server would store it.
func (r *rig) admitPod(spec string) (corev1.PodSpec, error) {
	r.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}
	r.check(yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	pod, err := r.Client.CoreV1().Pods(r.apps).Create(r.t.Context(), pod, metav1.CreateOptions{DryRun: dryRun})
	return pod.Spec, err
}

// keepMknod checks which containers of a pod would have it.
func (r *rig) keepMknod(spec string, want ...string) func() error {
	return func() error {
		stored, err := r.admitPod(spec)
		var keep []string
		for _, c := range append(stored.InitContainers, stored.Containers...) {
			if objects.MayMakeNodes(&c) {
				keep = append(keep, c.Name)
			}
		}
		return errors.Join(err, same("containers with MKNOD in "+spec, keep, want))
	}
}

// securityContexts has, for each, what the webhook makes of it. "" means that it needs no change.
var securityContexts = map[string]string{
	`null`:                                               `{capabilities: {drop: [MKNOD]}}`,
	`{runAsUser: 7, privileged: false}`:                  `{runAsUser: 7, privileged: false, capabilities: {drop: [MKNOD]}}`,
	`{capabilities: {drop: [CAP_MKNOD]}}`:                `{capabilities: {drop: [CAP_MKNOD, MKNOD]}}`,
	`{capabilities: {drop: ["M\u212ANOD"]}}`:             `{capabilities: {drop: ["M\u212ANOD", MKNOD]}}`,
	`{capabilities: {add: [ALL]}}`:                       `{capabilities: {add: [ALL], drop: [MKNOD]}}`,
	`{capabilities: {add: [MKNOD]}}`:                     `{capabilities: {drop: [MKNOD]}}`,
	`{capabilities: {add: [mknod, CHOWN], drop: [ALL]}}`: `{capabilities: {add: [CHOWN], drop: [ALL, MKNOD]}}`,
	`{capabilities: {add: [CAP_MKNOD], drop: [ALL]}}`:    `{capabilities: {drop: [ALL, MKNOD]}}`,
	`{privileged: true}`:                                 "",
	`{capabilities: {drop: [mknod]}}`:                    "",
	`{capabilities: {add: [CHOWN], drop: [all]}}`:        "",
	`{capabilities: {add: [ALL], drop: [ALL]}}`:          "",
	`{capabilities: {add: [MKNOD], drop: [MKNOD]}}`:      "",
}

func TestAContainerThatFollowsADeviceLosesMknod(t *testing.T) {
	r := webhookRig(t)
	user, claimant := podWith(usesFollowed), podWith("resources: {claims: [{name: c}]}")
	r.check(r.keepMknod(user, "main")())
	r.put("rules", followRule("stick", "resource: "+followedResource), exposeRule("resource: "+accelerator))
	r.eventually(r.keepMknod(user))

	r.step("only the containers that need it are changed, and only in that", func() {
		r.check(r.keepMknod(fmt.Sprintf(`{initContainers: [{name: a, image: i}, {name: b, image: i, %[1]s}],
			containers: [{name: c, image: i, resources: {limits: {%[2]s: 1}}}, {name: d, image: i, %[1]s}]}`, usesFollowed, accelerator), "a", "c")())
		r.check(r.keepMknod("{initContainers: [{name: a, image: i, "+usesFollowed+"}], containers: [{name: b, image: i}]}", "b")())
		for given, changed := range securityContexts {
			stored, err := r.admitPod(podWith(usesFollowed + ", securityContext: " + given))
			var want *corev1.SecurityContext
			r.check(errors.Join(err, yaml.UnmarshalStrict([]byte(cmp.Or(changed, given)), &want)))
			r.check(same("what becomes of "+given, stored.Containers[0].SecurityContext, want))
		}
		r.check(r.accepts("{apiVersion: v1, kind: Pod, metadata: {name: asks}, spec: {containers: [{name: main, image: i, "+
			usesFollowed+", securityContext: {capabilities: {add: [MKNOD]}}}]}}",
			`Warning: hwrules has dropped MKNOD from container "main"`))
	})

	r.step("while the controller is down, only a pod that needs the change is refused", func() {
		r.controller.Kill()
		for given, changed := range securityContexts {
			_, err := r.admitPod(podWith(usesFollowed + ", securityContext: " + given))
			if changed != "" {
				err = contains("the answer to "+given, fmt.Sprint(err), "drop-mknod-yourself-while-the-controller-is-down")
			}
			r.check(err)
		}
		for _, other := range []string{podWith(""), claimant, podWith("resources: {limits: {" + accelerator + ": 1}}"), podWith("resources: {limits: {" + followedResource + ": 0}}")} {
			r.check(r.keepMknod(other, "main")())
		}
		_, err := r.admitPod("{}")
		r.check(contains("the answer to a pod without containers", fmt.Sprint(err), "spec.containers: Required"))
	})

	r.step("a replica answers before it leads", func() {
		_, err := r.Kubectl("patch", "-n", r.namespace, "lease/"+objects.Lease, "--type=merge", "-p", `{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
		r.check(errors.Join(err, r.controller.Start()))
		r.eventually(r.keepMknod(user))
		r.check(measures(r.controller, "hwrules_leader", 0)())
		_, err = r.Kubectl("patch", "-n", r.namespace, "lease/"+objects.Lease, "--type=merge", "-p", `{"spec": {"holderIdentity": ""}}`)
		r.check(err)
		r.eventually(measures(r.controller, "hwrules_leader", 1))
	})

	r.step("the configuration is repaired, and then left alone", func() {
		_, err := r.Kubectl("patch", podWebhook, "--type=merge", "-p", `{"webhooks": null}`)
		r.check(err)
		r.eventually(func() error {
			policy, err := r.Kubectl("get", podWebhook, "-o", "jsonpath={.webhooks[*].failurePolicy}")
			return errors.Join(err, same("the failure policy", policy, "Fail"))
		}, r.keepMknod(user))
		since := time.Now()
		// This is two rounds of repair.
		time.Sleep(11 * time.Second)
		r.check(same("writes", r.writesSince(since), nil))
	})

	r.step("with DRA, any claim may lead to the device", func() {
		r.put("rules", followRule("stick", "via: DRA"))
		r.eventually(r.keepMknod(claimant), r.keepMknod(user, "main"), r.keepMknod(podWith(""), "main"),
			r.keepMknod(podWith("resources: {limits: {hwrules.io/coral-usb: 1}}")),
			r.keepMknod(podWith("resources: {limits: {deviceclass.resource.kubernetes.io/stick.hwrules.io: 1}}")))
	})

	r.step("uninstall leaves nothing that refuses a pod", func() {
		r.runUninstall()
		r.eventually(r.keepMknod(claimant, "main"))
	})
}

func TestAReplicaThatIsOlderThanItsRuleLosesMknodBeforeItStarts(t *testing.T) {
	r := webhookRig(t)
	r.addStickUser("early", "")
	hasMknod := func(want bool) func() error {
		return func() error {
			var has []bool
			for _, pod := range r.pods(r.apps, "app=early") {
				has = append(has, objects.MayMakeNodes(&pod.Spec.Containers[0]))
			}
			return same("whether each pod has MKNOD", has, []bool{want})
		}
	}
	r.eventually(hasMknod(true))
	early := r.pods(r.apps, "app=early")[0]
	r.put("rules", followRule("stick", "resource: "+conbeeResource))
	r.eventually(hasMknod(false), r.told("Pod", early.Name, "DeviceRecovery", "still has MKNOD"))
	r.stays(r.keepsPod(r.pods(r.apps, "app=early")[0]))
}

func TestMknodIsDroppedWhileAnyNodeMayFollow(t *testing.T) {
	r := webhookRig(t)
	user, next := podWith(usesFollowed), podWith("resources: {limits: {example.com/next: 1}}")
	r.addNode("a", inPools("canary"))

	r.step("no node gets the rule before the webhook is set up", func() {
		_, err := r.Kubectl("delete", podWebhook)
		r.check(err)
		r.put("rules", followRule("stick", "resource: "+followedResource))
		r.eventually(r.told("ConfigMap", "rules", "Rejected", "cannot set up the webhook that follow needs"))
		r.stays(r.hasDaemonSets("stick", 0))
		r.check(r.Apply("{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: " + objects.PodWebhook + "}}"))
		r.eventually(r.runs("stick", "a"), r.keepMknod(user))
	})

	r.step("a held node still runs the earlier revision", func() {
		r.label("a", label.Hold, "true")
		r.settle()
		r.put("rules", followRule("stick", "resource: example.com/next"))
		r.eventually(r.keepMknod(next))
		r.stays(r.keepMknod(user))
		r.label("a", label.Hold, nil)
		r.eventually(r.keepMknod(user, "main"))
	})

	r.step("a pool without nodes still has the earlier edition", func() {
		pools := pool("canary", "1") + document("Pool", "later", "nodeSelector: {matchLabels: {pool/later: member}}, after: [canary], soak: 1h")
		r.put("pools", pools)
		r.settle()
		r.put("rules", followRule("stick", "resource: "+followedResource))
		r.eventually(r.keepMknod(user), r.runs("stick", "a"), r.hasDaemonSets("stick", 1))
		lab.Consistently(r.t, 7*time.Second, r.keepMknod(next))
	})
}
