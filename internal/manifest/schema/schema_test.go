package schema

import "testing"

func (n *node) eachRule(visit func(*rule)) {
	if n == nil {
		return
	}
	for _, r := range n.Rules {
		visit(r)
	}
	for _, property := range n.Properties {
		property.eachRule(visit)
	}
	n.Items.eachRule(visit)
	n.Values.eachRule(visit)
}

// A later Gateway API may call a function that the environment lacks.
func TestEveryRuleCompiles(t *testing.T) {
	compiled := map[string]bool{}
	for _, parse := range schemas() {
		parse().root.eachRule(func(r *rule) {
			if !compiled[r.Rule] {
				r.prepare()
				compiled[r.Rule] = r.program != nil
			}
		})
	}
	for text, done := range compiled {
		if !done && text != "self == oldSelf" {
			t.Errorf("%s is not applied", text)
		}
	}
	if len(compiled) < 50 {
		t.Errorf("there are only %d rules", len(compiled))
	}
}
