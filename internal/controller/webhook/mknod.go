package webhook

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A container that follows a device may open the numbers that the device could come back under.
// With MKNOD it could make a node for each, and so reach whatever else is plugged in later.

// addition is an operation of a JSON patch. It replaces a value that is already there.
type addition[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

// reviewPod takes MKNOD from the containers of a new pod that can get a followed device.
func reviewPod(request *admissionv1.AdmissionRequest, path string) (*admissionv1.AdmissionResponse, error) {
	followed, err := followedAt(path)
	if err != nil {
		return nil, err
	}
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return nil, err
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	var patch []any
	dropFrom := func(field string, containers []corev1.Container) {
		for i, c := range containers {
			if !followed.needsChange(c) {
				continue
			}
			at := fmt.Sprintf("/spec/%s/%d/securityContext", field, i)
			if c.SecurityContext == nil {
				patch = append(patch, addition[struct{}]{Op: "add", Path: at})
			}
			// The rest of the context is not written, since it may have fields that this program does not know.
			capabilities, wasAsked := withoutMknod(ptr.Deref(c.SecurityContext, corev1.SecurityContext{}).Capabilities)
			patch = append(patch, addition[corev1.Capabilities]{Op: "add", Path: at + "/capabilities", Value: capabilities})
			if wasAsked {
				response.Warnings = append(response.Warnings, fmt.Sprintf("hwrules has dropped MKNOD from container %.63q, because it can get a device of a rule with follow", c.Name))
			}
		}
	}
	dropFrom("initContainers", pod.Spec.InitContainers)
	dropFrom("containers", pod.Spec.Containers)
	if len(patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(patch)
	}
	return response, err
}

func withoutMknod(capabilities *corev1.Capabilities) (_ corev1.Capabilities, wasAsked bool) {
	former := ptr.Deref(capabilities, corev1.Capabilities{})
	added := slices.DeleteFunc(slices.Clone(former.Add), func(c corev1.Capability) bool {
		return strings.TrimPrefix(strings.ToUpper(string(c)), "CAP_") == "MKNOD"
	})
	return corev1.Capabilities{Add: added, Drop: append(slices.Clone(former.Drop), "MKNOD")}, len(added) < len(former.Add)
}
