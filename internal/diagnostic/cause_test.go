package diagnostic

import (
	"errors"
	"testing"
)

func TestCauseIgnoresNamesAndValuesButNotClauses(t *testing.T) {
	for _, c := range []struct {
		a, b any
		same bool
	}{
		{"web", "cart", true},
		{"shop.example.com", "the default host", true},
		{"80 (http)", "80 (http), 81 (grpc), 82 (admin) and 3 more", true},
		{`"a value of many words"`, `"another"`, true},
		{`"5m" is ignored on shop/web; did you mean affinity?`, `"1h" is ignored on blog/api; did you mean canary?`, true},
		{Textf("has no port %s.", "http"), Textf("has no port %s.", "admin"), true},
		{Textf("has no port %s.", "http"), Textf("has no pod %s.", "http"), false},
		{errors.New("is empty"), errors.New("is negative"), false},
		{"is required.", "is repeated.", false},
		{"is not a size", "is not a time", false},
	} {
		if same := Textf("%v", c.a).Cause == Textf("%v", c.b).Cause; same != c.same {
			t.Errorf("%v and %v have the same cause: %t, want %t", c.a, c.b, same, c.same)
		}
	}
}
