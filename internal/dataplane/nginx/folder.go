package nginx

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Paths names the files that NGINX uses.
type Paths struct {
	// Dir is the runtime folder. What holds keys in it is for Genkan's user alone.
	Dir, Conf, PID, Control, Lua, StreamScript, Certificate string
	// Work is for what the workers reach too.
	Work, Agent, Relay, Terminate, TerminateStream, Passthrough, Targets string
	DocumentRoot, MIMETypes                                              string
}

// maxSocketPath is the kernel's limit for a Unix socket.
const maxSocketPath = 107

// DefaultRuntimeDir is the runtime folder when no flag names one.
func DefaultRuntimeDir() string {
	return filepath.Join(os.TempDir(), fmt.Sprint("genkan-", os.Geteuid()))
}

// ControlSocket returns the control socket of a runtime folder.
func ControlSocket(dir string) string { return filepath.Join(dir, "control.sock") }

// ConfFile returns the nginx.conf of a runtime folder.
func ConfFile(dir string) string { return filepath.Join(dir, "nginx.conf") }

// folder is a runtime folder that this process holds.
type folder struct {
	Paths
	// user is what NGINX's workers run as, or empty if Genkan is not root.
	user      string
	lock      *os.File
	temporary []string
}

func openFolder(dir string) (*folder, error) {
	f := &folder{}
	err := f.claim(dir)
	if err != nil && dir == "" { // another Genkan, or another user, has the usual one
		if dir, err = f.makeTemporary(); err == nil {
			slog.Warn("the usual runtime folder is taken; commands need --runtime-dir", "folder", dir)
			err = f.claim(dir)
		}
	}
	if err == nil {
		err = f.fill()
	}
	if err != nil {
		f.close()
		return nil, fmt.Errorf("--runtime-dir: %w", err)
	}
	return f, nil
}

func (f *folder) makeTemporary() (string, error) {
	dir, err := os.MkdirTemp("", "genkan-")
	if err != nil {
		return "", err
	}
	f.temporary = append(f.temporary, dir)
	return dir, os.Chmod(dir, 0o711)
}

func (f *folder) claim(dir string) (err error) {
	shared := dir == ""
	if shared {
		dir = DefaultRuntimeDir()
	}
	if f.Dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if len(ControlSocket(f.Dir)) > maxSocketPath {
		return fmt.Errorf("%s is too long for a Unix socket in it; choose a shorter path", f.Dir)
	}
	if err := os.MkdirAll(f.Dir, 0o711); err != nil {
		return err
	}
	if info, err := os.Lstat(f.Dir); shared && (err != nil || !info.IsDir() || info.Mode()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		return fmt.Errorf("%s is not ours alone", f.Dir)
	}
	lock, err := os.Open(f.Dir)
	if err != nil {
		return err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return errors.Join(fmt.Errorf("another Genkan uses %s; give each its own folder", f.Dir), lock.Close())
	}
	f.lock = lock
	return nil
}

func (f *folder) fill() (err error) {
	in := func(name string) string { return filepath.Join(f.Dir, name) }
	f.Conf, f.Control, f.PID, f.Certificate = ConfFile(f.Dir), ControlSocket(f.Dir), in("nginx.pid"), in("genkan-default.pem")
	f.Lua, f.StreamScript, f.Work = in("genkan-scripts/lua"), in("genkan-scripts/stream.js"), in("genkan-work")
	if err := errors.Join(os.RemoveAll(in("genkan-scripts")), os.RemoveAll(f.Work), os.RemoveAll(f.filesDir())); err != nil {
		return err
	}
	if os.Geteuid() == 0 && !reachableByAll(f.Dir) || len(f.Work+"/passthrough.sock") > maxSocketPath {
		if f.Work, err = f.makeTemporary(); err != nil {
			return err
		}
	}
	work := func(name string) string { return filepath.Join(f.Work, name) }
	f.Agent, f.Relay, f.Terminate, f.Passthrough, f.Targets = work("agent.sock"), work("relay.sock"), work("tls.sock"), work("passthrough.sock"), work("targets")
	f.TerminateStream = work("stream-tls.sock")
	if err := errors.Join(os.MkdirAll(f.Targets, 0o755), os.Chmod(f.Targets, 0o755), os.Mkdir(f.filesDir(), 0o700), os.CopyFS(in("genkan-scripts"), scripts)); err != nil {
		return err
	}
	if err := f.openToWorkers(); err != nil {
		return err
	}
	certificate, err := selfSigned()
	if err != nil {
		return err
	}
	return errors.Join(f.makeDocumentRoot(), writeFiles(map[string][]byte{f.Certificate: certificate}))
}

// makeDocumentRoot gives raw snippets the index.html that ingress-nginx has. The common
// `try_files $uri /index.html break` sends that path to the backend only because the file exists.
func (f *folder) makeDocumentRoot() error {
	f.DocumentRoot = filepath.Join(f.Work, "html")
	index := filepath.Join(f.DocumentRoot, "index.html")
	return errors.Join(os.Mkdir(f.DocumentRoot, 0o755), os.Chmod(f.DocumentRoot, 0o755),
		os.WriteFile(index, []byte("<!DOCTYPE html>\n<title>No backend</title>\n<p>No backend serves this path.</p>\n"), 0o644), os.Chmod(index, 0o644))
}

// filesDir holds the files that nginx.conf names by their digests.
func (f *folder) filesDir() string { return filepath.Join(f.Dir, "genkan-files") }

// openToWorkers opens the work folder to NGINX's workers, which do not stay root, and to nobody else.
func (f *folder) openToWorkers() error {
	if os.Geteuid() != 0 {
		return os.Chmod(f.Work, 0o700)
	}
	f.user = "root root" // all there is in a user namespace that maps only root
	if account, err := user.Lookup("nobody"); err == nil {
		gid, _ := strconv.Atoi(account.Gid)
		if group, err := user.LookupGroupId(account.Gid); err == nil && os.Chown(f.Work, 0, gid) == nil {
			f.user = account.Username + " " + group.Name
		}
	}
	return os.Chmod(f.Work, 0o750)
}

func reachableByAll(dir string) bool {
	for dir, _ = filepath.EvalSymlinks(dir); len(dir) > 1; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

func (f *folder) close() {
	if f.Certificate != "" {
		f.temporary = append(f.temporary, f.Certificate, f.filesDir(), f.Work, f.Control)
	}
	for _, path := range f.temporary {
		_ = os.RemoveAll(path) // the next start clears what is left
	}
	if f.lock != nil {
		_ = f.lock.Close()
	}
}

// writeFiles replaces private files whole, and none of them unless there is room for all.
// It leaves alone those that would not change.
func writeFiles(contents map[string][]byte) (err error) {
	const draft = ".new"
	var changed []string
	for path, content := range contents {
		if old, readErr := os.ReadFile(path); err == nil && (readErr != nil || !bytes.Equal(old, content)) {
			changed, err = append(changed, path), os.WriteFile(path+draft, content, 0o600)
		}
	}
	for _, path := range changed {
		if err == nil {
			err = os.Rename(path+draft, path)
		}
		if err != nil {
			_ = os.Remove(path + draft)
		}
	}
	return err
}

// selfSigned makes the certificate of last resort. It has the names of ingress-nginx's, which monitors look for.
func selfSigned() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Acme Co"}, CommonName: "Kubernetes Ingress Controller Fake Certificate"},
		DNSNames:  []string{"ingress.local"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...), err
}
