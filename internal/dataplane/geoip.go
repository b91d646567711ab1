package dataplane

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/internal/dataplane/maxmind"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

// The pause before an edition that is missing is looked for again doubles between these.
const firstGeoIPRetry, longestGeoIPRetry = 2 * time.Second, time.Minute

// startGeoIP gives NGINX those of the editions that are there or can be downloaded, and the rest once they can.
func (p *Proxy) startGeoIP(ctx context.Context) error {
	o := p.options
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
				database.File = p.downloadGeoIP(ctx, o.MaxmindEditionIDs[i], database.File)
			}
			if _, err := os.Stat(database.File); err == nil && found[i].File == "" {
				found[i] = database
			}
		}
		return slices.DeleteFunc(slices.Clone(found), func(d nginx.GeoIP2Database) bool { return d.File == "" })
	}
	first := look()
	p.publisher.SetGeoIP2(first)
	go p.retryGeoIP(ctx, look, len(first), len(editions))
	p.lacksGeoIP2 = len(first) == 0
	return nil
}

func (p *Proxy) retryGeoIP(ctx context.Context, look func() []nginx.GeoIP2Database, have, want int) {
	for pause := firstGeoIPRetry; have < want; pause = min(2*pause, longestGeoIPRetry) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if databases := look(); len(databases) > have {
			have = len(databases)
			select {
			case p.geoIP2 <- databases:
			case <-ctx.Done():
			}
		}
	}
}

// downloadGeoIP returns the file to use: the download, or after a failure the usual one, which may be there from before.
func (p *Proxy) downloadGeoIP(ctx context.Context, edition, usual string) string {
	o, file := p.options, usual
	// Snippets name the usual folder, so it comes first; but the pod's root may be read-only.
	if os.MkdirAll(o.GeoIPDir, 0o755) != nil || unix.Access(o.GeoIPDir, unix.W_OK) != nil {
		file = filepath.Join(p.NGINX.Paths().Work, filepath.Base(usual))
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
