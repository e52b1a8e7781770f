package recovery

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

const stickResource = "hwrules.io/stick"

// at is a moment so many seconds after the pod's start.
func at(seconds float64) time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

// scene is a replica whose stick left at 100 s and came back at 110 s, out of its reach. It is now 200 s.
type scene struct {
	Input
	pod    *corev1.Pod
	status *corev1.ContainerStatus
	device *protocol.ServedDevice
}

func newScene() *scene {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "app", OwnerReferences: ownedBy("apps/v1", "ReplicaSet")},
		Spec: corev1.PodSpec{NodeName: "garage", Containers: []corev1.Container{
			{Name: "main", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{stickResource: resource.MustParse("1")}}},
		}},
		Status: corev1.PodStatus{StartTime: &metav1.Time{Time: at(0)}, ContainerStatuses: []corev1.ContainerStatus{{Name: "main"}}},
	}
	report := protocol.RuleReport{Rule: "stick", Device: "stick", Devices: []protocol.ServedDevice{{
		Hardware: protocol.Hardware{Bus: sysfs.USB, Address: "1-1", Vendor: "1209", Product: "0001"}, Resource: stickResource, Nodes: []protocol.Text{"/dev/ttyACM0"},
		Holders:   []protocol.Holder{{Namespace: "home", Pod: "app", Container: "main"}},
		ArrivedAt: at(110.5), Absence: &protocol.Absence{LeftAt: at(100), Settled: true, Stale: true},
	}}}
	s := &scene{pod: pod, status: &pod.Status.ContainerStatuses[0], device: &report.Devices[0], Input: Input{
		Node: nodeWithRule("garage"), Pods: []*corev1.Pod{pod}, Report: protocol.NodeReport{Rules: []protocol.RuleReport{report}},
		OnLoss: map[string]rule.OnLoss{"stick": ""}, Now: at(200),
	}}
	s.runSince(1)
	return s
}

func nodeWithRule(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label.RulePrefix + "stick": "abc", corev1.LabelHostname: name}}}
}

func ownedBy(apiVersion, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, UID: types.UID(kind), Controller: new(true)}}
}

func (s *scene) runSince(seconds float64) {
	s.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at(seconds))}}
}

func (s *scene) waitFor(reason string) {
	s.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func (s *scene) lose() { s.device.Lost, s.device.Absence.Stale = true, false }

func (s *scene) carry() *corev1.Node {
	s.lose()
	s.Destinations = map[protocol.Hardware]*corev1.Node{s.device.Hardware: nodeWithRule("attic")}
	return s.Destinations[s.device.Hardware]
}

func (s *scene) mount(source corev1.VolumeSource, readOnly bool) {
	s.pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	s.pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", ReadOnly: readOnly}}
}

func TestJudge(t *testing.T) {
	taken := []protocol.DeadNode{{Until: at(100), Taken: true}}
	emptyDir, hostPath := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	for _, c := range []struct {
		name   string
		change func(*scene)
		// reason is "" for no finding.
		reason Reason
		remedy Remedy
		says   string
	}{
		{"stale nodes", func(*scene) {}, OutOfReach, Evict, "1-1 (1209:0001) is back, but the container began before that"},
		{"time to heal", func(s *scene) { s.device.Absence.Settled = false }, OutOfReach, Wait, "30s to heal"},
		{"no claim again", func(s *scene) { s.device.Absence.Stale, s.device.Absence.Unclaimed = false, true }, OutOfReach, Evict, "has not claimed it again"},
		{"followed", func(s *scene) { s.device.Absence.Stale = false }, "", 0, ""},
		{"stale only for later containers", func(s *scene) { s.device.Absence.StaleFrom = at(50) }, "", 0, ""},
		{"stale only for earlier containers", func(s *scene) { s.device.Absence.StaleUntil = at(-50) }, "", 0, ""},
		{"restarted in the second of the return", func(s *scene) { s.runSince(110) }, "", 0, ""},
		{"started while it was away", func(s *scene) { s.runSince(105) }, OutOfReach, Evict, ""},
		{"a namesake", func(s *scene) { s.pod.Status.StartTime.Time = at(101) }, "", 0, ""},
		{"terminating", func(s *scene) { s.pod.DeletionTimestamp = &metav1.Time{} }, "", 0, ""},
		{"the rule has left the node", func(s *scene) { s.Node.Labels = nil }, "", 0, ""},

		{"reset at the start", func(s *scene) { s.runSince(95) }, DeviceReset, Note, "within a minute"},
		{"reset at the start, and renumbered", func(s *scene) { s.runSince(95); s.device.DeadNodes = []protocol.DeadNode{{Until: at(100)}} }, DeviceReset, Wait, "the pod stays"},
		{"unplugged at the start, for long", func(s *scene) { s.runSince(95); s.device.ArrivedAt = at(160) }, OutOfReach, Evict, ""},

		{"cannot be created", func(s *scene) { s.waitFor("CreateContainerError") }, OutOfReach, Evict, "still cannot be created"},
		{"cannot be created yet", func(s *scene) { s.waitFor("CreateContainerError"); s.device.Absence.Settled = false }, OutOfReach, Wait, ""},
		{"in the kubelet's back-off", func(s *scene) { s.waitFor("CrashLoopBackOff") }, OutOfReach, Wait, "the kubelet has yet"},
		{"crashes for its own reasons", func(s *scene) {
			s.waitFor("CrashLoopBackOff")
			s.status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(at(120))}
		}, "", 0, ""},

		{"another device", func(s *scene) { s.lose(); s.device.DeadNodes, s.device.Absence.Settled = taken, false }, WrongDevice, EvictAtOnce, "lead to another device"},
		{"another device, just after the start", func(s *scene) { s.runSince(99); s.device.DeadNodes = taken }, WrongDevice, EvictAtOnce, ""},
		{"another device, for a container that has exited", func(s *scene) { s.lose(); s.waitFor("CreateContainerError"); s.device.DeadNodes = taken }, DeviceLost, Evict, "from being offered"},
		{"another device, in a replug of both", func(s *scene) { s.waitFor("CrashLoopBackOff"); s.device.DeadNodes = taken }, OutOfReach, Wait, ""},
		{"another device, for a later container", func(s *scene) { s.runSince(111); s.device.DeadNodes = taken }, "", 0, ""},
		{"another device, with Keep", func(s *scene) { s.device.DeadNodes, s.OnLoss["stick"] = taken, rule.OnLossKeep }, WrongDevice, NeedsPerson, "onLoss: Keep"},

		{"only gone", (*scene).lose, DeviceLost, Wait, "is gone"},
		{"left out by an edit", func(s *scene) { s.lose(); s.Report.Devices = []protocol.PresentDevice{{Hardware: s.device.Hardware}} }, DeviceLost, Wait, "is plugged in"},
		{"gone, with Evict", func(s *scene) {
			s.lose()
			s.mount(emptyDir, false)
			s.OnLoss["stick"], s.pod.OwnerReferences = rule.OnLossEvict, ownedBy("batch/v1", "Job")
		}, DeviceLost, Evict, "onLoss: Evict"},
		{"just gone, with Evict", func(s *scene) { s.lose(); s.OnLoss["stick"], s.device.Absence.Settled = rule.OnLossEvict, false }, DeviceLost, Wait, ""},

		{"no owner", func(s *scene) { s.OnLoss["stick"], s.pod.OwnerReferences = rule.OnLossEvict, nil }, OutOfReach, NeedsPerson, "no controller would replace it"},
		{"a Job", func(s *scene) { s.pod.OwnerReferences = ownedBy("batch/v1", "Job") }, OutOfReach, NeedsPerson, "belongs to a Job"},
		{"an emptyDir", func(s *scene) { s.mount(emptyDir, false) }, OutOfReach, NeedsPerson, "its emptyDir data would be lost"},
		{"an emptyDir in memory", func(s *scene) {
			s.mount(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}, false)
		}, OutOfReach, Evict, ""},
		{"an emptyDir of our own", func(s *scene) {
			s.mount(emptyDir, false)
			s.pod.Labels, s.pod.Spec.Volumes[0].Name = map[string]string{render.RuleLabel: "app"}, "hwrules-no-token"
		}, OutOfReach, Evict, ""},
		{"a deleted rule", func(s *scene) { s.OnLoss = nil }, OutOfReach, NeedsPerson, ""},

		{"carried", func(s *scene) { s.carry() }, OutOfReach, Evict, "carried to node attic"},
		{"carried, with /etc/localtime", func(s *scene) { s.carry(); s.mount(hostPath, true) }, OutOfReach, Evict, ""},
		{"carried, with data on the node", func(s *scene) { s.carry(); s.mount(hostPath, false) }, OutOfReach, NeedsPerson, "a directory of this node"},
		{"carried, with an unknown volume", func(s *scene) { s.carry(); s.mount(claim, false) }, OutOfReach, NeedsPerson, "cannot be read"},
		{"carried, with a network volume", func(s *scene) {
			s.carry()
			s.mount(claim, false)
			s.Volumes = map[string]*corev1.PersistentVolume{"home/data": {}}
		}, OutOfReach, Evict, ""},
		{"carried, with a selector", func(s *scene) { s.carry(); s.pod.Spec.NodeSelector = s.Node.Labels }, OutOfReach, NeedsPerson, "nodeSelector"},
		{"carried to a tainted node", func(s *scene) {
			s.carry().Spec.Taints = []corev1.Taint{{Key: "edge", Effect: corev1.TaintEffectNoSchedule}}
		}, OutOfReach, NeedsPerson, "taint edge"},

		{"no CDI", func(s *scene) { s.device.Absence, s.Report.Rules[0].SpecUnreadSince = nil, at(-5) }, NoCDI, NeedsPerson, "turn CDI on"},
		{"a spec from after its start", func(s *scene) { s.device.Absence, s.Report.Rules[0].SpecUnreadSince = nil, at(5) }, "", 0, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene()
			c.change(s)
			findings, doubts := Judge(s.Input)
			got := append(findings, Finding{})[0]
			if got.Reason != c.reason || got.Remedy != c.remedy || !strings.Contains(got.Message, c.says) || len(doubts) > 0 {
				t.Errorf("got %s, remedy %d, %q and doubts %q; want %s, remedy %d and %q", got.Reason, got.Remedy, got.Message, doubts, c.reason, c.remedy, c.says)
			}
		})
	}
}

func TestAReportCannotHaveAPodEvictedThatHasNoDevice(t *testing.T) {
	s := newScene()
	s.pod.Spec.Containers[0].Resources.Limits = nil
	if findings, doubts := Judge(s.Input); len(findings) > 0 || len(doubts) != 1 {
		t.Errorf("findings %v, doubts %q", findings, doubts)
	}
}

func TestOnlyAFreeTwinThatCameAfterTheLossHasArrived(t *testing.T) {
	for name, c := range map[string]struct {
		change func(lost, twin *protocol.ServedDevice)
		want   bool
	}{
		"it":                   {func(_, _ *protocol.ServedDevice) {}, true},
		"without its firmware": {func(lost, twin *protocol.ServedDevice) { lost.Before, lost.Product = &twin.Hardware, "0002" }, true},
		"there all along":      {func(_, twin *protocol.ServedDevice) { twin.ArrivedAt = at(50) }, false},
		"another serial":       {func(_, twin *protocol.ServedDevice) { twin.Serial = "B" }, false},
		"held":                 {func(lost, twin *protocol.ServedDevice) { twin.Holders = lost.Holders }, false},
		"withheld":             {func(_, twin *protocol.ServedDevice) { twin.Withheld = "why" }, false},
	} {
		here, there := newScene(), newScene()
		here.lose()
		there.device.Holders = nil
		c.change(here.device, there.device)
		there.Node.Name, there.Node.Labels[label.USBPrefix+"stick"] = "attic", there.device.Fingerprint()
		candidates := Candidates(*here.device, "stick", here.Node, []*corev1.Node{here.Node, there.Node})
		if got := len(candidates) == 1 && HasArrived(*here.device, candidates[0], there.Report); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestADeviceThatFlapsAllDayCostsFewEvictions(t *testing.T) {
	backoff, finding := Backoff{}, Finding{Pod: newScene().pod, Remedy: Evict}
	var minutes []int
	for minute := range 240 {
		if now := at(float64(60 * minute)); backoff.Allows(finding, now) {
			backoff.Evicted(finding.Pod, now)
			minutes = append(minutes, minute)
		}
	}
	if want := []int{0, 1, 3, 7, 15, 31, 63, 123, 183}; !slices.Equal(minutes, want) {
		t.Errorf("evicted in the minutes %v, want %v", minutes, want)
	}
	if finding.Remedy = EvictAtOnce; !backoff.Allows(finding, at(60*184)) {
		t.Error("a pod whose node leads to another device had to wait")
	}
}

func TestWaitingForNamesOnlyThePodsThatFindNoUnit(t *testing.T) {
	for name, c := range map[string]struct {
		units  string
		change func(pending *corev1.Pod)
		says   string
		remedy Remedy
	}{
		"a free unit":  {"2", func(*corev1.Pod) {}, "", 0},
		"all held":     {"1", func(*corev1.Pod) {}, "other pods hold", Wait},
		"none offered": {"0", func(*corev1.Pod) {}, "no node that it may run on", Wait},
		"elsewhere":    {"2", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"zone": "b"} }, "no node that it may run on", Wait},
		"bound":        {"0", func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Status.StartTime = "garage", nil }, "bound to a node", Wait},
		"a queued job": {"1", func(pod *corev1.Pod) { pod.OwnerReferences = ownedBy("batch/v1", "Job") }, "other pods hold", Note},
	} {
		s, pending := newScene(), newScene().pod
		pending.Spec.NodeName, s.Node.Status.Allocatable = "", corev1.ResourceList{stickResource: resource.MustParse(c.units)}
		c.change(pending)
		got := append(WaitingFor(stickResource, []*corev1.Pod{s.pod, pending}, []*corev1.Node{s.Node}), Finding{})[0]
		if !strings.Contains(got.Message, c.says) || (got.Message == "") != (c.says == "") || got.Remedy != c.remedy {
			t.Errorf("%s: got %q, remedy %d", name, got.Message, got.Remedy)
		}
	}
}

func TestAWaitForATerminatingHolderIsPassing(t *testing.T) {
	s, pending := newScene(), newScene().pod
	pending.Spec.NodeName, s.Node.Status.Allocatable = "", corev1.ResourceList{stickResource: resource.MustParse("1")}
	for _, deleted := range []*metav1.Time{nil, {}} {
		s.pod.DeletionTimestamp = deleted
		if got := WaitingFor(stickResource, []*corev1.Pod{s.pod, pending}, []*corev1.Node{s.Node}); len(got) != 1 || got[0].Passing != (deleted != nil) {
			t.Errorf("with a holder that is deleted at %v: %+v", deleted, got)
		}
	}
}
