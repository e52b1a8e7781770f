package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const privilegedLabels = `{"metadata": {"labels": {
	"pod-security.kubernetes.io/enforce": "privileged",
	"pod-security.kubernetes.io/audit": "privileged",
	"pod-security.kubernetes.io/warn": "privileged"
}}}`

// labelNamespace runs in a Job of the chart, whose account has that right. The controller's own does not.
func labelNamespace(kubeconfig, namespace string) error {
	rest, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(rest)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Namespaces().Patch(context.Background(), namespace, types.MergePatchType, []byte(privilegedLabels), metav1.PatchOptions{})
	return err
}
