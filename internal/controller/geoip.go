package controller

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/maxmind"
	"github.com/genkan-ingress/genkan/internal/nginx"
)

// startGeoIP gives NGINX those of the editions that are there or can be downloaded.
func (c *controller) startGeoIP(ctx context.Context) error {
	o := c.options
	var databases []nginx.GeoIP2Database
	for _, edition := range o.MaxmindEditionIDs {
		database, err := nginx.GeoIP2Edition(o.GeoIPDir, edition)
		if err != nil {
			return err
		}
		if o.MaxmindLicenseKey != "" || o.MaxmindMirror != "" {
			database.File = c.downloadGeoIP(ctx, edition, database.File)
		}
		if _, err := os.Stat(database.File); err == nil {
			databases = append(databases, database)
		}
	}
	c.nginx.UseGeoIP2(databases)
	var warned bool
	c.observers = append(c.observers, observer{compiled: func(delta *compile.Delta) {
		if delta.Global != nil && delta.Global.Config.UseGeoIP2 && len(databases) == 0 && !warned {
			warned = true
			slog.Warn("use-geoip2 has no effect: there is no database. Give --maxmind-license-key or --maxmind-mirror, or put one into --geoip-dir, and restart.", "folder", o.GeoIPDir)
		}
	}})
	return nil
}

// downloadGeoIP returns the file to use: the download, or after a failure the usual one, which may be there from before.
func (c *controller) downloadGeoIP(ctx context.Context, edition, usual string) string {
	o, file := c.options, usual
	// Snippets name the usual folder, so it comes first; but the pod's root may be read-only.
	if os.MkdirAll(o.GeoIPDir, 0o755) != nil || unix.Access(o.GeoIPDir, unix.W_OK) != nil {
		file = filepath.Join(c.nginx.Paths().Work, filepath.Base(usual))
	}
	source := maxmind.Source{
		Service: maxmind.Service, LicenseKey: o.MaxmindLicenseKey, Mirror: o.MaxmindMirror,
		Attempts: o.MaxmindRetriesCount, Pause: o.MaxmindRetriesTimeout,
	}
	if err := source.Download(ctx, edition, file); err != nil {
		slog.Error("cannot download a GeoIP2 database; check the --maxmind flags", "edition", edition, "err", err)
		return usual
	}
	slog.Info("downloaded a GeoIP2 database", "file", file)
	return file
}
