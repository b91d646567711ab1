package recording_test

import (
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/recording"
)

// TestConverted holds `genkan convert` to the recordings: its output must answer as the Ingresses did,
// or it must have said that it does not. It plays in two processes, for the sake of the link between them.
func TestConverted(t *testing.T) {
	var cases, casesAlike, requests, requestsAlike, played int
	files := recordedFiles(t)
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			played++
			g := harness.New(t)
			g.TwoProcesses = true
			recording.PlayConverted(t, g, dir, file, func(o recording.Outcome) {
				cases, requests, requestsAlike = cases+1, requests+o.Requests, requestsAlike+o.Requests-len(o.Differences)
				if o.Differences == nil {
					casesAlike++
				}
				judge(t, o)
			})
		})
	}
	t.Logf("%d of %d cases answer alike, and %d of %d requests", casesAlike, cases, requestsAlike, requests)
	if played == len(files) && (cases == 0 || 100*casesAlike < 95*cases) {
		t.Error("that is less than 95% of the cases")
	}
}

func judge(t *testing.T, o recording.Outcome) {
	t.Helper()
	if o.Differences != nil {
		t.Logf("convert has said of %s:\n%s", o.Case, strings.Join(o.Findings, "\n"))
	}
	for _, d := range o.Differences {
		switch {
		case d.Looser:
			t.Errorf("a request that was refused now reaches a backend: %s", d.Diff)
		case o.Findings == nil:
			t.Errorf("convert has not named the case, which differs: %s", d.Diff)
		default:
			t.Logf("the case differs: %s", d.Diff)
		}
	}
}
