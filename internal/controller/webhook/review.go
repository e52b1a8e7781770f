package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"unicode"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// maxLines bounds the errors, and the warnings, of one answer.
const maxLines = 20

// reviewConfigMap refuses one that could never come into force. namespace is the controller's.
// It only spares people the wait: the API server goes on without it, and the controller checks every file again.
func reviewConfigMap(request *admissionv1.AdmissionRequest, namespace string) (*admissionv1.AdmissionResponse, error) {
	var configMap, former corev1.ConfigMap
	if err := json.Unmarshal(request.Object.Raw, &configMap); err != nil {
		return nil, err
	}
	if request.Operation == admissionv1.Update {
		if err := json.Unmarshal(request.OldObject.Raw, &former); err != nil {
			return nil, err
		}
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	switch {
	case !objects.HoldsDocuments(&configMap):
		// The label is being taken off.
	case request.Namespace != namespace:
		response.Warnings = []string{"hwrules will not read this ConfigMap; it reads only those in the namespace " + namespace}
	default:
		var errs []string
		if errs, response.Warnings = judge(&configMap, &former); len(errs) > 0 {
			response.Allowed = false
			response.Result = &metav1.Status{Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: "\n" + strings.Join(errs, "\n")}
		}
	}
	return response, nil
}

// judge passes over the files that an update leaves unchanged. One that got in while the webhook was down must not block other edits.
func judge(configMap, former *corev1.ConfigMap) (errs, warnings []string) {
	formerData := map[string][]byte{}
	if objects.HoldsDocuments(former) {
		for _, file := range objects.Files(former) {
			formerData[file.Name] = file.Data
		}
	}
	for _, file := range objects.Files(configMap) {
		if data, existed := formerData[file.Name]; existed && bytes.Equal(data, file.Data) {
			continue
		}
		file.Name = path.Base(file.Name)
		for _, d := range ruleset.CheckAlone(file) {
			if d.Warning {
				warnings = append(warnings, oneLine(d))
			} else {
				errs = append(errs, oneLine(d))
			}
		}
	}
	return errs[:min(len(errs), maxLines)], warnings[:min(len(warnings), maxLines)]
}

// oneLine leaves out the word "warning", which kubectl adds. The API server would drop a warning that has a control character.
func oneLine(d diag.Diagnostic) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf("%s: %.500s", d.Position, d.Message))
}
