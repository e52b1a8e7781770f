package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// pageSize bounds the untrimmed objects that a list has in memory at once; a real node takes tens of KiB.
// client-go pages a later list only if the first took more than one page.
const pageSize = 100

// informer watches objects of one kind, and keeps each only in its trimmed form.
type informer[T any] struct {
	client                        cache.Getter
	resource, namespace, selector string
	fieldSelector                 string
	indexers                      cache.Indexers
	// trim must accept its own result, because the objects of a paged list pass through it twice.
	trim             func(*T) *T
	changed, deleted func(*T)
}

func (i informer[T]) create() (cache.Store, cache.Controller) {
	source := cache.NewFilteredListWatchFromClient(i.client, i.resource, i.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector, options.Limit = i.selector, i.fieldSelector, min(options.Limit, pageSize)
		// Version "0" allows a stale list, which could lack the slots that the last leader granted.
		if options.ResourceVersion == "0" {
			options.ResourceVersion = ""
		}
	})
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		return i.trimPage(page)
	}

	return cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source, ObjectType: any(new(T)).(runtime.Object), Indexers: i.indexers,
		Transform: func(object any) (any, error) {
			if whole, ok := object.(*T); ok {
				return i.trim(whole), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { i.changed(object.(*T)) },
			UpdateFunc: func(_, object any) { i.changed(object.(*T)) },
			DeleteFunc: func(object any) {
				if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = tombstone.Obj
				}
				if kept, ok := object.(*T); ok {
					i.deleted(kept)
				}
			},
		},
	})
}

// trimPage is needed because Transform sees a list only once all of its pages have come.
func (i informer[T]) trimPage(page runtime.Object) (runtime.Object, error) {
	position, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	trimmed := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
	return trimmed, meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
		trimmedItem := i.trim(any(object).(*T))
		trimmed.Items = append(trimmed.Items, any(trimmedItem).(runtime.Object))
		return nil
	})
}

func dropManagedFields[T metav1.Object](object T) T {
	object.SetManagedFields(nil)
	return object
}
