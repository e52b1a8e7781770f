// Package sim tests the real planner against a model of everything around it: the API server, the DaemonSet
// controller, kubelets, hosts, and a controller whose caches lag and whose writes get lost.
//
// Scripted tests pin single behaviours. TestHistories plays random histories, and checks the invariants throughout.
package sim
