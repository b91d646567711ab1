package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"

	"github.com/genkan-ingress/genkan/internal/value"
)

// combination matches the errors of oneOf, anyOf and not, which have their field only in their text.
var combination = regexp.MustCompile(`^"([^"]*)" must (?:not )?validate`)

// faultOf puts an error of kube-openapi into Genkan's words.
func faultOf(err error) Fault {
	if m := combination.FindStringSubmatch(err.Error()); m != nil {
		return Fault{m[1], "has none of the forms that it may have."}
	}
	failed, is := errors.AsType[*openapierrors.Validation](err)
	if !is {
		return Fault{"", err.Error() + "."}
	}
	_, demand, _ := strings.Cut(failed.Error(), failed.Name+" in body ")
	demand = strings.NewReplacer("should", "must", " chars ", " characters ").Replace(demand)
	switch failed.Code() {
	case openapierrors.RequiredFailCode:
		demand = "is missing"
	case openapierrors.EnumFailCode:
		allowed := make([]string, len(failed.Values))
		for i, one := range failed.Values {
			allowed[i] = describe(one)
		}
		demand = fmt.Sprintf("%s is not one of %s", show(failed.Value), strings.Join(allowed, ", "))
	case openapierrors.PatternFailCode, openapierrors.MaxFailCode, openapierrors.MinFailCode, openapierrors.TooLongFailCode, openapierrors.TooShortFailCode:
		demand = show(failed.Value) + " " + demand
	}
	return Fault{strings.TrimPrefix(failed.Name, "."), demand + "."}
}

func show(content any) string {
	if text, is := content.(string); is {
		return value.Quote(text)
	}
	return describe(content)
}
