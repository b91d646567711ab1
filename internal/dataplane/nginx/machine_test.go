package nginx

import (
	"math"
	"os"
	"testing"
	"testing/fstest"
)

func TestCPUQuota(t *testing.T) {
	const none = math.MaxInt
	for name, c := range map[string]struct {
		groups string
		// files are under /sys/fs/cgroup.
		files map[string]string
		want  int
	}{
		"no cgroups":          {"", nil, none},
		"v2 with no limit":    {"0::/\n", map[string]string{"cpu.max": "max 100000\n"}, none},
		"v2 in a container":   {"0::/\n", map[string]string{"cpu.max": "200000 100000\n"}, 2},
		"v2 rounds up":        {"0::/\n", map[string]string{"cpu.max": "250000 100000\n"}, 3},
		"v2 below one CPU":    {"0::/\n", map[string]string{"cpu.max": "10000 100000\n"}, 1},
		"v2 tighter parent":   {"0::/pod/app\n", map[string]string{"pod/cpu.max": "100000 100000", "pod/app/cpu.max": "400000 100000"}, 1},
		"v2 tighter child":    {"0::/pod/app\n", map[string]string{"pod/cpu.max": "800000 100000", "pod/app/cpu.max": "200000 50000"}, 4},
		"v2 another's limit":  {"0::/pod/app\n", map[string]string{"pod/other/cpu.max": "100000 100000"}, none},
		"v2 unreadable":       {"0::/\n", map[string]string{"cpu.max": "100000 0"}, none},
		"v1 with no limit":    {"4:cpu,cpuacct:/\n", map[string]string{"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, none},
		"v1 on the host":      {"5:memory:/x\n4:cpu,cpuacct:/pod\n0::/\n", map[string]string{"cpu/pod/cpu.cfs_quota_us": "150000\n", "cpu/pod/cpu.cfs_period_us": "100000\n"}, 2},
		"v1 in a container":   {"4:cpuacct,cpu:/kubepods/pod1\n", map[string]string{"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3},
		"v1 cpuset is no cpu": {"3:cpuset:/pod\n", map[string]string{"cpu/pod/cpu.cfs_quota_us": "100000\n", "cpu/pod/cpu.cfs_period_us": "100000\n"}, none},
	} {
		root, files := t.TempDir(), fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for path, text := range c.files {
			files["sys/fs/cgroup/"+path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, files); err != nil {
			t.Fatal(err)
		}
		if got := cpuQuota(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
