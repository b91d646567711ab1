package replay

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/check"
)

func TestBoundsOnHostsAndGroups(t *testing.T) {
	var manifests, log strings.Builder
	for i := range maxHosts + 1 {
		for service, path := range map[string]string{"copied": "/", "varied": fmt.Sprint("/", i)} {
			fmt.Fprintf(&manifests, `---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %[1]s-%[2]d}, spec: {rules: [{host: %[1]s-%[2]d.test,
  http: {paths: [{path: %[3]s, pathType: Prefix, backend: {service: {name: %[1]s, port: {number: 80}}}}]}}]}}
`, service, i, path)
		}
	}
	const lost = maxGroups + batchLines
	for i := range lost {
		fmt.Fprintf(&log, "GET /%[1]d 200 200 elsewhere-app%[1]d-80\nGET /%[1]d 200 200 default-copied-80\n", i)
	}
	log.WriteString("GET /1 200 200 default-varied-80\n")

	input, err := check.ReadFiles([]string{"-"}, strings.NewReader(manifests.String()), "default")
	if err != nil {
		t.Fatal(err)
	}
	serving, err := check.Serve(t.Context(), []*check.Input{input}, check.Options{}, true)
	if err != nil {
		t.Fatal(err)
	}
	logs := []Log{{Name: "log", Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(log.String())), nil }}}
	report, err := Run(t.Context(), serving, logs, Options{
		NGINX: os.Getenv("GENKAN_NGINX"), Format: "$request_method $request_uri $status $upstream_status $proxy_upstream_name", Progress: func(*Report) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	if report.Changed != lost || report.Alike != lost || report.Unjudged != 1 || report.NotJudged[0].Reason != HostUnknown {
		t.Fatalf("want %d changed, as many alike on hosts that are copies, and one with too many hosts; got %s", lost, report.summary())
	}
	if rest := report.Changes[0]; len(report.Changes) != maxGroups+1 || !rest.Rest || rest.Requests != lost-maxGroups || len(rest.Examples) != maxExamples {
		t.Errorf("got %d groups, the largest of which is %+v", len(report.Changes), rest)
	}
}
