package expr

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// AwaitsLabel reports whether the node lacks a label that may only be late.
func (n *Node) AwaitsLabel(key string) bool {
	if n.MayGetLabel == nil {
		return false
	}
	_, labelled := n.Labels[key]
	return !labelled && n.MayGetLabel(key)
}

func lateLabelError(key string) ref.Val { return types.NewErr("label %s may be yet to come", key) }

// lateLabels is node.labels on a node with MayGetLabel.
type lateLabels struct {
	filteredMap
	node *Node
}

func (m lateLabels) Find(key ref.Val) (ref.Val, bool) {
	if m.node.AwaitsLabel(text(key)) {
		return lateLabelError(text(key)), true
	}
	return m.filteredMap.Find(key)
}

func (m lateLabels) Contains(key ref.Val) ref.Val {
	if m.node.AwaitsLabel(text(key)) {
		return lateLabelError(text(key))
	}
	return m.filteredMap.Contains(key)
}
