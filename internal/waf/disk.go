package waf

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Where ingress-nginx's image has ModSecurity's files, and so where pods mount their own.
const (
	BaseFile = "/etc/nginx/modsecurity/modsecurity.conf"
	CoreDir  = "/etc/nginx/owasp-modsecurity-crs"
)

// Disk is what is known of the pod's files. A nil Disk means that nothing is known.
type Disk struct {
	// Base is the content of BaseFile, if there is one.
	Base string
	// CoreFiles lists what is mounted at or under CoreDir.
	CoreFiles []string
	// Writable reports whether ModSecurity can write a file, or with folder set, whether workers can write into one.
	Writable func(path string, folder bool) bool
	// LacksMapping says that BaseFile has no unicode.mapping beside it.
	LacksMapping bool
}

// Local returns this machine's files, as they were at the first call.
var Local = sync.OnceValue(func() *Disk {
	text, err := os.ReadFile(BaseFile)
	disk := &Disk{Base: string(text), Writable: canWrite}
	if err != nil && !os.IsNotExist(err) { // `nginx -t` then says what is wrong with it
		disk.Base = "\n"
	}
	disk.LacksMapping = unix.Access(filepath.Join(filepath.Dir(BaseFile), "unicode.mapping"), unix.F_OK) != nil
	_ = filepath.WalkDir(CoreDir, func(path string, entry fs.DirEntry, err error) error { // it is seldom there
		if err == nil && !entry.IsDir() {
			disk.CoreFiles = append(disk.CoreFiles, path)
		}
		return nil
	})
	return disk
})

var relativeMapping = regexp.MustCompile(`(?im)^([ \t]*SecUnicodeMapFile[ \t]+)(?:/etc/nginx/modsecurity/)?unicode\.mapping`)

// base returns the mounted settings, or else Genkan's.
func (d *Disk) base() string {
	switch {
	case d == nil || d.Base == "":
		return base
	case d.LacksMapping && relativeMapping.MatchString(d.Base): // most base files are copies that name the mapping file of ingress-nginx's image
		return relativeMapping.ReplaceAllString(d.Base, "${1}/etc/nginx/unicode.mapping") + "\n"
	}
	return "Include " + BaseFile + "\n"
}

func canWrite(path string, folder bool) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return !folder && unix.Access(filepath.Dir(path), unix.W_OK) == nil
	case info.IsDir() != folder || unix.Access(path, unix.W_OK) != nil:
		return false
	case !folder || os.Geteuid() != 0 || info.Mode()&0o002 != 0:
		return true
	}
	worker, err := user.Lookup("nobody") // the workers do not stay root
	return err != nil || worker.Uid == strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid))
}
