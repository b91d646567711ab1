package inspect

import (
	"context"
	_ "embed" // for the template
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

//go:embed private.tmpl
var privateTemplate string

// Unlisted stands for the pods of a Service that manifests do not list, so that a request gets as far as it would in a cluster.
var Unlisted = model.Endpoint{Address: "0.0.0.0", Port: 1}

func isUnlisted(peer string) bool { return peer == peers(Unlisted)[0] }

// privateDict is large enough for any manifests. Only the pages that are used take memory.
const privateDict = 1024 * value.MiB

// WithPrivate starts an NGINX that holds a whole compiled model and listens on no port, and ends it once use returns.
// binary is that of --nginx.
func WithPrivate(ctx context.Context, binary string, compiled *compile.Delta, use func(*Client) error) error {
	return withPrivate(ctx, binary, compiled, false, func(control *nginx.Client) error { return use(New(control)) })
}

// WithReplayer is WithPrivate for an NGINX that routes the lines of an access log, which are posted to /replay.
func WithReplayer(ctx context.Context, binary string, compiled *compile.Delta, use func(*nginx.Client) error) error {
	return withPrivate(ctx, binary, compiled, true, use)
}

func withPrivate(ctx context.Context, binary string, compiled *compile.Delta, replays bool, use func(*nginx.Client) error) error {
	dir, err := os.MkdirTemp("", "genkan-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log, err := os.Create(filepath.Join(dir, "error.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server, err := nginx.New(ctx, nginx.Options{Binary: binary, RuntimeDir: dir, HTTPPort: 80, HTTPSPort: 443, Stderr: log})
	if err != nil {
		return err
	}
	defer server.Close()
	helper := agent.New() // for passwords and ExternalName Services
	if err := helper.Listen(ctx, server.Paths().Agent); err != nil {
		return err
	}
	global := compiled.Global
	plan := &nginx.Plan{Config: compiled.Config, DictSize: privateDict, Profiles: global.Profiles, Entry: global.Profiles[0], Replays: replays}
	for _, host := range compiled.Hosts {
		if host != nil {
			plan.Profiles = append(plan.Profiles, host.Profiles...)
		}
		if host != nil && host.Server != nil { // the template leaves it out, but Lua must take it to be there
			plan.Servers = append(plan.Servers, nginx.OwnServer{Server: host.Server, Profiles: host.Profiles})
		}
	}
	conf, err := render(server, plan)
	if err == nil {
		err = server.Load(ctx, conf, func(w io.Writer) error { return publish.WriteSnapshot(w, &compiled.Delta) })
	}
	if err == nil {
		err = use(server.Client)
	}
	if _, isUsers := errors.AsType[RequestError](err); err != nil && !isUsers {
		messages, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\n%s", err, messages)
	}
	return err
}

var mapped = regexp.MustCompile(`(?m)^\s*map \S+ (\$\w+)`)

// render adds a map that reads each mapped variable. Lua can set only the variables that nginx.conf
// reads somewhere, and this nginx.conf has no locations that would read them.
func render(server *nginx.NGINX, plan *nginx.Plan) (conf *nginx.Conf, err error) {
	variables := ""
	for range 2 {
		if plan.Template, err = nginx.ParseTemplate("private.tmpl", privateTemplate+`{{ define "read" }}`+variables+`{{ end }}`); err != nil {
			return nil, err
		}
		if conf, err = server.Render(plan); err != nil {
			return nil, err
		}
		for _, m := range mapped.FindAllStringSubmatch(conf.Text, -1) {
			variables += ` map "" $genkan_read_` + m[1][1:] + ` { default ` + m[1] + `; }`
		}
	}
	return conf, nil
}
