package podresources

import (
	"testing"

	api "k8s.io/kubelet/pkg/apis/podresources/v1"
)

func TestAKubeletThatListsOnlyStaticPodsIsNotBelieved(t *testing.T) {
	answer := &api.ListPodResourcesResponse{PodResources: []*api.PodResources{{Name: "etcd-garage"}}}
	if knowsItsPods(answer, "garage") {
		t.Error("it was believed with only a static pod")
	}
	if answer.PodResources = append(answer.PodResources, &api.PodResources{Name: "hwrules-zigbee-x7k2p"}); !knowsItsPods(answer, "garage") {
		t.Error("it was not believed with a rule's pod")
	}
}
