package schema

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
)

// maxCost is what an API server lets one rule spend.
const maxCost = 1_000_000

// rule is a condition in CEL.
type rule struct {
	Rule, Message string

	compile sync.Once
	program cel.Program
}

// environment has those of Kubernetes' functions that the rules call. A test compiles them all.
var environment = sync.OnceValue(func() *cel.Env {
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType), ext.Strings(),
		cel.Function("isIP", cel.Overload("is_ip", []*cel.Type{cel.StringType}, cel.BoolType, cel.UnaryBinding(isIP))))
	must(err)
	return env
})

func isIP(text ref.Val) ref.Val {
	address, err := netip.ParseAddr(fmt.Sprint(text.Value()))
	return types.Bool(err == nil && address.Zone() == "" && !address.Is4In6())
}

// escaped matches a field whose name is a reserved word, as Kubernetes has rules write it.
var escaped = regexp.MustCompile(`\.__(\w+)__\b`)

// prepare leaves no program for a rule that compares with the stored object, as a manifest has none.
func (r *rule) prepare() {
	if strings.Contains(r.Rule, "oldSelf") {
		return
	}
	checked, issues := environment().Compile(escaped.ReplaceAllString(r.Rule, ".$1"))
	must(issues.Err())
	var err error
	r.program, err = environment().Program(checked, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	must(err)
}

// check returns a message if the value breaks the rule.
func (r *rule) check(value any) string {
	if r.compile.Do(r.prepare); r.program == nil {
		return ""
	}
	result, _, err := r.program.Eval(map[string]any{"self": value})
	if result == types.True {
		return ""
	}
	message := strings.TrimSuffix(cmp.Or(r.Message, "must meet the rule "+r.Rule), ".")
	if err != nil {
		return fmt.Sprintf("%s (%v).", message, err)
	}
	return message + "."
}
