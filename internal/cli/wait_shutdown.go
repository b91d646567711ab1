package cli

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/spf13/cobra"
)

func waitShutdownCommand() *cobra.Command {
	return &cobra.Command{
		Use: "wait-shutdown", Short: "Stop the controller of this container, and wait until it has drained",
		Hidden: true, Args: usage(cobra.NoArgs),
		RunE: func(*cobra.Command, []string) error {
			master, controller, err := findController()
			if err != nil {
				return err
			}
			if err := syscall.Kill(controller, syscall.SIGTERM); err != nil {
				return err
			}
			for {
				if stat, err := master.Stat(); err != nil || stat.State == "Z" {
					return nil //nolint:nilerr // the master is gone, which is what we waited for
				}
				time.Sleep(100 * time.Millisecond)
			}
		},
	}
}

// findController returns NGINX's master and its parent, if that is a Genkan.
func findController() (master procfs.Proc, controller int, err error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return master, 0, err
	}
	for _, process := range processes {
		title, _ := process.CmdLine()
		stat, err := process.Stat()
		if err != nil || len(title) == 0 || !strings.HasPrefix(title[0], "nginx: master") {
			continue
		}
		if parent, err := procfs.NewProc(stat.PPID); err == nil {
			if name, _ := parent.Comm(); name == "genkan" || name == "nginx-ingress-c" {
				return process, stat.PPID, nil
			}
		}
	}
	return master, 0, errors.New("no controller runs here")
}
