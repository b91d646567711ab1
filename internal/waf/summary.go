package waf

import (
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// maxListed bounds the lists of a Summary.
const maxListed = 200

// Summary is a Disk as plain data, for a compiler in another container.
type Summary struct {
	Base         string
	CoreFiles    []string
	LacksMapping bool
	// Volumes lists the mount points that can be written to.
	Volumes []string
}

// Summarize describes this machine's files.
func Summarize() *Summary {
	disk := Local()
	summary := &Summary{Base: disk.Base, CoreFiles: disk.CoreFiles[:min(len(disk.CoreFiles), maxListed)], LacksMapping: disk.LacksMapping}
	mounts, _ := procfs.GetMounts() // without them, an audit log merely gets a warning
	for _, mount := range mounts {
		if path := mount.MountPoint; canWrite(path, true) || canWrite(path, false) {
			summary.Volumes = append(summary.Volumes, path)
		}
	}
	return summary
}

// Disk takes every path on one of the volumes to be writable. It touches no file.
func (s *Summary) Disk() *Disk {
	volumes := s.Volumes[:min(len(s.Volumes), maxListed)]
	writable := func(path string, _ bool) bool {
		return slices.ContainsFunc(volumes, func(volume string) bool { return strings.HasPrefix(path+"/", strings.TrimSuffix(volume, "/")+"/") })
	}
	return &Disk{Base: s.Base, CoreFiles: slices.Clone(s.CoreFiles[:min(len(s.CoreFiles), maxListed)]), LacksMapping: s.LacksMapping, Writable: writable}
}
