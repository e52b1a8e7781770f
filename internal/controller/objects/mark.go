package objects

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The controller annotates each rule ConfigMap with a mark, for the health checks of Flux and Argo CD.
//
// Right after an edit, the mark is still that of the former content. A ConfigMap has no generation that would show this,
// and neither tool's checks can compute a hash. So the mark comes with a copy of each file, which they can compare.
const (
	inForceAnnotation = "hwrules.io/in-force"
	messageAnnotation = "hwrules.io/message"
	// copiesAnnotation counts the copies. It is absent, with them all, if any cannot be made.
	copiesAnnotation = "hwrules.io/copies"
	copyPrefix       = "copy.hwrules.io/"

	// maxCopied leaves most of the 256 KiB of an object's annotations to kubectl's own copy.
	maxCopied = 32 << 10
)

// Mark is those annotations. It is nil for none.
type Mark map[string]string

// Marks returns what a rule ConfigMap may be marked with, the fullest first. problem is "" if all of its files are in force.
func Marks(configMap *corev1.ConfigMap, problem string) []Mark {
	bare, full := Mark{inForceAnnotation: strconv.FormatBool(problem == "")}, copiesOf(configMap.Data)
	maps.Copy(full, bare)
	if problem != "" {
		full[messageAnnotation] = problem
	}
	return []Mark{full, bare}
}

func copiesOf(files map[string]string) map[string]string {
	copies, size := map[string]string{}, 0
	for key, text := range files {
		copies[copyPrefix+key] = text
		if size += len(key) + len(text); size > maxCopied || validation.IsQualifiedName(key) != nil {
			return map[string]string{}
		}
	}
	if len(files) > 0 {
		copies[copiesAnnotation] = strconv.Itoa(len(files))
	}
	return copies
}

// Fits reports whether the ConfigMap's other annotations leave room for the mark.
func (m Mark) Fits(configMap *corev1.ConfigMap) bool {
	return apivalidation.ValidateAnnotationsSize(m.on(configMap).Annotations) == nil
}

// Patch returns the merge patch that gives a ConfigMap this mark, or nil if it has it. Content that has been edited since refuses it.
func (m Mark) Patch(configMap *corev1.ConfigMap) []byte {
	return annotationsPatch(configMap, m.on(configMap))
}

// ClearPatch is like Patch, and removes every annotation of the controller's.
func ClearPatch(configMap *corev1.ConfigMap) []byte {
	cleared := Mark(nil).on(configMap)
	delete(cleared.Annotations, supersededByAnnotation)
	delete(cleared.Annotations, supersededAnnotation)
	return annotationsPatch(configMap, cleared)
}

func annotationsPatch(configMap *corev1.ConfigMap, next metav1.ObjectMeta) []byte {
	if maps.Equal(configMap.Annotations, next.Annotations) {
		return nil
	}
	return metadataPatch(configMap.ObjectMeta, next).encode()
}

// IsMarkedBroken reports whether a ConfigMap's mark says that it is not in force, and no copy shows an edit since.
func IsMarkedBroken(configMap *corev1.ConfigMap) bool {
	notes := configMap.Annotations
	if notes[copiesAnnotation] != "" {
		for key, text := range copiesOf(configMap.Data) {
			if notes[key] != text {
				return false
			}
		}
	}
	return notes[inForceAnnotation] == "false"
}

func isJudged(configMap *corev1.ConfigMap) bool {
	return configMap.Annotations[inForceAnnotation] != ""
}

func (m Mark) on(configMap *corev1.ConfigMap) metav1.ObjectMeta {
	marked := configMap.ObjectMeta
	marked.Annotations = map[string]string{}
	for key, value := range configMap.Annotations {
		if !slices.Contains([]string{inForceAnnotation, messageAnnotation, copiesAnnotation}, key) && !strings.HasPrefix(key, copyPrefix) {
			marked.Annotations[key] = value
		}
	}
	maps.Copy(marked.Annotations, m)
	if m[inForceAnnotation] == "true" {
		delete(marked.Annotations, supersededByAnnotation)
		// With so many turns behind it, it is in force only because its rival is new or deleted.
		if timesSuperseded(configMap) >= maxSuperseded {
			delete(marked.Annotations, supersededAnnotation)
		}
	}
	return marked
}
