package statuspage

import (
	"context"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/inspect"
)

func (v *visit) explain(ctx context.Context) (any, error) {
	if v.form.Get("url") == "" {
		return nil, nil
	}
	headers := slices.DeleteFunc(strings.Split(v.form.Get("headers"), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	return v.nginx.Explain(ctx, inspect.Request{
		URL: v.form.Get("url"), Method: strings.TrimSpace(v.form.Get("method")), Client: v.form.Get("client"), Headers: headers,
		Gateway: strings.TrimSpace(v.form.Get("gateway")), Follow: v.form.Get("follow") != "",
	})
}
