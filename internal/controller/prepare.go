package controller

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/filewatch"
	"github.com/genkan-ingress/genkan/internal/metrics"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// prepare does all that comes before the loop, and returns once the store is full.
func (c *controller) prepare(ctx context.Context) error {
	o := c.options
	if err := c.connect(ctx); err != nil {
		return err
	}
	if err := c.prepareNGINX(ctx); err != nil {
		return err
	}
	if err := c.listen(ctx); err != nil {
		return err
	}
	if err := c.source.Start(ctx); err != nil {
		return err
	}
	options := compile.Options{
		Scope: o.Scope, HealthPath: o.HealthCheckPath, Folder: c.cluster == nil, Disk: waf.Local(),
		ReservedPorts: []int{o.HTTPPort, o.HTTPSPort, o.HealthzPort},
	}
	if c.cluster != nil {
		options.Zone, options.NoClasses = c.cluster.zone, !c.cluster.source.ReadsClasses()
	}
	c.compiler = compile.New(c.store, options, ingress.New())
	c.receipts = newReceipts(c.compiler)
	for _, start := range []func(context.Context) error{c.startGeoIP, c.startMetrics, c.startWebhook, c.startStatusPage, c.startTracing} {
		if err := start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *controller) connect(ctx context.Context) (err error) {
	if dir := c.options.Manifests; dir != "" {
		selector, _ := labels.Parse(c.options.WatchNamespaceSelector) // the flags were validated
		c.source, c.reporter = source.NewFolder(dir, c.store, selector), status.NewReporter(nil, nil, c.store)
		return nil
	}
	if c.cluster, err = connect(ctx, c.options, c.store); err == nil {
		c.source, c.reporter = c.cluster.source, status.NewReporter(c.cluster.client, c.cluster.pod, c.store)
	}
	return err
}

func (c *controller) prepareNGINX(ctx context.Context) error {
	o := c.options
	template, err := c.watchTemplate(ctx)
	if err != nil {
		return err
	}
	if c.layout, err = metrics.NewLayout(o.Metrics); err != nil {
		return err
	}
	targets, err := c.agent.ListenForTargets(ctx)
	if err != nil {
		return err
	}
	if c.nginx, err = nginx.New(ctx, nginx.Options{
		Binary: o.NGINX, RuntimeDir: o.RuntimeDir, HTTPPort: o.HTTPPort, HTTPSPort: o.HTTPSPort, Passthrough: o.EnableSSLPassthrough,
		StreamResolver: targets.Address(), Counting: c.layout.Counting(),
	}); err != nil {
		return err
	}
	c.guardLogs(ctx)
	c.publisher = publish.New(c.nginx, targets, template, publish.Options{
		Scope:            o.Scope,
		ReloadsPerSecond: o.SyncRateLimit,
		OnLoad: func(reload publish.Reload, conf *nginx.Conf, err error) {
			c.observers.loaded(reload.Cause, conf, err)
			if err == nil && reload.Cause != publish.Start {
				c.reporter.OnPod(ctx, corev1.EventTypeNormal, "RELOAD", fmt.Sprintf("NGINX reloaded; the cause is %s, from %s.", reload.Cause, reload.Object))
			}
		},
		OnBadTemplate: func(err error) { c.refuseTemplate(ctx, err) },
	})
	return c.agent.Listen(ctx, c.nginx.Paths().Agent)
}

// watchTemplate returns the first template, and sends later ones to the loop.
func (c *controller) watchTemplate(ctx context.Context) (*nginx.Template, error) {
	path := c.options.Template
	if path == "" {
		return nginx.ParseTemplate("", "")
	}
	last, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--template: %w", err)
	}
	first, err := nginx.ParseTemplate(path, string(last))
	if err != nil {
		return nil, fmt.Errorf("--template: %w", err)
	}
	return first, filewatch.Watch(ctx, func() []string {
		if text, err := os.ReadFile(path); err == nil && string(text) != string(last) {
			last = text
			if template, err := nginx.ParseTemplate(path, string(text)); err != nil {
				c.refuseTemplate(ctx, err)
			} else {
				select {
				case c.templates <- template:
				case <-ctx.Done():
				}
			}
		}
		return []string{filepath.Dir(path)}
	})
}

func (c *controller) refuseTemplate(ctx context.Context, err error) {
	message := err.Error() + ". The last good template stays."
	slog.Error(message)
	c.reporter.OnPod(ctx, corev1.EventTypeWarning, "BadTemplate", message)
}
