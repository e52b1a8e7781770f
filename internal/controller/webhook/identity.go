package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"

	"github.com/hwrules/hwrules/internal/controller/objects"
)

// Each replica makes a certificate of its own, and adds it to those that the API server trusts for the webhook.
// So no key is stored or shared, nothing has to be renewed, and the controller needs no right to any Secret.

const (
	// configurationName names the chart's ValidatingWebhookConfiguration.
	configurationName = "hwrules-rules"
	// maxTrusted drops the certificates of replicas that are long gone. One that still runs adds its own again.
	maxTrusted = 16
	// validity is longer than any process runs, and the key ends with the process.
	validity = 10 * 365 * 24 * time.Hour
)

type identity struct {
	client    typed.AdmissionregistrationV1Interface
	namespace string
	// pair is nil until the configuration has said by which name the API server calls.
	pair atomic.Pointer[tls.Certificate]
}

func (id *identity) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if pair := id.pair.Load(); pair != nil {
		return pair, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

// publish writes nothing where the certificate is already trusted.
func (id *identity) publish(ctx context.Context) error {
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return id.publishForConfigMaps(ctx) }); err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { return id.publishForPods(ctx) })
}

func (id *identity) publishForConfigMaps(ctx context.Context) error {
	configuration, err := getValidating(ctx, id.client)
	if err != nil {
		return err
	}
	target := &configuration.Webhooks[0].ClientConfig
	if err := id.certifyFor(target); err != nil || !id.addIssuer(target) {
		return err
	}
	_, err = id.client.ValidatingWebhookConfigurations().Update(ctx, configuration, metav1.UpdateOptions{})
	return err
}

// publishForPods is not left to the leader, because there may be none for a while after a crash.
func (id *identity) publishForPods(ctx context.Context) error {
	configurations := id.client.MutatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, objects.PodWebhook, metav1.GetOptions{})
	if err != nil || len(configuration.Webhooks) == 0 || !id.addIssuer(&configuration.Webhooks[0].ClientConfig) {
		return err
	}
	_, err = configurations.Update(ctx, configuration, metav1.UpdateOptions{})
	return err
}

// getValidating returns the chart's configuration, whose one webhook says where the replicas are.
func getValidating(ctx context.Context, client typed.AdmissionregistrationV1Interface) (*registrationv1.ValidatingWebhookConfiguration, error) {
	configuration, err := client.ValidatingWebhookConfigurations().Get(ctx, configurationName, metav1.GetOptions{})
	if err == nil && len(configuration.Webhooks) != 1 {
		err = fmt.Errorf("ValidatingWebhookConfiguration %s has %d webhooks; expected one", configurationName, len(configuration.Webhooks))
	}
	return configuration, err
}

// addIssuer reports whether the target lacked it.
func (id *identity) addIssuer(target *registrationv1.WebhookClientConfig) bool {
	chain := id.pair.Load().Certificate
	issuer := pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: chain[len(chain)-1]})
	if bytes.Contains(target.CABundle, issuer) {
		return false
	}
	target.CABundle = append(newest(target.CABundle, maxTrusted-1), issuer...)
	return true
}

// certifyFor makes a new pair, unless the present one has the target's name.
func (id *identity) certifyFor(target *registrationv1.WebhookClientConfig) error {
	host, err := id.hostOf(target)
	if err != nil {
		return err
	}
	if pair := id.pair.Load(); pair != nil && pair.Leaf.VerifyHostname(host) == nil {
		return nil
	}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: validity})
	if err != nil {
		return err
	}
	made, err := tls.X509KeyPair(chain, key)
	if err == nil {
		id.pair.Store(&made)
	}
	return err
}

func (id *identity) hostOf(target *registrationv1.WebhookClientConfig) (string, error) {
	if target.URL != nil {
		address, err := url.Parse(*target.URL)
		if err != nil {
			return "", err
		}
		return address.Hostname(), nil
	}
	if target.Service.Namespace != id.namespace {
		return "", fmt.Errorf("ValidatingWebhookConfiguration %s belongs to the install in namespace %s", configurationName, target.Service.Namespace)
	}
	return target.Service.Name + "." + id.namespace + ".svc", nil
}

// newest returns the last few certificates of a bundle.
func newest(bundle []byte, count int) []byte {
	var blocks [][]byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, pem.EncodeToMemory(block))
	}
	return bytes.Join(blocks[max(0, len(blocks)-count):], nil)
}
