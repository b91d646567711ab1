// Package maxmind downloads GeoIP2 databases, from MaxMind or from a mirror.
package maxmind

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Service is MaxMind's own.
const Service = "https://download.maxmind.com/app/geoip_download"

const (
	attemptTimeout = 5 * time.Minute
	// maxArchive is several times the largest edition, unpacked.
	maxArchive = 2 << 30
)

// Source is where databases come from: the mirror if there is one, else the service.
type Source struct {
	Service, LicenseKey, Mirror string
	// Attempts counts only with a Pause, which is that after the first and grows by half.
	Attempts int
	Pause    time.Duration
}

func (s Source) url(edition string) string {
	if s.Mirror != "" {
		return strings.TrimSuffix(s.Mirror, "/") + "/" + edition + ".tar.gz"
	}
	return s.Service + "?" + url.Values{"license_key": {s.LicenseKey}, "edition_id": {edition}, "suffix": {"tar.gz"}}.Encode()
}

// Download replaces a file with an edition's database, whole or not at all. Its errors never hold the license key.
func (s Source) Download(ctx context.Context, edition, file string) (err error) {
	backoff := wait.Backoff{Steps: 1, Duration: s.Pause, Factor: 1.5}
	if s.Pause > 0 {
		backoff.Steps = max(1, s.Attempts)
	}
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (bool, error) { // err says more
		err = s.attempt(ctx, edition, file)
		return err == nil, nil
	})
	if withURL, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = withURL.Err
	}
	return errors.Join(err, ctx.Err())
}

func (s Source) attempt(ctx context.Context, edition, file string) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url(edition), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	draft, err := os.CreateTemp(filepath.Dir(file), ".download-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) // it is gone once it has been renamed
	if err := errors.Join(extract(draft, response.Body, edition+".mmdb"), draft.Chmod(0o644), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}

func extract(to io.Writer, archive io.Reader, name string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("the answer is not a .tar.gz: %w", err)
	}
	bounded := http.MaxBytesReader(nil, unzipped, maxArchive)
	for files := tar.NewReader(bounded); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("the archive holds no %s: %w", name, err)
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == name {
			if _, err = io.Copy(to, files); err == nil {
				_, err = io.Copy(io.Discard, bounded) // the checksum comes last
			}
			return err
		}
	}
}
