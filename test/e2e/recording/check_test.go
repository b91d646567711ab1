package recording_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/recording"
)

// everywhere holds the start of each reason for a departure that no value of an Ingress causes. docs/differences.md lists them.
var everywhere = []string{
	"With no ready pod, one that still serves",
	"A healthy canary must be reachable when the primary has no pods",
	"The original goes on presenting the certificate of a host that is gone",
	"A bad value in the ConfigMap keeps the last good one",
	"Turning passthrough on must not make every HTTPS client look like 127.0.0.1",
	"A browser cannot read the 413 without these headers",
	"The original joins the cookies into one header",
	"HSTS and the names of the Ingress on an error page do no harm",
	// These come of use-proxy-protocol beside use-forwarded-headers, of which the report has a note.
	"The original passes the client's address through a header of its own",
	"The original believes this header of its own even from a client",
	"The original's helper header is not needed",
	"With no X-Forwarded-For the original loses the PROXY address",
}

// ordinary names the files in which every Ingress must be said to work, so that a check that doubts everything fails too.
var ordinary = []string{"1-changes", "1-routing", "5-proxy-protocol-and-global-auth", "7-raw-snippets", "reports/config-limit-zones"}

// looping names the cases whose redirects or sign-in pages do lead back to themselves.
var looping = []string{"auth-more", "default-redirects", "external-auth", "redirect-edges"}

// TestCheckOfRecorded holds the verdict "works" to the recordings. TestRecorded shows that Genkan
// gives every recorded answer but the departures, so only those can prove a verdict wrong.
func TestCheckOfRecorded(t *testing.T) {
	for _, name := range recordedFiles(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, departures := recording.Check(t, harness.New(t), dir, name)
			wantNoFalseAlarm(t, name, report)
			for _, d := range departures {
				if d.Everywhere || slices.ContainsFunc(everywhere, func(why string) bool { return strings.HasPrefix(d.Why, why) }) {
					continue
				}
				if d.Ingresses == nil {
					t.Errorf("%s departs from the recording, and the report has no Ingress for it.", d.Title)
				}
				for _, ingress := range d.Ingresses {
					if ingress.Verdict == check.Works {
						t.Errorf("%s departs from the recording, but %s is said to work. %s", d.Title, ingress.Name, d.Why)
					}
				}
			}
		})
	}
}

func wantNoFalseAlarm(t *testing.T, name string, report *check.Report) {
	t.Helper()
	for _, ingress := range report.Ingresses {
		if slices.Contains(ordinary, name) && ingress.Verdict != check.Works && ingress.Verdict != check.Skipped {
			t.Errorf("a false alarm: %+v", ingress)
		}
		for _, d := range ingress.Findings {
			// The warning of forced HTTPS says under which condition it holds.
			if d.Reason == diagnostic.Loop && !slices.Contains(looping, ingress.Namespace) && !strings.Contains(d.Message, "if a load balancer ends TLS") {
				t.Errorf("a false alarm: %s", d)
			}
		}
	}
}
