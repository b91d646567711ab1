package status

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func parents(entries ...string) anyStatus {
	return asAnyStatus(json.RawMessage(`{"parents": [` + strings.Join(entries, ",") + `]}`))
}

func parentEntry(controller, gateway string) string {
	return fmt.Sprintf(`{"controllerName": %q, "parentRef": {"name": %q}, "conditions": [{"type": "Accepted", "status": "True"}]}`, controller, gateway)
}

func TestOtherControllersEntriesKeepUnknownFields(t *testing.T) {
	const foreign = `{"controllerName":"rival","future":1,"parentRef":{"name":"a"}}`
	old := parents(parentEntry("ours", "stale"), foreign)
	if got := string(old.with(parents(), "ours").changesFrom(old)["parents"]); got != "["+foreign+"]" {
		t.Errorf("the parents are %s", got)
	}
}

func TestAStatusThatIsRightNeedsNoPatch(t *testing.T) {
	own := parents(parentEntry("ours", "a"), parentEntry("ours", "b"))
	written := asAnyStatus(anyStatus{}.with(own, "ours"))
	for name, changes := range map[string]map[string]json.RawMessage{
		"ours": written.with(own, "ours").changesFrom(written), "a foreign route": anyStatus{}.withEntries(anyStatus{}, "ours").changesFrom(anyStatus{}),
	} {
		if len(changes) > 0 {
			t.Errorf("%s: the patch is %s", name, changes)
		}
	}
}

func TestAFullListOfParentsLosesNoForeignEntry(t *testing.T) {
	var entries []string
	for i := range maxParents - 1 {
		entries = append(entries, parentEntry("rival", fmt.Sprint(i)))
	}
	merged := parents(entries...).with(parents(parentEntry("ours", "a"), parentEntry("ours", "b")), "ours")
	if text := string(recode[json.RawMessage](merged)); len(merged.Parents) != maxParents || strings.Count(text, "rival") != len(entries) {
		t.Errorf("the status is %s", text)
	}
}
