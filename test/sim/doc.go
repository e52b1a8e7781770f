// Package sim tests the real planner against a model of everything around it: the API server, the DaemonSet
// controller, kubelets, hosts, and a controller whose caches lag and whose writes get lost or land late.
//
// Scripted tests pin single behaviours. TestHistories plays random histories of a cluster, and TestRuleSets random
// rules on one node. All of them check the invariants throughout.
package sim
