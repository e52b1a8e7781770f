package controller

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// refused reports whether the API server looked at a request and said no.
func refused(err error) bool {
	// Other internal errors, such as those of etcd, pass by themselves and leave the outcome unknown.
	webhookIsDown := apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
	return webhookIsDown || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// ignore returns nil for an error of a harmless kind, such as NotFound from a deletion.
func ignore(err error, harmless ...func(error) bool) error {
	if slices.ContainsFunc(harmless, func(is func(error) bool) bool { return is(err) }) {
		return nil
	}
	return err
}

// setupError says what the install lacks for a rule, and how to add it.
type setupError string

func (e setupError) Error() string { return string(e) }
