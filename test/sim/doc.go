// Package sim tests the controller's own reconcilers against a model of everything around them: the API server, the
// DaemonSet controller, kubelets and hosts. Watches lag, writes get lost or land late, and leaders are paused.
//
// Scripted tests pin single behaviours. TestHistories plays random histories of a cluster, and TestRuleSets random
// rules on one node. All of them check the invariants throughout, which read only the files, the nodes with their pods, and the hosts.
package sim
