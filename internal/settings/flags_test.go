package settings

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func parseFlags(args ...string) (*Options, *pflag.FlagSet, error) {
	options, flags := &Options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	options.Bind(flags)
	if err := flags.Parse(args); err != nil {
		return nil, nil, err
	}
	return options, flags, options.Validate()
}

func TestValuesThatIngressNginxIgnoresLeaveTheDefaults(t *testing.T) {
	options, flags, err := parseFlags("--default-ssl-certificate=wildcard", "--tcp-services-configmap=<namespace>/tcp",
		"--udp-services-configmap=", "--sync-rate-limit=0", "--profiler-address=")
	if err != nil || !reflect.DeepEqual(options, DefaultOptions()) {
		t.Fatalf("got %+v and %v, want the defaults", options, err)
	}
	var said []string
	for _, idle := range Idle(flags) {
		said = append(said, idle.Name+": "+idle.Help)
	}
	want := `tcp-services-configmap: "<namespace>/tcp" does not name an object; write NAMESPACE/NAME.
default-ssl-certificate: "wildcard" does not name an object; write NAMESPACE/NAME.`
	if got := strings.Join(said, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheLastReferenceCounts(t *testing.T) {
	options, flags, err := parseFlags("--default-ssl-certificate=wildcard", "--default-ssl-certificate=edge/wildcard")
	if err != nil || options.DefaultSSLCertificate.String() != "edge/wildcard" || Idle(flags) != nil {
		t.Errorf("got %+v and %v, want edge/wildcard and no warning", options, err)
	}
}

func TestRolesAndTheirSocketGoTogether(t *testing.T) {
	for args, want := range map[string]string{
		"--role=all":                           "",
		"--role=proxy --watcher-socket=/run/w": "",
		"--role=watcher":                       "--role=watcher needs --watcher-socket",
		"--role=both":                          "write all, proxy or watcher",
		"--watcher-socket=/run/w":              "has no use in one process",
		"--role=proxy --watcher-socket=/" + strings.Repeat("w", 107): "too long",
	} {
		_, _, err := parseFlags(strings.Fields(args)...)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
