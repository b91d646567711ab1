package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The test binary runs three times over: outside, as PID 1 of the namespaces, and as the tests.
// These variables carry what one stage tells the next.
const (
	stageVariable   = "GENKAN_E2E_STAGE"
	scratchVariable = "GENKAN_E2E_SCRATCH"
	rootVariable    = "GENKAN_E2E_ROOT"
)

// Main runs a package's tests inside private namespaces. Call it from TestMain.
func Main(m *testing.M) {
	Isolate(m, func() error { return errors.Join(startBackends(), DNS.start()) })
}

// Isolate is Main with another set-up in place of the harness's pods and DNS server.
func Isolate(m *testing.M, setUp func() error) {
	var code int
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		code, err = enterNamespaces()
	case "init":
		code, err = runAsInit()
	default:
		if err = setUp(); err == nil {
			code = m.Run()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "end-to-end tests:", err)
		code = 1
	}
	os.Exit(code)
}

// Root is the top folder of the checkout.
func Root() string { return os.Getenv(rootVariable) }

// Binary is the path of the genkan under test. Any user may run it.
func Binary() string {
	noteSources()
	return filepath.Join(os.Getenv(scratchVariable), "genkan")
}

// noteSources touches the binary's sources, so that go test drops a cached result when one changes.
var noteSources = sync.OnceFunc(func() {
	for _, dir := range []string{"cmd", "internal"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(path string, _ fs.DirEntry, _ error) error {
			_, err := os.Stat(path)
			return err
		})
	}
})

// TempDir makes a folder that, unlike t.TempDir, NGINX's workers can enter, and whose path is
// short enough for a Unix socket.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(os.Getenv(scratchVariable), "")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o755))
	return dir
}

func enterNamespaces() (int, error) {
	scratch, err := os.MkdirTemp("", "genkan")
	if err != nil {
		return 0, err
	}
	if os.Getenv("GENKAN_KEEP") == "" {
		defer os.RemoveAll(scratch)
	} else {
		fmt.Println("logs stay in", scratch)
	}
	root, err := moduleRoot()
	if err != nil {
		return 0, err
	}
	if err := errors.Join(os.Chmod(scratch, 0o755), provideBinary(root, filepath.Join(scratch, "genkan"))); err != nil {
		return 0, err
	}

	cmd := nextStage("init")
	cmd.Env = append(cmd.Env, scratchVariable+"="+scratch, rootVariable+"="+root, "TMPDIR="+scratch)
	cmd.SysProcAttr = namespaceAttributes()
	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends
	if err := cmd.Start(); err != nil {
		return 0, namespaceError(err)
	}
	if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); ok {
		return exit.ExitCode(), nil
	}
	return 0, nil
}

func nextStage(name string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVariable+"="+name)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

// namespaceAttributes keeps an ordinary user's own id, because an NGINX that believes it is root
// would switch to a user that the namespace does not have.
func namespaceAttributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		Pdeathsig:  syscall.SIGKILL,
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	return attributes
}

func namespaceError(err error) error {
	return fmt.Errorf("cannot set up private namespaces: %w\n"+
		"Run as root (go test -exec 'sudo -E'), in a privileged container, or where unprivileged user namespaces are allowed", err)
}

func moduleRoot() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
}

func provideBinary(root, path string) error {
	if given := os.Getenv("GENKAN_BIN"); given != "" {
		content, err := os.ReadFile(given)
		if err != nil {
			return fmt.Errorf("GENKAN_BIN: %w", err)
		}
		return os.WriteFile(path, content, 0o755)
	}
	build := exec.Command("go", "build", "-o", path, "./cmd/genkan")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build genkan: %w\n%s", err, out)
	}
	return nil
}

// runAsInit reaps orphans until the tests end. The tests cannot do so themselves: waiting for any
// child would take exit statuses away from os/exec.
func runAsInit() (int, error) {
	if err := mountPrivateFiles(); err != nil {
		return 0, namespaceError(err)
	}
	if err := setUpNetwork(); err != nil {
		return 0, err
	}
	tests := nextStage("tests")
	if err := tests.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == tests.Process.Pid {
			return status.ExitStatus(), nil
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
	}
}

func mountPrivateFiles() error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	resolvConf := filepath.Join(os.Getenv(scratchVariable), "resolv.conf")
	return errors.Join(
		syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""),
		syscall.Mount("tmpfs", "/dev/shm", "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, ""), // a recorded case keeps its cache there
		os.WriteFile(resolvConf, []byte("nameserver "+dnsAddress+"\nsearch svc.cluster.local cluster.local\n"), 0o644),
		syscall.Mount(resolvConf, "/etc/resolv.conf", "", syscall.MS_BIND, ""),
	)
}

// setUpNetwork makes the Service, pod and client ranges local, because the API server refuses
// loopback addresses in an EndpointSlice. Small socket buffers let a test see back-pressure early.
func setUpNetwork() error {
	const script = `
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
for buffer in tcp_rmem tcp_wmem; do echo 4096 65536 262144 > /proc/sys/net/ipv4/$buffer; done
for range in 10.98.0.0/15 192.0.2.0/24 198.51.100.0/24 203.0.113.0/24; do ip route add local $range dev lo; done
if [ -e /proc/net/if_inet6 ]; then
	echo 1 > /proc/sys/net/ipv6/ip_nonlocal_bind
	for range in fd00:99::/64 2001:db8::/32; do ip -6 route add local $range dev lo; done
fi`
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("set up the private network (it needs iproute2): %w: %s", err, out)
	}
	return nil
}
