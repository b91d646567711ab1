package dataplane

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/filewatch"
)

// watchTemplate returns the first template, and sends later ones to Run.
func (p *Proxy) watchTemplate(ctx context.Context) (*nginx.Template, error) {
	path := p.options.Template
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
				p.refuseTemplate(err)
			} else {
				select {
				case p.templates <- template:
				case <-ctx.Done():
				}
			}
		}
		return []string{filepath.Dir(path)}
	})
}

func (p *Proxy) refuseTemplate(err error) {
	message := err.Error() + ". The last good template stays."
	slog.Error(message)
	p.raiseEvent(BadTemplate, message)
}
