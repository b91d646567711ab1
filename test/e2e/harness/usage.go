package harness

import (
	"github.com/prometheus/procfs"
)

// Usage is what some processes take together.
type Usage struct {
	CPUSeconds float64
	// Memory is the proportional set size, in bytes: a page that n processes share counts 1/n for each.
	Memory float64
	// Anonymous is the resident memory that is neither a file's nor shared memory, in bytes.
	Anonymous float64
	Files     float64
}

// UsageOf measures processes, and leaves out those that have ended.
func UsageOf(pids ...int) (total Usage) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		stat, _ := process.Stat()
		status, _ := process.NewStatus()
		maps, _ := process.ProcSMapsRollup()
		files, _ := process.FileDescriptorsLen()
		total.CPUSeconds += stat.CPUTime()
		total.Memory += float64(maps.Pss)
		total.Anonymous += float64(status.RssAnon)
		total.Files += float64(files)
	}
	return total
}
