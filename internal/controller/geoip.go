package controller

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/maxmind"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

// The pause before an edition that is missing is looked for again doubles between these.
const firstGeoIPRetry, longestGeoIPRetry = 2 * time.Second, time.Minute

// startGeoIP gives NGINX those of the editions that are there or can be downloaded, and the rest once they can.
func (c *controller) startGeoIP(ctx context.Context) error {
	o := c.options
	var editions []nginx.GeoIP2Database
	for _, edition := range o.MaxmindEditionIDs {
		database, err := nginx.GeoIP2Edition(o.GeoIPDir, edition)
		if err != nil {
			return err
		}
		editions = append(editions, database)
	}
	found := make([]nginx.GeoIP2Database, len(editions))
	look := func() (databases []nginx.GeoIP2Database) {
		for i, database := range editions {
			if found[i].File == "" && (o.MaxmindLicenseKey != "" || o.MaxmindMirror != "") {
				database.File = c.downloadGeoIP(ctx, o.MaxmindEditionIDs[i], database.File)
			}
			if _, err := os.Stat(database.File); err == nil && found[i].File == "" {
				found[i] = database
			}
		}
		return slices.DeleteFunc(slices.Clone(found), func(d nginx.GeoIP2Database) bool { return d.File == "" })
	}
	first := look()
	c.publisher.SetGeoIP2(first)
	go c.retryGeoIP(ctx, look, len(first), len(editions))

	var warned bool
	c.observers = append(c.observers, observer{compiled: func(delta *compile.Delta) {
		if delta.Global != nil && delta.Config.UseGeoIP2 && len(first) == 0 && !warned {
			warned = true
			slog.Warn("use-geoip2 has no effect until there is a database. Give --maxmind-license-key or --maxmind-mirror, or put one into --geoip-dir.", "folder", o.GeoIPDir)
		}
	}})
	return nil
}

func (c *controller) retryGeoIP(ctx context.Context, look func() []nginx.GeoIP2Database, have, want int) {
	for pause := firstGeoIPRetry; have < want; pause = min(2*pause, longestGeoIPRetry) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if databases := look(); len(databases) > have {
			have = len(databases)
			select {
			case c.geoIP2 <- databases:
			case <-ctx.Done():
			}
		}
	}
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
