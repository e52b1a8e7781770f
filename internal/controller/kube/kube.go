// Package kube is what the controller's reconcilers know of Kubernetes. They reach it only through small interfaces,
// so that the simulation can run them as they are.
package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Client is the part of a typed client that reads and writes one object.
type Client[T any] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*T, error)
	Create(context.Context, *T, metav1.CreateOptions) (*T, error)
	Update(context.Context, *T, metav1.UpdateOptions) (*T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// DryRun is the option that has the API server judge a write without storing it.
var DryRun = []string{metav1.DryRunAll}

// Queue takes the names of the objects to sync.
type Queue interface {
	Add(name string)
	AddAfter(name string, delay time.Duration)
}

// Requeue asks for a reconciler that has only one thing to sync to run again.
type Requeue func(delay time.Duration)

// Store is what a watch has shown of one kind in the controller's namespace.
type Store[T any] struct {
	cache.Store
	Namespace string
}

// Named returns an object, or nil.
func (s Store[T]) Named(name string) *T {
	object, _, _ := s.GetByKey(s.Namespace + "/" + name) // An in-memory store does not fail.
	typed, _ := object.(*T)
	return typed
}

// Typed converts a list from a store.
func Typed[T any](objects []any) []*T {
	typed := make([]*T, len(objects))
	for i, object := range objects {
		typed[i] = object.(*T)
	}
	return typed
}
