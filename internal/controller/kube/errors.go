package kube

import (
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refused reports whether the API server looked at a request and said no.
func Refused(err error) bool {
	// Other internal errors, such as those of etcd, pass by themselves and leave the outcome unknown.
	webhookIsDown := apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
	return webhookIsDown || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Ignore returns nil for an error of a harmless kind, such as NotFound from a deletion.
func Ignore(err error, harmless ...func(error) bool) error {
	if slices.ContainsFunc(harmless, func(is func(error) bool) bool { return is(err) }) {
		return nil
	}
	return err
}

// SetupError says what the install lacks for a rule, and how to add it.
type SetupError string

func (e SetupError) Error() string { return string(e) }

// IsGone reports whether the object that a write was for no longer exists, or has been replaced or changed.
func IsGone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }

// Overlay returns base with the entries of top added, so that other tools' keys stay.
func Overlay(base, top map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}
