// Package webhook answers the API server. It refuses a broken rule ConfigMap, and takes MKNOD from containers that follow a device.
package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

const (
	// maxRequest has room for a ConfigMap of 1 MiB before and after an edit, with JSON's escapes.
	maxRequest = 8 << 20
	timeout    = 10 * time.Second
	// publishPeriod is how soon a replica's certificate is trusted again, after someone has replaced the webhook's configuration.
	publishPeriod = 5 * time.Second
	podsAtOnce    = 16
)

// Serve answers the API server until ctx ends. Every replica does, whether it leads or not.
func Serve(ctx context.Context, client kubernetes.Interface, address, namespace string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("serving the webhook: %w", err)
	}
	own := &identity{client: client.AdmissionregistrationV1(), namespace: namespace}
	server := &http.Server{
		Handler:     newHandler(namespace),
		TLSConfig:   &tls.Config{GetCertificate: own.certificate, MinVersion: tls.VersionTLS12},
		ReadTimeout: timeout, WriteTimeout: timeout,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()

	var lastError string
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := own.publish(bounded); err == nil {
			lastError = ""
		} else if err.Error() != lastError && ctx.Err() == nil {
			lastError = err.Error()
			slog.Warn("the API server may not trust this replica's webhook for now", "error", err)
		}
	}, publishPeriod)

	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type reviewer func(request *admissionv1.AdmissionRequest, path string) (*admissionv1.AdmissionResponse, error)

// newHandler keeps pods from waiting behind ConfigMaps, which can take seconds to check.
func newHandler(namespace string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(podsPath, answer(podsAtOnce, reviewPod))
	mux.Handle("/", answer(1, func(request *admissionv1.AdmissionRequest, _ string) (*admissionv1.AdmissionResponse, error) {
		return reviewConfigMap(request, namespace)
	}))
	return http.MaxBytesHandler(mux, maxRequest)
}

// answer bounds the memory and CPU that callers can take from the controller, since any pod can reach the port.
func answer(atOnce int64, review reviewer) http.HandlerFunc {
	turns := semaphore.NewWeighted(atOnce)
	return func(w http.ResponseWriter, r *http.Request) {
		if err := turns.Acquire(r.Context(), 1); err != nil {
			return
		}
		defer turns.Release(1)
		var exchange admissionv1.AdmissionReview
		err := json.NewDecoder(r.Body).Decode(&exchange)
		if err == nil && exchange.Request == nil {
			err = errors.New("the review has no request")
		}
		if err == nil {
			exchange.Response, err = review(exchange.Request, r.URL.Path)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		exchange.Request = nil
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(exchange) // If the API server has gone, it has followed its failure policy.
	}
}
