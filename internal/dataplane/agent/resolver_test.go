package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// answering returns a resolver whose every lookup gives the addresses in *text, or fails if there are none. It sends nothing.
func answering(text *string) *Resolver {
	r := NewResolver()
	r.lookup = func(context.Context, string, string) (addresses []netip.Addr, err error) {
		if *text == "NXDOMAIN" {
			return nil, &net.DNSError{IsNotFound: true}
		}
		for field := range strings.FieldsSeq(*text) {
			addresses = append(addresses, netip.MustParseAddr(field))
		}
		if addresses == nil {
			err = errors.New("no answer")
		}
		return addresses, err
	}
	r.strictLookup = r.lookup
	return r
}

func TestLocalAddressesNeedTrust(t *testing.T) {
	for answer, isLocal := range map[string]bool{
		"127.0.0.1": true, "127.200.0.9": true, "::1": true, "::ffff:127.0.0.1": true, "0.0.0.0": true, "::": true,
		"169.254.0.1": true, "169.254.255.254": true, "::ffff:169.254.0.1": true, "fe80::1": true, "fe80::1%eth0": true, "192.0.2.1 169.254.0.1": true,
		"192.0.2.1": false, "10.0.0.1": false, "169.253.255.255": false, "169.255.0.0": false, "2001:db8::1": false,
	} {
		names := []string{"backend.test"}
		if !strings.Contains(answer, " ") {
			names = append(names, answer)
		}
		for _, name := range names {
			r := answering(&answer)
			// The trusted question comes first, so that the other gets a remembered answer.
			if addresses, err := r.Resolve(t.Context(), name, true); err != nil || len(addresses) == 0 {
				t.Errorf("%s at %s, trusted: %v", name, answer, err)
			}
			addresses, err := r.Resolve(t.Context(), name, false)
			if refused := err != nil && addresses == nil && strings.Contains(err.Error(), "allow-local-addresses"); refused != isLocal {
				t.Errorf("%s at %s gives %v and the error %v", name, answer, addresses, err)
			}
		}
	}
}

func TestAnswersOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer string
		r := answering(&answer)
		for _, step := range []struct {
			why, answer string
			after       time.Duration
			want        string
		}{
			{"a name that never resolved fails", "", 0, "[]"},
			{"addresses are sorted, and IPv4 is preferred", "192.0.2.2 2001:db8::1 192.0.2.1 192.0.2.2", 0, "[192.0.2.1 192.0.2.2]"},
			{"a fresh answer is reused", "192.0.2.3", freshFor / 2, "[192.0.2.1 192.0.2.2]"},
			{"an old one is not", "192.0.2.3", freshFor, "[192.0.2.3]"},
			{"the last good answer outlasts a failure", "", time.Hour, "[192.0.2.3]"},
			{"a name that no longer exists loses it", "NXDOMAIN", freshFor, "[]"},
			{"and no later failure brings it back", "", freshFor, "[]"},
			{"a name that turns local is refused", "127.0.0.1", freshFor, "[]"},
		} {
			answer = step.answer
			time.Sleep(step.after) // on synctest's clock
			if got, err := r.Resolve(t.Context(), "backend.test", false); fmt.Sprint(got) != step.want || (err != nil) != (len(got) == 0) {
				t.Errorf("%s: got %v and the error %v, want %s", step.why, got, err, step.want)
			}
		}
	})
}
