package controller

import (
	"context"
	"os"

	"github.com/genkan-ingress/genkan/internal/nginx"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// geoIP2Databases lists those of the editions that are there.
func geoIP2Databases(_ context.Context, options settings.GeoIP) (databases []nginx.GeoIP2Database, err error) {
	for _, edition := range options.MaxmindEditionIDs {
		database, err := nginx.GeoIP2Edition(options.GeoIPDir, edition)
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(database.File); err == nil {
			databases = append(databases, database)
		}
	}
	return databases, nil
}
