package inspect

import (
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/model"
)

func TestAPasswordInAURLIsHidden(t *testing.T) {
	step := describeStep(Step{Filter: "externalAuth", Detail: "https://ann:sesame@auth.test:8443/a@b"}, &model.Policy{})
	if !strings.Contains(step.Detail, "https://ann:xxxxx@auth.test:8443/a@b") {
		t.Errorf("the detail is %q", step.Detail)
	}
}
