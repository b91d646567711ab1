package nginx

import (
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/genkan-ingress/genkan/internal/value"
)

// machine is what nginx.conf needs to know of the host.
type machine struct {
	cpus, openFiles, backlog int
	ipv6                     bool
	nameservers              []string
	stdoutBuffer             value.Size
}

func inspectMachine() machine {
	m := machine{cpus: min(runtime.NumCPU(), cpuQuota("/")), openFiles: 1024, backlog: 511}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		m.openFiles = int(min(limit.Max, 1<<20))
		// Unless this is called, Go gives NGINX's master the soft limit that we started with, which may not hold the ports of Gateways.
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
	if fields := readFields("/proc/sys/net/core/somaxconn"); len(fields) == 1 {
		most, _ := strconv.Atoi(fields[0])
		m.backlog = max(m.backlog, most)
	}
	if probe, err := net.ListenUDP("udp6", nil); err == nil {
		m.ipv6 = probe.Close() == nil
	}
	text, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if addr, err := netip.ParseAddr(fields[1]); err == nil && addr.Zone() == "" {
				m.nameservers = append(m.nameservers, netip.AddrPortFrom(addr, 53).String())
			}
		}
	}
	// Workers share standard output, and a pipe keeps only writes up to 4 KiB whole.
	m.stdoutBuffer = 4 * value.KiB
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() && canReopenStdout() {
		m.stdoutBuffer = 64 * value.KiB
	}
	return m
}

// canReopenStdout reports whether NGINX can open /dev/stdout, which it cannot when that is a socket or another user's.
func canReopenStdout() bool {
	file, err := os.OpenFile("/dev/stdout", os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	return err == nil && file.Close() == nil
}

func readFields(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text))
}

// cpuQuota returns the tightest CPU limit of this process's cgroup and those above it,
// rounded up. GOMAXPROCS would not do, as it never goes below two.
func cpuQuota(root string) int {
	cpus := math.MaxInt
	for _, line := range readFields(filepath.Join(root, "proc/self/cgroup")) {
		parts := strings.SplitN(line, ":", 3)
		if len(parts) < 3 || parts[1] != "" && !strings.Contains(","+parts[1]+",", ",cpu,") {
			continue
		}
		for group := filepath.Clean("/" + parts[2]); ; group = filepath.Dir(group) {
			v1 := filepath.Join(root, "sys/fs/cgroup/cpu", group)
			limit := readFields(filepath.Join(root, "sys/fs/cgroup", group, "cpu.max"))
			if parts[1] != "" {
				limit = append(readFields(v1+"/cpu.cfs_quota_us"), readFields(v1+"/cpu.cfs_period_us")...)
			}
			if len(limit) == 2 {
				quota, _ := strconv.ParseFloat(limit[0], 64)
				if period, _ := strconv.ParseFloat(limit[1], 64); quota > 0 && period > 0 {
					cpus = min(cpus, int(math.Ceil(quota/period)))
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return cpus
}
