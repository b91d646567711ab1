package chart

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestHTTP3HasTheUDPTwinOfEachHTTPSPort(t *testing.T) {
	page, err := os.ReadFile("../../docs/http3.md")
	must(t, err)
	example := valuesFlag(t, regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1])
	objects := render(t, example, valuesFlag(t, `
controller:
  containerPort: {https: 8444}
  hostPort: {enabled: true, ports: {https: 4443}}
  networkPolicy: {enabled: true}
  service:
    nodePorts: {https: 30443}
    internal: {enabled: true, annotations: {internal: "yes"}, ports: {https: 9443}, nodePorts: {https: 31443}}`))
	const udp = `[?(@.protocol=="UDP")]`
	for query, want := range map[string]string{
		`Deployment -controller ..args[?(@=="--enable-http3=true")]`:                   `"--enable-http3=true"`,
		`Deployment -controller ..ports` + udp + `['name','containerPort','hostPort']`: `"http3" 8444 4443`,
		`Service -controller .spec.ports` + udp + `['port','targetPort','nodePort']`:   `443 "http3" 30443`,
		`Service -internal .spec.ports` + udp + `['port','targetPort','nodePort']`:     `9443 "http3" 31443`,
		`NetworkPolicy -controller ..ports` + udp + `.port`:                            `8444`,
	} {
		if got := objects.field(t, query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}

	for _, set := range []string{"controller.service.targetPorts.https=http", "controller.service.enableHttps=false"} {
		if got := render(t, example, "--set="+set).field(t, "Service -controller .spec.ports"+udp+".port"); got != "" {
			t.Errorf("with %s, the Service has the UDP port %s", set, got)
		}
	}
	for _, set := range []string{"controller.service.targetPorts.https=http", "controller.config.use-proxy-protocol=true"} {
		if idle := idleValues(t, example, "--set="+set); !slices.Equal(idle, []string{"controller.http3.enabled"}) {
			t.Errorf("with %s, the notes name %v", set, idle)
		}
	}
	if text := notes(t, "--set=controller.extraArgs.enable-http3=true"); !strings.Contains(text, "opens no UDP port") {
		t.Errorf("the flag alone gives the notes:\n%s", text)
	}
}
