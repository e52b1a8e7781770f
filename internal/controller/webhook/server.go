// Package webhook answers the API server. It refuses a broken rule ConfigMap, and takes MKNOD from containers that follow a device.
package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	// maxBuffered bounds the bodies that one path holds at once.
	maxBuffered = 4 * maxRequest
	timeout     = 10 * time.Second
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
	turns, memory := semaphore.NewWeighted(atOnce), semaphore.NewWeighted(maxBuffered)
	return func(w http.ResponseWriter, r *http.Request) {
		// A caller that is slow to send must not hold a turn meanwhile.
		metered := &meteredReader{Reader: r.Body, memory: memory}
		defer metered.release()
		body, err := io.ReadAll(metered)
		var exchange admissionv1.AdmissionReview
		if err == nil {
			exchange, err = reviewInTurn(r, body, turns, review)
		}
		switch {
		case errors.Is(err, errNoRoom):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(exchange) // If the API server has gone, it has followed its failure policy.
	}
}

func reviewInTurn(r *http.Request, body []byte, turns *semaphore.Weighted, review reviewer) (exchange admissionv1.AdmissionReview, err error) {
	if err := turns.Acquire(r.Context(), 1); err != nil {
		return exchange, err
	}
	defer turns.Release(1)
	if err := json.Unmarshal(body, &exchange); err != nil {
		return exchange, err
	}
	if exchange.Request == nil {
		return exchange, errors.New("the review has no request")
	}
	exchange.Response, err = review(exchange.Request, r.URL.Path)
	exchange.Request = nil
	return exchange, err
}

var errNoRoom = errors.New("too many large reviews at once")

// meteredReader charges bytes as they arrive, and not the length that a caller announces.
// It does not wait for room, since readers that each held a part would wait for each other.
type meteredReader struct {
	io.Reader
	memory *semaphore.Weighted
	held   int64
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if !m.memory.TryAcquire(int64(n)) {
		return 0, errNoRoom
	}
	m.held += int64(n)
	return n, err
}

func (m *meteredReader) release() { m.memory.Release(m.held) }
