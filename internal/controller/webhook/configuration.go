package webhook

import (
	"context"
	"log/slog"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/hwrules/hwrules/internal/controller/objects"
)

// podWebhookName is all that a user sees of ours in the API server's refusal.
const podWebhookName = "drop-mknod-yourself-while-the-controller-is-down.hwrules.io"

// SendPods has the API server send the webhook those new pods that need it, and no others. It writes nothing if that is so already.
// The chart's configuration comes without webhooks, so that no GitOps tool takes this one for drift.
func SendPods(ctx context.Context, client kubernetes.Interface, followed Followed) error {
	configurations := client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		configuration, err := configurations.Get(ctx, objects.PodWebhook, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var want []registrationv1.MutatingWebhook
		if len(followed.resources) > 0 {
			target, err := podTarget(ctx, client, configuration.Webhooks)
			if err != nil {
				return err
			}
			want = append(want, podWebhook(followed, target))
		}
		if equality.Semantic.DeepEqual(configuration.Webhooks, want) {
			return nil
		}
		slog.Info("setting whose containers lose MKNOD", "resources", followed.resources, "claims", followed.claims)
		configuration.Webhooks = want
		_, err = configurations.Update(ctx, configuration, metav1.UpdateOptions{})
		return err
	})
}

// podTarget is where the chart sends ConfigMaps. The certificates that replicas have added to the present webhook stay.
func podTarget(ctx context.Context, client kubernetes.Interface, present []registrationv1.MutatingWebhook) (target registrationv1.WebhookClientConfig, _ error) {
	validating, err := getValidating(ctx, client.AdmissionregistrationV1())
	if err != nil {
		return target, err
	}
	target = validating.Webhooks[0].ClientConfig
	if len(present) > 0 && len(present[0].ClientConfig.CABundle) > 0 {
		target.CABundle = present[0].ClientConfig.CABundle
	}
	return target, nil
}

// podWebhook spells out the API server's defaults, so that it can be compared with what is stored.
func podWebhook(followed Followed, target registrationv1.WebhookClientConfig) registrationv1.MutatingWebhook {
	if target.URL != nil {
		target.URL = new(strings.TrimSuffix(*target.URL, "/") + followed.path())
	} else {
		target.Service.Path = new(followed.path())
	}
	return registrationv1.MutatingWebhook{
		Name: podWebhookName, ClientConfig: target,
		// A pod's capabilities, devices and claims cannot be changed later, and an ephemeral container gets no device.
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}, Scope: new(registrationv1.NamespacedScope)},
		}},
		MatchConditions: []registrationv1.MatchCondition{
			{Name: "keeps-mknod-with-a-followed-device", Expression: followed.condition()},
			// Such a pod may set no capabilities.
			{Name: "not-for-windows", Expression: "object.spec.?os.?name.orValue('') != 'windows'"},
			// A kubelet runs a static pod from its file, so a change to the mirror would only hide that it has MKNOD.
			{Name: "not-a-mirror", Expression: "!('system:nodes' in request.userInfo.?groups.orValue([]))"},
		},
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{}, MatchPolicy: new(registrationv1.Equivalent),
		FailurePolicy: new(registrationv1.Fail), ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy),
		TimeoutSeconds: new(int32(timeout.Seconds())), SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}
}
