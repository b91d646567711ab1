package maxmind

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"
)

func archiveOf(t *testing.T, name string) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	if err := errors.Join(files.AddFS(fstest.MapFS{name: {Data: []byte("new")}}), files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestDownload(t *testing.T) {
	good := archiveOf(t, "GeoLite2-ASN_20260101/GeoLite2-ASN.mmdb")
	damaged := bytes.Clone(good)
	damaged[len(damaged)-6]++ // in the checksum
	for name, c := range map[string]struct {
		key      string
		answer   []byte
		pause    time.Duration
		want     string
		attempts int32
	}{
		"good":                 {"secret&key", good, time.Millisecond, "new", 1},
		"wrong key":            {"secret-typo", good, time.Millisecond, "old", 3},
		"no pause is no retry": {"secret-typo", good, 0, "old", 1},
		"another edition":      {"secret&key", archiveOf(t, "GeoLite2-City.mmdb"), 0, "old", 1},
		"damaged":              {"secret&key", damaged, 0, "old", 1},
		"no archive":           {"secret&key", []byte("<html>"), 0, "old", 1},
	} {
		t.Run(name, func(t *testing.T) {
			var attempts atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				attempts.Add(1)
				if r.FormValue("license_key") != "secret&key" || r.FormValue("edition_id") != "GeoLite2-ASN" || r.FormValue("suffix") != "tar.gz" {
					w.WriteHeader(http.StatusUnauthorized)
				}
				_, _ = w.Write(c.answer)
			}))
			defer server.Close()
			file := filepath.Join(t.TempDir(), "GeoLite2-ASN.mmdb")
			if err := os.WriteFile(file, []byte("old"), 0o644); err != nil {
				t.Fatal(err)
			}

			err := Source{Service: server.URL, LicenseKey: c.key, Attempts: 3, Pause: c.pause}.Download(t.Context(), "GeoLite2-ASN", file)
			got, _ := os.ReadFile(file)
			if string(got) != c.want || (err == nil) != (c.want == "new") || attempts.Load() != c.attempts {
				t.Errorf("the file holds %q after %d attempts, with the error %v", got, attempts.Load(), err)
			}
			if files, _ := os.ReadDir(filepath.Dir(file)); len(files) != 1 {
				t.Errorf("the folder holds %v", files)
			}
		})
	}
}

func TestErrorsLeaveTheLicenseKeyOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	err := Source{Service: server.URL, LicenseKey: "secret"}.Download(t.Context(), "GeoLite2-ASN", filepath.Join(t.TempDir(), "file"))
	if err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
