package agent

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Mode is what becomes of a TLS connection once its SNI is known.
type Mode string

// The modes.
const (
	Passthrough Mode = "passthrough"
	Terminate   Mode = "terminate"
	HTTPS       Mode = "https"
)

// Route is where the connections of a port or a host go.
type Route struct {
	// Listener is set for a port whose connections go to that listener's hosts.
	Listener string `json:"listener,omitempty"`
	Mode     Mode   `json:"mode,omitempty"`
	// Certificates holds the results of CertificateFile by DNS name, and under model.DefaultHost for any other name.
	Certificates map[string]string `json:"certificates,omitempty"`
	Shares       []Share           `json:"-"`
	UDP          bool              `json:"-"`
}

// Share is a part of a route's connections. With no backend, they are closed.
type Share struct {
	Weight  int
	Backend *model.Backend
	// TLS is nil for a backend that gets the bytes as they are.
	TLS *model.StreamTLS
}

// routeFile is a Route as stream.js reads it.
type routeFile struct {
	*Route
	Backends []backendEntry `json:"backends,omitempty"`
}

type backendEntry struct {
	Weight  int      `json:"weight"`
	Label   string   `json:"label,omitempty"`
	Targets []string `json:"targets,omitempty"`
}

// PortFile names the file of a TCP or UDP port.
func PortFile(stream model.Stream) string { return strings.Replace(stream.Address(), "/", ".", 1) }

// HostFile names the file of a host.
func HostFile(host string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(host))) }

// CertificateFile names the file of a certificate and its key.
func CertificateFile(name string) string { return HostFile(name) + ".pem" }

// Set writes a route to a file in dir, or removes the file if the route is nil.
func (t *Targets) Set(dir, file string, route *Route) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release(file)
	if route == nil {
		t.closeForwarders(file)
		return remove(filepath.Join(dir, file))
	}
	content := routeFile{Route: route}
	for i, part := range route.Shares {
		entry := backendEntry{Weight: part.Weight}
		if part.Backend != nil {
			var err error
			entry.Label = strings.Join(strings.Fields(part.Backend.Label), " ")
			if entry.Targets, err = t.targets(dir, share{file, i}, part, route.UDP); err != nil {
				return err
			}
		}
		content.Backends = append(content.Backends, entry)
	}
	text, _ := json.Marshal(content) // it is plain data
	return replace(dir, file, text)
}

// SetCertificate writes a certificate with its key to dir, or removes the file if there is no text.
func SetCertificate(dir, name string, pem model.Confidential) error {
	if pem == "" {
		return remove(filepath.Join(dir, CertificateFile(name)))
	}
	return replace(dir, CertificateFile(name), []byte(pem))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// replace writes a file whole, for us and NGINX's workers alone.
func replace(dir, file string, content []byte) error {
	path := filepath.Join(dir, file)
	err := os.WriteFile(path+".new", content, 0o600)
	if err == nil && os.Geteuid() == 0 {
		err = shareWithWorkers(path+".new", filepath.Dir(dir))
	}
	if err != nil {
		return errors.Join(err, remove(path+".new"))
	}
	return os.Rename(path+".new", path)
}

// The workers do not stay root. Their group is that of the work folder.
func shareWithWorkers(path, work string) error {
	info, err := os.Stat(work)
	if err != nil {
		return err
	}
	return errors.Join(os.Chown(path, -1, int(info.Sys().(*syscall.Stat_t).Gid)), os.Chmod(path, 0o640))
}
